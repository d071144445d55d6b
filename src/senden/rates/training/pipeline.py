"""Training from end to end: validate on held-out rows, refit on everything, calibrate."""

from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from senden._support.progress import Progress, silent
from senden._support.threads import background, one_blas_thread
from senden.data.features.dataset import Dataset
from senden.data.features.leaks import refuse_leaks
from senden.data.features.sample import traffic_sample
from senden.rates.daily_aggregates import aggregate_daily
from senden.rates.delay.reported import ReportedCurve
from senden.rates.delay.reverse_time_hazard import TimedCurve
from senden.rates.fitted_model import FittedModel
from senden.rates.level.value import value_level
from senden.rates.level.words import VALUE, level_notes, news
from senden.rates.scorer import Scorer
from senden.rates.soundness import require_sound
from senden.rates.training.splits import Split, splits_of
from senden.rates.training.trainer import Trainer
from senden.rates.training.validation import Fold, trees_harm, validated
from senden.rates.update.checksum import checksum_of
from senden.rates.update.coreset import draw_coreset
from senden.rates.update.fingerprint import fingerprint_of
from senden.rates.update.state import UpdateState
from senden.rates.value_factors import value_factors

_BOTH_WITHIN = 1.4
"""Standard deviations. A 90% interval then holds lag and a fall, each with some error to spare."""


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
    with one_blas_thread(), background() as spare:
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
    trainer.delay.best = trainer.delay.best.prepared(views[0] if views else data)
    curve: Future[TimedCurve | ReportedCurve] = spare.submit(trainer.delay.best.prepared, data)
    aggregates = spare.submit(lambda: aggregate_daily(data, curve.result().delay_distribution))

    folds = []
    for number, split in enumerate(splits):
        progress("Validating", 0.3 + 0.35 * number / len(splits))
        # A warm start would carry over terms and trees that were chosen on this fold's held rows.
        fitted = Trainer(data, model, delay) if number else trainer
        folds.append(Fold.of(split, fitted.fit(views[number], final=False), fitted))
    progress("Fitting the whole log", 0.65)
    trainer.delay.best = curve.result()
    if trees_harm(folds, data.parts, trainer.delay.best.targets(data)):
        folds = [fold.without_trees() for fold in folds]
        trainer.forgo_trees()
    scorer = trainer.fit(data)

    progress("Calibrating", 0.9)
    notes = (*data.notes, *_notes(data), *_outlier_notes(scorer), *trainer.delay.notes(data))
    notes += _screening_notes(scorer)
    notes += level_notes(scorer.level, data.encoder, data.clock, data.settings.calendar)
    scorer = replace(scorer, value_level=values.result())
    notes += (*news(scorer.value_level, data.encoder, data.clock, VALUE),)

    validation = None
    if folds:
        validation, calibration = validated(folds, scorer, trainer)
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
    return trained, tuple((fold.split, fold.scorer) for fold in folds)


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
