"""Multiplicative corrections by label, each shrunk as far as chance could explain it.

    E[observed] = expected · Πⱼ exp(effectⱼ[codeⱼ]),    factor = (n · ratio + k) / (n + k)

A label's ratio is its observed over its expected total, on n units of evidence. k is the noise of
one unit over the variance between the column's labels, which is found by moments (the
Bühlmann-Straub model). The columns are fitted in turn, each given the others.
"""

from collections.abc import Mapping

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden.data.events.clicks import Rows

Effects = dict[str, Floats]
"""For each feature, the log factor of each code."""

_ROUNDS = 6
_STANDARD_ERRORS = 3.0
"""A column's labels must differ by more than this. Less finds fainter effects, and false ones."""


def total_effect(effects: Mapping[str, Floats], rows: Rows) -> Floats:
    return sum(
        (by_code[rows.codes[name]] for name, by_code in effects.items()), np.zeros(len(rows))
    )


def credibility_effects(
    rows: Rows,
    sizes: Mapping[str, int],
    observed: Floats,
    expected: Floats,
    units: Floats | None = None,
) -> Effects:
    """The effects of those features in `sizes` that have any.

    `observed` holds Poisson counts or, given `units`, amounts that each sum that many units.
    """
    effects: Effects = {}
    fitted = expected
    for _ in range(_ROUNDS):
        for name, size in sizes.items():
            codes = rows.codes[name]
            if effects.pop(name, None) is not None:
                fitted = expected * np.exp(total_effect(effects, rows))
            if (found := _log_factors(codes, size, observed, fitted, units)) is not None:
                effects[name], fitted = found, fitted * np.exp(found)[codes]
    return effects


def _log_factors(
    codes: Ints, size: int, observed: Floats, fitted: Floats, units: Floats | None
) -> Floats | None:
    expected = sum_by(codes, fitted, size)
    ratio = sum_by(codes, observed, size) / np.maximum(expected, 1e-300)
    n, noise, labels = expected, 1.0, int(np.count_nonzero(expected))
    if units is not None:
        n = sum_by(codes, units, size)
        squares = units @ (observed / np.maximum(fitted * ratio[codes], 1e-300) - 1) ** 2
        noise = float(squares + 1) / (len(codes) - labels + 1)
    excess = float(n @ (ratio - 1) ** 2) - noise * labels
    if excess <= _STANDARD_ERRORS * noise * np.sqrt(2 * labels):
        return None
    k = noise * n.sum() / excess
    logs: Floats = np.log((n * ratio + k) / (n + k))
    return logs
