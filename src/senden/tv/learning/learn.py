"""From past schedules to objectives: the station's, each cluster's and each advertiser's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from senden._support.arrays import Floats, Ints
from senden._support.errors import InputError
from senden._support.progress import Progress, silent
from senden._support.threads import one_blas_thread
from senden.tv.learning import clusters, features
from senden.tv.learning.assign import Assigner, PastOrderKeys, Smoothing
from senden.tv.learning.logit import Logit
from senden.tv.learning.programmes import ProgrammeEffects, pooled_factors
from senden.tv.learning.replay import replay
from senden.tv.station.breaks import Breaks, Labels
from senden.tv.station.names import name_key
from senden.tv.station.orders import Placement

_EM_ROUNDS = 4
"""Each costs one fit of every cluster; Ward clustering starts them close to the optimum."""
_HALVINGS = (0, 2, 4, 8)
"""How often an order's weight may halve over the length of the history."""
_LEAST_RECENT = 30
"""Recent orders needed to choose a rate of forgetting. With fewer, the choice would be chance."""
_SAMPLED_ADVERTISERS = 120
"""Advertisers from which the prior variances are estimated: more are steadier, and slower."""
_MAX_CELLS = 40_000_000
"""Orders times kinds of break. Past this, the finest views are given up to bound memory."""
_PAIRS_OF_FEATURES = 3000
"""About as many rows are held for the curvature, however few the orders."""
_NAMED_MEMBERS = 5


@dataclass(frozen=True)
class Members:
    """Who is in a cluster."""

    orders: int
    advertisers: list[str]
    """Those with the most orders first."""
    industries: list[str]


@dataclass(frozen=True, eq=False)
class Learned:
    """The fitted model. `tv.learning` gives its symbols and shapes."""

    features: list[tuple[str, str]]
    rating_edges: list[float]
    station: Floats
    """The weights of the seconds left."""
    common: Floats
    """What all planners' schedules share, by feature."""
    intents: Floats
    """Each cluster's departure from that."""
    advertisers: list[str]
    habits: Floats
    """Each advertiser's departure from its cluster."""
    assigner: Assigner
    members: list[Members]
    dendrogram: clusters.DendrogramNode
    held_out_gain: list[float]
    """For 1, 2, ... clusters, the gain over one cluster in log likelihood per held-out spot."""
    doubles: float
    dark_days: float
    """The planners' own rates, which drafts must not exceed."""
    programmes: ProgrammeEffects | None = None


def learn(
    breaks: Breaks,
    past: Sequence[Placement],
    progress: Progress = silent,
    earlier: Assigner | None = None,
) -> Learned:
    """`past` is in order of arrival. Clusters keep the numbers that `earlier` gave them."""
    past = [placement for placement in past if len(placement)]
    if not past:
        raise InputError("there is no past order with spots to learn from.")
    with one_blas_thread():
        return _learn(breaks, past, progress, earlier)


