"""What held-out rows say of a model: its metrics, whether its trees help, and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden.data.events.clicks import Clicks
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
from senden.rates.fitted_model import Validation
from senden.rates.learners.plain import PlainHead
from senden.rates.learners.sample import loss_of
from senden.rates.learners.trees.head import BlendedHead, BoostedHead
from senden.rates.metrics import Tally, summarise, tally
from senden.rates.scorer import Scorer
from senden.rates.training.splits import Split, halves
from senden.rates.training.trainer import Trainer


@dataclass(frozen=True)
class _Held:
    """One partition's held-out rows, and their scores."""

    rows: Ints
    scores: Floats
    glmm_scores: Floats


@dataclass(frozen=True)
class _Refitted:
    """One partition's held-out rows, as the model of the whole log scores them."""

    scores: Floats
    variance: Floats
    exposure: Floats


@dataclass(frozen=True)
class Fold:
    """A split, and the fit that was made without its held-out rows."""

    split: Split
    scorer: Scorer
    held: Partitions[_Held]
    constant: float
    """The overall rate of the rows that were fitted."""

    @classmethod
    def of(cls, split: Split, scorer: Scorer, trainer: Trainer) -> "Fold":
        held = trainer.fitter.parts.transform(_score_held, trainer.scores(), split, scorer)
        return cls(split, scorer, held, trainer.constant)

    def tally(self, parts: Partitions[Clicks], targets: Partitions[Target]) -> Tally:
        return parts.total(_tally_held, self.held, targets, self.scorer, self.constant)

    def without_trees(self) -> "Fold":
        scorer = replace(self.scorer, head=PlainHead())
        return replace(self, scorer=scorer, held=self.held.lazily(_without_head))


def trees_harm(
    folds: Sequence[Fold], parts: Partitions[Clicks], targets: Partitions[Target]
) -> bool:
    """Cross-validation can favour trees unduly, since the columns that they get were ranked on the
    same rows, and since it holds out no later days."""

    def loss(fold: Fold) -> float:
        return parts.total(_loss, fold.held, targets, fold.scorer.link)

    with_trees = (f for f in folds if isinstance(f.scorer.head, BoostedHead | BlendedHead))
    return sum(loss(fold) - loss(fold.without_trees()) for fold in with_trees) > 0


def validated(
    folds: Sequence[Fold], scorer: Scorer, trainer: Trainer
) -> tuple[Validation, Calibration]:
    """`scorer` is `trainer`'s fit to the whole log. The map is its own, unless another helps."""
    link, targets, parts = scorer.link, trainer.judged, trainer.fitter.parts
    counts = reduce(add, (fold.tally(parts, targets) for fold in folds))
    validation = Validation(folds[0].split.description, summarise(counts))
    calibration = choose_calibration(link, counts, scorer.posterior.dispersion)
    if calibration.method != "none":
        by_ad = [parts.total(_by_ad, fold.held, targets, scorer) for fold in folds]
        dispersion = max(scorer.posterior.dispersion, dispersion_between(*np.sum(by_ad, 0)))
        calibration = choose_calibration(link, counts, dispersion)
    if calibration.method == "none" or scorer.calibration.method != "none":
        return validation, scorer.calibration
    refitted = Fold.of(folds[0].split, scorer, trainer)
    rows = parts.transform(_refitted, refitted.held, targets, scorer)
    bins, total = (
        Binned.of(link, refitted.tally(parts, targets)),
        partial(rows.total, _predicted, link),
    )
    return validation, anchored(calibration, bins, _typical_variance(rows, link), total)


def _score_held(clicks: Clicks, glmm_score: Floats, split: Split, scorer: Scorer) -> _Held:
    rows = np.flatnonzero(split.held(clicks)).astype(np.uint32)
    scores = scorer.head_scores(clicks.take(rows), glmm_score[rows])
    # The only map so far is a delay method's change of scale.
    scaled = (scorer.calibration.curve(s).astype(np.float32) for s in (scores, glmm_score[rows]))
    return _Held(rows, *scaled)


def _without_head(held: _Held) -> _Held:
    return replace(held, scores=held.glmm_scores)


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


def _observed(clicks: Clicks, held: _Held, target: Target) -> Target:
    return Target.of(*(c[held.rows] for c in (clicks.conversions, clicks.trials, target.arrived)))


def _loss(clicks: Clicks, held: _Held, target: Target, link: Link) -> float:
    return loss_of(link, held.scores, _observed(clicks, held, target))


def _tally_held(
    clicks: Clicks, held: _Held, target: Target, scorer: Scorer, constant: float
) -> Tally:
    observed = _observed(clicks, held, target)
    half = halves(clicks, scorer.encoder)[held.rows]
    return tally(scorer.link, held.scores.astype(np.float64), observed, constant, half)


def _by_ad(clicks: Clicks, held: _Held, target: Target, scorer: Scorer) -> Floats:
    """Each ad's held-out conversions, and those predicted."""
    ads, size = scorer.encoder.ads(clicks)[held.rows], scorer.encoder.ad_count
    expected = clicks.trials[held.rows] * target.arrived[held.rows] * scorer.link.rate(held.scores)
    return np.array([sum_by(ads, clicks.conversions[held.rows], size), sum_by(ads, expected, size)])
