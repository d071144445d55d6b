"""The total of an earlier allocation that was followed.

Today's spend is what that advice delivered on one day. A total that followed it would take on each
day's noise for good, and lose every raise that went unspent.
"""

import numpy as np
import polars as pl

from senden._support.arrays import Floats
from senden.allocation.candidates import Candidates
from senden.rates.response.usual_total import MOST_DRIFT

_AMOUNTS = "spend_now", "spend_next"


def standing_total(
    earlier: pl.DataFrame,
    candidates: Candidates,
    path: tuple[str, ...],
    spend: Floats,
    part: Floats,
) -> Floats:
    """In cents, as `spend` is, for each candidate's group; NaN where there is none to keep.

    An allocation was followed if spend has moved half of the way, by weighted least squares. Ads
    that it lacks count with today's spend, and a total far from it was set anew. `part` is each
    candidate's share of its ad.
    """
    if not {*path, *_AMOUNTS} <= set(earlier.columns):
        return np.full(len(spend), np.nan)
    labels = pl.col(path).cast(pl.String).fill_null("")
    advice = earlier.group_by(labels).agg(pl.sum(*_AMOUNTS))
    rows = candidates.typed.select(labels).join(advice, path, "left", maintain_order="left")
    before, after = (100 * part * rows[name].to_numpy() for name in _AMOUNTS)
    groups, known = candidates.groups, before + after > 0
    advised, made = (after - before)[known], (spend - before)[known]
    weighted = advised / (before + after)[known]
    followed = weighted @ made > weighted @ advised / 2
    total = groups.sum(np.where(np.isnan(after), spend, np.round(after)) * ~candidates.stopped)
    drifted = np.abs(total - groups.sum(spend)) < MOST_DRIFT * total
    return np.where(followed & drifted, total, np.nan)
