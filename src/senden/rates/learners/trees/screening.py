"""Screening for `--model auto`: cheap signs that trees might help, before any is grown.

To find patterns in the residuals, features are coarsened to a few codes, and the gradients of the
log likelihood are summed over the cells of every pair and triple. With G a cell's sum and Q its
sum of squares, G² − Q has mean 0 where the model is right, however the rows are weighted and
however noisy their counts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from senden._support.arrays import Array, Floats, Ints, sum_by
from senden._support.jit import kernel
from senden._support.threads import in_threads
from senden.data.features.dataset import Dataset
from senden.data.features.feature import Feature
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.derivatives import derivatives
from senden.rates.glmm.column_screening import doubtful_columns
from senden.rates.glmm.posterior import Posterior
from senden.rates.glmm.simd import WIDTH, load, store
from senden.rates.learners.inputs import column_of
from senden.rates.learners.sample import (
    SampleLimits,
    TrainingSample,
    inputs_of,
    joined,
    sample_parts,
)

MIN_GAIN = 0.002
"""Log likelihood per conversion. On a large log, even a useless gain is beyond chance."""

_LIMITS = SampleLimits(
    converting=100_000, others_each=2.0, least_others=20_000, most_others=200_000
)
_CONVERSIONS_FOR_PATTERNS, _ROWS_FOR_PATTERNS, _CONVERSIONS_FOR_NUMBERS = 200, 500, 40
"""Below these, screening has too little power to be worth its time."""
_MANY_NUMBERS = 3
"""From this many numeric columns, trees are tried without a sign in the residuals."""
_MANY_PAIRS = 5
"""So they are from this many interactions between columns in the mixed model."""
_POWERED_CONVERSIONS, _CLEAR_Z = 1_500, 4.0
"""With so many conversions, a number that matters shows an effect of so many standard errors."""
_CODES, _RANGES = 12, 5
"""Codes of a coarsened label, and of a number. More see finer patterns, in emptier cells."""
_IN_TRIPLES, _IN_PAIRS, _MAX_PATTERNS = 12, 30, 8
"""Features tried in triples and in pairs, and patterns kept. More find more, and cost time."""
_MAX_COLUMNS = 40
"""Columns that trees may split on."""
_FALSE_ALARMS = 0.05
"""The family-wise error rate. A false alarm costs only the time of cross-validation."""
_PRIOR_COUNT = 2.0
"""In conversions. It shrinks small cells, whose statistics are far from chi-square."""


@dataclass(frozen=True)
class _Coarse:
    name: str
    codes: Ints
    strength: float
    """How much the score varies between the codes."""


def interacting_numbers(data: Dataset, posterior: Posterior, conversions: float) -> list[str]:
    """The numeric columns, if there are several or the model has crossed two; else none.

    Their flexible curves fit closely, and so can hide a joint effect from the residuals.
    """
    columns = (f for f in inputs_of(data) if f.role in ("attribute", "context"))
    # A column of two or three values is as good as a label.
    numbers = [f.name for f in columns if f.values is not None and f.size > 4]
    if len(numbers) < 2 or conversions < _CONVERSIONS_FOR_NUMBERS:
        return []
    leading = leading_features(data, posterior)
    numbers = [name for name in numbers if name in leading]
    if any(v.feature in numbers and v.group in numbers for v in posterior.structure.components):
        return numbers
    sizes = _effect_sizes(posterior)
    clear = sum(sizes[name] > _CLEAR_Z / conversions**0.5 for name in numbers)
    # Among the numbers that pass screening, the unclear ones are largely there by chance.
    unscreened = not doubtful_columns(data.encoder.features)
    may_matter = clear >= 2 or (unscreened and conversions < _POWERED_CONVERSIONS)
    return numbers if len(numbers) >= _MANY_NUMBERS and may_matter else []


def many_interactions(data: Dataset, posterior: Posterior) -> bool:
    """Where many pairs of columns interact, larger sets usually do too, which takes trees."""
    columns = {f.name for f in inputs_of(data) if f.role in ("attribute", "context")}
    mean, structure = posterior.mean, posterior.structure
    pairs = (c for c in structure.components if {c.feature, c.group} <= columns)
    # On a large log, the search also admits a pair or two that gain next to nothing.
    gains = (mean[structure.nodes(pair)].var() / 2 for pair in pairs)
    return sum(bool(gain > MIN_GAIN) for gain in gains) >= _MANY_PAIRS


def leading_features(data: Dataset, posterior: Posterior) -> set[str]:
    """The mixed model's features, less a wide table's weaker columns: trees' time grows with each,
    and they would seldom split on those."""
    fitted, sizes = posterior.structure.features, _effect_sizes(posterior)
    columns = [f.name for f in inputs_of(data) if f.role in ("attribute", "context")]
    ranked = sorted((name for name in columns if name in fitted), key=lambda name: -sizes[name])
    return set(fitted).difference(ranked[_MAX_COLUMNS:])


def _effect_sizes(posterior: Posterior) -> dict[str, float]:
    variances: dict[str, float] = defaultdict(float)
    for component in posterior.structure.components:
        variances[component.feature] += posterior.mean[posterior.structure.nodes(component)].var()
    return {name: float(np.sqrt(variance)) for name, variance in variances.items()}


def residual_patterns(
    data: Dataset, targets: Partitions[Target], glmm_score: Partitions[Floats], conversions: float
) -> list[list[str]]:
    """`missed_patterns` in a sample of the log."""
    # The mixed model has already tried the finer levels against every feature.
    finer = {level.name for level in data.encoder.levels[1:]}
    features = [feature for feature in inputs_of(data) if feature.name not in finer]
    if len(features) < 2 or conversions < _CONVERSIONS_FOR_PATTERNS:
        return []
    sample = joined(sample_parts(data, targets, glmm_score, _LIMITS))
    return missed_patterns(sample, features, data.link) if len(sample) >= _ROWS_FOR_PATTERNS else []


def missed_patterns(
    sample: TrainingSample, features: Sequence[Feature], link: Link
) -> list[list[str]]:
    """Sets of two or three features whose joint effect the score lacks, strongest first."""
    gradient, information = derivatives(link, sample.glmm_score, sample.target)
    coarse = [_coarse(feature, sample, information) for feature in features]
    coarse = sorted((c for c in coarse if c.codes.any()), key=lambda c: -c.strength)[:_IN_PAIRS]
    if len(coarse) < 2 or not information.any():
        return []
    # A pair is a triple whose first member is constant.
    codes = np.array([*(c.codes for c in coarse), np.zeros(len(sample))], np.uint8)
    sets = [(len(coarse), *pair) for pair in combinations(range(len(coarse)), 2)]
    sets += combinations(range(min(len(coarse), _IN_TRIPLES)), 3)
    plan = np.array(sets)

    patterns: list[list[str]] = []
    while len(patterns) < _MAX_PATTERNS:
        gains = _gains(codes, plan, gradient, information)
        if gains.max() <= MIN_GAIN * sample.conversions:
            break
        best = plan[gains.argmax()]
        patterns.append([coarse[at].name for at in best if at < len(coarse)])
        # Every set that overlaps this one shows it too, until it is taken out of the residuals.
        cell = np.ravel_multi_index(tuple(codes[best]), (_CODES,) * 3)
        effect = sum_by(cell, gradient, 0) / (sum_by(cell, information, 0) + _PRIOR_COUNT)
        gradient = gradient - information * effect[cell]
    return patterns


def _coarse(feature: Feature, sample: TrainingSample, information: Floats) -> _Coarse:
    original = sample.clicks.codes[feature.name]
    if feature.positions is None:
        recode = column_of(feature, original, _CODES - 1).recode
    else:
        evidence = sum_by(original, information, feature.size)[1:]
        middles = (np.cumsum(evidence) - evidence / 2) / (evidence.sum() + 1e-9)
        recode = np.r_[0, 1 + (middles * _RANGES).astype(np.uint8)]
    codes = recode.astype(np.uint8)[original]
    codes -= codes.min()
    weight, total = (sum_by(codes, c, 0) for c in (information, information * sample.glmm_score))
    return _Coarse(feature.name, codes, float((total**2 / (weight + 1e-9)).sum()))


def _gains(codes: Ints, plan: Ints, gradient: Floats, information: Floats) -> Floats:
    """The log likelihood that each set would gain on new rows; 0 where chance could explain it."""
    dispersion = float(np.square(gradient).sum() / information.sum()) + 1e-9
    amounts = np.zeros((len(gradient), WIDTH), np.float32)
    amounts[:, 0], amounts[:, 1], amounts[:, 2] = gradient, gradient**2, information * dispersion

    def tested(sets: Ints) -> Floats:
        statistics, table = np.zeros((2, len(sets))), np.zeros((_CODES**3, WIDTH), np.float32)
        _test_sets(codes, sets, amounts, _PRIOR_COUNT * dispersion, table, statistics)
        return statistics

    excess, freedom = np.maximum(np.hstack(list(in_threads(tested, np.array_split(plan, 4)))), 0)
    # The chi-square tail bound of Laurent and Massart, over all the sets together.
    log_tests = np.log(len(plan) / _FALSE_ALARMS)
    significant = excess > 2 * np.sqrt(freedom * log_tests) + 2 * log_tests
    gains: Floats = significant * dispersion * excess**2 / (2 * (excess + freedom) + 1e-9)
    return gains


@kernel
def _test_sets(
    codes: Array, plan: Array, amounts: Array, prior_count: float, table: Array, statistics: Array
) -> None:
    """For each set: its chi-square less the expectation, and its degrees of freedom."""
    width = np.uint32(_CODES)
    for at in range(len(plan)):
        first, second, third = codes[plan[at, 0]], codes[plan[at, 1]], codes[plan[at, 2]]
        for row in range(len(amounts)):
            cell = (first[row] * width + second[row]) * width + third[row]
            store(table, cell, load(table, cell) + load(amounts, row))
        for cell in range(len(table)):
            total, squares, expected = table[cell, 0], table[cell, 1], table[cell, 2]
            if squares > 0:
                variance = max(squares, expected)
                statistics[0, at] += (total * total - squares) / (variance + prior_count)
                statistics[1, at] += (variance / (variance + prior_count)) ** 2
            store(table, cell, 0.0)
