"""Which columns of a wide table get terms. Most often few matter, and the rest cost time and noise.

A column's effect is split into orthogonal contrasts. Each has a score G and an information H, and
its coefficient is N(0, σ²), with one σ² for the column. The distribution of σ² over the columns is
estimated by empirical Bayes, as a mixture on a grid that includes 0. A column is then expected to
add ½ Σ H · E[coefficient]² to the log likelihood of new rows.

Only a column that is expected to add almost nothing is left out, so a table in which many columns
each matter a little keeps them, though none is significant alone. Screening again on a fit's
residuals finds those that other columns had masked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from senden._support.arrays import Floats, sum_by
from senden.data.events.clicks import Rows
from senden.data.features.encoder import AnyRows
from senden.data.features.feature import Feature
from senden.data.partitions import Partitions
from senden.rates.glmm.random_effects import Features

_MOST_UNSCREENED, _MOST_LABELS = 30, 256
"""So few columns of one role are cheap to fit. A column of more labels always gets terms."""
_GROUPS = 32
"""A column is also tested within each of up to so many nodes of the hierarchy."""
_NEGLIGIBLE = 0.2
"""The log likelihood that a column must be expected to add. Less admits more noise."""
_NEGLIGIBLE_TOGETHER, _NEGLIGIBLE_MEAN = 7.0, 0.02
"""If the fainter columns add more, in all and for each column, all are kept, since the luckiest of
them alone would be overfitted. Columns of pure noise come to about half of the larger."""

Contrasts = tuple[Floats, Floats]
"""Each one's score and information."""


def doubtful_columns(features: Features) -> dict[str, Feature]:
    """Those that must pass screening: the attributes or the context, if they are many."""
    roles = Counter(feature.role for feature in features.values())
    wide = [role for role in ("attribute", "context") if roles[role] > _MOST_UNSCREENED]
    return {f.name: f for f in features.values() if f.role in wide and f.size <= _MOST_LABELS}


def screen(
    parts: Partitions[AnyRows],
    residuals: Partitions[Contrasts],
    features: Features,
    columns: Sequence[Feature],
) -> list[str]:
    """Those of `columns` that deserve terms. `residuals` has each row's gradient and
    information under a model that lacks them."""
    if not columns:
        return []
    levels = [f for f in features.values() if f.role == "level" and f.size > 2]
    level = next((f for f in reversed(levels) if f.size <= _GROUPS), levels[0] if levels else None)
    moments, *tables = parts.total(_sums, residuals, columns, level)
    if (dispersion := float(_dispersion(moments.sum(axis=1)))) <= 1e-9:
        return []
    # Each group has its own noise, since the residuals may be those of one rate for all.
    scale, information = _dispersion(moments)[:, None] / dispersion, moments[1].sum()
    tests: dict[str, dict[int, Contrasts]] = defaultdict(dict)
    for at, (column, table) in enumerate(zip(columns, tables, strict=True)):
        for kind, contrasts in _tests(column, table / dispersion, scale):
            tests[kind][at] = contrasts
    # From an effect too faint to see, up to a large one.
    variances = np.r_[0, 4.0 ** -np.arange(max(np.log(information / dispersion) / np.log(4), 1))]
    gains = np.zeros(len(columns))
    for found in tests.values():
        expected = _expected_gains(list(found.values()), variances)
        gains[list(found)] = np.maximum(gains[list(found)], expected)
    faint = gains <= _NEGLIGIBLE
    faint &= gains[faint].sum() <= max(_NEGLIGIBLE_TOGETHER, _NEGLIGIBLE_MEAN * len(columns))
    return [column.name for column, omitted in zip(columns, faint, strict=True) if not omitted]


def _sums(
    rows: Rows, residuals: Contrasts, columns: Sequence[Feature], level: Feature | None
) -> Floats:
    """Each group's moments. Then for each column: gradient and information, by group, by code."""
    gradient, information = residuals
    groups = min(level.size, _GROUPS) if level else 1
    group = rows.codes[level.name].astype(np.intp) % groups if level else np.zeros(len(rows), int)
    sums = np.empty(len(columns) + 1, object)  # adds up element by element
    moments = gradient, information, gradient**2, gradient * information, information**2
    sums[0] = np.array([sum_by(group, moment, groups) for moment in moments])
    for at, column in enumerate(columns, 1):
        cell = group * column.size + rows.codes[column.name]
        table = [sum_by(cell, amounts, groups * column.size) for amounts in residuals]
        sums[at] = np.reshape(table, (2, groups, column.size))
    return sums


def _dispersion(moments: Floats) -> Floats:
    """The squared residuals for each unit of information, once an intercept is fitted to them."""
    g, h, gg, gh, hh = moments
    intercept = g / (h + 1e-12)
    return np.asarray(np.maximum(gg - 2 * intercept * gh + intercept**2 * hh, 0) / (h + 1e-12))


def _tests(column: Feature, table: Floats, noise: Floats) -> Iterator[tuple[str, Contrasts]]:
    overall = table.sum(axis=1)
    yield "codes", _helmert(*overall)
    if table.shape[1] > 1:
        yield "codes by group", _helmert(table[0], table[1] * noise)
    if column.values is not None and column.size > 3:
        gradient, information = overall
        root = np.sqrt(information)
        powers = np.linalg.qr(root[:, None] * column.values[:, None] ** np.arange(3))[0][:, 1:]
        z_scores, total = gradient / np.maximum(root, 1e-12) @ powers, information.sum()
        for kind, z in zip(("line", "parabola"), z_scores, strict=True):
            yield kind, (np.array([z * np.sqrt(total)]), np.array([total]))


def _helmert(gradient: Floats, information: Floats) -> Contrasts:
    """Each code against all those before it, which makes the contrasts independent."""
    scores, known = (np.cumsum(sums, axis=-1) for sums in (gradient, information))
    share = information / np.maximum(known, 1e-12)
    left = information * (1 - share)
    return (gradient - share * scores)[left > 1e-9], left[left > 1e-9]


def _expected_gains(columns: Sequence[Contrasts], variances: Floats) -> Floats:
    """In log likelihood, for each column, under the mixture of `variances` that fits them all."""
    score, information = map(np.concatenate, zip(*columns, strict=True))
    owner = np.repeat(np.arange(len(columns)), [len(scores) for scores, _ in columns])
    ratio = variances[:, None] * information
    means = variances[:, None] * score / (1 + ratio)
    evidence = [sum_by(owner, log, len(columns)) for log in (means * score - np.log1p(ratio)) / 2]
    likelihood = np.exp(evidence - np.max(evidence, axis=0))
    prior = np.ones(len(variances))
    for _ in range(100):  # expectation maximisation
        posterior = prior[:, None] * likelihood
        posterior /= posterior.sum(axis=0)
        prior = posterior.sum(axis=1) + 1e-9
    coefficient = (posterior[:, owner] * means).sum(axis=0)
    return sum_by(owner, information * coefficient**2 / 2, len(columns))
