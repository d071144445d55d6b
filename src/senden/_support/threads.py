"""Running work that releases the interpreter lock on all cores."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_cores = ContextVar("cores", default=CORES)

_idle_pools = defaultdict[int, list[ThreadPoolExecutor]](list)
"""By width. New threads take a millisecond to reach another core, longer than much work."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)


def on_cores(cores: int, work: Callable[[Item], Result], item: Item) -> Result:
    """Call `work(item)`, and limit any `in_threads` inside it to `cores` threads."""
    before = _cores.set(cores)
    try:
        return work(item)
    finally:
        _cores.reset(before)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The matrices are small, so further threads would only spin beside the real work."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":  # spares a command the search for libraries
        yield
        return
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

    with threadpool_limits(1, "blas"):
        yield


@contextmanager
def background() -> Iterator[Executor]:
    """For work that is needed later, in turn. It fills the cores that the caller leaves idle."""
    pool = ThreadPoolExecutor(1, initializer=_cores.set, initargs=(_cores.get(),))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def importing(*modules: str) -> Iterator[None]:
    """Import modules for later, beside work that mostly runs without the interpreter lock."""
    with ThreadPoolExecutor(1) as pool:
        for module in modules:
            pool.submit(import_module, module)
        yield


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], at_once: int = CORES
) -> Iterator[Result]:
    """Results in the items' order, whatever the number of cores.

    Work runs only a little ahead of the reader, and nested calls share out the cores.
    """
    cores = _cores.get()
    width = min(cores, at_once, len(items))
    if width < 2:
        yield from map(work, items)
        return
    try:
        pool = _idle_pools[width].pop()
    except IndexError:
        pool = ThreadPoolExecutor(width)
    ahead = deque[Future[Result]]()
    try:
        for at, item in enumerate(items):
            # The last items take over the cores that the others leave.
            share = cores // min(width, len(items) - at)
            ahead.append(pool.submit(on_cores, share, work, item))
            if len(ahead) > 2 * width:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        wait([future for future in ahead if not future.cancel()])
        _idle_pools[width].append(pool)
