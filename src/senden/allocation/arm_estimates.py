"""Arm estimates: each candidate's rate, value, cost and log ROAS, and its rank in its group."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Mask, sum_by
from senden.allocation.ad_history import AdHistory
from senden.allocation.amounts import Amount, amount_of
from senden.allocation.candidates import Candidates
from senden.allocation.ceilings import Ceilings, ceilings_of
from senden.allocation.groups import Groups, dense
from senden.allocation.posterior_draws import noise_of
from senden.allocation.rates import rates_of
from senden.allocation.response import AdResponse, response_of
from senden.allocation.standing_total import standing_total
from senden.allocation.thompson_sampling import (
    ThompsonInputs,
    ThompsonResult,
    draw_count,
    thompson_sample,
)
from senden.data.account.table import AD
from senden.rates.daily_aggregates import TRIALS
from senden.rates.response.returns import ResponseCurves
from senden.rates.scorer import Z_90, Estimate
from senden.settings.allocation import AllocationSettings

LONG_SHOT = 0.05
"""Below this probability of being best, an arm is no contender. Lower keeps more arms running."""
_CLEAR_GAP, _WIDE_GAP, _WORTHLESS = np.log([1.25, 2, 20])
"""Gaps in log ROAS: one that matters, one that pauses an ad, and one that pauses it however poor
the median ad is. Narrower gaps save money sooner, and pause more ads that would have recovered."""


@dataclass(frozen=True)
class ArmEstimates:
    rates: Estimate
    value: Amount
    cost: Amount
    profit: Floats
    log_roas: Floats
    """log(rate · value / cost), without any factor that is unknown; −inf for an ad that is off."""
    lead: Floats
    """`log_roas` less that of the group's average, which is weighted by spend if there is any."""
    thompson: ThompsonResult
    response: AdResponse | None
    ceilings: Ceilings | None
    """Both are None where the log has no spend."""
    traffic: Floats
    """Trials a day."""
    spend_now: Floats | None
    """In cents, as the log has it."""
    standing_total: Floats
    """In cents: the group's under an earlier allocation that was followed. Else NaN."""
    quiet_spend: Floats
    """In cents: the week's mean, for a running ad that spent nothing on the last day. Else 0."""
    missing: Mask
    """The latest download lacks it, so its spend stays as it was."""
    new: Mask
    converted: Mask
    fatigued: Mask
    unpriced: Mask
    """Runs without ever having had a cost."""
    hopeless: Mask
    """Every candidate in the group is expected to lose money."""
    surely_losing: Mask
    """Loses money even at the top of its 90% interval."""
    surely_behind: Mask
    """Trails the average by `_CLEAR_GAP` even at the top of its 90% interval."""
    far_behind: Mask
    """Surely under half as good as the median ad, and not known to pay."""

    @cached_property
    def cpa(self) -> Floats:
        return self.cost.mean / self.rates.cvr

    @property
    def measure(self) -> str:
        """What `log_roas` stands for, in words."""
        if self.value.known:
            return "return on spend" if self.cost.known else "value per trial"
        return "CPA" if self.cost.known else "conversion rate"