def _learn(
    breaks: Breaks, past: Sequence[Placement], progress: Progress, earlier: Assigner | None
) -> Learned:
    progress("Replaying past orders", 0.1)
    edges = features.rating_edges(breaks)
    kinds, programme = _affordable_kinds(breaks, edges, len(past))
    choices, logit = replay(breaks, kinds, past), Logit(kinds)
    numbers: dict[str, int] = {}
    advertiser = np.array(
        [numbers.setdefault(name_key(p.order.advertiser), len(numbers)) for p in past]
    )
    taken, weight = choices.taken, clusters.order_weights(advertiser)

    progress("Clustering schedules", 0.4)
    common: Floats = np.zeros((1, len(kinds.features)))
    for _ in range(2):
        common = _refit(logit, common, weight[:, None], taken, choices.offered, variance=1.0)
    expected = _expected_spots(logit.odds(common), np.ones((len(past), 1)), taken, choices.offered)
    grouping = clusters.group(logit, taken, expected, advertiser, breaks.settings.clusters)

    progress("Fitting each cluster", 0.6)
    order_keys, intents = PastOrderKeys([p.order for p in past], advertiser), grouping.theta
    fit = clusters.log_likelihood(logit, intents, taken, expected)
    membership: Floats = np.exp(fit - clusters.log_mixture(fit, np.ones(len(intents)))[:, None])
    smoothing = Smoothing()
    for round_ in range(_EM_ROUNDS):
        weights = membership * weight[:, None]
        intents = _refit(logit, intents, weights, taken, expected, clusters.CLUSTER_VARIANCE)
        fit = clusters.log_likelihood(logit, intents, taken, expected)
        assigner, membership = order_keys.fit(
            membership, fit, smoothing, tune=round_ == _EM_ROUNDS - 2
        )
        smoothing = assigner.smoothing
    numbered = _numbering(past, membership, earlier)
    intents, membership = intents[numbered], membership[:, numbered]
    assigner, _ = order_keys.fit(membership, fit[:, numbered], smoothing, tune=False)

    in_programme = np.zeros((len(kinds.members), len(programme.names)), np.float32)
    in_programme[kinds.of_break, programme.codes] = 1
    weights = membership * weight[:, None]
    by_cluster = _programme_factors(logit, intents, weights, taken, expected, in_programme)
    odds = logit.odds(intents) * (by_cluster @ in_programme.T)

    progress("Fitting each advertiser", 0.8)
    advertiser_spots = clusters.sum_rows(advertiser, taken)
    advertiser_expected = clusters.sum_rows(
        advertiser, _expected_spots(odds, membership, taken, expected)
    )
    sample = slice(None, None, ceil(len(advertiser_spots) / _SAMPLED_ADVERTISERS))
    habits = logit.fit(
        advertiser_spots,
        advertiser_expected,
        logit.variances(advertiser_spots[sample], advertiser_expected[sample]),
    )
    fitted = advertiser_expected * logit.odds(habits)
    fitted *= advertiser_spots.sum(axis=1, keepdims=True) / fitted.sum(axis=1, keepdims=True)
    by_advertiser = pooled_factors(advertiser_spots @ in_programme, fitted @ in_programme)
    intents = _with_drift(logit, intents, weights, taken, expected)
    nodes = {int(node): cluster for cluster, node in enumerate(grouping.nodes[numbered])}
    return Learned(
        features=kinds.features,
        rating_edges=edges,
        station=choices.station,
        common=common[0],
        intents=intents,
        advertisers=list(numbers),
        habits=habits.astype(np.float32),
        assigner=assigner,
        members=_members(past, membership),
        dendrogram=clusters.dendrogram(grouping.tree, nodes),
        held_out_gain=grouping.held_out_gain,
        doubles=float(np.mean([p.doubles(breaks) for p in past])),
        dark_days=float(np.mean([p.dark_days(breaks) for p in past])),
        programmes=ProgrammeEffects(list(programme.names), by_cluster, by_advertiser),
    )


def _numbering(past: Sequence[Placement], membership: Floats, earlier: Assigner | None) -> Ints:
    """The cluster for each number: largest first, unless there are earlier numbers to keep.

    Orders may name a cluster by its number. So the pairs of an old number and a new cluster that
    share the most advertisers are joined first.
    """
    by_size = np.argsort(-membership.sum(axis=0), kind="stable")
    if earlier is None:
        return by_size
    latest = list({name_key(p.order.advertiser): at for at, p in enumerate(past)}.values())
    before = np.array([earlier.probabilities(past[at].order)[0] for at in latest])
    before = before[:, : len(by_size)]
    shared, numbered = np.zeros((len(by_size), len(by_size))), by_size.copy()
    shared[: before.shape[1]] = before.T @ membership[latest][:, by_size]
    for _ in by_size:
        number, place = divmod(int(shared.argmax()), len(by_size))
        numbered[number], shared[number], shared[:, place] = by_size[place], -1, -1
    return numbered


