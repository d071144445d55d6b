"""senden from `init`'s guesses beside three tuned rivals, on a real log of your own.

    python benchmarks/public/guessed.py FILE OUTCOME [--time COLUMN] [--without COLUMN ...]

OUTCOME is a column of flags. The last quarter of the rows is held out or, without a time, a random
quarter. The rivals are those of `run.py` and CatBoost, and get every column. Prints the rows, and
senden's log loss over that of logistic regression, LightGBM and CatBoost, so below 1 is better.
"""

import argparse

import numpy as np
import polars as pl
from catboost import CatBoostClassifier
from run import boosted, inner_folds, log_loss, logistic, matrices
from sets import Case

import senden
from senden.onboarding import propose
from senden.settings import Formats
from senden.tables import open_table


def catboost(case, train, test):
    codes, numbers = matrices(case, pl.concat([train, test]))
    design = pl.DataFrame(codes).hstack(pl.DataFrame(numbers).rename(lambda name: "@" + name))
    design, y = design.to_pandas(), train["y"].to_numpy()
    fixed = {"learning_rate": 0.05, "cat_features": list(range(codes.shape[1]))}
    fixed |= {"verbose": False, "allow_writing_files": False}
    seen, unseen = inner_folds(train)[0]
    tried = CatBoostClassifier(2000, early_stopping_rounds=50, **fixed)
    tried.fit(design.iloc[seen], y[seen], eval_set=(design.iloc[unseen], y[unseen]))
    model = CatBoostClassifier(tried.best_iteration_ + 1, **fixed).fit(design[: len(train)], y)
    return model.predict_proba(design[len(train) :])[:, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("outcome")
    parser.add_argument("--time")
    parser.add_argument("--without", nargs="+", default=[])
    options = parser.parse_args()

    table = open_table(options.file, Formats(), "UTC")
    given = table.raw().drop(options.without)
    features = [name for name in given.columns if name not in (options.outcome, options.time)]
    numeric = table.numeric(features)
    kinds = {name: "number" if name in numeric else "label" for name in features}
    kinds |= {options.outcome: "flag"} | ({options.time: "time"} if options.time else {})
    typed = table.read(kinds)
    rows = typed.select(*features, y=pl.col(options.outcome).cast(pl.Float64), n=1.0)
    if options.time:
        rows = rows.with_columns(t=typed[options.time])
        held = (rows["t"] >= rows["t"].sort()[len(rows) * 3 // 4]).to_numpy()
    else:
        held = np.random.default_rng(0).random(len(rows)) < 0.25

    log = given.filter(~held)
    settings = propose(log, outcome=options.outcome, time=options.time).settings
    own = senden.Project(settings, log=log).train().predict(given.filter(held))["cvr"].to_numpy()
    # The rivals cannot tell a numeric id from a quantity, so they are told what `init` found.
    case = Case(rows, [], features, [*settings.columns.hierarchy, *settings.columns.categorical])
    train, test = rows.filter(~held), rows.filter(held)
    rivals = (log_loss(test, fit(case, train, test)) for fit in (logistic, boosted, catboost))
    ratios = (log_loss(test, own) / rival for rival in rivals)
    print(f"| {len(rows):,} | " + " | ".join(f"{ratio:.3f}" for ratio in ratios) + " |")


if __name__ == "__main__":
    main()
