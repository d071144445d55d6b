"""The replay: at each cut, train as `senden train --as-of` would have, and score the next days.

The log is read afresh for every cut, so that not even a dictionary or a bin knows the future.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from senden._support.arrays import Floats
from senden._support.errors import InputError
from senden._support.progress import Progress
from senden.data.events.clicks import Clicks
from senden.data.events.clock import Clock, date_of
from senden.data.features.dataset import Dataset
from senden.data.features.encoder import Encoder
from senden.data.partitions import Partitions
from senden.operations.backtest import views
from senden.operations.backtest.periods import HoldoutPeriod, periods_of
from senden.operations.backtest.plan import BacktestPlan
from senden.operations.backtest.results import CONSTANT, FINAL, FLAT, Backtest, Cut, Skipped
from senden.operations.backtest.scoring import (
    Evaluation,
    Losses,
    delay_table,
    learner_table,
    losses_of,
)
from senden.rates.delay.distribution import DelayDistribution
from senden.rates.delay.methods import delay_method
from senden.rates.scorer import Scorer
from senden.rates.training.pipeline import train

Reader = Callable[[datetime], Dataset]
"""The log as it was known at a time."""

_NEARLY_ALL, _FEW_CONVERSIONS = 0.99, 200
"""Below this share of conversions arrived, or this many in the test rows, the result gets a note.
Higher values would put a note on sound results too."""
_DELAY_LEARNER = "hierarchical"
"""The learner on which the delay methods are compared."""


@dataclass(frozen=True)
class _CandidateModel:
    learner: str
    delay: str = "auto"


def replay(whole: Dataset, read: Reader, plan: BacktestPlan, progress: Progress) -> Backtest:
    """The comparisons of learners and of delay methods that `plan` asks for."""
    learners, delays, skipped = _candidates(whole, plan)
    if not learners and not delays:
        return Backtest(skipped=tuple(skipped))
    share = min(plan.max_rows / whole.account.rows, 1) if plan.max_rows else 1
    whole = views.thinned(whole, share)
    distribution = _delay_distribution(whole)
    arrived = whole.parts.transform(_arrived, distribution, whole.encoder, whole.clock)
    try:
        periods = periods_of(whole, arrived, plan.cuts)
    except InputError as error:
        return Backtest(skipped=(*skipped, Skipped("replay", str(error))))

    losses: dict[_CandidateModel, list[Losses]] = {
        e: [] for e in (*learners.values(), *delays.values())
    }
    failed: dict[_CandidateModel, str] = {}
    steps, done = len(periods) * len(losses), 0
    for period in periods:
        view = views.thinned_view(read(_moment(whole.clock, period.start)), whole, share)
        origin = _Origin(whole, views.settled(view), period, arrived)
        for candidate in losses:
            progress(
                f"{date_of(period.start)}: {candidate.learner}, {candidate.delay}", done / steps
            )
            done += 1
            try:
                losses[candidate] += [] if candidate in failed else [origin.losses(candidate)]
            except InputError as error:
                failed[candidate] = str(error)

    skipped += [
        Skipped(n, failed[e]) for n, e in (*learners.items(), *delays.items()) if e in failed
    ]
    by_learner = {name: losses[e] for name, e in learners.items() if e not in failed}
    by_delay = {name: losses[e] for name, e in delays.items() if e not in failed}
    some = next((found for found in losses.values() if len(found) == len(periods)), [])
    result = Backtest(
        cuts=tuple(map(_cut, periods, some)),
        learners=learner_table(by_learner) if CONSTANT in by_learner else (),
        delays=delay_table(by_delay) if {"ignore", FINAL} <= by_delay.keys() else (),
        skipped=tuple(skipped),
    )
    return replace(result, notes=_notes(result, whole, some, share))


def _candidates(
    whole: Dataset, plan: BacktestPlan
) -> tuple[dict[str, _CandidateModel], dict[str, _CandidateModel], list[Skipped]]:
    learners, delays, skipped = {}, {}, []
    asked = [part for part in ("learners", "delays") if part in plan.parts]
    if not whole.clock.timed or not whole.account.conversions:
        lack = "conversions" if whole.clock.timed else "time column, so no order to replay"
        return {}, {}, [Skipped(part, f"the log has no {lack}") for part in asked]
    if "learners" in asked:
        extras = [FLAT, CONSTANT] if whole.encoder.levels else [CONSTANT]
        learners = {name: _CandidateModel(name) for name in (*plan.learners, *extras)}
    if "delays" in asked and whole.has_delays:
        delays = {
            name: _CandidateModel(_DELAY_LEARNER, name) for name in (*plan.delays, "ignore", FINAL)
        }
    elif "delays" in asked:
        lack = "does not say when conversions arrived" if whole.clock.window else "has no delays"
        skipped.append(Skipped("delays", f"the log {lack}"))
    return learners, delays, skipped


class _Origin:
    """One cut: what was known then, and the rows that came next."""

    def __init__(
        self, whole: Dataset, view: Dataset, period: HoldoutPeriod, arrived: Partitions[Floats]
    ) -> None:
        self._whole, self._view = whole, view
        self._test = views.between(whole, period.start, period.stop, view).parts
        self._arrived = whole.parts.transform(_within, arrived, period)
        rate = whole.account.conversions / whole.account.trials
        self._evaluation = Evaluation(whole.link, view.encoder, rate)
        self._known: dict[_CandidateModel, Losses] = {}

    def losses(self, candidate: _CandidateModel) -> Losses:
        if candidate not in self._known:
            fitted, delay = self._fit(candidate)
            found = self._test.total(losses_of, self._arrived, fitted, self._evaluation)
            self._known |= {candidate: found, replace(candidate, delay=delay): found}
        return self._known[candidate]

    def _fit(self, candidate: _CandidateModel) -> tuple[Scorer | float, str]:
        """The model, and the delay method that `auto` chose, so that it is not fitted twice."""
        view = self._view
        if candidate.learner == CONSTANT:
            arrived = view.parts.transform(
                _arrived, _delay_distribution(view), view.encoder, view.clock
            )
            exposure = view.parts.total(_exposure, arrived)
            return view.link.overall_rate(view.account.conversions, exposure), candidate.delay
        if candidate.delay == FINAL:
            return train(views.with_hindsight(view, self._whole), candidate.learner).scorer, FINAL
        if candidate.learner == FLAT:
            return train(views.flat(view), _DELAY_LEARNER).scorer, candidate.delay
        model = train(view, candidate.learner, candidate.delay)
        return model.scorer, model.delay


def _moment(clock: Clock, day: int) -> datetime:
    return clock.at(clock.midnight(day)).moment


def _delay_distribution(data: Dataset) -> DelayDistribution:
    _, method = delay_method("auto", data)
    method.prepare(data)
    return method.delay_distribution()


def _arrived(
    clicks: Clicks, distribution: DelayDistribution, encoder: Encoder, clock: Clock
) -> Floats:
    return distribution.arrived(clicks, clock, encoder)


def _exposure(clicks: Clicks, arrived: Floats) -> float:
    return float(clicks.trials @ arrived)


def _within(clicks: Clicks, values: Floats, period: HoldoutPeriod) -> Floats:
    return values[(clicks.day >= period.start) & (clicks.day < period.stop)]


def _cut(period: HoldoutPeriod, losses: Losses) -> Cut:
    days = date_of(period.start), date_of(period.stop - 1)
    overall = losses.overall
    return Cut(*days, overall.trials, float(overall.conversions.sum()), losses.cold.trials)


def _notes(result: Backtest, whole: Dataset, losses: list[Losses], share: float) -> tuple[str, ...]:
    notes = []
    if share < 1:
        notes.append(f"A random {share:.1%} of the rows was replayed, to save time.")
    if whole.clock.window and not whole.has_delays and whole.log.dated_by == "click":
        notes.append("Conversions carry no time, so each cut saw earlier rows' latest counts.")
    trials = sum(found.overall.trials for found in losses)
    arrived = sum(found.overall.exposure.sum() for found in losses) / trials if trials else 1
    if arrived < _NEARLY_ALL:
        notes.append(
            f"About {1 - arrived:.0%} of the test rows' conversions are still to come. The marks, "
            "and the final labels, allow for that by the delay curve of the whole log."
        )
    if result.cuts and sum(cut.conversions for cut in result.cuts) < _FEW_CONVERSIONS:
        notes.append("The test rows have few conversions, so chance may decide the order.")
    if result.delays and result.delays[0].gap_closed is None:
        notes.append(
            "Final labels did not clearly beat ignoring the delay, so there is no gap to close. "
            "Judge the delay methods by their bias."
        )
    return tuple(notes)
