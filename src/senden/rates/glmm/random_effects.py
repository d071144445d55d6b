"""The random-effects structure: a score is a sum of terms, each a set of trees of Gaussian effects.

A node's effect is `loading · parent's effect + innovation`. It holds the total down to that node,
so a row touches one node in each term. The nodes of a component share one estimated variance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from senden._support.arrays import Floats, Ints
from senden.data.events.clicks import Rows
from senden.data.features.feature import Feature

ALL = ""
"""Stands for no feature, or no grouping: every row has code 0."""

Shape = Literal["tree", "walk", "line"]
Features = Mapping[str, Feature]


@dataclass(frozen=True)
class VarianceComponent:
    """The effects of one feature's codes within one grouping's codes."""

    shape: Shape
    feature: str
    group: str

    def keys(self, rows: Rows, features: Features) -> Ints:
        """`group's code · feature's size + feature's code` for each row."""
        if self.group == ALL:
            return rows.codes[self.feature] if self.feature else np.zeros(len(rows), np.uint8)
        if self.feature == ALL:
            return rows.codes[self.group]
        keys = rows.codes[self.group] * np.int64(features[self.feature].size)
        keys += rows.codes[self.feature]
        return keys

    def width(self, features: Features) -> int:
        return features[self.feature].size if self.feature else 1

    def key_count(self, features: Features) -> int:
        return self.width(features) * (features[self.group].size if self.group else 1)

    @property
    def crossed(self) -> bool:
        return bool(self.feature and self.group)


@dataclass(frozen=True)
class Term:
    """One feature's effect.

    tree: an effect for each code, refined by each of `groups` in turn.
    walk: a random walk along the ordered codes, one for each code of the single group.
    line: a slope times the codes' values, and an effect of its own for a missing value.
    """

    shape: Shape
    feature: str
    groups: tuple[str, ...] = (ALL,)

    @cached_property
    def components(self) -> tuple[VarianceComponent, ...]:
        return tuple(VarianceComponent(self.shape, self.feature, group) for group in self.groups)


@dataclass(frozen=True)
class RandomEffects:
    """All terms' nodes, parents before children. Node 0 is a constant zero above every root."""

    terms: tuple[Term, ...]
    keys: tuple[Ints, ...]
    """Each component's nodes, by sorted key."""
    parent: Ints
    loading: Floats
    relative_variance: Floats
    """The prior variance of the node's innovation, as a multiple of its component's."""

    @cached_property
    def components(self) -> tuple[VarianceComponent, ...]:
        return tuple(component for term in self.terms for component in term.components)

    @cached_property
    def features(self) -> frozenset[str]:
        return frozenset(name for term in self.terms for name in (term.feature, *term.groups))

    @cached_property
    def starts(self) -> Ints:
        """Each component's first node, and then the number of nodes."""
        return np.cumsum([1, *map(len, self.keys)])

    @cached_property
    def number(self) -> dict[VarianceComponent, int]:
        return {component: at for at, component in enumerate(self.components)}

    @cached_property
    def ads(self) -> slice:
        """The hierarchy's leaves, with which the first term ends. Every row touches one."""
        return self.nodes(self.terms[0].components[-1])

    @cached_property
    def last_child(self) -> Ints:
        """By node; 0 for a leaf."""
        last = np.zeros(len(self), np.uint32)
        np.maximum.at(last, self.parent, np.arange(len(self), dtype=np.uint32))
        return last

    def __len__(self) -> int:
        return len(self.parent)

    def nodes(self, component: VarianceComponent) -> slice:
        at = self.number[component]
        return slice(int(self.starts[at]), int(self.starts[at + 1]))

    def per_node(self, by_component: Floats) -> Floats:
        return np.repeat(np.r_[0, by_component], np.diff(np.r_[0, self.starts]))

    def per_component(self, per_node: Floats) -> Floats:
        sums = np.add.reduceat(np.r_[per_node, 0], self.starts[:-1], dtype=np.float64)
        totals: Floats = sums * (np.diff(self.starts) > 0)
        return totals
