"""Partition functions on this machine's threads."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import add
from threading import BoundedSemaphore
from typing import Any
from uuid import uuid4

from senden._support.threads import CORES, in_threads
from senden.data.partitions.memory_budget import MemoryBudget
from senden.data.partitions.spillable_cache import RESIDENTS, SpillableCache

Task = Callable[..., Any]
Inputs = Sequence[Sequence[Any]]
"""For each call of a task, its arguments: partitions, or what a runner's `keep` gave for them."""

FAN_IN = 16
"""Results are added in groups of this many, and so are the groups' sums, on any runner.
Larger groups mean fewer tasks on a cluster, but more results in memory at once."""


class Threads:
    def __init__(self, budget: MemoryBudget) -> None:
        self._concurrency, self._cache_bytes = budget.concurrency(CORES), budget.cache_bytes(CORES)
        self._folder = budget.spill_folder()
        self._ample = budget.total(CORES) - budget.working_bytes
        self._room = BoundedSemaphore(self._concurrency)
        """The budget holds for all callers together."""

    def map(self, task: Task, inputs: Inputs) -> Iterator[Any]:
        def call(given: Sequence[Any]) -> Any:
            with self._room:
                return task(*given)

        RESIDENTS.return_freed(self._ample)
        return in_threads(call, inputs, self._concurrency)

    def total(self, task: Task, inputs: Inputs) -> Any:
        sums, count = self.map(task, inputs), len(inputs)
        while count > FAN_IN:
            count = -(-count // FAN_IN)
            sums = _in_groups(sums, count)
        return reduce(add, sums)

    def keep(self, task: Task, inputs: Inputs) -> Sequence[Any]:
        cache = SpillableCache(uuid4().hex, self._cache_bytes, self._folder, self._ample)
        return list(self.map(lambda *given: cache.keep(task(*given)), inputs))


def _in_groups(results: Iterator[Any], groups: int) -> Iterator[Any]:
    return (reduce(add, islice(results, FAN_IN)) for _ in range(groups))