def _affordable_kinds(
    breaks: Breaks, edges: list[float], orders: int
) -> tuple[features.Kinds, Labels]:
    """The kinds of break, and the programmes by which they are split."""
    views, programme = features.views(breaks, edges), features.programmes(breaks)
    for finest in ("programme", "weekday", "rating"):
        kinds = features.kinds(views, programme)
        if max(orders, _PAIRS_OF_FEATURES) * len(kinds.members) <= _MAX_CELLS:
            return kinds, programme
        views.pop(finest, None)
        programme = Labels([""], np.zeros(len(breaks), np.int64))
    return features.kinds(views), programme


def _per_offer(odds: Floats, membership: Floats, taken: Floats, offered: Floats) -> Floats:
    """Orders by clusters: the order's spots in the cluster, over the partition function."""
    partition = offered @ odds.T
    return np.asarray(membership * taken.sum(axis=1, keepdims=True) / partition, np.float32)


def _expected_spots(odds: Floats, membership: Floats, taken: Floats, offered: Floats) -> Floats:
    """Orders by kinds, from `odds` that are clusters by kinds."""
    return offered * (_per_offer(odds, membership, taken, offered) @ odds)


def _programme_factors(
    logit: Logit, theta: Floats, weights: Floats, taken: Floats, offered: Floats, member: Floats
) -> Floats:
    """Clusters by programmes: the station's factor times the cluster's.

    `member` is kinds by programmes, and 1 where the kind is in the programme.
    """
    odds = logit.odds(theta)
    spots = weights.T.astype(np.float32) @ taken @ member
    expected = (_per_offer(odds, weights, taken, offered).T @ offered * odds) @ member
    shared = pooled_factors(spots.sum(axis=0, keepdims=True), expected.sum(axis=0, keepdims=True))
    return shared * pooled_factors(spots, expected * shared)


def _refit(
    logit: Logit, theta: Floats, membership: Floats, taken: Floats, offered: Floats, variance: float
) -> Floats:
    """Pools each cluster's orders at the current θ; repeated, this reaches the exact fit."""
    pooled = _per_offer(logit.odds(theta), membership, taken, offered).T @ offered
    spots = membership.T.astype(np.float32) @ taken
    return logit.fit(spots, pooled, np.full(theta.shape[1], variance), theta)


def _with_drift(
    logit: Logit, intents: Floats, membership: Floats, taken: Floats, expected: Floats
) -> Floats:
    """Refits with exponential forgetting, at the rate that best predicts the latest fifth."""
    count = len(taken)
    split = count * 4 // 5
    if count - split < _LEAST_RECENT:
        return intents

    def refit(end: int, halvings: int) -> Floats:
        fading = 0.5 ** (halvings * np.arange(end)[::-1, None] / count)
        data = taken[:end], expected[:end], clusters.CLUSTER_VARIANCE
        return _refit(logit, intents, membership[:end] * fading, *data)

    def score(halvings: int) -> float:
        fit = clusters.log_likelihood(
            logit, refit(split, halvings), taken[split:], expected[split:]
        )
        return float((fit * membership[split:]).sum())

    halvings = max(_HALVINGS, key=score)
    return refit(count, halvings) if halvings else intents


def _members(past: Sequence[Placement], membership: Floats) -> list[Members]:
    def commonest(names: list[str]) -> list[str]:
        return [name for name, _ in Counter(filter(None, names)).most_common(_NAMED_MEMBERS)]

    cluster = membership.argmax(axis=1)
    groups = [
        [past[i].order for i in np.flatnonzero(cluster == k).tolist()]
        for k in range(membership.shape[1])
    ]
    return [
        Members(
            len(orders),
            commonest([order.advertiser for order in orders]),
            commonest([order.industry for order in orders]),
        )
        for orders in groups
    ]
