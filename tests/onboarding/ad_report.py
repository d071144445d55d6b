"""A small report under any headers, and what `init` makes of it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from senden import Project
from senden.onboarding import propose

DAYS = [date(2026, 3, 1) + timedelta(days) for days in range(8)]


def figures(seed=0):
    """Three ads over eight days, with the ratios that a platform would print."""
    rng = np.random.default_rng(seed)
    shown = rng.integers(2000, 9000, 24)
    clicks = rng.binomial(shown, 0.03)
    orders = rng.binomial(clicks, 0.06) + 1
    cost = (clicks * rng.uniform(0.4, 1.6, 24)).round(2)
    value = (orders * rng.uniform(30, 90, 24)).round(2)
    return pl.DataFrame(
        {
            "day": [str(day) for day in DAYS for _ in range(3)],
            "ad": ["Boots", "Tents", "Stoves"] * 8,
            "shown": shown,
            "clicks": clicks,
            "orders": orders,
            "cost": cost,
            "value": value,
            "ctr": [f"{one:.2%}" for one in clicks / shown],
            "cvr": [f"{one:.2%}" for one in orders / clicks],
            "acos": [f"{one:.2%}" for one in cost / value],
            "cpc": (cost / clicks).round(2),
            "cpa": (cost / orders).round(2),
            "roas": (value / cost).round(4),
        }
    )


FIGURES = figures()


def report(**headers):
    return FIGURES.select(list(headers)).rename(headers)


def roles(source, **choices):
    log = propose(source, **choices).settings.log
    return log.time, log.trials, log.conversions, log.cost, log.value


def sums(path):
    propose(path, path.parent / "senden.toml")
    read = Project(path.parent / "senden.toml").check()
    return read.trials, read.conversions, read.cost, read.value


TRUE_SUMS = pytest.approx(FIGURES.select("clicks", "orders", "cost", "value").sum().row(0))
