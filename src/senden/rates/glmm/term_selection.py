"""Which terms a model has: those it starts with, and the interactions that the log shows.

A candidate is judged by the score test for its variance component (Lin, 1997): are the residuals'
sums over its cells larger than those of the perturbation samples, which were simulated without it?
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from senden._support.arrays import Array, Floats, Ints, Mask, sum_by
from senden._support.jit import kernel
from senden._support.threads import in_threads
from senden.data.events.clicks import Clicks
from senden.data.features.calendar import DATE, PERIOD, TREND
from senden.data.features.fatigue import FATIGUE
from senden.data.partitions import Summable
from senden.rates.censored_likelihood import Target
from senden.rates.glmm.belief_propagation import sum_from_root
from senden.rates.glmm.gradient import BLOCK_ROWS, Point, Sums, add_by_index, take_pass
from senden.rates.glmm.index import Index
from senden.rates.glmm.objective import Iterate
from senden.rates.glmm.random_effects import ALL, Features, Term, VarianceComponent
from senden.rates.glmm.simd import WIDTH, load, store
from senden.rates.glmm.variance_components import VarianceStatistics, gram, prior_median

_MAX_CANDIDATES, _MAX_CELLS, _MAX_ADDED = 160, 400_000, 8
"""Limits on the time and memory of one search. Raising them finds more in wide tables."""
_MAX_CROSSED = 60
"""Only so many columns, the strongest, have candidates. The others' would seldom come first."""
_SKETCH_ERROR = 0.01
"""The relative error that the sketch adds to a statistic. It keeps huge logs from passing all."""
_LEAST_GAIN = 1e-4
"""In log likelihood for each conversion. A huge log proves terms that are not worth their time."""
_MOST_TO_START = 0.2
"""Candidates that show the same pattern each claim all of its variance, so each starts low."""


def starting_terms(features: Features, conversions: float) -> list[Term]:
    """Main effects, with each context's refined down the levels that have the data for it."""
    levels = [name for name, feature in features.items() if feature.role == "level"]
    terms = [Term("tree", ALL, (ALL, *levels))]
    for name, feature in features.items():
        if feature.role == "level" or name == PERIOD:
            continue
        if feature.values is not None:
            terms.append(Term("line", name))
        if feature.positions is not None:
            terms += [Term("walk", name)] if feature.size > 3 else []
            continue
        rich = [v for v in levels if 2 < features[v].size <= conversions / feature.size]
        depth = levels.index(rich[-1]) + 1 if rich and feature.role == "context" else 0
        terms.append(Term("tree", name, (ALL, *levels[: min(depth, 3)])))
    # Rates do drift, even where a log is too short to prove it, and intervals must allow for that.
    watched = [v for v in levels if 2 < features[v].size <= conversions / 20]
    if watched and FATIGUE in features and PERIOD in features:
        terms.append(Term("walk", PERIOD, (watched[-1],)))
    return terms


def strengths(at: Iterate) -> dict[str, float]:
    """How much each feature moves the score, as a root mean square."""
    structure, covariance = at.covariance.structure, at.covariance
    squares = structure.per_component(
        covariance.weights * sum_from_root(structure, at.innovations) ** 2
    )
    totals: dict[str, float] = defaultdict(float)
    for component, square in zip(structure.components, squares, strict=True):
        totals[component.feature] += square / max(covariance.information, 1e-9)
    return {feature: total**0.5 for feature, total in totals.items()}


