"""The ceiling that demand sets on a day's spend, and the platform's delivery of a budget.

In logs, delivery lies about the budget and the ceiling about a level that wanders and sometimes
jumps. Both have weekday effects and logistic noise. A day shows one of the two and bounds the
other, so the level is filtered on a grid, and the rest is fitted by scoring steps between passes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from senden._support.arrays import Floats, Mask
from senden.data.link import Link
from senden.rates.response.holders import Holders, in_blocks, row_means

STEP = 0.1
GRID = np.arange(-3, 3 + STEP / 2, STEP)
"""Log amounts, relative to a holder's usual spend."""
_HEADROOM, _HEADROOM_SD = 0.7, 1.1
"""The prior of the log ceiling over the first days' spend."""
_DRIFT_SDS, _JUMP_ODDS, _JUMP_SD = (0.035, 0.17), 0.008, 0.9
"""Of the ceiling, for a day. It has calm spells and restless ones, which the filter tells apart."""
_SPELL_ENDS = 0.005, 0.03
"""The daily chance that each kind of spell ends."""
_PASSES = 4
HALF_LIFE = 42
"""Days, for the noise and the weekday effects."""
_LOST_SHARE = 0.02
"""Losing more of its impressions to the budget, a campaign was limited by it on that day."""
_LOG_SCALE_SD, _PRIOR_DAYS = 0.7, 30
"""Of a holder's scale about the account's, and what the prior on that is worth."""


@dataclass(frozen=True)
class SidePrior:
    scale: float
    least_scale: float
    weekday_sd: float
    mean_sd: float


_DELIVERY = SidePrior(0.07, 0.01, 0.06, 0.1)
_DEMAND = SidePrior(0.12, 0.04, 0.3, 0.0)
"""The ceiling's mean is in the filter."""


@dataclass
class Side:
    """Delivery or demand: log effects by holder and weekday, and each holder's logistic scale."""

    prior: SidePrior
    weekday: Floats
    scale: Floats


@dataclass(frozen=True)
class CeilingFit:
    belief: Floats
    """The posterior of next week's log ceiling, on `GRID`."""
    past: Floats
    """Its filtered mean, by period."""
    limited: Floats
    """The probability that the budget limited each period's spend."""
    delivery: Side
    demand: Side


def fit_ceiling(
    y: Floats, budgets: Floats, lost: Floats, spent: Mask, holders: Holders
) -> CeilingFit:
    """`y` is log spend and `budgets` log budgets, over the usual spend."""
    count, slots = len(y), 7 if holders.daily else 1
    slot = holders.days % slots
    in_slot, weights = np.eye(slots)[slot], holders.fading(HALF_LIFE) * spent
    delivery, demand = (
        Side(prior, np.zeros((count, slots)), np.full(count, prior.scale))
        for prior in (_DELIVERY, _DEMAND)
    )
    limited = np.where(np.isnan(lost), 0.5, np.where(lost > _LOST_SHARE, 0.97, 0.03))
    # The impressions that were lost to the budget could have been bought too.
    reach = y - np.log1p(-np.nan_to_num(lost).clip(0, 0.9))
    first = row_means(y, spent & (spent.cumsum(axis=1) <= 7), otherwise=0.0)
    prior = np.exp(-(((GRID - first[:, None] - _HEADROOM) / _HEADROOM_SD) ** 2) / 2)
    prior = np.c_[prior * _SPELL_ENDS[1], prior * _SPELL_ENDS[0]]
    filtered = partial(_filtered, _transition(holders.lengths.mean()))
    for _ in range(_PASSES):
        z = (y - budgets - delivery.weekday[:, slot]) / delivery.scale[:, None]
        below = Link.LOGIT.rate(z)
        by_budget = (limited * below / delivery.scale[:, None]).astype(np.float32)
        by_demand = ((1 - limited) / demand.scale[:, None]).astype(np.float32)
        centre = (reach - demand.weekday[:, slot]).astype(np.float32)
        steep = (1 / demand.scale[:, None]).astype(np.float32)
        belief, *figures = in_blocks(filtered, prior, centre, steep, by_budget, by_demand, spent)
        share, score, information, spread, means = figures
        _step(demand, weights, in_slot, score, information, spread, share)
        pulls = (2 - share) * below - (1 - share)
        curvature = (2 - share) * below * (1 - below)
        _step(delivery, weights, in_slot, pulls, curvature, pulls * z, 1 - share)
    ceiling = (belief @ _transition(2)).reshape(count, 2, -1).sum(axis=1, dtype=np.float64)
    return CeilingFit(ceiling, means, 1 - share, delivery, demand)


