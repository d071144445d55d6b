"""Dictionaries of labels and of the hierarchy's nodes. Both are sorted, so row order is moot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
import polars as pl

from senden._support.arrays import Ints, distinct, find, narrow
from senden.tables.labels import tidied

NAME = "@name:"
Labels = pl.Series | Sequence[str | None]
_MOST_CACHED = 50_000
"""Labels whose hash table stays in the processor's cache. Beyond, sorted hashes are quicker."""


@dataclass(frozen=True)
class Vocabulary:
    """An empty cell is the label ""."""

    labels: pl.Series

    @cached_property
    def size(self) -> int:
        return len(self.labels) + 1

    @cached_property
    def _code_of(self) -> dict[str | None, int]:
        codes: dict[str | None, int] = dict(zip(self.labels, range(1, self.size), strict=True))
        return codes | {None: codes.get("", 0)}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.labels)

    @cached_property
    def _hashes(self) -> tuple[Ints, Ints]:
        """The labels' 64-bit hashes in order, and the code of each."""
        hashes = self.labels.hash().to_numpy()
        order = np.argsort(hashes)
        return hashes[order], order + 1

    def codes(self, labels: Labels) -> Ints:
        """A list must be tidy. A column need not be: a long one was only spot-checked."""
        if not isinstance(labels, pl.Series):
            return np.fromiter(map(self._code_of.get, labels, repeat(0)), np.int64, len(labels))
        codes = self._exact_codes(labels)
        if len(unmatched := np.flatnonzero(codes == 0)):
            strays = labels.gather(unmatched)
            if changes := tidied(strays):
                codes = codes.copy()
                codes[unmatched] = self._exact_codes(strays.replace(changes))
        return codes

    def _exact_codes(self, labels: pl.Series) -> Ints:
        if self.size > _MOST_CACHED:
            (hashes, code_of), wanted = (
                self._hashes,
                labels.cast(pl.String).fill_null("").hash().to_numpy(),
            )
            order, codes = np.argsort(wanted), np.empty(len(labels), np.int64)
            at, found = find(hashes, wanted[order])
            codes[order] = code_of[at] * found
            return codes
        if len(labels) <= 500:  # these cost less than one call into Polars
            return self.codes(labels.to_list())
        known = labels.fill_null("").cast(self._enum, strict=False).to_physical()
        return (known.cast(pl.Int64) + 1).fill_null(0).to_numpy()

    def text(self, codes: Ints) -> pl.Series:
        """The labels of known codes."""
        return self.labels.gather(codes.astype(np.int64) - 1)


def vocabulary(labels: pl.Series) -> Vocabulary:
    return Vocabulary(labels.unique().sort())