def candidates(
    terms: Sequence[Term], features: Features, strength: dict[str, float]
) -> list[VarianceComponent]:
    """Components worth a test, those of the features that matter most coming first."""
    levels = [name for name, feature in features.items() if feature.role == "level"]
    others = [
        name
        for name, feature in features.items()
        if feature.role not in ("level", "name") and name not in (DATE, TREND) and feature.size > 2
    ]
    leading = sorted(strength, key=lambda name: -strength[name])[:_MAX_CROSSED]
    others = [n for n in others if n in leading or features[n].role not in ("attribute", "context")]

    def crossing(group: str, name: str) -> VarianceComponent:
        return VarianceComponent(
            "tree" if features[name].positions is None else "walk", name, group
        )

    found = []
    for name in others:
        depth = max((len(t.groups) - 1 for t in terms if t.feature == name), default=0)
        below = levels if name == PERIOD else levels[depth : depth + 3]
        found += [crossing(level, name) for level in below if features[level].size > 2]
    for pair in combinations(others, 2):
        if PERIOD in pair and any(features[n].role in ("calendar", "history") for n in pair):
            continue  # such a pair only picks out single days, and would carry their luck onwards
        # The ordered or finer feature runs within the other.
        ranked = sorted(pair, key=lambda n: (features[n].positions is not None, features[n].size))
        found.append(crossing(*ranked))
    present = {component for term in terms for component in term.components}
    found = [c for c in found if c not in present and c.key_count(features) <= _MAX_CELLS]
    found.sort(key=lambda c: -strength.get(c.feature, 1.0) * strength.get(c.group, 1.0))
    return found[:_MAX_CANDIDATES]


@dataclass(frozen=True)
class CellSums(Summable):
    sums: Sums
    gradients: Floats
    """The gradients' sums in every cell of every candidate."""
    codes: tuple[Ints, ...]
    """Features by the sketch's rows."""


@dataclass(frozen=True)
class ScoreTests:
    """Candidates, laid out for the kernels."""

    components: tuple[VarianceComponent, ...]
    names: tuple[str, ...]
    plan: Ints
    """For each candidate: its group's and its feature's place in `names`, and its width."""
    starts: Ints
    largest_code: int

    @classmethod
    def of(cls, components: Sequence[VarianceComponent], features: Features) -> "ScoreTests":
        names = sorted({name for c in components for name in (c.group, c.feature)})
        plan = [
            (names.index(c.group), names.index(c.feature), c.width(features)) for c in components
        ]
        starts = np.cumsum([0, *(component.key_count(features) for component in components)])
        largest = max(features[name].size for name in names if name)
        return cls(tuple(components), tuple(names), np.array(plan, np.uint32), starts, largest)


def take_test_pass(
    clicks: Clicks, index: Index, target: Target, point: Point, tests: ScoreTests
) -> CellSums:
    """An ordinary pass that also sums the gradients over the candidates' cells."""
    gradients = np.empty(len(clicks), np.float32)
    sums = take_pass(clicks, index, target, point, gradients)
    codes = np.zeros(
        (len(tests.names), len(clicks)), np.uint16 if tests.largest_code < 2**16 else np.uint32
    )
    for at, name in enumerate(tests.names):
        codes[at] = clicks.codes[name] if name else 0
    cells = np.zeros(tests.starts[-1])

    plan = np.c_[tests.plan, tests.starts[:-1]].astype(np.uint32)
    batches = np.split(plan, range(8, len(plan), 8))
    list(in_threads(lambda batch: _sum_cells(codes, batch, gradients, cells), batches))
    sketched = tuple(codes.take(s.rows, axis=1) for s in sums.sketches)
    return CellSums(sums, cells, sketched)


def cell_information(component: VarianceComponent, tests: ScoreTests, cells: CellSums) -> Floats:
    """By key, the Fisher information of a candidate's cells, as the sketch estimates it."""
    at = tests.components.index(component)
    group, feature, width = tests.plan[at].tolist()
    keys = np.concatenate([c[group].astype(np.intp) * width + c[feature] for c in cells.codes])
    weights = np.concatenate([sketch.weight for sketch in cells.sums.sketches])
    return sum_by(keys, weights, int(tests.starts[at + 1] - tests.starts[at]))


