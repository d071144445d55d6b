"""The total of an earlier allocation that was followed.

Today's spend is what that advice delivered on one day. A total that followed it would take on each
day's noise for good, and lose every raise that went unspent.
"""

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Mask
from senden.allocation.candidates import Candidates
from senden.rates.response.usual_total import MOST_DRIFT

_AMOUNTS = "spend_now", "spend_next"


def standing_total(
    earlier: pl.DataFrame,
    candidates: Candidates,
    path: tuple[str, ...],
    spend: Floats,
    part: Floats,
    far_ahead: Mask,
) -> Floats:
    """In cents, as `spend` is, for each candidate's group; NaN where there is none to keep.

    An allocation was followed if spend has moved half of the way, by weighted least squares, and a
    total that is far off was set anew. Demand may decide what the ads that are `far_ahead` spend,
    so they are a weaker test of both. Ads that it lacks count with today's spend. `part` is each
    row's share of its ad.
    """
    if not {*path, *_AMOUNTS} <= set(earlier.columns):
        return np.full(len(spend), np.nan)
    labels = pl.col(path).cast(pl.String).fill_null("")
    advice = earlier.group_by(labels).agg(pl.sum(*_AMOUNTS))
    rows = candidates.typed.select(labels).join(advice, path, "left", maintain_order="left")
    before, after = (100 * part * rows[name].to_numpy() for name in _AMOUNTS)
    groups, known = candidates.groups, (before + after > 0) & ~far_ahead
    advised, made = (after - before)[known], (spend - before)[known]
    weighted = advised / (before + after)[known]
    followed = weighted @ made > weighted @ advised / 2
    kept = np.where(np.isnan(after), spend, np.round(after)) * ~candidates.stopped
    total, missed = groups.sum(kept), kept - spend
    off = np.maximum(np.abs(groups.sum(missed * ~far_ahead)), np.abs(groups.sum(missed)) / 2)
    return np.where(followed & (off < MOST_DRIFT * total), total, np.nan)
