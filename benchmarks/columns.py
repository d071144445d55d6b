"""What `[columns] text` gains and `user` costs, and what many columns cost.

    python benchmarks/columns.py headlines packages.csv
    python benchmarks/columns.py people
    python benchmarks/columns.py wide 70 280 700

The file has a row for each arm of the Upworthy Research Archive, with the columns week, test,
headline, image, impressions and clicks. Models are fitted to the first four fifths of the rows.
"""

import sys
from resource import RUSAGE_SELF, getrusage
from time import process_time

import numpy as np
import polars as pl
from scipy.special import expit, logit, xlogy

from senden import Project
from senden.simulate.market import Market, excess_log_loss, simulate

ROWS, PEOPLE = 3_000_000, 1_100_000


def headlines(path: str) -> None:
    arms = pl.read_csv(path, try_parse_dates=True)
    later = pl.col("week") >= arms["week"].sort()[int(0.8 * len(arms))]
    log = {"time": "week", "trials": "impressions", "conversions": "clicks", "window": "0d"}
    for text in [], ["headline"]:
        columns = {"hierarchy": ["test", "headline"], "attributes": ["image"], "text": text}
        model = Project({"log": log, "columns": columns}, log=arms.filter(~later)).train()
        new = model.predict(arms.filter(later))
        clicks, expected = new["clicks"].to_numpy(), (new["cvr"] * new["impressions"]).to_numpy()
        deviance = 2 * np.mean(xlogy(clicks, clicks / expected) - clicks + expected)
        rate, best = pl.col("clicks") / pl.col("impressions"), pl.col("cvr") == pl.max("cvr")
        tests = new.group_by("test").agg(chosen=rate.filter(best).mean(), mean=rate.mean())
        gain = tests["chosen"].sum() / tests["mean"].sum() - 1
        print(f"text = {text}: {len(new):,} arms, deviance {deviance:.2f}, best arm {gain:+.1%}")


def people() -> None:
    world = simulate(Market(rows=ROWS))
    log = world.log()
    log = log.with_columns(user=np.random.default_rng(0).integers(PEOPLE, size=len(log)))
    settings = world.market.settings()
    for rows, user in (200_000, "user"), (ROWS, None), (ROWS, "user"):  # the first compiles
        part = log if rows == ROWS else log.sample(rows, seed=0)
        started, columns = process_time(), settings["columns"] | {"user": user}
        Project(settings | {"columns": columns}, log=part).train()
        seconds, peak = process_time() - started, getrusage(RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{rows:,} rows, user = {user}: {seconds:.1f} processor s, {peak:.2f} GB so far")


def wide_log(width: int, mattering: int, sd: float, seed: int = 0):
    """A project of 20,000 clicks, and 5,000 more with their true rates. Half of the columns are
    numbers. The first so many together give the log odds a standard deviation of `sd`."""
    chance, rows = np.random.default_rng(seed), 25_000
    ad = chance.integers(200, size=rows)
    score = logit(0.05) + chance.normal(0, 0.4, 20)[ad // 10] + chance.normal(0, 0.25, 200)[ad]
    table = {"campaign": (ad // 10).astype(str), "ad": ad.astype(str)}
    for at in range(width):
        codes, numbers = chance.integers(3 + at % 30, size=rows), chance.normal(size=rows).round(3)
        table[f"c{at}"] = pl.Series(codes).cast(pl.String) + "v" if at % 2 else numbers
        effect = chance.normal(size=33)[codes] if at % 2 else chance.normal() * numbers
        score += effect * sd / np.sqrt(mattering) if at < mattering else 0
    log = pl.DataFrame(table).with_columns(
        won=chance.random(rows) < expit(score),
        day=pl.date(2026, 3, pl.int_range(rows) * 30 // rows + 1),
    )
    settings = {
        "log": {"converted": "won", "time": "day", "window": "0d"},
        "columns": {"hierarchy": ["campaign", "ad"], "context": list(table)[2:]},
    }
    return Project(settings, log=log[:20_000]), log[20_000:], expit(score[20_000:])


def wide(*widths: str) -> None:
    wide_log(10, 10, 0.7)[0].train()  # compiles and imports
    for width in map(int, widths):
        for mattering in 10, width:
            project, rows, truth = wide_log(width, mattering, 0.7)
            started, model = process_time(), project.train()
            seconds = process_time() - started
            excess = excess_log_loss(truth, model.predict(rows)["cvr"].to_numpy())
            print(f"{mattering} of {width} matter: {seconds:.1f} processor s, excess {excess:.1f}")


if __name__ == "__main__":
    {"headlines": headlines, "people": people, "wide": wide}[sys.argv[1]](*sys.argv[2:])