def _filtered(
    moves: Floats,
    prior: Floats,
    centre: Floats,
    steep: Floats,
    by_budget: Floats,
    by_demand: Floats,
    spent: Mask,
) -> tuple[Floats, ...]:
    """One pass of the filter: the last belief, and by period, demand's terms for `_step` and the
    mean ceiling."""
    grid = np.tile(GRID, 2).astype(np.float32)
    belief = (prior / prior.sum(axis=1, keepdims=True)).astype(np.float32)
    share, score, information, spread, means = np.zeros((5, *spent.shape))
    ones = np.ones(len(grid), np.float32)  # a product sums short rows faster than `sum` does
    for t in range(spent.shape[1]):
        gap = (centre[:, t, None] - grid) * steep
        under = Link.LOGIT.rate(gap)
        over = 1 - under
        kept = belief * (over + np.float32(1e-9))
        capped = kept * under * by_demand[:, t, None]
        joint = kept * by_budget[:, t, None] + capped + np.float32(1e-30)
        total = (joint @ ones)[:, None]
        joint, capped = joint / total, capped / total
        bounded = (joint + capped) * under
        pulls = bounded - capped
        share[:, t], score[:, t] = capped @ ones, pulls @ ones
        information[:, t], spread[:, t] = np.vecdot(bounded, over), np.vecdot(pulls, gap)
        belief = np.where(spent[:, t, None], joint @ moves, belief)
        means[:, t] = belief @ grid
    return belief, share, score, information, spread, means


def _step(
    side: Side,
    weights: Floats,
    in_slot: Floats,
    score: Floats,
    information: Floats,
    spread: Floats,
    shown: Floats,
) -> None:
    """One scoring step. Each day's terms are in units of the scale, and `shown` is the probability
    that the day's spend is this side's own figure, not a bound on it."""
    scale = side.scale[:, None]
    information = np.maximum(information, shown / 3)
    gradient = (weights * score) @ in_slot / scale
    curvature = (weights * information) @ in_slot / scale**2
    slots = in_slot.shape[1]
    covariance = side.prior.weekday_sd**2 * (np.eye(slots) - 1 / slots + 1e-4 * np.eye(slots))
    precision = np.linalg.inv(covariance + side.prior.mean_sd**2)
    hessian = precision + curvature[..., None] * np.eye(slots)
    moves = np.linalg.solve(hessian, (gradient - side.weekday @ precision)[..., None])[..., 0]
    side.weekday = side.weekday + moves.clip(-0.7, 0.7)

    seen, prior_count = (weights * shown).sum(axis=1), _LOG_SCALE_SD**-2
    typical = (seen @ np.log(side.scale) + _PRIOR_DAYS * np.log(side.prior.scale)) / (
        seen.sum() + _PRIOR_DAYS
    )
    ratio = (weights * spread).sum(axis=1).clip(1e-9) + prior_count * (np.exp(typical) / side.scale)
    side.scale = np.maximum(
        side.scale * (ratio / (seen + prior_count)) ** 0.7, side.prior.least_scale
    )


def _transition(days: float) -> Floats:
    def normal(sd: float) -> Floats:
        density = np.exp(-(((GRID[:, None] - GRID) / sd) ** 2) / 2)
        return np.asarray(density / density.sum(axis=1, keepdims=True))

    jump = min(_JUMP_ODDS * days, 0.5)
    calm, restless = (
        (1 - jump) * normal(sd * days**0.5) + jump * normal(_JUMP_SD) for sd in _DRIFT_SDS
    )
    stirs, settles = (min(chance * days, 0.5) for chance in _SPELL_ENDS)
    blocks = [[(1 - stirs) * calm, stirs * restless], [settles * calm, (1 - settles) * restless]]
    return np.block(blocks).astype(np.float32)
