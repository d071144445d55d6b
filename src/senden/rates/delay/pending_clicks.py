"""How a pending click is counted: one that is younger than the window, and may still convert.

By default (`curve`) it is neither a failure nor left out. With r the share of conversions that
arrive by its age, and p its rate, it adds log(1 − r·p) to the log likelihood, and log(r·p) once it
has converted. So a click with r = 0.3 weighs about as much as 0.3 of a mature one. A row of counts
with n trials is quasi-Poisson with the mean n·r·p.

Every method gives the learner a `Target`, whose loss is in `rates/censored_likelihood.py`:

    curve          r from the delay distribution
    ignore         r = 1: a failure
    wait           left out, until it is older than the wait
    exponential    r from an exponential distribution
    reweight       a failure, with the weight r·(1 − p) / (1 − r·p)
    windows        its conversions so far, plus a prediction of the rest
    fn-*           a failure at once, and a second row, a success, when it converts

This module has the base class and the first two. The others have modules of their own.
"""

from senden._support.arrays import Floats
from senden.data.events.clicks import Clicks
from senden.data.features.dataset import Dataset
from senden.data.partitions import Partitions
from senden.rates.calibration import Calibration
from senden.rates.censored_likelihood import Target
from senden.rates.delay.distribution import DelayDistribution
from senden.rates.delay.reported import ReportedCurve
from senden.rates.delay.reverse_time_hazard import TimedCurve


class DelayMethod:
    """Built from a whole log, and then prepared for that log as of some time.

    Whatever a method makes of late conversions, it also holds `best`, the default estimate
    of r. That is what validation, monitoring and allocation see, so all methods are judged alike.
    """

    rounds = 0
    """How often the targets are refreshed from the fitted rates."""
    half_life: float | None = None
    """In days, for the methods that train on a stream and forget."""
    recorded: Dataset
    """The log up to its watermark: the time after which no conversion is recorded yet."""
    rates: Partitions[Floats] | float
    """Each row's fitted rate, which the trainer gives in those rounds."""

    def __init__(self, data: Dataset, best: TimedCurve | ReportedCurve) -> None:
        self.best = best

    def prepare(self, data: Dataset) -> None:
        """Learn what can be learned without the rates."""
        self.best = self.best.prepared(data)
        silence = self.delay_distribution().silence
        self.recorded, self.rates = data.as_of(silence.since) if silence else data, 0.0

    def targets(self, data: Dataset) -> Partitions[Target]:
        raise NotImplementedError

    def output(self) -> Calibration:
        """The map from the learner's score to that of the rate."""
        return Calibration()

    def delay_distribution(self) -> DelayDistribution:
        return self.best.delay_distribution

    def notes(self, data: Dataset) -> list[str]:
        silence = self.delay_distribution().silence
        return [silence.note(data.clock)] if silence else []


class CurveMethod(DelayMethod):
    """Each click counts by the share of its conversions that has had time to arrive."""

    def targets(self, data: Dataset) -> Partitions[Target]:
        return self.best.targets(data)

    def notes(self, data: Dataset) -> list[str]:
        return [*super().notes(data), *self.best.notes(data)]


class Ignore(DelayMethod):
    """Pending clicks count as failures."""

    def targets(self, data: Dataset) -> Partitions[Target]:
        return data.parts.lazily(_target)

    def notes(self, data: Dataset) -> list[str]:
        if self.delay_distribution().curve is None:
            return self.best.notes(data)
        return ["Pending clicks count as failures, so the rates are too low."]


def _target(clicks: Clicks) -> Target:
    return Target.of(clicks.conversions, clicks.trials)
