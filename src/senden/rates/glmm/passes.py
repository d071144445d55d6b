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
    """For one structure. Where a sample takes most passes, the index of all rows is rebuilt for
    each of the few others: it is as large as the log, and takes as long to store as to build."""

    def __init__(
        self,
        parts: Partitions[Clicks],
        sample: CaseControl | None,
        structure: RandomEffects,
        features: Features,
    ) -> None:
        self._parts, self._sample, self._layout = parts, sample, (structure, features)
        self._kept: Partitions[Index] | None = None
        """The sample's index or, without a sample, that of all rows."""
        self.on: CaseControl | None = None
        """The sample, while passes are over its rows."""

    def enter(self, targets: Partitions[Target], sampled: bool) -> Partitions[Target]:
        """Choose the rows of the next passes, and give their targets."""
        self.on = self._sample if sampled else None
        if self._sample and not sampled:
            self._kept = None
            self._sample.release()
        return self.on.targets(targets) if self.on else targets

    def total(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Of `work(rows, their index, *arguments)`."""
        return self._rows(self.on).total(work, self.index(self.on), *arguments)

    def index(self, sample: CaseControl | None = None) -> Partitions[Index]:
        if sample is not self._sample:
            return self._parts.lazily(index_rows, *self._layout)
        if self._kept is None:
            self._kept = self._rows(sample).transform(index_rows, *self._layout)
        return self._kept

    def scores(self, effect: Floats, intercept: float) -> Partitions[Floats]:
        """Of all rows."""
        if self._kept is not None and not self._sample:
            return self._kept.lazily(Index.scores, effect, intercept)
        return self._parts.lazily(scores_of, *self._layout, effect, intercept)

    def _rows(self, sample: CaseControl | None) -> Partitions[Clicks]:
        return sample.parts if sample else self._parts