@dataclass(frozen=True)
class Level:
    """A node is its whole path: its parent's node and its own label."""

    name: str
    vocabulary: Vocabulary
    keys: Ints

    @property
    def size(self) -> int:
        return len(self.keys) + 1

    @property
    def parents(self) -> Ints:
        parents: Ints = np.r_[0, self.keys // self.vocabulary.size]
        return parents

    @cached_property
    def labels(self) -> Ints:
        """Each node's own label, as its code in `vocabulary`."""
        return narrow(np.r_[0, self.keys % self.vocabulary.size], self.vocabulary.size)

    @cached_property
    def shared_name(self) -> str | None:
        """The feature for a label's own effect, if labels recur under different parents."""
        return NAME + self.name if 2 < self.vocabulary.size < 0.95 * self.size else None

    def nodes(self, parents: Ints, labels: pl.Series) -> Ints:
        return self.children(parents, self.vocabulary.codes(labels))

    def children(self, parents: Ints, labels: Ints) -> Ints:
        wanted = parents.astype(np.int64) * self.vocabulary.size + labels
        only = self._only_node
        nodes = self.keys.searchsorted(wanted, "right") if only is None else only.take(labels)
        nodes *= self._key_of[nodes] == wanted
        return narrow(nodes, self.size)

    @cached_property
    def _only_node(self) -> Ints | None:
        """By label, if each has one node, as ids do."""
        nodes = np.zeros(self.vocabulary.size, np.intp)
        nodes[self.labels] = np.arange(self.size)
        return nodes if np.count_nonzero(nodes) == len(self.keys) else None

    @cached_property
    def _key_of(self) -> Ints:
        """By node."""
        keys: Ints = np.r_[-1, self.keys]
        return keys

    def text(self, nodes: Ints) -> pl.Series:
        return self.vocabulary.text(self.keys[nodes.astype(np.int64) - 1] % self.vocabulary.size)


def levels_of(paths: pl.DataFrame) -> tuple[Level, ...]:
    levels: list[Level] = []
    parents: Ints = np.ones(len(paths), np.int64)
    for labels in paths.iter_columns():
        known = vocabulary(labels)
        keys = distinct(parents.astype(np.int64) * known.size + known.codes(labels))
        levels.append(Level(labels.name, known, keys))
        parents = levels[-1].nodes(parents, labels)
    return tuple(levels)


def node_codes(
    levels: Sequence[Level], frame: pl.DataFrame | Mapping[str, Labels], ids: Sequence[str] = ()
) -> dict[str, Ints]:
    """Each row's node on every level; 0 from the first level on which its path is new.

    A row under an unknown parent is looked for by the levels that hold `ids`, so that an ad keeps
    its history under an earlier or a later name of its campaign.
    """
    labels = {level.name: level.vocabulary.codes(frame[level.name]) for level in levels}
    codes = _nodes_of(levels, labels)
    if (parent := parent_of_ids(levels, ids)) and (lost := codes[parent] == 0).any():
        id_levels, above = labels_by_id(levels, ids)
        found = _nodes_of(id_levels, labels)[ids[-1]] * lost
        for name, latest in above.items():
            labels[name] = np.where(latest[found] > 0, latest[found], labels[name])
        return _nodes_of(levels, labels)
    return codes


def _nodes_of(levels: Sequence[Level], labels: Mapping[str, Ints]) -> dict[str, Ints]:
    nodes: Ints = np.ones(1, np.int64)
    codes = {}
    for level in levels:
        codes[level.name] = nodes = level.children(nodes, labels[level.name])
        if name := level.shared_name:
            codes[name] = narrow(labels[level.name], level.vocabulary.size)
    return codes


def parent_of_ids(levels: Sequence[Level], ids: Sequence[str]) -> str | None:
    """The level just above the last of `ids`, if any level above that holds names."""
    names = [level.name for level in levels]
    above = names[: names.index(ids[-1])] if ids else []
    return above[-1] if set(above) - set(ids) else None


def labels_by_id(
    levels: Sequence[Level], ids: Sequence[str]
) -> tuple[tuple[Level, ...], dict[str, Ints]]:
    """The hierarchy of the `ids` alone, and by its last level's node, the label codes of the other
    levels above. They are 0 for an id that is blank or has several parents."""
    levels = levels[: [level.name for level in levels].index(ids[-1]) + 1]
    paths = paths_of(levels, np.arange(1, levels[-1].size))
    id_levels = levels_of(paths.select(ids))
    node = node_codes(id_levels, paths)[ids[-1]]
    unique = (np.bincount(node)[node] == 1) & (paths[ids[-1]] != "").to_numpy()
    above: dict[str, Ints] = {}
    for level in levels:
        if level.name not in ids:
            above[level.name] = np.zeros(id_levels[-1].size, np.int64)
            above[level.name][node] = level.vocabulary.codes(paths[level.name]) * unique
    return id_levels, above


def paths_of(levels: Sequence[Level], nodes: Ints) -> pl.DataFrame:
    """The labels, from the widest level down, of nodes on the last of `levels`."""
    columns = []
    for level in reversed(levels):
        columns.append(level.text(nodes).alias(level.name))
        nodes = level.parents[nodes]
    return pl.DataFrame(columns[::-1])
