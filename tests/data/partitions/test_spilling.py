import gc
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from senden import InputError, Project
from senden._support.threads import CORES, background, in_threads
from senden.data.partitions import Partitions, memory_budget
from senden.data.partitions.local import Threads
from senden.data.partitions.memory_budget import MemoryBudget
from senden.data.partitions.spillable_cache import RESIDENTS
from senden.settings.compute import ComputeSettings

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def on_disk(folder):
    """The sizes of the files that this process holds open in `folder`."""
    links = (link for link in Path("/proc/self/fd").iterdir() if link.exists())
    files = [link.stat() for link in links if str(link.readlink()).startswith(str(folder))]
    return list({file.st_ino: file.st_size for file in files}.values())


def spilling(parts, folder, room=0):
    runner = Threads(MemoryBudget(1, folder))
    runner._cache_bytes = RESIDENTS.bytes + room if room else 0
    return Partitions(parts, runner)


@dataclass(frozen=True)
class Nested:
    columns: dict
    rest: tuple


def awkward(seed):
    table = np.random.default_rng(seed).random((3000, 4))
    frozen = table[:, 0].copy()
    frozen.flags.writeable = False
    columns = {
        "plain": table,
        "transposed": table.T,
        "strided": table[::-3, 1],
        "repeated": np.broadcast_to(table[:, :1], (3000, 500)),
        "constant": np.broadcast_to(np.float32(2), 10**6),
        "frozen": frozen,
        "mask": np.tile(table[:, 0] > 0.5, 2),
        "times": np.arange(3000).astype("datetime64[s]"),
        "empty": table[:0],
        "objects": np.array(["a", None] * 2000),
    }
    frame = pl.DataFrame({"label": ["広告", None] * 2000})
    return Nested(columns, (frame, [frame["label"]], "text", 3))


@pytest.mark.parametrize("again", [0, 1])
def test_a_partition_comes_back_from_disk_as_it_went(tmp_path, again):
    parts = spilling([1, 2], tmp_path).transform(awkward)
    if again:
        parts = parts.transform(lambda part: part)
    for seed, back in enumerate(parts.map(lambda part: part), 1):
        given = awkward(seed)
        for name, column in given.columns.items():
            np.testing.assert_array_equal(back.columns[name], column, strict=True)
            assert back.columns[name].flags.writeable == column.flags.writeable
        assert not back.columns["plain"].flags.owndata
        assert back.rest[0].equals(given.rest[0]) and back.rest[1][0].equals(given.rest[1][0])
        assert back.rest[2:] == given.rest[2:]


@on_linux
def test_shared_and_repeated_values_are_written_once(tmp_path):
    first = spilling([1], tmp_path).transform(lambda _: np.arange(100_000.0))
    views = first.transform(lambda a: (a, a[::-2], np.broadcast_to(a[:, None], (len(a), 9))))
    assert on_disk(tmp_path) == [800_000]
    del first
    assert views.total(lambda v: (v[1][0], v[2][7, 8])) == (99_999, 7)
    del views
    assert on_disk(tmp_path) == []


@on_linux
def test_memory_is_used_first_counted_once_and_given_back(tmp_path):
    gc.collect()
    before = RESIDENTS.bytes
    parts = spilling(range(5), tmp_path, room=2_000_000).transform(lambda n: np.full(100_000, n))
    views = parts.transform(lambda column: {"view": column[1:]})
    assert RESIDENTS.bytes - before == 1_600_000
    assert sum(on_disk(tmp_path)) == pytest.approx(2_400_000, rel=0.1)
    del parts
    assert list(views.map(lambda part: part["view"][0])) == [0, 1, 2, 3, 4]
    del views
    assert RESIDENTS.bytes == before


@on_linux
def test_freed_pages_are_handed_back_only_near_the_budget(monkeypatch):
    monkeypatch.setattr(RESIDENTS, "_freed", 1e9)
    RESIDENTS.return_freed(ample=1e12)
    assert RESIDENTS._freed >= 1e9
    RESIDENTS.return_freed(ample=1e6)
    assert RESIDENTS._freed < 1e9


@on_linux
def test_a_spilled_log_gives_the_same_model_and_leaves_nothing(account, expected, tmp_path):
    (spill := tmp_path / "spill").mkdir()
    project, used = account.project(tmp_path, memory="500MB", spill_folder="spill"), []
    model = project.train(progress=lambda step, done: used.append(sum(on_disk(spill))))
    np.testing.assert_array_equal(account.rates(model), expected)
    assert max(used) > 500_000
    assert on_disk(spill) == []