@dataclass(frozen=True)
class Findings:
    passed: dict[VarianceComponent, float]
    """The candidates to add, each with an estimate of its variance."""
    faint: set[VarianceComponent]
    """Not worth a test in the next search, on a few more days. Drift never is, as it may start."""
    estimates: dict[VarianceComponent, tuple[float, float]]
    """For every candidate: its variance, and the variance of that estimate."""
    deferred: tuple[VarianceComponent, ...] = ()
    """Those to test again once `passed` are fitted, since they may only echo them."""

    def followed_by(self, later: "Findings") -> "Findings":
        faint, estimates = self.faint | later.faint, self.estimates | later.estimates
        return replace(later, faint=faint, estimates=estimates)


def omitted_variance(
    estimates: dict[VarianceComponent, tuple[float, float]],
    fitted: dict[VarianceComponent, float],
    features: Features,
) -> float:
    """Of the context's refinements that are too faint to fit, which intervals must allow for.

    Each is expected to have half the variance of the one above it, give or take as much again,
    and that is weighed against its estimate.
    """
    levels = [ALL, *(name for name, feature in features.items() if feature.role == "level")]
    total = 0.0
    for name in (name for name, feature in features.items() if feature.role == "context"):
        variance = 0.0
        for component in (VarianceComponent("tree", name, level) for level in levels):
            if component in fitted or component not in estimates:
                variance = fitted.get(component, 0.0)
                continue
            prior = min(variance / 2, prior_median(component, features))
            estimate, noise = estimates[component]
            variance = max(prior + (estimate - prior) * prior**2 / (prior**2 + noise), 0.0)
            total += variance
    return total


def discoveries(
    tests: ScoreTests, cells: CellSums, residuals: Floats, features: Features, information: float
) -> Findings:
    codes = np.concatenate(cells.codes, axis=1)

    def gram_of(at: int) -> Floats:
        component, (group, feature, width) = tests.components[at], tests.plan[at]
        gradients = cells.gradients[tests.starts[at] : tests.starts[at + 1]]
        solutions = np.zeros((len(residuals), len(gradients), WIDTH), np.float32)
        for block, sums in zip(residuals, solutions, strict=True):
            _sum_vectors(codes[group], codes[feature], width, block, sums)
        solutions[0, :, 0] = gradients - solutions[0, :, 0]
        if (positions := features[component.feature].positions) is not None:
            steps = np.sqrt(np.diff(positions, prepend=positions[0])).astype(np.float32)
            for sums in solutions:
                _sum_onwards(sums, steps)
        return gram(solutions)

    statistics = VarianceStatistics.of(
        np.array(list(in_threads(gram_of, range(len(tests.components)))))
    )
    variance = 2 * (statistics.products**2).mean(axis=1) + 1e-9
    excess = statistics.observed - statistics.expected
    # Rare events have heavier tails than the samples: this is their fourth cumulant's part.
    kurtosis = statistics.expected**2 / information
    z_scores = _z_scores(statistics.observed, statistics.expected + 1e-9, variance + kurtosis)
    # With n cells whose true variance is λ times their noise, a term gains ½·n·λ² / (1 + λ).
    gains = excess**2 / variance * statistics.expected / (statistics.observed + 1e-9)
    passed: dict[VarianceComponent, float] = {}
    for at in np.argsort(-z_scores):
        if gains[at] < _LEAST_GAIN * information:
            continue
        component = tests.components[at]
        # One level's effect shows faintly on its neighbours too: take the clearest.
        same_feature = (
            c for c in passed if c.feature == component.feature and _on_level(c, features)
        )
        gradients = cells.gradients[tests.starts[at] : tests.starts[at + 1]]
        needed = _threshold(gradients.reshape(-1, tests.plan[at, 2]) != 0, information)
        if z_scores[at] > needed and not (_on_level(component, features) and any(same_feature)):
            # Rounded, since its last digits depend on the partitions and the solve amplifies them.
            estimate = np.clip(2 * excess[at] / variance[at], 1e-4, _MOST_TO_START)
            passed[component] = float(f"{estimate:.2g}")
    faint = {c for c, error in zip(tests.components, z_scores, strict=True) if error < 0.7}
    lasting = {c for c in faint if PERIOD not in (c.feature, c.group)}
    estimates = zip(2 * excess / variance, 4 / variance, strict=True)
    clearest = list(passed)[:_MAX_ADDED]
    deferred = tuple(c for c in clearest if any(_refines(c, other, features) for other in clearest))
    added = {c: passed[c] for c in clearest if c not in deferred}
    return Findings(added, lasting, dict(zip(tests.components, estimates, strict=True)), deferred)


