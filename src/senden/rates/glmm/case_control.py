"""The case-control sample on which rough fits of a large click log are made.

It has every conversion, and each failure with probability π. A sampled row then converts with
probability r·p / (r·p + π·(1 − r·p)), and the fit maximises that conditional likelihood, so its
effects, standard errors and tests need no correction (Prentice and Pyke, 1979).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from senden._support.arrays import Ints
from senden.data.events.clicks import Clicks
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target

_FAILURES_EACH, _LEAST_FAILURES = 6, 100_000
"""Failures for each conversion. With k, the sample holds about k / (k + 1) of the information."""
_LARGEST_SHARE = 0.5
"""A larger sample would save less time than it takes to draw."""


def share_of_failures(conversions: float, trials: float) -> float:
    """π, which is 1 where sampling does not pay."""
    wanted = max(_FAILURES_EACH * conversions, _LEAST_FAILURES)
    return wanted / (trials - conversions) if wanted + conversions < _LARGEST_SHARE * trials else 1


class CaseControl:
    def __init__(self, parts: Partitions[Clicks], share: float) -> None:
        self._whole, self.share = parts, share
        self._last: tuple[Partitions[Target], Partitions[Target]] | None = None

    @cached_property
    def _rows(self) -> Partitions[Ints]:
        return self._whole.transform(_sampled_rows, self.share)

    @cached_property
    def parts(self) -> Partitions[Clicks]:
        return self._whole.transform(_at, self._rows)

    def release(self) -> None:
        """Free its memory. The same rows are drawn again if they are needed."""
        self._last = None
        for name in "_rows", "parts":
            vars(self).pop(name, None)

    def targets(self, whole: Partitions[Target]) -> Partitions[Target]:
        if self._last is None or self._last[0] is not whole:
            self._last = whole, self.parts.transform(_target, whole, self._rows, self.share)
        return self._last[1]


def _drawn(seed: Ints, share: float) -> np.ndarray:
    """Hashed again, since the seed's bits also choose folds and the rows of the sketch."""
    drawn: np.ndarray = (seed ^ seed >> 13) * np.uint32(0x2C1B3C6D) < np.uint32(share * 2**32)
    return drawn


def _sampled_rows(clicks: Clicks, share: float) -> Ints:
    return np.flatnonzero(_drawn(clicks.seed, share) | (clicks.conversions > 0))


def _at(clicks: Clicks, rows: Ints) -> Clicks:
    return replace(clicks, numbers={}).take(rows)


def _target(sample: Clicks, whole: Target, rows: Ints, share: float) -> Target:
    """A target need not be the row's outcome: it may be an earlier view's, or partly predicted."""
    conversions, trials, arrived, weight = (column[rows] for column in vars(whole).values())
    failures = (trials - conversions) * _drawn(sample.seed, share)
    conversions = np.where(sample.conversions > 0, conversions, conversions / np.float32(share))
    return Target.of(conversions, conversions + failures, arrived, weight)
