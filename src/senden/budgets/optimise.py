"""Budgets with equal marginal returns, under a total and a target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Array, Floats, Mask, clipped
from senden.budgets.bounds import BudgetBounds
from senden.budgets.problem import BudgetProblem
from senden.settings.budget import BudgetSettings

DEFAULT_STEP = 0.28
"""Steps of 30% or more can restart a platform's learning, by TikTok's advice."""
SMALLEST_CHANGE = 0.05
TOLERANCE = 0.01
"""A total counts as met within this share of it."""
_HOPELESS = 0.25
"""A holder pauses if its return is surely under this share of the median one's."""
_MOST_OVERSPEND = 1.25
"""Large raises spend at most this multiple of the total, even if every one is used up."""
_SURE_Z = 0.7
"""Standard deviations by which an inferred budget's step is shorter, so that three times in four it
also holds from the real budget."""
_POINTS, _HALVINGS = 48, 32


class Frontier:
    """The best budgets within bounds, for any least marginal return."""

    def __init__(self, problem: BudgetProblem, bounds: BudgetBounds) -> None:
        self.problem, self.bounds = problem, bounds
        low, high = (np.log(np.maximum(bound, 1e-9)) for bound in (bounds.low, bounds.high))
        self._budgets = np.linspace(low, high, _POINTS, axis=1)
        self._spend = problem.curves.spend.at(np.exp(self._budgets))
        marginal = problem.curves.marginal(self._spend)
        self._returns = np.log(marginal * problem.gain[:, None] + 1e-300)
        # Where demand holds spend level, the lower of two budgets comes first.
        self._returns = np.minimum.accumulate(self._returns, axis=1) - 1e-6 * np.arange(_POINTS)

    def span(self, chosen: Mask) -> tuple[float, float]:
        """Log returns at which all the chosen budgets are at their most, and at their least."""
        returns = self._returns[chosen & (self.bounds.high > 0)]
        return (returns.min() - 0.01, returns.max() + 0.01) if len(returns) else (0.0, 0.0)

    def budgets(self, log_return: float, smallest: float = 0.0) -> Floats:
        """A change of under `smallest` is left out."""
        bounds, rows = self.bounds, np.arange(len(self._budgets))
        at = clipped((self._returns > log_return).sum(axis=1), 1, _POINTS - 1)
        above, below = self._returns[rows, at - 1], self._returns[rows, at]
        part = clipped((above - log_return) / (above - below), 0, 1)
        budget = np.exp(self._budgets[rows, at - 1] * (1 - part) + self._budgets[rows, at] * part)
        budget = np.where(
            np.abs(budget - bounds.now) <= (smallest + 1e-9) * bounds.now,
            bounds.now,
            bounds.rounded(budget),
        )
        return budget.clip(bounds.low, bounds.high)

    def spend(self, budget: Floats, chosen: Mask) -> float:
        return float(self.problem.curves.spend.at(budget)[chosen].sum())

    def lowest(self, chosen: Mask, allowed: Callable[[float], bool]) -> float:
        """The lowest log return, and so the most spend, that is allowed."""
        low, high = self.span(chosen)
        if allowed(low):
            return low
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (low, middle) if allowed(middle) else (middle, high)
        return high

    def spending(self, chosen: Mask, total: float, smallest: float = 0.0) -> float:
        """The lowest log return at which no more than `total` is spent."""
        most = total * (1 + 1e-9)
        return self.lowest(
            chosen, lambda at: self.spend(self.budgets(at, smallest), chosen) <= most
        )

    def spending_about(self, chosen: Mask, total: float) -> float:
        """The same but for rounding, with no search: each spend is linear between its points."""
        returns, spend = self._returns[chosen], self._spend[chosen]
        bends = np.diff(np.diff(spend) / np.diff(returns), prepend=0, append=0).ravel()
        order = np.argsort(-returns, axis=None)
        falling = returns.ravel()[order]
        added = (bends[order].cumsum()[:-1] * np.diff(falling)).cumsum()
        return float(np.interp(total - spend[:, 0].sum(), np.append(0, added), falling))


@dataclass(frozen=True, eq=False)
class Solution:
    budget: Floats
    limited_by: Array
    marginal_return: Floats
    """That of the last money which each holder's group spends."""
    widened: bool
    """The total was out of one step's reach, and outranked the default step."""
    held_by_target: bool


def optimise(
    problem: BudgetProblem, bounds: BudgetBounds, total: float, options: BudgetSettings
) -> Solution:
    """Each group gets the share of `total` that it has now."""
    budget, limited_by = np.zeros(len(bounds.now)), np.full(len(bounds.now), "", object)
    spend_now, widened, held = problem.curves.spend.at(bounds.now), False, False
    marginal_return = np.ones(len(budget))
    for chosen in problem.groups:
        share = total * spend_now[chosen].sum() / spend_now[problem.running].sum()
        part = _optimise_group(problem, bounds, chosen, share, options)
        budget[chosen], limited_by[chosen] = part.budget[chosen], part.limited_by[chosen]
        marginal_return[chosen] = part.marginal_return[chosen]
        widened, held = widened or part.widened, held or part.held_by_target
    return Solution(budget, limited_by, marginal_return, widened, held)


