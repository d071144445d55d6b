"""An effect for each of very many people, in closed form, after the rest of the model is fitted.

A person with a few rows says next to nothing about the other effects, so they can be taken as
known. With G and H the gradient and Fisher information of a person's rows, p their mean rate, and
c the squared coefficient of variation between people, the conjugate posterior mean is

    d = c·G / (1 + c·H)        effect = log(1 + (1 − p)·d) − log(1 − p·d)

That is beta-binomial for the logit link, and gamma-Poisson for the log link, where p = 0. It keeps
the mean rate, so a stranger's effect is 0. c is estimated by moments, from the products of the
gradients of different rows of one person (Bühlmann and Straub, 1970).

A person's earlier conversions are a lagged outcome. As a feature they predict well, but they take
up the differences between people, so c comes out near 0 although each person's rate is as uncertain
as ever. A row's interval therefore has the variance that is found without that feature.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Array, Floats
from senden._support.jit import kernel
from senden.data.events.clicks import Clicks
from senden.data.features.dataset import Dataset
from senden.data.features.feature import Feature
from senden.data.features.people import EARLIER_CONVERSIONS, EARLIER_TRIALS
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.derivatives import derivatives
from senden.rates.glmm.node_lookup import Unseen
from senden.rates.glmm.posterior import Posterior
from senden.rates.glmm.random_effects import RandomEffects, Term

MOST_FITTED_JOINTLY = 20_000
"""People. Each costs the joint fit as much time as four rows do."""
_LEAST_VARIATION, _MOST_VARIATION = 1e-4, 25.0
_LEAST_RATIO = 0.05
"""Of observed to expected conversions. It keeps the log finite for rows that have none."""


@dataclass(frozen=True)
class PersonEffects:
    """Arrays are by code, so the first entry is a stranger's."""

    column: str
    effect: Floats
    """On the score of the mean rate."""
    variance: Floats

    def added_to(self, posterior: Posterior) -> Posterior:
        """As one more term, which is then stored, scored and explained like any other."""
        old, unseen, variance = posterior.structure, posterior.new_nodes, self.variance[1:]
        ones = np.ones(len(variance))

        def longer(nodes: Array, added: Array) -> Array:
            return np.concatenate([nodes, added.astype(nodes.dtype)])

        structure = RandomEffects(
            (*old.terms, Term("tree", self.column)),
            (*old.keys, np.arange(1, len(self.effect))),
            longer(old.parent, 0 * ones),
            longer(old.loading, ones),
            longer(old.relative_variance, ones),
        )
        prior = self.variance[0]
        return replace(
            posterior,
            structure=structure,
            component_variance=np.r_[posterior.component_variance, prior],
            mean=longer(posterior.mean, self.effect[1:] - posterior.mean_correction * variance),
            variance=longer(posterior.variance, variance),
            parent_coefficient=longer(posterior.parent_coefficient, variance / prior),
            conditional_variance=longer(posterior.conditional_variance, variance),
            unseen=Unseen(
                np.r_[unseen.variance, prior], np.r_[unseen.shift, 0], np.r_[unseen.walked, 0]
            ),
        )


def person_effects(
    parts: Partitions[Clicks],
    targets: Partitions[Target],
    scores: Partitions[Floats],
    person: Feature,
    link: Link,
    dispersion: float,
) -> PersonEffects:
    sums = parts.total(_sums, targets, scores, person, link)
    gradient, information, rate_sum = (sums[:, at] / dispersion for at in range(3))
    pairs = np.array([gradient**2, information**2]) - sums[:, 3:].T / dispersion**2
    variation = _variation(pairs, information)

    shrinkage = 1 / (1 + variation * information)
    change, rate = variation * gradient * shrinkage, rate_sum / (information + 1e-300)
    # Neither is below the shrinkage where a person's rows have one rate and no delay.
    converting = np.maximum(1 + (1 - rate) * change, shrinkage)
    failing = np.maximum(1 - rate * change, shrinkage)
    variance = np.log1p(variation * shrinkage / (converting * failing))
    return PersonEffects(person.name, np.log(converting / failing).astype(np.float32), variance)


def hidden_variance(
    view: Dataset,
    targets: Partitions[Target],
    scores_without: Callable[[Collection[str]], Partitions[Floats]],
    posterior: Posterior,
) -> Floats | None:
    """By the person's code: the variance of their score beyond what `posterior` has. None unless
    earlier conversions are a feature."""
    features, column = view.encoder.features, view.settings.columns.user
    if not column or not features.keys() >= {EARLIER_CONVERSIONS, EARLIER_TRIALS}:
        return None
    scores, person = scores_without([column, EARLIER_CONVERSIONS]), features[column]
    # The effect of earlier trials was fitted given the conversions, so it is estimated again.
    sums = view.parts.total(_sums, targets, scores, features[EARLIER_TRIALS], view.link)
    ratio = np.maximum(1 + sums[:, 0] / (sums[:, 1] + 1), _LEAST_RATIO)
    scores = view.parts.lazily(_shifted, scores, EARLIER_TRIALS, np.log(ratio))
    whole = person_effects(view.parts, targets, scores, person, view.link, posterior.dispersion)

    structure, component = posterior.structure, Term("tree", column).components[0]
    fitted = np.zeros(person.size)
    if (at := structure.number.get(component)) is not None:
        fitted += posterior.new_nodes.variance[at]
        fitted[structure.keys[at]] = posterior.variance[structure.nodes(component)]
    hidden: Floats = np.maximum(whole.variance - fitted, 0).astype(np.float32)
    return hidden


def _shifted(clicks: Clicks, scores: Floats, column: str, shift: Floats) -> Floats:
    return scores + shift[clicks.codes[column]]


def _variation(pairs: Floats, information: Floats) -> float:
    """Over pairs of one person's rows, E[g·g′] = c·h·h′. People are weighted by their precision,
    and one expected conversion's worth of evidence says that nobody differs."""
    returning = np.flatnonzero(pairs[1] > 1e-6 * information**2)
    variation, pairs, information = 1.0, pairs.take(returning, 1), information[returning]
    for _ in range(6):
        observed, expected = pairs @ np.square(1 / (1 + variation * information))
        variation = float(np.clip(observed / (expected + 1), _LEAST_VARIATION, _MOST_VARIATION))
    return variation


def _sums(clicks: Clicks, target: Target, scores: Floats, person: Feature, link: Link) -> Floats:
    sums, rates = np.zeros((person.size, 5)), link.rate(scores) * (link is Link.LOGIT)
    _add_rows(clicks.codes[person.name], *derivatives(link, scores, target), rates, sums)
    return sums


@kernel
def _add_rows(code: Array, gradient: Array, information: Array, rate: Array, sums: Array) -> None:
    for row in range(len(code)):
        g, h = gradient[row], information[row]
        for at, amount in enumerate((g, h, h * rate[row], g * g, h * h)):
            sums[code[row], at] += amount
