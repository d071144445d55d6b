"""How clicks and conversions grow with spend.

With u the log of spend over the present, the elasticity of clicks is logistic(η − κ·u). Clicks then
grow as exp((softplus(η) − softplus(η − κ·u)) / κ): a power curve as κ nears 0, and a saturating
(Michaelis–Menten) one at 1.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from senden._support.arrays import Floats
from senden._support.threads import one_blas_thread
from senden.rates.response.holders import Holders
from senden.rates.response.interpolation import along
from senden.rates.response.local_level import LocalLevelFit, fit_local_level
from senden.rates.response.spend import SpendCurves, fit_spend

_CURVATURE = 0.5
"""κ. Budgets seldom move far enough to show it."""
_ELASTICITIES = np.linspace(0.1, 0.98, 45)
_USUAL, _USUAL_SD, _SPREADS = 0.7, 0.1, (0.08, 0.15, 0.25)
"""The prior of an account's mean elasticity, and the standard deviations about it that its holders
may have."""
_DILUTION_SD = 0.07
"""The prior standard deviation of the rate's elasticity, which all holders share."""
_PRICE_VARIANCES = (0.006, 0.02, 0.06, 0.16), (0.03, 0.1, 0.3)
_RATE_VARIANCES = (0.012, 0.03, 0.08), (0.05, 0.25, 0.6)
"""Standard deviations of a day's drift, and of its noise."""
_FEW = 10
"""Counts below this say too little to linearise about."""


@dataclass(frozen=True, eq=False)
class ResponseCurves:
    """Spend is an average day's, of the shape [holders] or [holders, any]."""

    holders: Holders
    spend: SpendCurves
    spend_now: Floats
    """At the present budgets."""
    clicks_now: Floats
    elasticity: Floats
    """Of clicks, at `spend_now`."""
    elasticity_sd: Floats
    dilution: float
    """The elasticity of the rate: at most 0, since further clicks are no better."""
    clicks_variance: Floats
    rate_variance: Floats
    """Both of the log, for next week's mean at the present spend."""
    seen: tuple[Floats, Floats]
    """The least and the most that past budgets would spend."""

    def clicks(self, spend: Floats) -> Floats:
        u, elasticity = self._growth(spend)
        clicks: Floats = along(self.clicks_now, spend) * np.exp(_log_growth(u, elasticity))
        return clicks

    def conversions(self, spend: Floats) -> Floats:
        """For a present rate of 1."""
        diluted: Floats = self.clicks(spend) * np.exp(
            self.dilution * self._growth(spend)[0].clip(-2)
        )
        return diluted

    def marginal(self, spend: Floats) -> Floats:
        """The slope of `conversions`."""
        u, now = self._growth(spend)
        elasticity = now / (now + (1 - now) * np.exp(_CURVATURE * u))
        kept = np.maximum(elasticity + self.dilution, elasticity / 2)
        slope: Floats = kept * self.conversions(spend) / np.maximum(spend, 1e-300)
        return slope

    def variance(self, budget: Floats) -> Floats:
        """Of the log of next week's expected conversions."""
        u = self._growth(self.spend.at(budget))[0]
        by_spend = self.elasticity**2 * self.spend.variance(budget)
        by_curve = (self.elasticity_sd**2 + _DILUTION_SD**2) * u**2
        variance: Floats = by_spend + by_curve + self.clicks_variance + self.rate_variance
        return variance

    def _growth(self, spend: Floats) -> tuple[Floats, Floats]:
        u = np.log(np.maximum(spend / along(self.spend_now, spend), 1e-12))
        return u, along(self.elasticity, spend)


@one_blas_thread()
def fit_response(holders: Holders, dispersion: float = 1.0) -> ResponseCurves:
    """`dispersion` is the variance of a count of conversions over its mean."""
    spend = fit_spend(holders)
    now, cost = spend.at(spend.budget), holders.spend * holders.lengths
    explained = spend.at(spend.past_budgets)
    u, clicks = np.log(explained / now[:, None]), holders.history("trials") * (cost > 0)

    usual = cost * np.exp(_log_growth(u, np.asarray(_USUAL)) - u)
    per_cost, y, variance = _log_ratios(clicks, usual, 1.0)
    price = fit_local_level(y, u, variance, holders.days, *_PRICE_VARIANCES, _SPREADS[1])
    elasticity, elasticity_sd = _pooled_elasticities(price)
    per_cost *= np.exp(price.level - (elasticity - _USUAL) * price.level_slope)

    exposure = holders.history("exposure") * (cost > 0)
    _, y, variance = _log_ratios(holders.history("conversions").clip(0), exposure, dispersion)
    rate = fit_local_level(y, u, variance, holders.days, *_RATE_VARIANCES, _DILUTION_SD)
    dilution = min(rate.score.sum() / (rate.information.sum() + _DILUTION_SD**-2), 0)
    tried = np.where(cost > 0, explained, now[:, None])
    return ResponseCurves(
        holders,
        spend,
        now,
        now * per_cost,
        elasticity,
        elasticity_sd,
        float(dilution),
        price.week_variance,
        rate.week_variance,
        (np.minimum(tried.min(axis=1), now), np.maximum(tried.max(axis=1), now)),
    )


def _log_ratios(counts: Floats, base: Floats, sampling: float) -> tuple[Floats, Floats, Floats]:
    """Each holder's overall ratio of counts to `base`; each period's log over that, linearised near
    its own count; and that log's sampling variance."""
    known = base > 0
    counts, for_one = counts * known, (base.sum() + 1e-9) / ((counts * known).sum() + 1)
    overall = (counts.sum(axis=1) + 0.5) / (base.sum(axis=1) + 0.5 * for_one)
    expected = np.where(known, base, 1) * overall[:, None]
    about = (counts + _FEW * sampling) / (expected + _FEW * sampling)
    y = np.where(known, np.log(about) + counts / (expected * about) - 1, 0)
    return overall, y.clip(-50, 50), np.where(known, sampling / (expected * about), np.inf)


def _pooled_elasticities(price: LocalLevelFit) -> tuple[Floats, Floats]:
    """Posterior means and standard deviations, averaged over the account's mean and spread."""
    slopes = _ELASTICITIES - _USUAL
    fit = price.score[:, None] * slopes - price.information[:, None] * slopes**2 / 2
    likelihood = np.exp(fit - fit.max(axis=1, keepdims=True))
    mean, spread = np.array(list(product(_ELASTICITIES[::3], _SPREADS))).T[..., None]
    priors = np.exp(-(((_ELASTICITIES - mean) / spread) ** 2) / 2) + 1e-3
    priors /= priors.sum(axis=1, keepdims=True)
    evidence = likelihood @ priors.T
    weight = np.log(evidence).sum(axis=0) - ((mean[:, 0] - _USUAL) / _USUAL_SD) ** 2 / 2
    posterior = likelihood * ((np.exp(weight - weight.max()) / evidence) @ priors)
    posterior /= posterior.sum(axis=1, keepdims=True)
    means = posterior @ _ELASTICITIES
    return means, np.sqrt(np.maximum(posterior @ _ELASTICITIES**2 - means**2, 0))


def _log_growth(u: Floats, elasticity: Floats) -> Floats:
    growth: Floats = -np.log1p(elasticity * np.expm1(-_CURVATURE * u)) / _CURVATURE
    return growth
