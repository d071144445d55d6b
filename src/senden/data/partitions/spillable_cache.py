"""Partitions between passes: in memory while the process's budget lasts, and on disk after that."""

import ctypes
import math
import mmap
import sys
import threading
import weakref
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from senden.data.partitions.spill import Mapped, Spilled, SpilledArray, SpillFile

_SMALL = 4096
"""Bytes below which a value is not worth keeping track of."""
_TRIM_AFTER = 100e6
"""Freed bytes after which memory is handed back. Fewer would lower the peak, at more calls."""


class _Residents:
    """Counts each buffer once, however many partitions share it, and until it is really freed."""

    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}
        self._lock = threading.RLock()
        self.bytes = self._freed = 0

    def __contains__(self, owner: object) -> bool:
        return id(owner) in self._sizes

    def admit(self, owners: list[Any], limit: float) -> bool:
        with self._lock:
            new = {id(owner): owner for owner in owners if owner not in self}
            if new and self.bytes + sum(map(_size, new.values())) > limit:
                return False
            for key, owner in new.items():
                self._sizes[key] = size = _size(owner)
                self.bytes += size
                weakref.finalize(owner, self._forget, key)
            return True

    def _forget(self, key: int) -> None:
        with self._lock:
            size = self._sizes.pop(key)
            self.bytes -= size
            self._freed += size

    def return_freed(self, ample: float) -> None:
        """glibc holds on to freed columns, though it will not use them for larger arrays. Pages are
        slow to get back, so they are kept while the process takes fewer bytes than `ample`."""
        if self._freed > _TRIM_AFTER and sys.platform == "linux" and _resident_set() > ample:
            self._freed = 0
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)


def _resident_set() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


RESIDENTS = _Residents()
_FILES = weakref.WeakValueDictionary[str, SpillFile]()


@dataclass(frozen=True)
class SpillableCache:
    """Where the partitions of one collection go. In each process they share one file."""

    name: str
    limit: float
    """Bytes for this process's partitions, those of other collections included."""
    folder: Path | None
    ample: float = 0.0
    """Bytes of the whole process, up to which it keeps freed memory for later partitions."""

    def keep(self, partition: Any) -> "CachedPartition":
        """Hold the partition's large arrays and frames in memory if all fit, else on disk."""
        RESIDENTS.return_freed(self.ample)
        found: dict[int, Any] = {}
        partition = _map_leaves(partition, _detached)
        _map_leaves(partition, lambda leaf: found.setdefault(id(leaf), leaf))
        moved: dict[int, Spilled] = {}
        large = {}
        for key, leaf in found.items():
            if isinstance(owner := _owner(leaf), Mapped):
                moved[key] = SpilledArray.viewing(owner, leaf)
            elif _size(owner) >= _SMALL and owner not in RESIDENTS:
                large[key] = leaf
        if not RESIDENTS.admit([_owner(leaf) for leaf in large.values()], self.limit):
            file = _FILES.setdefault(self.name, SpillFile(self.folder))
            moved |= zip(large, file.write(list(large.values())), strict=True)
        if moved:
            partition = _map_leaves(partition, lambda leaf: moved.get(id(leaf), leaf))
        return CachedPartition(self, partition, bool(moved), sum(map(_size, found.values())))


@dataclass(frozen=True, eq=False)
class CachedPartition:
    kept_in: SpillableCache
    skeleton: Any
    """The partition, with a reference in place of each value that is on disk."""
    spilled: bool
    size: int

    def open(self) -> Any:
        if not self.spilled:
            return self.skeleton
        mapped = cache(lambda region: region.mapped())
        return _map_leaves(
            self.skeleton, lambda v: v.read(mapped(v.region)) if isinstance(v, Spilled) else v
        )

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a partition."""
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        """A partition that does move is cached anew by its new worker."""
        return self.kept_in.keep, (self.open(),)


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested dataclasses, dictionaries, lists and tuples, with their leaves changed."""
    if isinstance(value, Spilled):
        return change(value)
    if type(value) is dict:
        return {key: _map_leaves(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_leaves(item, change) for item in value)
    if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
        rebuilt = copy(value)
        vars(rebuilt).update(_map_leaves(vars(value), change))
        return rebuilt
    return change(value)


def _detached(leaf: Any) -> Any:
    """A small view must not keep a whole column alive."""
    if type(leaf) is not np.ndarray or leaf.base is None or leaf.nbytes >= _SMALL:
        return leaf
    if 0 in leaf.strides and leaf.size:
        return leaf
    own = leaf.copy("K")
    own.flags.writeable = leaf.flags.writeable
    return own


def _owner(leaf: Any) -> Any:
    """What a view keeps alive."""
    while type(leaf) is np.ndarray and isinstance(leaf.base, np.ndarray | Mapped):
        leaf = leaf.base
    return leaf


def _size(leaf: Any) -> int:
    if isinstance(leaf, pl.DataFrame | pl.Series):
        # Polars leaves out the 16 bytes with which it points to each string.
        return int(leaf.estimated_size()) + 16 * math.prod(leaf.shape)
    if type(leaf) is not np.ndarray or leaf.dtype.hasobject or not leaf.size:
        return 0
    lengths = [n for n, stride in zip(leaf.shape, leaf.strides, strict=True) if stride]
    return leaf.itemsize * math.prod(lengths)
