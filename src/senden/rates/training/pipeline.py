"""Training from end to end: validate on held-out rows, refit on everything, calibrate."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden._support.progress import Progress, silent
from senden._support.threads import background
from senden.data.events.clicks import Clicks
from senden.data.features.dataset import Dataset
from senden.data.features.leaks import refuse_leaks
from senden.data.features.sample import traffic_sample
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.calibration import (
    Binned,
    Calibration,
    anchored,
    choose_calibration,
    dispersion_between,
)
from senden.rates.censored_likelihood import Target
from senden.rates.daily_aggregates import aggregate_daily
from senden.rates.delay.reported import ReportedCurve
from senden.rates.delay.reverse_time_hazard import TimedCurve
from senden.rates.fitted_model import FittedModel, Validation
from senden.rates.level.value import value_level
from senden.rates.level.words import VALUE, level_notes, news
from senden.rates.metrics import Tally, summarise, tally
from senden.rates.scorer import Scorer
from senden.rates.soundness import require_sound
from senden.rates.training.splits import Split, halves, splits_of
from senden.rates.training.trainer import Trainer
from senden.rates.update.checksum import checksum_of
from senden.rates.update.coreset import draw_coreset
from senden.rates.update.fingerprint import fingerprint_of
from senden.rates.update.state import UpdateState
from senden.rates.value_factors import value_factors

_BOTH_WITHIN = 1.4
"""Standard deviations. A 90% interval then holds lag and a fall, each with some error to spare."""


@dataclass(frozen=True)
class _Held:
    """One partition's held-out rows, and their scores."""

    rows: Ints
    scores: Floats


@dataclass(frozen=True)
class _Refitted:
    """One partition's held-out rows, as the model of the whole log scores them."""

    scores: Floats
    variance: Floats
    exposure: Floats


Trial = tuple[Split, Scorer]
"""Held-out rows, and the uncalibrated scorer that was fitted without them."""


def train(
    data: Dataset, model: str = "auto", delay: str = "auto", progress: Progress = silent
) -> FittedModel:
    return train_and_trial(data, model, delay, progress)[0]


def train_and_trial(
    data: Dataset, model: str = "auto", delay: str = "auto", progress: Progress = silent
) -> tuple[FittedModel, tuple[Trial, ...]]:
    refuse_leaks(data)
    with background() as spare:
        return _train(data, model, delay, progress, spare)


def _train(
    data: Dataset, model: str, delay: str, progress: Progress, spare: Executor
) -> tuple[FittedModel, tuple[Trial, ...]]:
    """Whatever needs no fitted rates is left to `spare`."""
    trainer, splits = Trainer(data, model, delay), splits_of(data)
    views = [split.training(data) for split in splits]
    factors, sample = spare.submit(value_factors, data), spare.submit(traffic_sample, data)
    values = spare.submit(lambda: value_level(data, factors.result()))
    fingerprint = spare.submit(data.parts.total, fingerprint_of, data.clock.as_of)
    checksum = spare.submit(checksum_of, data)
    first = trainer.delay.best = trainer.delay.best.prepared(views[0] if views else data)
    curve: Future[TimedCurve | ReportedCurve] = spare.submit(lambda: first.prepared(data))
    aggregates = spare.submit(lambda: aggregate_daily(data, curve.result().delay_distribution))

    def held_scores(fitted: Trainer, split: Split, scorer: Scorer) -> Partitions[_Held]:
        return data.parts.transform(_score_held, fitted.scores(), split, scorer)

    held, trials = [], []
    for number, split in enumerate(splits):
        progress("Validating", 0.3 + 0.35 * number / len(splits))
        # A warm start would carry over terms and trees that were chosen on this fold's held rows.
        fitted = Trainer(data, model, delay) if number else trainer
        scorer = fitted.fit(views[number], final=False)
        held.append((held_scores(fitted, split, scorer), fitted.constant))
        trials.append((split, scorer))
    progress("Fitting the whole log", 0.65)
    trainer.delay.best = curve.result()
    scorer = trainer.fit(data)

    progress("Calibrating", 0.9)
    notes = (*data.notes, *_notes(data), *_outlier_notes(scorer), *trainer.delay.notes(data))
    notes += _screening_notes(scorer)
    notes += level_notes(scorer.level, data.encoder, data.clock, data.settings.calendar)
    scorer = replace(scorer, value_level=values.result())
    notes += (*news(scorer.value_level, data.encoder, data.clock, VALUE),)

    def tallied(scores: Partitions[_Held], constant: float) -> Tally:
        return data.parts.total(_tally_held, scores, trainer.judged, scorer, constant)

    validation = None
    if held:
        counts = reduce(add, (tallied(*pair) for pair in held))
        validation = Validation(splits[0].description, summarise(counts))
        calibration = choose_calibration(data.link, counts, scorer.posterior.dispersion)
        if calibration.method != "none":
            by_ad = [data.parts.total(_by_ad, h, trainer.judged, scorer) for h, _ in held]
            dispersion = max(scorer.posterior.dispersion, dispersion_between(*np.sum(by_ad, 0)))
            calibration = choose_calibration(data.link, counts, dispersion)
        if calibration.method != "none" and scorer.calibration.method == "none":
            refitted = held_scores(trainer, splits[0], scorer)
            bins = Binned.of(data.link, tallied(refitted, held[0][1]))
            rows = data.parts.transform(_refitted, refitted, trainer.judged, scorer)
            calibration = anchored(
                calibration,
                bins,
                _typical_variance(rows, data.link),
                partial(rows.total, _predicted, data.link),
            )
            scorer = replace(scorer, calibration=calibration)
    require_sound(scorer, data.parts, trainer.targets, trainer.delay.half_life)
    coreset = None
    if data.clock.timed:
        coreset = draw_coreset(trainer.fitter, scorer.posterior, trainer.targets)
    trials_so_far, half_life = data.account.trials, trainer.delay.half_life
    state = UpdateState(
        (model, delay), fingerprint.result(), trials_so_far, coreset, half_life, checksum.result()
    )
    trained = FittedModel(
        scorer if trainer.delay_name == "ignore" else _with_possible_fall(scorer, trainer.constant),
        aggregates.result(),
        trainer.delay_name,
        data.account,
        validation,
        notes,
        sample=sample.result(),
        value_factors=factors.result(),
        update_state=state,
    )
    return trained, tuple(trials)


