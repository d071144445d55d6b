"""Each candidate's rate: as `predict` gives it, or averaged over its recent mix of contexts."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden.allocation.ad_history import AdHistory
from senden.allocation.candidates import Candidates
from senden.data.account.table import AD
from senden.data.events.clicks import HOUR, Rows
from senden.data.features.calendar import WEEKDAY
from senden.rates.daily_aggregates import TRIALS
from senden.rates.scorer import Estimate

_SCORED_ROWS = 300_000
"""Candidates times contexts. More averages over the mix more exactly, and takes longer."""
_BORROWED_TRIALS = 30.0
"""An ad's own mix outweighs its parent's once it has had this many trials."""
_KNOWN = WeakKeyDictionary[Candidates, Estimate]()


def rates_of(candidates: Candidates, history: AdHistory) -> Estimate:
    """Scored once for as long as the candidates are kept. `history` is the one that they are of."""
    if candidates not in _KNOWN:
        _KNOWN[candidates] = _scored(candidates, history)
    return _KNOWN[candidates]


def _scored(candidates: Candidates, history: AdHistory) -> Estimate:
    scorer, rows, repeats = history.scorer, candidates.rows, 1
    if candidates.mixed is not None:
        repeats = 7 * int(np.clip(_SCORED_ROWS // (7 * len(rows)), 1, 24))
        rows = _over_mix(candidates, history, repeats)
    user = scorer.settings.columns.user
    columns = vars(
        scorer.estimate(rows, user if user in (candidates.mixed or ()) else None)
    ).values()
    return Estimate(*(column.reshape(-1, repeats).mean(axis=1) for column in columns))


def _over_mix(candidates: Candidates, history: AdHistory, repeats: int) -> Rows:
    """Each candidate `repeats` times over, in contexts and at times that stand for its traffic."""
    scorer, count = history.scorer, len(candidates)
    encoder, mix, hours = scorer.encoder, history.aggregates.mix, history.aggregates.hours
    rows = candidates.rows.take(np.repeat(np.arange(count), repeats))
    codes, numbers = dict(rows.codes), dict(rows.numbers)
    if candidates.mixed and len(mix):
        picked = _picks(candidates, history, repeats).ravel()
        for name in set(candidates.mixed) - scorer.ignored:
            if name in encoder.bins:
                numbers[name] = mix[name].to_numpy()[picked]
            else:
                codes[name] = encoder.vocabularies[name].codes(mix[name].cast(str))[picked]
        codes = encoder.derive(replace(rows, codes=codes, numbers=numbers)).codes
    if encoder.calendar and scorer.log.time not in candidates.typed.columns:
        turn = np.arange(repeats)
        codes[WEEKDAY] = np.tile(turn % 7 + 1, count).astype(np.uint8)
        if hours.any():
            # A golden-ratio sequence keeps the hours uncorrelated with the weekdays.
            scattered = (np.argsort(turn * 0.618034 % 1) + 0.5) / repeats
            hour = (hours.cumsum() / hours.sum()).searchsorted(scattered) + 1
            codes[HOUR] = np.tile(hour, count).astype(np.uint8)
    return replace(rows, codes=codes, numbers=numbers)


def _picks(candidates: Candidates, history: AdHistory, repeats: int) -> Ints:
    """Rows of the mix, of shape (candidates, repeats): the ad's own, and its nearest ancestor's."""
    mix, levels = history.aggregates.mix, history.scorer.encoder.levels
    weight, owner = mix[TRIALS].to_numpy(), history.code[mix[AD].to_numpy()].astype(np.intp)
    # Sorted by context, a systematic sample has each context in very nearly its true proportion.
    by_context = mix.with_row_index("@row").sort(candidates.mixed or (), maintain_order=True)
    rank = np.argsort(by_context["@row"].to_numpy())
    turn = (np.arange(repeats) + 0.5) / repeats

    def sample(owners: Ints, nodes: Ints, size: int, places: Floats) -> tuple[Ints, Floats]:
        order, totals = np.lexsort((rank, owners)), sum_by(owners, weight, size)
        wanted = (totals.cumsum() - totals)[nodes, None] + places * totals[nodes, None]
        at = np.minimum(weight[order].cumsum().searchsorted(wanted), len(order) - 1)
        return order[at], totals[nodes] * (nodes > 0)

    ad = history.scorer.encoder.ads(candidates.rows)
    own_trials = sum_by(owner, weight, history.scorer.encoder.ad_count)[ad] * (ad > 0)
    own = np.round(repeats * own_trials / (own_trials + _BORROWED_TRIALS))[:, None] / repeats
    borrowed = np.clip((turn - own) / np.maximum(1 - own, 1e-9), 0, 1)
    picks = sample(np.ones_like(owner), np.ones_like(ad), 2, borrowed)[0]
    owners = [owner]
    for level in reversed(levels[1:]):
        owners.insert(0, level.parents[owners[0]])
    for level, above in zip(levels[:-1], owners, strict=False):
        found, trials = sample(above, candidates.rows.codes[level.name], level.size, borrowed)
        picks = np.where(trials[:, None] >= _BORROWED_TRIALS, found, picks)
    found = sample(owner, ad, history.scorer.encoder.ad_count, turn / np.maximum(own, 1e-9))[0]
    return np.where(turn < own, found, picks)
