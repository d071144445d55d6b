"""What each ad spends now, read from its last weeks.

Today's spend is a plain figure of the report: the cost on the last whole day. All ads take the
same day, so that they add up to the account's own total.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from senden._support.arrays import Floats, Mask

LATELY = 7
"""Days, up to the log's last click, in which an ad must have run to count as running."""
COST_HALF_LIFE = 14
"""Days. Shorter follows a change in the price of clicks sooner, from fewer of them."""
_STEADY_TRIALS = 10
"""With fewer, a day's spend is mostly chance, and a day without any says nothing."""
_RARE = 0.05
"""An ad has ended if its silence is less likely than this. Higher drops more ads that come back."""
_ODD_WEEKDAY, _LONG_WEEKEND, _MOST_TURNOVER = 0.2, 3, 0.1
"""A day is passed over if its weekday's log factor is this far from the median, for up to this many
days, and while the ads that have begun or ended since hold at most this share of the spend."""
_SAME_ADS = 0.5
_TELLING_TRIALS, _CHANCE_Z = 50, 2.0
"""With fewer trials, a fall in them must be this many Poisson standard deviations to count."""
_SHORT_DAY, _SHORT_PERIOD, _ALL_BUT_WHOLE, _SHORT_Z = 0.6, 0.8, 0.9, 3.0
"""A last day or period is unfinished below these shares of the one before, and up to the third
share if it fell by this many standard deviations. Higher shares catch a download made later in the
day, and take more cuts of all budgets for one."""
NEARLY_ALL = 0.8
"""An early download cuts every ad's day short, so ads with this share of spend must have fallen."""


