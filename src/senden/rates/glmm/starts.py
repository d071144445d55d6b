"""Where a fit starts: from a constant rate, from a smaller model, or from a stored one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from senden._support.arrays import Floats
from senden.rates.glmm.belief_propagation import posterior_innovations, sum_from_root
from senden.rates.glmm.covariance import Covariance
from senden.rates.glmm.gradient import Sums
from senden.rates.glmm.newton import damped
from senden.rates.glmm.objective import Iterate
from senden.rates.glmm.random_effects import RandomEffects, VarianceComponent


def from_constant(prior: Iterate, sums: Sums, odds: float) -> Iterate:
    """The hierarchy holds the largest effects, and one pass's sums are enough to fit it roughly.

    Each ad is taken as binomial, with these `odds` at the pass. With 0 it is Poisson.
    """
    covariance, (gradients, weights) = prior.covariance, sums.nodes.T
    structure, innovations = covariance.structure, np.zeros(len(covariance.structure))
    in_hierarchy = np.arange(len(structure)) < structure.ads.stop
    for _ in range(4):
        effect = sum_from_root(structure, innovations)
        rise = np.exp(effect)
        failing = (1 + odds) / (1 + odds * rise)  # the failures' share, over that at the pass
        covariance = replace(covariance, weights=weights * rise * failing**2)
        observed = gradients + weights * (1 + odds)
        potentials = (observed + covariance.weights * (effect - (1 + odds * rise))) * in_hierarchy
        innovations += damped(
            posterior_innovations(structure, covariance.factor, potentials) - innovations
        )
    return Iterate(innovations, covariance, prior.edf)


def from_smaller(
    was: Iterate,
    structure: RandomEffects,
    guesses: Floats,
    information: Mapping[VarianceComponent, Floats],
    mean_correction: float,
) -> Iterate:
    """New components start at 0, with the prior variances `guesses`.

    `information` is by key. Without it their nodes seem unknown, so that every row has leverage,
    and the first sketch grows with the log. The intercept offsets the change in mean correction.
    """
    old, (innovations, weights) = was.covariance.structure, np.zeros((2, len(structure)))
    component_variance, edf = guesses.copy(), np.zeros(len(guesses))
    for before, component in enumerate(old.components):
        now = structure.number[component]
        component_variance[now] = was.covariance.component_variance[before]
        edf[now] = was.edf[before]
        innovations[structure.nodes(component)] = was.innovations[old.nodes(component)]
    for leaf in (term.components[-1] for term in structure.terms):
        if leaf in old.number:
            weights[structure.nodes(leaf)] = was.covariance.weights[old.nodes(leaf)]
        elif leaf in information:
            weights[structure.nodes(leaf)] = information[leaf][
                structure.keys[structure.number[leaf]]
            ]
    covariance = Covariance(structure, component_variance, weights, was.covariance.overlap)
    innovations[1] -= mean_correction * (_row_variance(covariance) - _row_variance(was.covariance))
    return Iterate(innovations, covariance, edf)


def _row_variance(covariance: Covariance) -> float:
    """The mean over the rows, or over a term's nodes where their weights are not known."""
    spans = (covariance.structure.nodes(t.components[-1]) for t in covariance.structure.terms)
    return sum(
        float(np.average(covariance.variance[span], weights=covariance.weights[span] + 1e-12))
        for span in spans
        if span.stop > span.start
    )


def from_variances(at: Iterate, variance: Floats, sums: Sums, mean_correction: float) -> Iterate:
    """A stored model has the nodes' variances, and a pass at it gives the weights behind them."""
    covariance = replace(at.covariance, weights=sums.nodes[:, 1])
    overlap = covariance.overlap_for(float(covariance.weights @ variance))
    covariance, innovations = replace(covariance, overlap=overlap), at.innovations.copy()
    innovations[1] -= mean_correction * covariance.mean_over_rows(covariance.variance - variance)
    return Iterate(innovations, covariance, at.edf)
