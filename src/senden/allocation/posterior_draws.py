"""Joint posterior draws of the candidates' scores, in the form of a factor model.

Only the nodes that the candidates touch are drawn. Siblings load on their parent's noise, new
siblings on their new parent's, and a term that all of a group share is left out, since it cancels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from senden._support.arrays import Floats, Ints, Mask, distinct
from senden.allocation.candidates import Candidates
from senden.allocation.groups import dense
from senden.data.events.clicks import HOUR, Rows
from senden.data.features.calendar import WEEKDAY
from senden.data.features.labels import NAME
from senden.rates.glmm.random_effects import Term
from senden.rates.scorer import Scorer

MOST_DRAWS = 4096
"""With their antithetic pairs, these give a share a standard error of at most 0.006."""
_MOST_EXACT = 5000
"""Beyond this many candidates, negligible terms are drawn independently, to save time."""
_NEGLIGIBLE = 0.05
"""A term's share of the variance between rivals. Larger is faster, and ignores more correlation."""
_BLOCK = 2000
"""Rows looked up at a time, so that their terms stay in the processor's cache."""
_SAMPLED_PAIRS, _DRAWS_PER_PAIR = 400, 16
"""The sample from which each term's share of that variance is estimated."""
_POOL, _STRIDE = 65_537, 40_503
"""A prime count of normal draws, and a step near its golden section that spreads offsets evenly."""


@dataclass(frozen=True)
class Shared:
    """Each candidate's noise includes `loading · table[row]`."""

    table: Floats
    row: Ints
    loading: Floats


@dataclass(frozen=True)
class Noise:
    """The candidates' posterior deviations from their means: independent parts plus factors."""

    private: Floats
    """The variance that each candidate shares with no other."""
    shared: tuple[Shared, ...]
    variance: Floats
    """Each candidate's total, including the terms that cancel within its group."""
    draws: int

    def scaled(self, sd: Floats, added: Floats) -> "Noise":
        """With standard deviations of `sd` in all, and then more private variance."""
        scale = sd / np.sqrt(np.maximum(self.variance, 1e-12))
        shared = tuple(replace(source, loading=source.loading * scale) for source in self.shared)
        return Noise(self.private * scale**2 + added, shared, sd**2 + added, self.draws)


class Normals:
    """Rows of standard normal draws, as windows at different offsets into one random sequence."""

    def __init__(self, seed: int) -> None:
        self._pool = np.random.default_rng(seed).standard_normal(_POOL + MOST_DRAWS, np.float32)
        self._taken = 0

    def rows(self, sd: Floats, draws: int) -> Floats:
        """Each row's root mean square is exactly its `sd`."""
        offsets = (self._taken + np.arange(len(sd))) * _STRIDE % _POOL
        self._taken += len(sd)
        table: Floats = sliding_window_view(self._pool, draws)[offsets]
        scale = sd / np.sqrt(np.einsum("ij,ij->i", table, table) / draws)
        table *= scale.astype(np.float32)[:, None]
        return table


def noise_of(candidates: Candidates, scorer: Scorer, draws: int) -> Noise:
    posterior, peer = scorer.posterior, candidates.groups.first[candidates.groups.code]
    averaged = () if candidates.mixed is None else (*candidates.mixed, HOUR, WEEKDAY)
    nodes, unseen_variances, total = _looked_up(candidates.rows, scorer)
    if (user := scorer.settings.columns.user) and user in averaged:  # as in the rates' intervals
        total -= posterior.variance_from(user, candidates.rows, scorer.encoder)
    terms = [
        (term, node, unseen_variance)
        for term, node, unseen_variance in zip(
            posterior.structure.terms, nodes, unseen_variances, strict=True
        )
        if term.feature not in averaged and term.groups[-1] not in averaged
    ]
    sources = _Sources(candidates, scorer, draws, peer)
    many = len(candidates) > _MOST_EXACT and terms
    apart = sources.differences(terms) if many else np.full(len(terms), np.inf)
    for (term, node, unseen_variance), variance in zip(terms, apart, strict=True):
        if variance < _NEGLIGIBLE * apart.sum():
            sources.private += variance / 2
        else:
            sources.add_new(term, unseen_variance)
            sources.add_known(node)
    by_price = scorer.price.at(candidates.rows)[1] if scorer.price else 0.0
    return Noise(sources.private + by_price, tuple(sources.shared), total + by_price, draws)


