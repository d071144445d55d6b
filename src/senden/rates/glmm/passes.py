"""The rows that a fit passes over: a whole log or its case-control sample, with their index."""

from collections.abc import Callable
from typing import Any, TypeVar

from senden._support.arrays import Floats
from senden.data.events.clicks import Clicks
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.glmm.case_control import CaseControl
from senden.rates.glmm.index import Index, index_rows, scores_of
from senden.rates.glmm.random_effects import Features, RandomEffects

Result = TypeVar("Result")


class Passes:
    """For one structure. An index is as large as its rows, so only the last one used is kept."""

    def __init__(
        self,
        parts: Partitions[Clicks],
        sample: CaseControl | None,
        structure: RandomEffects,
        features: Features,
    ) -> None:
        self._parts, self._sample, self._layout = parts, sample, (structure, features)
        self._indexes: dict[CaseControl | None, Partitions[Index]] = {}
        self.on: CaseControl | None = None
        """The sample, while passes are over its rows."""

    def enter(self, targets: Partitions[Target], sampled: bool) -> Partitions[Target]:
        """Choose the rows of the next passes, and give their targets."""
        self.on = self._sample if sampled else None
        return self.on.targets(targets) if self.on else targets

    def total(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Of `work(rows, their index, *arguments)`."""
        return self._rows(self.on).total(work, self.index(self.on), *arguments)

    def index(self, sample: CaseControl | None = None) -> Partitions[Index]:
        if sample not in self._indexes:
            self._indexes.clear()
            if self._sample and not sample:
                self._sample.release()
            self._indexes[sample] = self._rows(sample).transform(index_rows, *self._layout)
        return self._indexes[sample]

    def scores(self, effect: Floats, intercept: float) -> Partitions[Floats]:
        """Of all rows."""
        if None in self._indexes:
            return self.index().lazily(Index.scores, effect, intercept)
        return self._parts.lazily(scores_of, *self._layout, effect, intercept)

    def _rows(self, sample: CaseControl | None) -> Partitions[Clicks]:
        return sample.parts if sample else self._parts