def test_partitioning_does_not_change_the_model(account, expected):
    whole = Project(account.world.market.settings(), log=account.world.log())
    assert len(whole.dataset().parts) == 1
    np.testing.assert_allclose(account.rates(whole.train()), expected, rtol=1e-3)


@on_linux
def test_a_killed_run_leaves_no_file(tmp_path):
    script = f"""
import os, pathlib, numpy
from senden.data.partitions.spill import SpillFile
kept = SpillFile(pathlib.Path({str(tmp_path)!r})).write([numpy.ones(9999)])
print(kept[0].region.length, flush=True)
os.kill(os.getpid(), 9)"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (-9, "79992\n")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("tempfile.TemporaryFile", full)
    with pytest.raises(OSError, match=f"{tmp_path.name} cannot take the rest: No space.*spill_fo"):
        spilling([1], tmp_path).transform(awkward)


def test_a_missing_spill_folder_is_named_before_any_work(account, tmp_path):
    with pytest.raises(InputError, match=r"spill_folder: there is no folder .*nowhere"):
        account.project(tmp_path, spill_folder="nowhere").check()


def test_sizes_of_memory():
    sizes = [ComputeSettings(text).memory_bytes for text in ("8GB", "1.5 g", "512MiB")]
    assert sizes == [8e9, 1.5e9, 2**29]
    for text in "8", "lots", "-1GB", "20MB":
        with pytest.raises(InputError, match=f"memory is '{text}'"):
            ComputeSettings(text)


@pytest.mark.parametrize("cores", [1, 2, 8, 64])
def test_a_budget_limits_the_partitions_at_work(cores, monkeypatch):
    monkeypatch.setattr(memory_budget, "_installed", lambda: 256e9)
    assert MemoryBudget().concurrency(cores) == cores
    assert MemoryBudget(1e9).concurrency(cores) == min(cores, 2)
    monkeypatch.setattr(memory_budget, "_installed", lambda: 1.5e9)
    assert (MemoryBudget().total(cores), MemoryBudget().concurrency(cores)) == (0.9e9, 1)


def test_a_wide_log_works_on_fewer_partitions_within_the_same_memory(tmp_path):
    def concurrency(columns):
        wide = {"context": [f"c{n}" for n in range(columns)]}
        settings = {"log": {"converted": "won"}, "columns": wide, "compute": {"memory": "4GB"}}
        return MemoryBudget.of(Project(settings).settings, tmp_path).concurrency(8)

    assert [concurrency(columns) for columns in (10, 70, 400)] == [8, 5, 1]


def test_lazy_steps_chain_align_and_merge():
    numbers = Partitions([1, 2, 3])
    mixed = numbers.lazily(pow, 2).lazily(lambda a, b: a + b, Partitions([10, 20, 30]))
    assert list(mixed.map(divmod, numbers)) == [(11, 0), (12, 0), (13, 0)]
    merged = mixed.merge([[0, 2], [1]], lambda parts, number, tag: (tag, number, parts), "x")
    assert list(merged.map(tuple)) == [("x", 0, [11, 39]), ("x", 1, [24])]


@pytest.mark.parametrize("count", [1, 16, 17, 256, 300])
def test_totals_keep_their_order(count):
    assert Partitions(range(count)).total(lambda n: (n,)) == tuple(range(count))


def test_results_do_not_pile_up_and_an_error_stops_the_rest():
    started = []

    def work(item):
        started.append(item)
        return 1 / (item - 1)

    results = in_threads(work, range(10_000))
    next(results)
    time.sleep(0.05)
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(started) <= 2 * CORES + 2


def test_nested_threads_share_the_cores():
    def inner(_):
        time.sleep(0.01)
        return threading.get_ident()

    def outer(_):
        return set(in_threads(inner, range(4))) == {threading.get_ident()}

    assert next(in_threads(outer, range(2 * CORES)))


def test_work_in_the_background_shares_the_memory_budget():
    parts, running, most = Partitions([1, 2, 3], Threads(MemoryBudget(1))), [], []

    def work(part):
        running.append(part)
        time.sleep(0.005)
        most.append(len(running))
        return running.pop()

    with background() as spare:
        later = spare.submit(parts.total, work)
        assert parts.total(work) == later.result() == 6
    assert max(most) == 1