@dataclass(frozen=True, eq=False)
class RunRate:
    """Arrays are of shape (ads, periods), with the latest period first."""

    trials: Floats
    cost: Floats
    began: Mask
    """Whether the ad had begun by then."""
    budget: Floats
    """The daily one of the campaign or ad set that held the ad; NaN if unknown."""
    lengths: Floats
    """Each period's days: 1, or more in a weekly or monthly report."""
    unseen: float = 0.0
    """The part of the last period that the log is known to lack."""

    def until(self, ads: Mask, period: int) -> "RunRate":
        """Of some ads, as if the log ended with that period."""
        part = np.s_[ads, period:]
        figures = self.trials[part], self.cost[part], self.began[part], self.budget[part]
        return RunRate(*figures, self.lengths[period:])

    @cached_property
    def pace(self) -> Floats:
        """Trials a day."""
        return self._week_mean(self.trials)

    @cached_property
    def spend(self) -> Floats:
        """A day's: the cost of `spend_period` over its days."""
        used = self.spend_period
        days = self.lengths[used] * (self.last_part if used == 0 else 1)
        spend: Floats = np.maximum(self.cost[:, used], 0) / days * ~self.ended
        return spend

    @cached_property
    def spend_period(self) -> int:
        """The last whole one in which the account ran, passing over odd weekdays such as Sunday.

        An unfinished week or month serves if most of the spend has moved to other ads in it.
        """
        ran = np.flatnonzero((self._sizes > 0) & (self._volume.sum(axis=0) > 0))
        whole = ran[ran >= self._partial]
        if self._partial and len(whole) and not self._daily:
            both = self._volume[:, [0, whole[0]]]
            if (both / both.sum(axis=0).clip(1e-9)).min(axis=1).sum() < _SAME_ADS:
                return 0
        for period in whole[: _LONG_WEEKEND + 1] if self._daily else ():
            typical = np.median(self._sizes[whole[:LATELY]])
            volume, changed = self._volume[:, period], self.ended | ~self.began[:, period]
            stale = volume[changed].sum() + self._volume[changed, whole[0]].sum()
            if stale > _MOST_TURNOVER * volume.sum():
                break
            if abs(np.log(self._sizes[period] / typical)) <= _ODD_WEEKDAY:
                return int(period)
        return int(next(iter(whole), 0))

    @cached_property
    def long_run_spend(self) -> Floats:
        """A day's, with the weights that the pooled cost of a trial gives to past days."""
        decay = 0.5 ** ((self.lengths.cumsum() - self.lengths) / COST_HALF_LIFE)
        mean: Floats = self.cost @ decay / np.maximum(self.began @ (decay * self._sizes), 0.01)
        return mean

    @cached_property
    def week_spend(self) -> Floats:
        """A day's, over the last week."""
        return self._week_mean(self.cost)

    @cached_property
    def best_week_spend(self) -> Floats:
        """A day's, over the highest of the weeks that end on a recent day."""
        span = int(np.ceil(LATELY / self.lengths[0]))
        ago = np.arange(len(self.lengths))[:, None] - np.arange(len(self.lengths) - span + 1)
        weeks = ((ago >= 0) & (ago < span))[:, : 4 * span]
        means = self.cost @ weeks / np.maximum(self._sizes @ weeks, 0.01)
        best: Floats = np.maximum(means.max(axis=1, initial=0), self.week_spend)
        return best

    @cached_property
    def ended(self) -> Mask:
        """Silent for two whole days or more, and longer than its pace or the account explain."""
        period = self.lengths[0]
        silent = np.cumsum((self.trials > 0) | (self.cost > 0), axis=1) == 0
        week = ~silent & self.began & (np.cumsum(~silent, axis=1) <= np.ceil(LATELY / period))
        pace = (self.trials * week).sum(axis=1) / np.maximum(week @ self._sizes, 1e-9)
        whole = (self._sizes > 0) & (np.arange(len(self._sizes)) >= self._partial)
        busy = self.began & ~silent & whole & (pace * period >= _STEADY_TRIALS)[:, None]
        skipping = (busy & (self.trials == 0)).sum() / max(busy.sum(), 1)
        unusual = skipping ** (silent & whole).sum(axis=1) < _RARE
        missed = pace * (silent @ (self._sizes * whole))
        ended: Mask = unusual & (missed >= _STEADY_TRIALS) & (silent @ (self.lengths * whole) > 1)
        return ended

    @cached_property
    def last_part(self) -> float:
        """How much of the last period the log holds: under 1 for a download made at noon."""
        sizes = self._ordinary_sizes
        ran = np.flatnonzero(sizes)
        if self.unseen or len(ran) < 2 or ran[0]:
            return 1 - self.unseen
        daily = self._volume[:, ran] / sizes[ran]
        compared = (daily[:, 0] > 0) & (daily[:, 1] > 0)
        if self.trials[compared, ran[1]].sum() < _TELLING_TRIALS:
            compared = daily[:, 1] > 0  # few ads run on both days, as among search terms
        now, then = self.trials[compared][:, ran[:2]].sum(axis=0)
        by_chance = then < _TELLING_TRIALS and then - now <= _CHANCE_Z * np.sqrt(then + now)
        if by_chance or not daily[:, 0].any():
            return 1.0
        expected = self._under_last_budgets(daily[:, 1], ran[1])
        last, before = daily[compared, 0], expected[compared]
        # Ads that have ended lower only the second ratio, and spend that has moved only the first.
        part = float(max(last.sum() / before.sum(), daily[:, 0].sum() / expected.sum()))
        least = _SHORT_DAY if self._daily else _SHORT_PERIOD
        totals = daily[:, 1:].sum(axis=0)
        changes = np.diff(np.log(totals[totals > 0]))
        fallen = before[last < _ALL_BUT_WHOLE * before].sum()
        if len(changes) > 1 and fallen >= NEARLY_ALL * before.sum():
            sd = 1.4826 * np.median(np.abs(changes))
            least = np.clip(np.exp(-_SHORT_Z * sd), least, _ALL_BUT_WHOLE)
        return part if part < least else 1.0

    def _under_last_budgets(self, spend: Floats, period: int) -> Floats:
        """That period's daily `spend`, after any cuts since. A report that repeats the present
        budget on every day shows a cut only as spend above it."""
        now, then = self.budget[:, [0, period]].T
        cut: Floats = np.fmin(spend * np.fmin(now / then, 1), now) if self.cost.any() else spend
        return cut

    def _week_mean(self, values: Floats) -> Floats:
        """For an ordinary day: over the last 7 that ran, or those since the ad began."""
        used = np.flatnonzero(self._sizes)[: int(np.ceil(LATELY / self.lengths[0])) + self._partial]
        length = self.began[:, used] @ self._sizes[used]
        mean: Floats = np.maximum(values[:, used].sum(axis=1), 0) / np.maximum(length, 0.01)
        return mean

    @property
    def _daily(self) -> bool:
        return bool(self.lengths[0] == 1)

    @property
    def _partial(self) -> int:
        return int(self.last_part < 1)

    @cached_property
    def _volume(self) -> Floats:
        return self.cost if self.cost.any() else self.trials

    @cached_property
    def _sizes(self) -> Floats:
        """How many ordinary days each period is worth."""
        sizes = self._ordinary_sizes.copy()
        sizes[0] *= self.last_part
        return sizes

    @cached_property
    def _ordinary_sizes(self) -> Floats:
        """A day on which a busy account spent nothing is a day off, or is missing from the log."""
        totals, trials = self._volume.sum(axis=0), self.trials.sum(axis=0)
        if not self._daily or np.median(trials[trials > 0] if trials.any() else 0) < _STEADY_TRIALS:
            return self.lengths
        factors = weekday_factors(np.r_[0, totals[1:]])
        sizes: Floats = factors[np.arange(len(totals)) % 7] * (totals > 0)
        return sizes


def weekday_factors(totals: Floats) -> Floats:
    """For the places 0 to 6 in each week of daily `totals`, and with a mean of 1.

    They come from a regression of the logs on weekday and trend, with empirical Bayes shrinkage.
    """
    day = np.flatnonzero(totals > 0)
    weekdays, place = np.unique(day % 7, return_inverse=True)
    factors, freedom = np.ones(7), len(day) - len(weekdays) - 1
    if freedom < 4 or len(weekdays) < 2:
        return factors
    design, logs = np.c_[np.eye(len(weekdays))[place], day], np.log(totals[day])
    fit = np.linalg.lstsq(design, logs)[0]
    effects = fit[:-1] - fit[:-1].mean()
    noise = np.sum((logs - design @ fit) ** 2) / freedom * len(weekdays) / len(day)
    effects *= max(1 - noise / max(effects.var(ddof=1), 1e-12), 0)
    factors[weekdays] = np.exp(effects) / np.exp(effects).mean()
    return factors