def _refines(fine: VarianceComponent, coarse: VarianceComponent, features: Features) -> bool:
    """Each ad has one format, so an effect of format by placement also shows as ad by placement."""
    if not _on_level(fine, features) or fine.feature not in (coarse.feature, coarse.group):
        return False
    other = coarse.group if coarse.feature == fine.feature else coarse.feature
    return features[other].role == "attribute"


def _z_scores(observed: Floats, expected: Floats, variance: Floats) -> Floats:
    """A sum of few squares is skewed, and its cube root nearly normal (Wilson and Hilferty)."""
    root_variance = (variance / expected**2 + _SKETCH_ERROR**2) / 9
    z_scores: Floats = (np.cbrt(observed / expected) - 1 + root_variance) / np.sqrt(root_variance)
    return z_scores


def _threshold(occupied: Mask, information: float) -> float:
    """The z-score that a candidate needs, given which of its cells have rows.

    A large one costs more to be wrong about, and with few conversions the null has longer tails.
    """
    cells, groups, codes = occupied.sum(), occupied.any(axis=1).sum(), occupied.any(axis=0).sum()
    repeats_a_main_effect = groups > 1 and cells < 1.3 * max(groups, codes)
    needed = 1.6 + 0.35 * np.log10(cells + 1) + 12 / np.sqrt(information + 1)
    return np.inf if repeats_a_main_effect else float(needed)


def extended(
    terms: Sequence[Term], components: Sequence[VarianceComponent], features: Features
) -> list[Term]:
    """A tree's new component on a level of the hierarchy deepens its feature's own tree."""
    levels = [name for name, feature in features.items() if feature.role == "level"]
    terms = list(terms)
    for component in components:
        if component.shape == "tree" and _on_level(component, features):
            at = next(i for i, t in enumerate(terms) if t.feature == component.feature)
            terms[at] = replace(
                terms[at], groups=(ALL, *levels[: levels.index(component.group) + 1])
            )
        else:
            terms.append(Term(component.shape, component.feature, (component.group,)))
    return terms


def _on_level(component: VarianceComponent, features: Features) -> bool:
    return bool(component.group) and features[component.group].role == "level"


@kernel
def _sum_cells(codes: Array, plan: Array, gradients: Array, sums: Array) -> None:
    cells = np.empty((len(plan), BLOCK_ROWS), np.uint32)
    for start in range(0, len(gradients), BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, len(gradients))
        for at in range(len(plan)):
            group, code = codes[plan[at, 0], start:stop], codes[plan[at, 1], start:stop]
            width, first, cell = plan[at, 2], plan[at, 3], cells[at]
            for row in range(len(code)):
                cell[row] = first + group[row] * width + code[row]
        add_by_index(cells, 0, gradients[start:stop], sums)


@kernel
def _sum_vectors(group: Array, code: Array, width: int, values: Array, sums: Array) -> None:
    for row in range(len(values)):
        cell = group[row] * width + code[row]
        store(sums, cell, load(sums, cell) + load(values, row))


@kernel
def _sum_onwards(sums: Array, steps: Array) -> None:
    """A walk's step moves its own cell and all later ones of its group."""
    for start in range(0, len(sums), len(steps)):
        later = 0.0 * load(sums, start)
        for code in range(len(steps) - 1, -1, -1):
            later = later + load(sums, start + code)
            store(sums, start + code, steps[code] * later)
