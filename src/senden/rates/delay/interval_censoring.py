"""Delays that are known only to lie between two ages, as between two uploads or downloads."""

import numpy as np

from senden._support.arrays import Floats, sum_by

_MOST_ROUNDS, _SETTLED = 300, 1e-5
"""EM starts from a power law, whose shape is kept where the data say nothing."""


def masses_between(spans: Floats, oldest: int) -> Floats:
    """The share of conversions that comes on each day of age, from the first to the `oldest`.

    Each row of `spans` has a day of clicks, two ages, and the conversions gained between them.
    This is EM for grouped, truncated data (Turnbull's). It stays smooth between the ages seen.
    """
    own, gained = np.unique(spans[:, 0], return_inverse=True)[1], spans[:, 3]
    start, end = np.minimum(spans[:, 1:3], oldest).astype(np.intp).T
    totals, lived = sum_by(own, gained, 1), np.zeros(own.max(initial=0) + 1, np.intp)
    np.maximum.at(lived, own, end)
    masses: Floats = np.arange(1.0, oldest + 1) ** -1.5
    arrived, inside = np.zeros(oldest + 1), gained * (end > start)
    for _ in range(_MOST_ROUNDS):
        masses.cumsum(out=arrived[1:])
        each = inside / np.maximum(arrived[end] - arrived[start], 1e-12)
        credit = (sum_by(start, each, oldest + 1) - sum_by(end, each, oldest + 1)).cumsum()[:-1]
        sizes = sum_by(lived, totals / np.maximum(arrived[lived], 1e-12), oldest + 1)
        exposure = sizes[::-1].cumsum()[-2::-1]
        masses = masses * np.maximum(credit, 1e-3 * exposure) / np.maximum(exposure, 1e-12)
        masses = np.maximum(masses / max(masses.sum(), 1e-12), 1e-12)
        if np.abs(masses.cumsum() - arrived[1:]).max() < _SETTLED:
            break
    return masses
