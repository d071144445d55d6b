"""From arm estimates to shares and spend, under a policy and the user's limits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Floats, Mask
from senden._support.errors import InputError
from senden.allocation import limits
from senden.allocation.arm_estimates import LONG_SHOT, ArmEstimates
from senden.allocation.candidates import Candidates
from senden.allocation.groups import Groups
from senden.allocation.limits import Bounds
from senden.allocation.steps import Step, StepInputs, step
from senden.settings.allocation import AllocationSettings

_DEFAULT_TEMPERATURE = 0.2
"""As a share of the group's mean revenue per trial. Higher gives more even shares."""
_WORTH_RESTARTING = 0.1
"""The probability of being best that earns an idle ad some spend. Lower restarts more losers."""
_EXPLORATION_SHARE, _CONTENDER_FRACTION = 0.02, 0.25
"""The part of the budget that keeps contenders running, which costs a little now and notices a
change later. In a large group, a contender needs this fraction of an even chance of being best."""
_KEPT = "No budget was given, and spend has followed the last allocation, so its total is kept."


@dataclass(frozen=True)
class ShareDecision:
    share: Floats
    spend: Floats | None
    """In cents."""
    stepped: Mask
    """The candidate's group moved from today's spend."""
    at_floor: Mask
    at_cap: Mask
    at_ceiling: Mask
    """It is given all that demand lets it spend."""
    notes: tuple[str, ...]


def softmax(profit: Floats, eligible: Mask, temperature: Floats | float, groups: Groups) -> Floats:
    """Shares proportional to `exp(profit / temperature)` among the `eligible`."""
    best = groups.max(np.where(eligible, profit, -np.inf))
    with np.errstate(over="ignore"):
        return groups.shares(np.exp(np.where(eligible, profit - best, -np.inf) / temperature))


def decide(
    candidates: Candidates, arms: ArmEstimates, options: AllocationSettings
) -> ShareDecision:
    groups, live = candidates.groups, ~candidates.stopped & ~arms.hopeless
    outer = bounds = limits.bounds_of(candidates, options, live)
    total, notes = _totals(arms, groups, live, options.budget), list[str]()
    if options.policy == "softmax":
        share = _softmax(arms, live, options.temperature, groups)
    else:
        share = _thompson(arms, live & ~arms.surely_losing, options.horizon_days, groups)
    share = limits.confined(share, arms.log_roas, outer, groups)

    stepped = at_ceiling = np.zeros(len(live), bool)
    if arms.spend_now is not None and options.policy == "thompson" and options.from_spend:
        assert total is not None
        stepped = groups.any((arms.spend_now > 0) & live)
        if options.budget is None:
            total = total + groups.sum(_passing_demand(arms, options.max_step) * live)
            kept = stepped & ~np.isnan(arms.standing_total)
            total, notes = np.where(kept, arms.standing_total, total), [_KEPT] * bool(kept.any())
        saving = (outer.low == 0) & (options.budget is None)
        moved = step(_step_inputs(arms, live, total, saving), groups, options.max_step, outer)
        share = np.where(stepped, moved.shares, share)
        bounds = moved.bounds.where(stepped, outer)
        notes += _step_notes(moved, total, live & ~stepped, groups, options)
        total, at_ceiling = moved.total, moved.at_ceiling
    if options.target_cpa is not None:
        share = _on_target(share, candidates, arms, options.target_cpa, bounds, outer, notes)
    share = groups.shares(share * (live & (share > limits.SLACK / 100)))
    spend = None if total is None else limits.in_cents(share * total, groups)
    if spend is not None and options.budget and spend.any():
        spend[spend.argmax()] += round(100 * options.budget - spend.sum(), 6)  # parts of a cent
    at_floor = (outer.low > 0) & (share <= outer.low + limits.SLACK)
    at_cap = (outer.high < 1) & (share >= outer.high - limits.SLACK)
    return ShareDecision(share, spend, stepped, at_floor, at_cap, at_ceiling, tuple(notes))


def _passing_demand(arms: ArmEstimates, limit: float) -> Floats:
    """What takes an ad that demand limits back to its usual spend, in cents. Were that taken from
    the other ads, or given to them, they would drift with each day's demand."""
    assert arms.spend_now is not None
    assert arms.ceilings is not None
    most = np.floor(limit * arms.spend_now) * ~arms.missing
    change: Floats = np.clip(arms.ceilings.usual - arms.spend_now, -most, most)
    return change


def _step_inputs(arms: ArmEstimates, live: Mask, total: Floats, saving: Mask) -> StepInputs:
    """Where `saving` is allowed, money is rather left unspent than spent badly."""
    assert arms.spend_now is not None
    assert arms.response is not None
    assert arms.ceilings is not None
    loser, unprofitable = (arms.surely_losing | arms.far_behind) & ~arms.missing, arms.profit < 0
    quiet = arms.quiet_spend > 0
    promising = arms.new | ((arms.thompson.chance_best > _WORTH_RESTARTING) & ~unprofitable)
    wanted = quiet | (promising & ~arms.surely_behind & ~arms.unpriced)
    return StepInputs(
        arms.spend_now,
        total,
        arms.log_roas + arms.response.log_marginal_ratio,
        arms.thompson.lead_sd,
        arms.response.curvature,
        arms.ceilings.amount,
        live,
        starts=live & (arms.spend_now == 0) & wanted & ~loser,
        loser=loser,
        waste=loser & saving,
        held=unprofitable & saving,
        fixed=arms.missing,
        most_to_start=np.where(quiet, arms.quiet_spend, np.inf),
    )