def most_for_target(frontier: Frontier, chosen: Mask, options: BudgetSettings) -> float:
    """The lowest log return that the target allows; −inf without a target.

    The surplus over a target, gain / least return − spend, is concave in spend, and peaks where the
    marginal return is the target's. A target that cannot be met stops there, as a margin does.
    """
    problem = frontier.problem
    worth = (
        options.target_cpa or options.margin or (options.target_roas and 1 / options.target_roas)
    )
    if not worth or not (options.target_cpa or problem.by_value[chosen].all()):
        return -np.inf

    def allowed(log_return: float) -> bool:
        spend = problem.curves.spend.at(frontier.budgets(log_return))
        surplus = (worth * problem.gain * problem.curves.conversions(spend) - spend)[chosen].sum()
        return bool(log_return >= -np.log(worth) or (surplus >= 0 and not options.margin))

    return frontier.lowest(chosen, allowed)


def _optimise_group(
    problem: BudgetProblem, outer: BudgetBounds, chosen: Mask, total: float, options: BudgetSettings
) -> Solution:
    step = DEFAULT_STEP if options.max_step is None else options.max_step
    sure = np.maximum(step - _SURE_Z * problem.curves.spend.budget_sd, step / 2)
    frontier = Frontier(problem, outer.stepped(1 - sure, 1 + sure))
    least, most = (frontier.spend(b, chosen) for b in (frontier.bounds.low, frontier.bounds.high))
    reachable = least * (1 - TOLERANCE) <= total <= most * (1 + TOLERANCE)
    if widened := options.max_step is None and not reachable:
        frontier = Frontier(problem, outer.stepped(*_wider_steps(problem, outer, chosen, total)))
    frontier = _with_pauses(frontier, outer, chosen, total)

    floor = most_for_target(frontier, chosen, options)
    allowed = frontier.spend(frontier.budgets(floor), chosen) if floor > -np.inf else np.inf
    targeted = allowed < min(total, frontier.spend(frontier.bounds.high, chosen))
    total, bounds = min(total, allowed), frontier.bounds
    log_return = frontier.spending(chosen, total)
    wanted = frontier.budgets(log_return)
    budget = _without_small_changes(frontier, chosen, total, wanted)
    limited_by = np.select(
        [wanted >= bounds.high, wanted <= bounds.low],
        [bounds.high_by, bounds.low_by],
        ("margin" if options.margin else "target") if targeted else "total",
    )
    moved = (np.abs(budget / bounds.now - 1) > step + 1e-6) & chosen & (budget > 0)
    returns = np.full(len(budget), np.exp(log_return))
    return Solution(budget, limited_by, returns, widened and bool(moved.any()), targeted)


def _wider_steps(
    problem: BudgetProblem, outer: BudgetBounds, chosen: Mask, total: float
) -> tuple[float, float]:
    """Half a step beyond scaling all budgets alike to spend `total`."""
    scale, step = uniform_scales(problem, outer, chosen, np.array([total]))[0], DEFAULT_STEP
    present = problem.curves.spend.at(outer.now)[chosen].sum()
    growing = outer.now[chosen & (outer.high > outer.now)].sum()
    safe = 1 + (_MOST_OVERSPEND * total - present) / max(growing, 1e-9)
    return min(1 - step, scale * (1 - step / 2)), max(1 + step, min(scale * (1 + step / 2), safe))


def _without_small_changes(
    frontier: Frontier, chosen: Mask, total: float, wanted: Floats
) -> Floats:
    """`wanted` itself if the total cannot be met so."""
    budget = frontier.budgets(frontier.spending(chosen, total, SMALLEST_CHANGE), SMALLEST_CHANGE)
    # The budgets that move anyway take up what the changes that were left out would have spent.
    now = frontier.bounds.now
    least = np.where(budget > now, np.minimum(budget / now, 1 + SMALLEST_CHANGE), 0)
    most = np.where(budget < now, np.maximum(budget / now, 1 - SMALLEST_CHANGE), 1e9)
    rest = Frontier(
        frontier.problem, frontier.bounds.stepped(least, most).fixed(budget == now, now)
    )
    budget = rest.budgets(rest.spending(chosen, total))
    short = frontier.spend(wanted, chosen) - frontier.spend(budget, chosen)
    return wanted if abs(short) > TOLERANCE * total else budget


def uniform_scales(
    problem: BudgetProblem, outer: BudgetBounds, chosen: Mask, totals: Floats
) -> Floats:
    """For each total, the factor on all budgets that comes nearest to spending it."""
    low, high = np.log(np.full((len(totals), 2), [1e-4, 100])).T
    now, least, most = outer.now[:, None], outer.low[:, None], outer.high[:, None]
    for _ in range(_HALVINGS // 2):
        scales: Floats = np.exp(middle := (low + high) / 2)
        short = problem.curves.spend.at((now * scales).clip(least, most))[chosen].sum(0) < totals
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return scales


def _with_pauses(frontier: Frontier, outer: BudgetBounds, chosen: Mask, total: float) -> Frontier:
    """The hopeless pause while others can take their spend, and the worst while the platforms'
    minimum budgets would spend too much."""
    problem, bounds = frontier.problem, frontier.bounds
    least, most = (problem.curves.spend.at(bound) * chosen for bound in (bounds.low, bounds.high))
    order = np.flatnonzero(chosen & (outer.low_by == "minimum"))
    order = order[np.argsort(problem.lead[order], kind="stable")]
    at_best = problem.lead * problem.cvr_high / np.maximum(problem.cvr, 1e-300)
    hopeless, paused = order[at_best[order] < _HOPELESS], np.zeros(len(chosen), bool)
    if (bounds.low < bounds.now)[hopeless].all():
        paused[hopeless[most.sum() - most[hopeless].cumsum() >= total]] = True
    order = order[(bounds.low <= outer.low)[order] | (total <= 0)]
    before = least.sum() - least[order].cumsum() + least[order]
    paused[order[before > total * (1 + TOLERANCE)]] = True
    return Frontier(problem, bounds.fixed(paused, 0.0, "pause")) if paused.any() else frontier
