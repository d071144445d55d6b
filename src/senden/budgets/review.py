"""Whether a recorded plan was followed, and its forecast beside the outcome."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import numpy as np
import polars as pl

from senden._support.arrays import Floats
from senden.budgets.labels import HolderLabels
from senden.budgets.optimise import DEFAULT_STEP
from senden.budgets.plan import BudgetPlan, BudgetTotals
from senden.budgets.problem import HORIZON, interval
from senden.budgets.table import KEEP
from senden.data.events.clock import date_of
from senden.rates.response.usual_total import MOST_DRIFT
from senden.rates.scorer import Z_90
from senden.settings.budget import TARGETS, BudgetSettings

PATH, SPEND_BEFORE = "@path", "@spend_before"
Followed = Literal["followed", "partly followed", "not followed", "too early", "unknown"]
_MOSTLY = 0.75
"""A plan was followed if this share of the money that it moves has moved, and not if under the
rest has."""


@dataclass(frozen=True)
class PlanRecord:
    number: int
    made_at: datetime
    model_version: int | None
    first_day: date
    options: BudgetSettings
    totals: BudgetTotals
    notes: tuple[str, ...]


@dataclass(frozen=True)
class PlanReview:
    """Figures are for a day, over the plan's first week or until the next plan began."""

    number: int
    made_at: datetime
    first_day: date
    days: int
    """Those that the log has so far."""
    verdict: Followed
    """"unknown" once the plan's days are older than the history that a model keeps."""
    changes: int
    changes_made: int | None
    """A budget must have moved at least half of the way. Without budgets, its spend must."""
    spend_expected: float
    spend: float | None
    conversions_expected: float | None
    conversions_expected_low: float | None
    conversions_expected_high: float | None
    """The 90% interval for so many days."""
    conversions: float | None
    """Reported so far."""
    conversions_to_come: float | None


def recorded_table(plan: BudgetPlan) -> pl.DataFrame:
    paths = pl.Series(PATH, [list(path) for path in plan.paths], pl.List(pl.String))
    return plan.table.with_columns(paths, pl.Series(SPEND_BEFORE, plan.spend_before))


def review(
    record: PlanRecord,
    table: pl.DataFrame,
    labels: HolderLabels,
    until: date | None,
    dispersion: float,
) -> PlanReview:
    """`until` is the first day of the next plan."""
    holders, totals = labels.holders, record.totals
    first = (record.first_day - date_of(0)).days
    span = min((until - record.first_day).days, HORIZON) if until else HORIZON
    within = (holders.days >= first) & (holders.days < first + span)
    days, changed = int(holders.lengths[within].sum()), (table["action"] != KEEP).to_numpy()
    about = record.number, record.made_at, record.first_day, days
    forecast = (
        totals.conversions_expected,
        totals.conversions_expected_low,
        totals.conversions_expected_high,
    )
    if not days:
        verdict: Followed = "too early" if first >= holders.next_day else "unknown"
        return PlanReview(
            *about,
            verdict,
            int(changed.sum()),
            None,
            totals.spend_expected,
            None,
            *forecast,
            None,
            None,
        )

    spend, won, trials, exposure = (
        _by_row(holders.history(name)[:, within].sum(axis=1) / days, table, labels, 0.0)
        for name in ("cost", "conversions", "trials", "exposure")
    )
    before, after, wanted = (
        table[name].to_numpy() for name in (SPEND_BEFORE, "spend_expected", "budget_next")
    )
    budget_before = table["budget_now"].fill_null(np.nan).to_numpy()
    budgets = _by_row(holders.stated("budget")[:, within], table, labels, np.nan)
    unknown = np.isnan(budgets).all(axis=1) | np.isnan(budget_before)
    made = np.where(
        unknown | (wanted == 0),
        np.abs(spend - after) < np.abs(spend - before),
        (np.abs(budgets - wanted[:, None]) < np.abs(budgets - budget_before[:, None])).any(axis=1),
    )
    # A raise that was made may go unspent, so without budgets only a cut is a fair test.
    moved = (
        (np.abs(after - before) + 1e-9) * changed * np.where(unknown & (after > before), 1e-6, 1)
    )
    share = moved @ made / moved.sum() if changed.any() else 1.0
    verdict = _verdict(share)

    counts: tuple[float | None, ...] = (None,) * 5
    mean, low, high = forecast
    if mean is not None and low is not None and high is not None:
        variance = ((high - low) / (2 * Z_90)) ** 2 - dispersion * mean / HORIZON
        wider = interval(np.array(mean), np.array(max(variance, 0) ** 0.5), dispersion, days)
        to_come = table["conversions_expected"].to_numpy() @ (
            (trials - exposure) / np.maximum(trials, 1e-9)
        )
        counts = mean, *map(float, (*wider, won.sum(), max(to_come, 0)))
    return PlanReview(
        *about,
        verdict,
        int(changed.sum()),
        int((made & changed).sum()),
        totals.spend_expected,
        float(spend.sum()),
        *counts,
    )


def _verdict(share_made: float) -> Followed:
    if share_made >= _MOSTLY:
        return "followed"
    return "not followed" if share_made < 1 - _MOSTLY else "partly followed"


def standing_total(
    record: PlanRecord, table: pl.DataFrame, labels: HolderLabels, options: BudgetSettings
) -> float | None:
    """The total of a plan that is still in force, so that shortfalls do not add up over plans."""
    holders, old = labels.holders, record.options
    wanted = table["budget_next"].to_numpy()
    running = _by_row(holders.running * 1.0, table, labels, 0.0) > 0
    budgets = _by_row(holders.budget, table, labels, np.nan)
    same = (running == (wanted > 0)).all() and running.sum() == holders.running.sum()
    if not same or (np.abs(budgets - wanted) > 0.02 * wanted)[running].any():
        return None
    if np.isnan(budgets[running]).any():
        if not _spend_shows_in_force(record, table, labels):
            return None
    elif date_of(holders.next_day) <= record.first_day:
        return None
    alike = all(getattr(old, key) == getattr(options, key) for key in TARGETS)
    unstated = old.daily is None and old.monthly is None
    return record.totals.daily if alike and unstated else record.totals.spend_expected


def _spend_shows_in_force(record: PlanRecord, table: pl.DataFrame, labels: HolderLabels) -> bool:
    """Without budgets, spend is the only sign, and only for a while."""
    account, expected = labels.holders.account, record.totals.spend_expected
    age = (date_of(labels.holders.next_day) - record.first_day).days
    if age == 0 and date_of(account.last_day) == record.first_day:
        # The first day of a lower total looks unfinished, and so is not in the history.
        miss = abs(account.run_rate.cost[:, 0].sum() - expected)
        return bool(miss < min(MOST_DRIFT * expected, (record.totals.spend_now - expected) / 2))
    verdict = review(record, table, labels, None, 1.0).verdict
    explained = abs(account.spend.sum() - expected) < DEFAULT_STEP * expected
    return bool(verdict in ("followed", "partly followed") and explained and age <= 2 * HORIZON)


def _by_row(figure: Floats, table: pl.DataFrame, labels: HolderLabels, absent: float) -> Floats:
    """A holder's figure for each row of a recorded table."""
    rows = [labels.numbers.get(tuple(path), len(figure)) for path in table[PATH].to_list()]
    return np.concatenate([figure, np.full_like(figure[:1], absent)])[rows]