def _step_notes(
    moved: Step, total: Floats, idle: Mask, groups: Groups, options: AllocationSettings
) -> Iterator[str]:
    if saved := (total - moved.total)[groups.first].sum() / 100:
        yield (
            f"Spend falls by {saved:,.2f} where the good ads cannot take up, in one step, all "
            "that the paused ones spent."
        )
    if options.budget is None and idle.any():
        yield "A group that spends nothing today gets shares; a budget gives it money."
    if moved.rescaled.any():
        yield (
            f"The budget is more than one step of {options.max_step:.0%} from today's spend, "
            "so the step limits each ad's share of it instead."
        )
    if options.budget and moved.beyond_demand.any():
        yield "Demand is not expected to take all of the budget, so some may go unspent."
    if count := int(moved.overruled.sum()):
        yield (
            f"The floor or cap conflicts with the step of {options.max_step:.0%}, and outranks "
            f"it: {count:,} of the ads move further."
        )


def _thompson(arms: ArmEstimates, eligible: Mask, horizon: float, groups: Groups) -> Floats:
    """A small share keeps every contender running, so that the log can still judge it later."""
    chance_best = arms.thompson.chance_best
    contender = arms.new | (chance_best >= np.minimum(LONG_SHOT, _CONTENDER_FRACTION / groups.size))
    share = (
        arms.thompson.share + _EXPLORATION_SHARE * (horizon > 0) * chance_best * contender
    ) * eligible
    return groups.shares(np.where(groups.any(share > 0), share, eligible))


def _softmax(arms: ArmEstimates, live: Mask, temperature: float | None, groups: Groups) -> Floats:
    """Without a value, a conversion is worth the group's mean CPA; without either, 1."""
    known = ~np.isnan(arms.profit)
    cost, cvr = np.nan_to_num(arms.cost.mean), arms.rates.cvr
    usual = groups.sum(cost * live) / np.maximum(groups.sum(cvr * live), 1e-300)
    revenue = cvr * np.where(
        np.isnan(arms.value.mean), np.where(usual > 0, usual, 1), arms.value.mean
    )
    mean = groups.sum(revenue * groups.shares(live))
    scale = temperature or np.maximum(_DEFAULT_TEMPERATURE * mean, 1e-300)
    profitable = live & (~known | (arms.profit > 0))
    eligible = np.where(groups.any(profitable), profitable, live & (arms.profit == 0))
    return softmax(revenue - cost, eligible, scale, groups)


def _totals(arms: ArmEstimates, groups: Groups, live: Mask, budget: float | None) -> Floats | None:
    """Each group's cents: today's, or its part of the budget by spend, else traffic, else size."""
    if budget is None:
        return None if arms.spend_now is None else groups.sum(arms.spend_now * live)
    first = groups.first
    sizes = groups.sum(live)[first]
    weight = groups.sum((arms.traffic if arms.spend_now is None else arms.spend_now) * live)[first]
    per_candidate = weight.sum() / sizes[weight > 0].sum() if weight.any() else 1.0
    weight = np.where(weight > 0, weight, per_candidate * sizes / 2)
    everyone = Groups(np.zeros(groups.count, np.intp))
    return limits.in_cents(everyone.shares(weight) * round(100 * budget), everyone)[groups.code]


def _on_target(
    share: Floats,
    candidates: Candidates,
    arms: ArmEstimates,
    target: float,
    bounds: Bounds,
    outer: Bounds,
    notes: list[str],
) -> Floats:
    groups, cpa, live = candidates.groups, arms.cpa, outer.high > 0
    if np.isnan(cpa).any():
        raise InputError("A target CPA needs a cost: a column of the log, or the cost of a click.")
    reachable, limit = groups.any(live & (cpa <= target)), target * (1 + 1e-9)
    least = limits.blended_cpa(limits.cheapest(cpa, outer, groups), cpa, groups)
    for row in np.flatnonzero(reachable & (least > limit))[:1]:
        mine = groups.code == groups.code[row]
        limited = {"floors": outer.low[mine] > 0, "caps": outer.high[mine & live] < 1}
        named = " and ".join(name for name, flags in limited.items() if flags.any())
        raise InputError(
            f"The target CPA of {target:,.2f} conflicts with the {named}"
            f"{limits.where(candidates, row)}, which allow no CPA below {least[row]:,.2f}."
        )
    share = np.where(reachable, limits.on_target(share, cpa, target, bounds, groups), share)
    missed = live & (limits.blended_cpa(share, cpa, groups) > limit)
    for flags, text in (
        (missed & ~reachable, "No candidate is expected to meet the target CPA of {}{}."),
        (missed & reachable, "The step limit keeps the target CPA of {} out of reach today{}."),
    ):
        if flags.any():
            others = len(np.unique(groups.code[flags])) - 1
            more = f" and {others:,} more group{'s' * (others > 1)}" if others else ""
            notes.append(
                text.format(f"{target:,.2f}", limits.where(candidates, int(flags.argmax())) + more)
            )
    return share