def _looked_up(rows: Rows, scorer: Scorer) -> tuple[Ints, Floats, Floats]:
    """Each row's nodes and unseen variances, of shape (terms, rows), and its total variance."""
    posterior = scorer.posterior
    shape = len(posterior.structure.terms), len(rows)
    nodes, unseen_variances, total = np.empty(shape, np.int32), np.empty(shape), np.empty(len(rows))
    for start in range(0, len(rows), _BLOCK):
        span = slice(start, start + _BLOCK)
        match = posterior.look_up(rows.take(span), scorer.encoder)
        nodes[:, span], unseen_variances[:, span] = match.node, match.unseen_variance
        total[span] = (posterior.variance.take(match.node) + match.unseen_variance).sum(axis=0)
    if scorer.level:  # in the rows' intervals, but not a difference between a campaign's ads
        total += scorer.level.at(rows)[1]
    return nodes, unseen_variances, total


class _Sources:
    def __init__(self, candidates: Candidates, scorer: Scorer, draws: int, peer: Ints) -> None:
        """`peer` is, for each candidate, the first of its group."""
        self._candidates, self._scorer, self._draws, self._peer = candidates, scorer, draws, peer
        self._posterior, self._normals = scorer.posterior, Normals(0)
        self._unnamed = np.arange(len(candidates), dtype=np.uint64) * candidates.unnamed
        self.private = np.zeros(len(candidates))
        self.shared: list[Shared] = []

    def differences(self, terms: Sequence[tuple[Term, Ints, Floats]]) -> Floats:
        """The mean variance of each term's difference between rivals, from a sample of pairs."""
        rows = np.arange(_SAMPLED_PAIRS) * _STRIDE % len(self._peer)
        pairs = np.r_[rows, self._peer[rows]]
        table, row = self._tree(
            np.concatenate([node[pairs] for _, node, _ in terms]), _DRAWS_PER_PAIR
        )
        ours, theirs = table[row].reshape(len(terms), 2, -1).swapaxes(0, 1)
        variances: Floats = np.mean((ours - theirs) ** 2, axis=1, dtype=np.float64)
        for at, (term, _, unseen_variance) in enumerate(terms):
            for label, new in self._unseen_nodes(term, unseen_variance[pairs], pairs):
                unlike = np.not_equal(*np.split(label, 2))
                variances[at] += np.mean(np.add(*np.split(new, 2)) * unlike)
        return variances

    def add_new(self, term: Term, unseen_variance: Floats) -> None:
        """The noise of the nodes that the model lacks."""
        if not unseen_variance.any():
            return
        group = self._candidates.groups.code.astype(np.uint64)
        for label, variance in self._unseen_nodes(term, unseen_variance, slice(None)):
            if (label == label[self._peer]).all():
                continue
            new = np.flatnonzero(variance > 1e-12)
            node = dense((label + group)[new])
            alone = np.bincount(node)[node] == 1
            self.private[new[alone]] += variance[new[alone]]
            if not alone.all():
                row, loading = np.zeros(len(label), np.intp), np.zeros(len(label))
                new = new[~alone]
                row[new], loading[new] = dense(node[~alone]), np.sqrt(variance[new])
                table = self._normals.rows(np.ones(row.max() + 1), self._draws)
                self.shared.append(Shared(table, row, loading))

    def add_known(self, node: Ints) -> None:
        """A node that no other candidate touches needs no draws of its own."""
        if (node == node[self._peer]).all():
            return
        posterior, alone = self._posterior, self._unshared(node)
        self.private += posterior.conditional_variance[node] * alone
        table, row = self._tree(
            np.where(alone, posterior.structure.parent[node], node), self._draws
        )
        self.shared.append(
            Shared(table, row, np.where(alone, posterior.parent_coefficient[node], 1))
        )

    def _unseen_nodes(
        self, term: Term, unseen_variance: Floats, rows: Ints | slice
    ) -> Iterator[tuple[Ints, Floats]]:
        """For each variance component with unseen nodes: a hash of each row's node, and its prior
        variance if it is unseen."""
        for component in reversed(term.components):
            if not (unseen_variance > 1e-7).any():
                return
            variance = unseen_variance
            if term.shape != "walk":
                prior = self._posterior.new_nodes.variance[
                    self._posterior.structure.number[component]
                ]
                variance = np.minimum(unseen_variance, prior)
            label = np.zeros(len(unseen_variance), np.uint64)
            for name in filter(None, (component.feature, component.group)):
                label = (label + self._labels(name, rows)) * np.uint64(0x9E3779B97F4A7C15)
            yield label, variance
            unseen_variance = unseen_variance - variance

    def _labels(self, feature: str, rows: Ints | slice) -> Ints:
        """Codes cannot tell one new label from another, so text is hashed."""
        candidates, name = self._candidates, feature.removeprefix(NAME)
        hierarchy = self._scorer.settings.columns.hierarchy
        if name not in hierarchy and name not in self._scorer.encoder.vocabularies:
            return candidates.rows.codes[feature][rows].astype(np.uint64)
        path = hierarchy[: hierarchy.index(name) + 1] if feature in hierarchy else (name,)
        text = pl.DataFrame([candidates.typed[level][rows] for level in path])
        labels: Ints = text.hash_rows().to_numpy()
        if name in hierarchy[-1:]:
            return labels + self._unnamed[rows]
        return labels

    def _family(self, node: Ints) -> tuple[Mask, Mask]:
        """Over all the model's nodes: which are given, and which lie above those."""
        parents = self._posterior.structure.parent
        given, above = np.zeros((2, len(parents)), bool)
        given[node] = True
        step: Ints = np.flatnonzero(given)
        while len(step := distinct(parents[step][~above[parents[step]]])):
            above[step] = True
        return given, above

    def _unshared(self, node: Ints) -> Mask:
        alone: Mask = (np.bincount(node)[node] == 1) & ~self._family(node)[1][node]
        return alone

    def _tree(self, node: Ints, draws: int) -> tuple[Floats, Ints]:
        """Draws of the given nodes and of the ancestors at which their paths fork, and each given
        node's row among them. Other ancestors, such as a walk's past, are integrated out."""
        posterior, parent = self._posterior, self._posterior.structure.parent
        kept, ancestors = self._family(node)
        kept |= np.bincount(parent[kept | ancestors], minlength=len(parent)) > 1
        kept[0] = True
        nodes = np.flatnonzero(kept)
        above, coefficient = parent[nodes], posterior.parent_coefficient[nodes].astype(np.float32)
        variance = posterior.conditional_variance[nodes]
        while len(rising := np.flatnonzero(~kept[above])):
            skipped = above[rising]
            variance[rising] += coefficient[rising] ** 2 * posterior.conditional_variance[skipped]
            coefficient[rising] *= posterior.parent_coefficient[skipped]
            above[rising] = parent[skipped]
        row = kept.cumsum() - 1
        table, above, done = self._normals.rows(np.sqrt(variance), draws), row[above], nodes == 0
        while len(ready := np.flatnonzero(~done & done[above])):
            table[ready] += coefficient[ready, None] * table[above[ready]]
            done[ready] = True
        return table, row[node]
