"""Checking a log, training on it, and predicting."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from senden._support.progress import Progress, silent
from senden.data.events.row_accounting import RowAccounting
from senden.project.workspace import Workspace

if TYPE_CHECKING:
    from senden.data.events.clock import Moment
    from senden.data.features.leaks import Leak
    from senden.model import Model
    from senden.tables import Source

_NEEDED_AFTER_READING = (
    "senden._support.jit",
    "senden.rates.training.pipeline",
    "senden.model",
    "filelock",
)


@dataclass(frozen=True)
class Check(RowAccounting):
    """The counts of rows used and set aside, the span of the log, and any leaks."""

    first_day: date | None
    as_of: datetime | None
    leaks: tuple[Leak, ...]
    notes: tuple[str, ...]


class Training(Workspace):
    def check(self, as_of: Moment | None = None, progress: Progress = silent) -> Check:
        """Account for every row of the log, and look for columns that leak the outcome.

        Parameters
        ----------
        as_of
            Ignore everything at or after this time: a date, a datetime, or ISO text. By default,
            the end of the log.
        progress
            Called with the name of each step and the share of the work that is done.

        Examples
        --------
        >>> project.check().leaks
        ()
        """
        from senden.data.events.clock import date_of
        from senden.data.features.leaks import find_leaks

        data = self.dataset(as_of, progress)
        calendar = data.encoder.calendar
        return Check(
            **vars(data.account),
            first_day=date_of(calendar.first_day) if calendar else None,
            as_of=data.clock.moment if calendar else None,
            leaks=find_leaks(data),
            notes=data.notes,
        )

    def train(
        self,
        as_of: Moment | None = None,
        model: str = "auto",
        delay: str = "auto",
        progress: Progress = silent,
        cluster: str | None = None,
    ) -> Model:
        """Fit, validate and calibrate, and make the result the current model.

        Parameters
        ----------
        as_of
            Ignore everything at or after this time: a date, a datetime, or ISO text. By default,
            the end of the log.
        model
            The learner: "auto", "hierarchical", "logistic", "lightgbm" or "neural".
        delay
            How clicks that may still convert are counted: "auto", "curve", "exponential", "wait",
            "ignore", or another method of docs/delay.md.
        progress
            Called with the name of each step and the share of the work that is done.
        cluster
            The address of a Dask scheduler, or "local" to start one.

        Examples
        --------
        >>> project.train(model="hierarchical", delay="wait").delay
        'wait'
        """
        from senden._support.threads import importing

        import_module("senden.data.events.log")  # first, so that two threads never start a package
        with self.cluster(cluster):
            with importing(*_NEEDED_AFTER_READING):
                data = self.dataset(as_of, progress)
            from senden.model import Model
            from senden.rates.training.pipeline import train

            return self.adopt(Model.of(train(data, model, delay, progress)), data)

    def predict_to(
        self,
        rows: Source,
        out: str | Path,
        *,
        target_cpa: float | None = None,
        target_roas: float | None = None,
        model: Model | None = None,
    ) -> int:
        """Write the current model's predictions, a part at a time. Gives the number of rows.

        Parameters
        ----------
        rows
            A path (file, folder or glob), a Polars or pandas frame, or a list of dictionaries.
        out
            A file, whose extension picks the format: .csv, .parquet, .xlsx and the like.
        target_cpa, target_roas
            As for `Model.predict`.
        model
            By default, the current one.

        Examples
        --------
        >>> project.predict_to(upcoming, "predictions.csv")
        5
        """
        from senden.tables import check_output, write_frames

        check_output(out)
        model = model or self.model()
        table = model.scorer.open(rows)
        return write_frames(model.predictions(table, target_cpa, target_roas), out)
