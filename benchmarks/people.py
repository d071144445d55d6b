"""How often a row's 90% interval holds its true rate, on simulated logs with `[columns] user`.

    python benchmarks/people.py

Each log is fitted with its people in the joint fit, and again in closed form, as it would be if
they were very many. The last three days are held out.
"""

from datetime import datetime

import numpy as np
import polars as pl

from senden import Project
from senden.rates.training import trainer
from senden.simulate.market import excess_log_loss

ROWS, DAYS, ADS, CUT = 60_000, 40, 30, datetime(2026, 2, 11)
SETTINGS = {
    "log": {"time": "at", "converted": "won", "window": "0d"},
    "columns": {"hierarchy": ["ad"], "user": "person"},
}
WORLDS = (
    (10, -3, 1.0, 0),
    (3, -3, 1.0, 0),
    (20, -2, 0.5, 0),
    (5, -4, 1.5, 0),
    (10, -3, 0.0, 0),
    (10, -3, 0.0, 1.2),
    (10, -2.5, 1.0, -2),
)
"""Clicks a person; then, in log odds, the mean, the standard deviation between people, and the
effect of having converted."""


def simulated(clicks: int, mean: float, sd: float, after: float) -> pl.DataFrame:
    rng, people = np.random.default_rng(0), ROWS // clicks
    person, ad = rng.integers(people, size=ROWS), rng.integers(ADS, size=ROWS)
    seconds = np.sort(rng.integers(DAYS * 86_400, size=ROWS))
    score = mean + 0.4 * rng.normal(size=ADS)[ad] + sd * rng.normal(size=people)[person]
    rate, won, converted = np.zeros(ROWS), np.zeros(ROWS, bool), np.zeros(people, bool)
    for day in range(DAYS):
        rows = np.flatnonzero(seconds // 86_400 == day)
        rate[rows] = 1 / (1 + np.exp(-score[rows] - after * converted[person[rows]]))
        won[rows] = rng.random(len(rows)) < rate[rows]
        converted[person[rows[won[rows]]]] = True
    at = np.datetime64("2026-01-05", "us") + seconds.astype("timedelta64[s]")
    return pl.DataFrame({"at": at, "ad": ad, "person": person, "won": won, "rate": rate})


if __name__ == "__main__":
    print("clicks, mean, sd, after a conversion: share held and excess, jointly | in closed form")
    for world in WORLDS:
        log, figures = simulated(*world), []
        for trainer.MOST_FITTED_JOINTLY in ROWS, 0:
            model = Project(SETTINGS, log=log).train(CUT, "hierarchical")
            later = model.predict(log.filter(pl.col("at") >= CUT))
            truth, rate, low, high = later["rate", "cvr", "cvr_low", "cvr_high"].to_numpy().T
            held = ((low <= truth) & (truth <= high)).mean()
            figures.append(f"{held:.0%}, {excess_log_loss(truth, rate):.1f}")
        print(f"{world}:", " | ".join(figures))
