"""Time and memory of `senden train` as a simulated log grows, on one machine and on a cluster.

    python benchmarks/scale.py --rows 10_000_000 100_000_000
    python benchmarks/scale.py --rows 10_000_000 --cluster local

Needs Linux or macOS, and about 20 GB of free disk for 100M rows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import weakref
from pathlib import Path

import numpy as np
import polars as pl

FILE_ROWS, BASE_ROWS = 1_000_000, 2_000_000


def write_log(folder, rows, advertisers):
    """One simulated account at any size: its clicks are repeated, each with a fresh outcome."""
    from senden.simulate.market import Market, simulate

    market = Market(rows=min(rows, BASE_ROWS), advertisers=advertisers, branching=(5, 3, 3))
    world, chance = simulate(market), np.random.default_rng(0)
    base = world.clicks.filter(pl.col("clicked_at") < market.as_of).drop("value")
    delays = (world.clicks["converted_at"] - world.clicks["clicked_at"]).drop_nulls()
    (folder / "log").mkdir(parents=True)
    for first in range(0, rows, FILE_ROWS):
        clicks = base[np.arange(first, min(first + FILE_ROWS, rows)) * len(base) // rows]
        count = len(clicks)
        seconds = pl.duration(seconds=pl.Series(chance.integers(3600, size=count)))
        clicks = clicks.with_columns(pl.col("clicked_at").dt.truncate("1h") + seconds)
        arrives = clicks["clicked_at"] + delays[chance.integers(len(delays), size=count)]
        known = (clicks["true_cvr"] > pl.Series(chance.random(count))) & (arrives < market.as_of)
        clicks = clicks.with_columns(converted_at=pl.when(known).then(arrives)).drop("true_cvr")
        clicks.write_parquet(folder / f"log/{first // FILE_ROWS}.parquet", compression="lz4")
    world.future.write_parquet(folder / "future.parquet")
    tables = market.settings(path="log").items()
    lines = (
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for name, table in tables
    )
    (folder / "senden.toml").write_text("".join(lines))


def train_watched(arguments):
    """The command itself, with a note of what its passes return and what it keeps on disk."""
    from senden.cli import start
    from senden.data.partitions.local import Threads
    from senden.data.partitions.spill import SpillFile
    from senden.data.partitions.spillable_cache import _map_leaves, _size

    seen = {"sums": 0, "disk": 0}
    files = weakref.WeakSet()
    plain_total, plain_write = Threads.total, SpillFile.write

    def weighed_total(*given):
        total, sizes = plain_total(*given), []
        _map_leaves(total, lambda leaf: sizes.append(_size(leaf)))
        seen["sums"] = max(seen["sums"], sum(sizes))
        return total

    def weighed_write(file, values):
        written = plain_write(file, values)
        files.add(file)
        seen["disk"] = max(seen["disk"], sum(each._end for each in list(files)))
        return written

    Threads.total, SpillFile.write = weighed_total, weighed_write
    sys.argv[1:] = ["train", *arguments]
    start()
    print(json.dumps(seen))


def measure(folder, cluster=None):
    """Prints one run's figures, and gives its seconds and its predictions."""
    from senden import Project
    from senden.simulate.market import excess_log_loss

    where = ["--cluster", cluster] if cluster else []
    command = [sys.executable, __file__, "--watch", "--project", str(folder), *where]
    start = time.perf_counter()
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # the command sets it too late when watched
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("Training failed.")
    seen, model = json.loads(output.splitlines()[-1]), Project(folder).model()
    future, forest = model.predict(folder / "future.parquet"), model.scorer.posterior.structure
    cvr = future["cvr"].to_numpy()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{model.account.rows:,} rows on {cluster or 'one machine'}: {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, largest process {peak / 1e9:.2f} GB, "
        f"{len(forest):,} parameters in {len(forest.terms)} terms, "
        f"excess log loss {excess_log_loss(future['true_cvr'].to_numpy(), cvr):.2f}"
    )
    if not cluster:
        print(
            f"  {seen['disk'] / 1e9:.2f} GB on disk, "
            f"largest sum of a pass {seen['sums'] / 1e6:.0f} MB"
        )
    return seconds, cvr


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--advertisers", type=int, default=200, help="each has 45 creatives")
    parser.add_argument("--cluster", help='also train there: "local" or a scheduler\'s address')
    parser.add_argument("--folder", type=Path, help="keep the logs here, and use them again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for rows in options.rows:
            folder = (options.folder or Path(temporary)) / f"{options.advertisers}-{rows}"
            if not (folder / "senden.toml").exists():
                write_log(folder, rows, options.advertisers)
            alone, expected = measure(folder)
            if options.cluster:
                seconds, cvr = measure(folder, options.cluster)
                gap = np.abs(cvr / expected - 1).max()
                print(f"  {seconds / alone:.2f} times as long; predictions differ by {gap:.1e}")


if __name__ == "__main__":
    train_watched(sys.argv[2:]) if sys.argv[1:2] == ["--watch"] else main()