def _with_possible_fall(scorer: Scorer, rate: float) -> Scorer:
    """The fit takes missing conversions as late. The forecast averages that with their loss."""
    mark, level = scorer.delay_distribution.silence, scorer.level
    if not (level and mark and mark.may_be_a_fall):
        return scorer
    late, mean, fallen = scorer.link.score(rate * (1 - mark.share * np.array([0, mark.lost, 1])))
    sd = max(late - mean, mean - fallen) / _BOTH_WITHIN
    ahead = np.arange(level.shift.shape[1]) >= scorer.clock.day - level.first_day
    shift, variance = (np.float32(term) * ahead for term in (mean - late, sd**2))
    level = replace(level, shift=level.shift + shift, variance=level.variance + variance)
    return replace(scorer, level=level)


def _score_held(clicks: Clicks, glmm_score: Floats, split: Split, scorer: Scorer) -> _Held:
    rows = np.flatnonzero(split.held(clicks)).astype(np.uint32)
    scores = scorer.head_scores(clicks.take(rows), glmm_score[rows])
    # The only map so far is a delay method's change of scale.
    return _Held(rows, scorer.calibration.curve(scores).astype(np.float32))


def _refitted(clicks: Clicks, held: _Held, target: Target, scorer: Scorer) -> _Refitted:
    exposure = clicks.trials[held.rows] * target.arrived[held.rows]
    return _Refitted(*scorer.scores(clicks.take(held.rows)), exposure)


def _predicted(rows: _Refitted, link: Link, calibration: Calibration) -> float:
    return float(rows.exposure @ link.rate(calibration.apply(rows.scores, rows.variance)))


def _typical_variance(rows: Partitions[_Refitted], link: Link) -> float:
    """The geometric mean over expected conversions, which are what a map is learned from."""
    logs, conversions = rows.total(_log_variances, link)
    return float(np.exp(logs / conversions))


def _log_variances(rows: _Refitted, link: Link) -> Floats:
    expected = rows.exposure * link.rate(rows.scores)
    return np.array([expected @ np.log(np.maximum(rows.variance, 1e-12)), expected.sum()])


def _tally_held(
    clicks: Clicks, held: _Held, target: Target, scorer: Scorer, constant: float
) -> Tally:
    observed = Target.of(
        *(c[held.rows] for c in (clicks.conversions, clicks.trials, target.arrived))
    )
    half = halves(clicks, scorer.encoder)[held.rows]
    return tally(scorer.link, held.scores.astype(np.float64), observed, constant, half)


def _by_ad(clicks: Clicks, held: _Held, target: Target, scorer: Scorer) -> Floats:
    """Each ad's held-out conversions, and those predicted."""
    ads, size = scorer.encoder.ads(clicks)[held.rows], scorer.encoder.ad_count
    expected = clicks.trials[held.rows] * target.arrived[held.rows] * scorer.link.rate(held.scores)
    return np.array([sum_by(ads, clicks.conversions[held.rows], size), sum_by(ads, expected, size)])


def _outlier_notes(scorer: Scorer) -> list[str]:
    if abs(shift := scorer.posterior.variance_function.outlier_shift) < 0.05:
        return []
    return [
        "Some rows lie far outside their ad's usual rate. They hardly count for or against that "
        f"ad, but move every rate by {np.expm1(shift):+.0%}, so that the log's total adds up."
    ]


def _screening_notes(scorer: Scorer) -> tuple[str, ...]:
    if not (count := len(scorer.ignored)):
        return ()
    return (f"The model leaves out {count} column{'s' * (count > 1)} in which it found no effect.",)


def _notes(data: Dataset) -> list[str]:
    if not data.account.conversions:
        return ["The log has no conversions, so every rate is a guess near 0, not a finding."]
    if data.account.conversions < 50:
        return ["The log has few conversions, so most differences between ads are uncertain."]
    return []
