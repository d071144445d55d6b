"""Model selection for `--model auto`: whether to add trees, of which kind, and how many.

Screening proposes candidates, and cross-validation inside the training rows picks one or none.
Nothing here sees a validation row, so the reported metrics judge the selection too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from senden._support.arrays import Floats
from senden.data.features.dataset import Dataset
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target, row_loss
from senden.rates.derivatives import derivatives
from senden.rates.glmm.posterior import Posterior
from senden.rates.learners.heads import MixedModel
from senden.rates.learners.inputs import column_of
from senden.rates.learners.plain import PlainHead
from senden.rates.learners.sample import (
    SampleLimits,
    TrainingSample,
    labelled_inputs,
    outgrown,
    training_sample,
)
from senden.rates.learners.trees.head import MAX_LABELS, BlendedHead, BoostedHead, Layout, Trees
from senden.rates.learners.trees.screening import (
    MIN_GAIN,
    interacting_numbers,
    leading_features,
    many_interactions,
    residual_patterns,
)

if TYPE_CHECKING:
    from senden.rates.learners.trees.grow import BoostingRows

_LIMITS = SampleLimits(converting=50_000, others_each=4.0, least_others=50_000, most_others=150_000)
_FOLDS, _HELD_CONVERSIONS = 6, 1_000
"""Only as many folds are used as it takes to hold out this many conversions. Fewer folds handicap
the trees, since the mixed model is judged with only one row left out."""
_STANDARD_ERRORS = 1.5
"""The gain that trees must show. Less admits more that help, and more that only seem to."""
_MAX_LEVERAGE = 0.5
"""See `leave_one_out`. A higher cap is less biased, and less stable."""
_ROWS_FOR_LABEL = 20
"""Rarer labels share a code, since standalone trees do not pool them."""
_STANDALONE_SETTINGS = {
    "learning_rate": 0.1,
    "lambda_l2": 1.0,
    "min_sum_hessian_in_leaf": 0.5,
    "min_data_in_leaf": 20,
    "feature_fraction": 0.6,
}


@dataclass(frozen=True)
class Candidate:
    """Trees boosted from the mixed model's score or, given a constant `start`, without it."""

    layout: Layout
    settings: Mapping[str, Any]
    shares: tuple[float, ...]
    """The weights to try for the trees."""
    start: float | None = None

    def block(self, link: Link, rows: TrainingSample) -> "BoostingRows":
        from senden.rates.learners.trees.grow import BoostingRows

        start = rows.glmm_score if self.start is None else np.full(len(rows), self.start)
        return BoostingRows(link, self.layout.matrix(rows.clicks), start, rows.target)

    def head(self, trees: Trees, share: float) -> BoostedHead | BlendedHead:
        if self.start is None:
            return BoostedHead(self.layout, replace(trees, leaves=share * trees.leaves))
        return BlendedHead(self.layout, trees, self.start, share)


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    share: float
    rounds: int
    gain: float
    """Cross-validated log likelihood above the mixed model's."""


class TreeSelection:
    """The `auto` learner.

    It selects on the first view of a log, a validation split's training rows, and the whole log
    keeps that choice. Only a log with far more conversions than that view selects again.
    """

    def __init__(self, mixed_model: MixedModel) -> None:
        self._mixed_model = mixed_model
        self._choice: Choice | None = None
        self._selected_on: float | None = None

    def fit(
        self,
        data: Dataset,
        targets: Partitions[Target],
        glmm_score: Partitions[Floats],
        final: bool,
    ) -> PlainHead | BoostedHead | BlendedHead:
        if outgrown(self._selected_on, conversions := targets.total(_conversions)):
            self._choice = select(data, targets, glmm_score, self._mixed_model, conversions)
            self._selected_on = conversions
        if self._choice is None:
            return PlainHead()
        from senden.rates.learners.trees.grow import grow

        candidate = self._choice.candidate
        sample = training_sample(data, targets, self._mixed_model.complete())
        block = candidate.block(data.link, sample)
        trees = grow(block, candidate.layout, candidate.settings, self._choice.rounds)
        return candidate.head(trees, self._choice.share)