def estimate_arms(
    candidates: Candidates,
    history: AdHistory,
    curves: ResponseCurves | None,
    options: AllocationSettings,
    given: frozenset[str],
    earlier: pl.DataFrame | None,
) -> ArmEstimates:
    scorer, groups, running = history.scorer, candidates.groups, ~candidates.stopped
    with ThreadPoolExecutor(1) as pool:
        drawn = pool.submit(noise_of, candidates, scorer, draw_count(len(candidates)))
        rates = rates_of(candidates, history)
        value = amount_of("value", candidates, history, options, given)
        cost = amount_of("cost", candidates, history, options, given)
        ad, part = scorer.encoder.ads(candidates.rows), _part_of_ad(candidates, history)
        log_roas, median, log_rate_sd, money_variance = _log_roas(candidates, rates, value, cost)
    noise = drawn.result().scaled(log_rate_sd, money_variance)
    profit, traffic = rates.cvr * value.mean - cost.mean, history.pace[ad] * part
    account, spend = history.account, None
    if history.cost:
        spend = np.round(100 * history.by_code(account.spend)[ad] * part * running)
    weekly = history.by_code(account.by_ad(account.run_rate.week_spend) * account.running)
    quiet_spend = np.zeros(len(ad)) if spend is None else 100 * weekly[ad] * part * (spend == 0)
    weight = running * 1.0 if spend is None else np.where(groups.any(spend > 0), spend, running)
    weight = groups.shares(weight)

    daily = groups.sum(traffic)
    usual = history.pace.sum() / max(history.running.sum(), 1) * groups.size
    trials = np.where(daily > 0, daily, usual) * options.horizon_days
    horizon_conversions = trials * groups.sum(weight * rates.cvr) / scorer.posterior.dispersion
    thompson = thompson_sample(
        ThompsonInputs(groups, log_roas, median, noise, weight, horizon_conversions)
    )

    top = np.nan_to_num(groups.max(log_roas), neginf=0.0)
    lead = log_roas - top - np.log(np.maximum(groups.sum(weight * np.exp(log_roas - top)), 1e-300))
    at_worst, at_best = lead - Z_90 * thompson.lead_sd, lead + Z_90 * thompson.lead_sd
    middle, response, ceilings = np.zeros(len(lead)), None, None
    standing = np.full(len(ad), np.nan)
    if spend is not None and curves:
        # A brand campaign can lift the mean far above every other ad, so compare with the median.
        middle = np.minimum(np.minimum(*groups.medians(lead, weight, weight > 0)), 0)
        far_ahead = at_worst > np.minimum(middle + _WIDE_GAP, _CLEAR_GAP)
        response = response_of(curves, history, ad, cost.variance > 0)
        ceilings = ceilings_of(curves, history, ad, spend, far_ahead, groups)
        if earlier is not None and (path := scorer.settings.columns.hierarchy):
            standing = standing_total(earlier, candidates, path, spend, part, far_ahead)
    far_behind = at_best < np.maximum(middle - _WIDE_GAP, -_WORTHLESS)
    return ArmEstimates(
        rates,
        value,
        cost,
        profit,
        log_roas,
        lead,
        thompson,
        response,
        ceilings,
        traffic,
        spend_now=spend,
        standing_total=standing,
        quiet_spend=quiet_spend,
        missing=history.by_code(account.missing)[ad] & running,
        new=history.trials[ad] == 0,
        converted=history.conversions[ad] > 0,
        fatigued=history.declining[ad],
        unpriced=history.unpriced[ad] & (traffic > 0),
        hopeless=~groups.any(running & ~(profit < 0)) & running,
        surely_losing=(profit < 0) & (median + Z_90 * np.sqrt(noise.variance) < 0) & running,
        surely_behind=(at_best < -_CLEAR_GAP) & running,
        far_behind=far_behind & ~(profit > 0) & running,
    )


def _log_roas(
    candidates: Candidates, rates: Estimate, value: Amount, cost: Amount
) -> tuple[Floats, Floats, Floats, Floats]:
    """The logs of each arm's posterior mean and median ROAS, the standard deviation of its log
    rate, and the variance that value and cost add to its log ROAS."""
    # Calibration and the link make the log rate a smooth, nearly straight function of the score.
    log_rate_sd = np.log(rates.cvr_high / rates.cvr_low) / (2 * Z_90)
    log_roas, money_variance = (
        np.log(rates.cvr) + value.log - cost.log,
        value.variance + cost.variance,
    )
    median_shift = np.log(rates.cvr_high / rates.cvr) - Z_90 * log_rate_sd - money_variance / 2
    log_roas = np.where(candidates.stopped, -np.inf, log_roas)
    return log_roas, log_roas + median_shift, log_rate_sd, money_variance


def _part_of_ad(candidates: Candidates, history: AdHistory) -> Floats:
    """An ad that is listed several times, as by device, divides its spend as it did its trials."""
    ad, mix = history.scorer.encoder.ads(candidates.rows), history.aggregates.mix
    same = Groups(dense(ad))
    given = [name for name in mix.columns if name in history.scorer.encoder.vocabularies]
    given = [name for name in given if name not in (candidates.mixed or ())]
    if not given or (same.size[ad > 0] == 1).all():
        return 1 / same.size
    vocabularies = history.scorer.encoder.vocabularies
    key, listed = history.code[mix[AD].to_numpy()].astype(np.int64), ad.astype(np.int64)
    for name in given:  # overflow only makes a hash of it
        key = key * vocabularies[name].size + vocabularies[name].codes(mix[name])
        listed = listed * vocabularies[name].size + candidates.rows.codes[name]
    seen, cell = np.split(dense(np.r_[key, listed]), [len(key)])
    trials = sum_by(seen, mix[TRIALS].to_numpy(), int(cell.max()) + 1)
    return same.shares(trials[cell] / np.bincount(cell)[cell] + 1e-9)
