"""From logs and past schedules to the learned file."""

from collections.abc import Sequence
from contextlib import suppress

from senden._support.errors import InputError
from senden._support.progress import Progress, silent
from senden.desk.booking import (
    confirm,
)
from senden.desk.calls.base import DeskBase, known_method
from senden.desk.importing.spot_types import SpotType
from senden.desk.importing.tables import Imported, ImportOptions, import_log, spot_types
from senden.desk.learned_file import load_learned, save_learned
from senden.desk.results import Lesson
from senden.tables import Source
from senden.tv.evaluate import METHODS, MethodComparison, MethodName, evaluate
from senden.tv.learning.learn import Learned, learn
from senden.tv.methods.describe import Profile, profiles


class LearningCalls(DeskBase):
    def import_log(self, log: Source, options: ImportOptions | None = None) -> Imported:
        """Derives the three tables from an as-aired log, and writes them where the settings say.

        Args:
            log: A row for each spot, with its campaign, date, time, length and rating.
            options: Which rows are promos, and what to do with tables that exist.
        """
        return import_log(log, self._state, options or ImportOptions())

    def spot_types(self, log: Source) -> list[SpotType]:
        """The values of a log's columns of spot types, as `import_log` would take them."""
        return spot_types(log, self._state)

    def learn(self, progress: Progress = silent) -> Lesson:
        """Learns from every confirmed order, in the tables or booked since, and stores it."""
        snapshot = self._state.snapshot()
        past = snapshot.placements()
        earlier = None
        with suppress(InputError, FileNotFoundError):  # learning again mends a damaged file
            earlier = load_learned(self._state.learned_path).assigner
        learned = learn(snapshot.breaks, past, progress, earlier)
        save_learned(learned, self._state.learned_path)
        return Lesson(
            orders=len(past),
            spots=sum(map(len, past)),
            advertisers=len(learned.advertisers),
            clusters=self.clusters(),
            held_out_gain=learned.held_out_gain,
            assignment_accuracy=learned.assigner.accuracy,
            violations=confirm.violations(snapshot),
        )

    def learned(self) -> Learned:
        return self._state.planner(self._state.snapshot().breaks).learned

    def clusters(self) -> list[Profile]:
        snapshot = self._state.snapshot()
        return profiles(self._state.planner(snapshot.breaks), snapshot.inventory())

    def evaluate(
        self, methods: Sequence[MethodName] = METHODS, progress: Progress = silent
    ) -> MethodComparison:
        """Learns from the first 70% of the tables' orders and schedules the rest. Stores nothing.

        Bookings are left out, or senden would be compared with its own drafts.

        Args:
            methods: Any of "learned", "perceptron", "or1" and "or2".
            progress: Called with a stage's name and the share of it that is done.
        """
        tables = self._state.from_tables()
        return evaluate(
            tables.breaks, tables.placements(), list(map(known_method, methods)), progress
        )