def select(
    data: Dataset,
    targets: Partitions[Target],
    glmm_score: Partitions[Floats],
    mixed_model: MixedModel,
    conversions: float,
) -> Choice | None:
    """The trees with the largest cross-validated gain, among those that gain beyond chance."""
    patterns = residual_patterns(data, targets, glmm_score, conversions)
    posterior = mixed_model.posterior()
    numbers = interacting_numbers(data, posterior, conversions)
    standalone = bool(numbers) or many_interactions(data, posterior)
    if not (patterns or standalone):
        return None
    # Beside a fit to a sample, trees would gain merely by having seen the other rows.
    sample = training_sample(data, targets, mixed_model.complete(), _LIMITS)
    posterior, fold = mixed_model.posterior(), sample.folds(_FOLDS)
    used = min(int(np.ceil(_FOLDS * _HELD_CONVERSIONS / conversions)), _FOLDS)
    left_out = replace(sample, glmm_score=leave_one_out(data, sample, posterior))
    training = [sample.take(fold != at) for at in range(used)]
    held = [left_out.take(fold == at) for at in range(used)]
    if not all(training) or not all(held):
        return None
    choices = (
        choice
        for candidate in _candidates(data, sample, posterior, patterns, numbers, standalone)
        for choice in _cross_validated(data, candidate, training, held)
    )
    return max(choices, key=lambda choice: choice.gain, default=None)


def leave_one_out(data: Dataset, sample: TrainingSample, posterior: Posterior) -> Floats:
    """Each row's mixed model's score had it been left out of the fit, by one Newton step.

    With v the score's variance, g the row's gradient and h its information, that is the score less
    v·g / (1 − v·h). It saves refitting for each fold. The step is poor at a high leverage v·h, so
    that is capped, which errs against trees.
    """
    unweighted = replace(sample.target, weight=np.ones(len(sample), np.float32))
    gradient, information = derivatives(data.link, sample.glmm_score, unweighted)
    # Effects that were not fitted widen intervals, but give a row no leverage.
    variance = posterior.score(sample.clicks, data.encoder)[1] - posterior.omitted_variance
    variance = np.maximum(variance, 0) / posterior.dispersion
    variance = np.minimum(variance, _MAX_LEVERAGE / np.maximum(information, 1e-300))
    scores: Floats = sample.glmm_score - variance * gradient / (1 - variance * information)
    return scores


def _candidates(
    data: Dataset,
    sample: TrainingSample,
    posterior: Posterior,
    patterns: Sequence[Sequence[str]],
    numbers: Sequence[str],
    standalone: bool,
) -> Iterator[Candidate]:
    def layout(names: Sequence[str], min_rows: int = 1) -> Layout:
        features, codes = data.encoder.features, sample.clicks.codes
        return Layout(tuple(column_of(features[n], codes[n], MAX_LABELS, min_rows) for n in names))

    if patterns:
        names = sorted({name for pattern in patterns for name in pattern})
        branches = [[names.index(name) for name in pattern] for pattern in patterns]
        settings = {"learning_rate": 0.2, "interaction_constraints": branches}
        yield Candidate(layout(names), settings, (1.0,))
    if numbers:
        yield Candidate(layout(numbers), {"learning_rate": 0.15}, (0.5,))
    if standalone:
        shown = leading_features(data, posterior).union(*patterns)
        names = [f.name for f in labelled_inputs(data, MAX_LABELS) if f.name in shown]
        start = float(data.link.score(np.array(sample.rate(data.link))))
        yield Candidate(
            layout(names, _ROWS_FOR_LABEL), _STANDALONE_SETTINGS, (0.25, 0.5, 0.75, 1.0), start
        )


def _cross_validated(
    data: Dataset,
    candidate: Candidate,
    training: Sequence[TrainingSample],
    held: Sequence[TrainingSample],
) -> Iterator[Choice]:
    """The candidate at each share whose gain is both significant and material."""
    from senden.rates.learners.trees.grow import grow_together

    link = data.link
    fitted_on, held_out = (
        [candidate.block(link, rows) for rows in folds] for folds in (training, held)
    )
    grown = grow_together(fitted_on, candidate.layout, candidate.settings, held_out)
    if not (rounds := grown[0].rounds_for_all_rows):
        return

    def gains_on(rows: TrainingSample, trees: Trees, share: float) -> Floats:
        scores = candidate.head(trees, share).score(rows.clicks, data.encoder, rows.glmm_score)
        before, after = (
            row_loss(link, link.rate(s), rows.target) for s in (rows.glmm_score, scores)
        )
        return before - after

    min_gain = MIN_GAIN * sum(rows.conversions for rows in held)
    for share in candidate.shares:
        gains = np.concatenate([gains_on(*fold, share) for fold in zip(held, grown, strict=True)])
        if gains.sum() > max(_STANDARD_ERRORS * np.sqrt(gains @ gains), min_gain):
            yield Choice(candidate, share, rounds, float(gains.sum()))


def _conversions(target: Target) -> float:
    return float(target.conversions.sum())
