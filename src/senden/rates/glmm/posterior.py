"""The fitted mixed model, and how it scores rows that it may never have seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from senden._support.arrays import Floats
from senden.data.events.clicks import Rows
from senden.data.features.encoder import Encoder
from senden.rates.glmm.node_lookup import NodeLookup, NodeMatch, Unseen
from senden.rates.glmm.random_effects import RandomEffects
from senden.rates.glmm.variance_function import VarianceFunction

_BLOCK = 3000
"""Rows scored at a time: all their terms then fit in the processor's cache."""


@dataclass(frozen=True)
class Posterior:
    """A Gaussian over the nodes. Within a term, with e of `conditional_variance`:

    effect − mean = parent_coefficient · (parent's effect − parent's mean) + e
    """

    structure: RandomEffects
    intercept: float
    """The score of the log's overall rate."""
    component_variance: Floats
    mean: Floats
    variance: Floats
    parent_coefficient: Floats
    conditional_variance: Floats
    mean_correction: float
    """The score of the mean rate is `mean + mean_correction · variance`: ½ for the log link, as for
    any log-normal, and ½ less the overall rate for the logit."""
    variance_function: VarianceFunction
    converged: bool = True
    """Whether the fit met its tolerances. Models of 0.2.0 did not record it."""
    unseen: Unseen | None = None
    """Models of 0.2.0 lack it, and take a new node for a plain draw from its prior."""
    omitted_variance: float = 0.0
    """Of the effects that are too weak to fit, which intervals still allow for."""

    @property
    def dispersion(self) -> float:
        return self.variance_function.dispersion

    @property
    def new_nodes(self) -> Unseen:
        prior = self.component_variance
        return self.unseen or Unseen(
            prior, self.mean_correction * prior, 0 * prior, catches_up=False
        )

    @cached_property
    def effect(self) -> Floats:
        """Each node's part in the score of the mean rate."""
        return self.mean + self.mean_correction * self.variance

    def score(self, rows: Rows, encoder: Encoder) -> tuple[Floats, Floats]:
        """The score of each row's mean rate, and the variance of its true score."""
        lookup, score, variance = self._lookup(encoder), np.empty(len(rows)), np.empty(len(rows))
        for start in range(0, len(rows), _BLOCK):
            span = slice(start, start + _BLOCK)
            placed = lookup.place(rows, span)
            variance[span] = _total(self.variance.take(placed.node) + placed.unseen_variance)
            score[span] = _total(self.effect.take(placed.node) + placed.shift)
        return (
            score + self.intercept,
            variance + self.omitted_variance + self.variance_function.outlier_shift**2,
        )

    def variance_from(self, feature: str, rows: Rows, encoder: Encoder) -> Floats:
        """The part of each row's variance that comes from the terms of one feature."""
        own = [feature in (term.feature, *term.groups) for term in self.structure.terms]
        blocks = (slice(start, start + _BLOCK) for start in range(0, max(len(rows), 1), _BLOCK))
        placed = (self._lookup(encoder).place(rows, span) for span in blocks)
        return np.concatenate(
            [_total(self.variance.take(p.node[own]) + p.unseen_variance[own]) for p in placed]
        )

    def look_up(self, rows: Rows, encoder: Encoder) -> NodeMatch:
        return self._lookup(encoder).place(rows)

    def _lookup(self, encoder: Encoder) -> NodeLookup:
        lookup: NodeLookup | None = vars(self).get("_last_lookup")
        if lookup is None or lookup.encoder is not encoder:
            lookup = vars(self)["_last_lookup"] = NodeLookup(
                self.structure, self.new_nodes, encoder
            )
        return lookup


@dataclass(frozen=True)
class AdEvidence:
    """What the mixed model knows of the ads' own scores, with all other terms taken out."""

    response: Floats
    """By the ad's code: the score at which its own rows point, to first order."""
    information: Floats
    level_variances: Floats
    """The variance component of each level of the hierarchy, the widest first."""


def _total(terms: Floats) -> Floats:
    """NumPy adds up a lone column in another order, and a row must score the same alone."""
    if terms.shape[1] == 1 and len(terms):
        terms = np.add.accumulate(terms, dtype=np.float64)[-1:]
    total: Floats = np.add.reduce(terms, dtype=np.float64)
    return total
