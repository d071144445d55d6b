"""Permutation importance and partial dependence, from the final scores of any learner."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden.data.events.clicks import Rows
from senden.data.events.clock import date_of
from senden.data.features.calendar import TREND
from senden.data.features.encoder import Encoder
from senden.data.features.feature import Role
from senden.rates.explanation.contributions import component_effects
from senden.rates.explanation.traffic import Traffic
from senden.rates.explanation.words import code_labels, code_values, feature_name

_SCORED_ROWS, _MIN_EACH, _MAX_EACH = 150_000, 2_000, 12_000
"""Shared between the features, to measure their importance and again to trace their values."""
_MAX_PERMUTED, _FEWEST = 30, 200
"""Features that are permuted, and the fewest rows for each. Each scores every term again."""
_MAX_VALUES, _MAX_PROFILED = 36, 20
"""Values of a feature, and features, that get a partial dependence. More cost time."""


@dataclass(frozen=True)
class Value:
    label: str
    at: float | None
    """Its place on a numeric axis."""
    lift: float
    """The change in the average rate if every trial had this value."""
    share: float | None
    """Of the trials."""


@dataclass(frozen=True)
class Driver:
    name: str
    role: Role
    importance: float
    """Its share of the variance that all drivers give to the score."""
    typical_lift: float
    """One standard deviation of its effect over the trials, as a change in the rate."""
    axis: Literal["labels", "numbers", "dates"] = "labels"
    values: tuple[Value, ...] = ()


def drivers(traffic: Traffic) -> tuple[Driver, ...]:
    """The most important first. A feature's importance includes its interactions."""
    encoder = traffic.scorer.encoder
    sds = _level_sds(traffic) | _permutation_sds(traffic)
    total = max(sum(sd**2 for sd in sds.values()), 1e-12)
    found = []
    for rank, (name, sd) in enumerate(sorted(sds.items(), key=lambda pair: -pair[1])):
        role, lift = encoder.features[name].role, float(traffic.lift(sd))
        driver = Driver(feature_name(name, encoder), role, sd**2 / total, lift)
        if role == "time":
            driver = replace(driver, axis="dates", values=_over_time(traffic))
        elif role != "level" and rank < _MAX_PROFILED:
            driver = replace(driver, values=_by_value(traffic, name))
            if encoder.features[name].positions is not None:
                driver = replace(driver, axis="numbers")
        found.append(driver)
    return tuple(found)


def _level_sds(traffic: Traffic) -> dict[str, float]:
    """How far scores move on learning a row's node, given the levels above."""
    rows, known, sds = traffic.rows, traffic.observed_scores, {}
    for level in reversed(traffic.scorer.encoder.levels):
        names = filter(None, (level.name, level.shared_name))
        rows = replace(rows, codes=rows.codes | {n: np.zeros_like(rows.codes[n]) for n in names})
        scores = traffic.scores(rows)
        sds[level.name], known = traffic.sd(known - scores), scores
    return sds


def _permutation_sds(traffic: Traffic) -> dict[str, float]:
    """In a wide table, only the leading features and the head's are permuted. The others act
    through their own terms alone, which are read off the mixed model."""
    names = [
        name
        for name, feature in traffic.scorer.encoder.features.items()
        if (feature.role not in ("level", "name", "time") or name == TREND)
        and name not in traffic.scorer.ignored
    ]
    if len(names) <= _MAX_PERMUTED:
        return _permuted(traffic, names, _rows_each(traffic))
    sds = _term_sds(traffic, names)
    measured = {*sorted(names, key=sds.__getitem__)[-_MAX_PERMUTED:], *traffic.scorer.head_inputs}
    names = [name for name in names if name in measured]
    permuted = _permuted(traffic, names, min(max(_SCORED_ROWS // len(names), _FEWEST), _MIN_EACH))
    # Blending and calibration scale every term, about as they do the leading ones.
    scale = np.median([sd / max(sds[name], 1e-9) for name, sd in permuted.items()])
    return {name: float(scale * sd) for name, sd in sds.items()} | permuted


def _term_sds(traffic: Traffic, names: list[str]) -> dict[str, float]:
    """The standard deviation of the sum of each feature's terms in the mixed model."""
    effects = {name: np.zeros(len(traffic.rows)) for name in names}
    for component, _, effect in component_effects(traffic.scorer, traffic.rows):
        for name in effects.keys() & {component.feature, component.group}:
            effects[name] += effect
    return {name: traffic.sd(effect) for name, effect in effects.items()}


def _permuted(traffic: Traffic, names: list[str], count: int) -> dict[str, float]:
    """How far the scores of `count` rows move when each feature is taken from other rows."""
    encoder, drawn = traffic.scorer.encoder, traffic.draw(count)
    rows, donors, sds = traffic.rows.take(drawn), traffic.rows.take(np.roll(drawn, 1)), {}
    for name in names:
        scores = traffic.scores(_given(rows, name, donors, encoder))
        # A difference between two draws has twice the variance of one.
        sds[name] = float(np.sqrt(np.mean((scores - traffic.observed_scores[drawn]) ** 2) / 2))
    return sds


def _rows_each(traffic: Traffic) -> int:
    return min(
        max(_SCORED_ROWS // (len(traffic.scorer.encoder.features) + 1), _MIN_EACH), _MAX_EACH
    )


def _given(rows: Rows, name: str, donors: Rows, encoder: Encoder) -> Rows:
    """The rows with one feature taken from others. The features of time move together."""
    features = encoder.features
    if features[name].role == "time":
        codes = {n: donors.codes[n] for n, feature in features.items() if feature.role == "time"}
        return replace(rows, time=donors.time, day=donors.day, codes=rows.codes | codes)
    numbers = {name: donors.numbers[name]} if name in rows.numbers else {}
    codes = {name: donors.codes[name]}
    return replace(rows, codes=rows.codes | codes, numbers=rows.numbers | numbers)


def _lifts(traffic: Traffic, name: str, donors: Ints) -> Floats:
    """Partial dependence: the average rate with each donor's value of the feature."""
    drawn = traffic.draw(_rows_each(traffic) // len(donors))
    rows = traffic.rows.take(np.tile(drawn, len(donors)))
    given = traffic.rows.take(np.repeat(donors, len(drawn)))
    scores = traffic.scores(_given(rows, name, given, traffic.scorer.encoder))
    rates = traffic.scorer.link.rate(scores).reshape(len(donors), -1).mean(axis=1)
    lifts: Floats = rates / traffic.rates[drawn].mean() - 1
    return lifts


def _by_value(traffic: Traffic, name: str) -> tuple[Value, ...]:
    """For the commonest values."""
    encoder = traffic.scorer.encoder
    codes, donors, place = np.unique(traffic.rows.codes[name], True, True)
    shares = sum_by(place, traffic.shares, len(codes))
    kept = np.sort(np.argsort(-shares, kind="stable")[:_MAX_VALUES])
    codes, lifts = codes[kept], _lifts(traffic, name, donors[kept])
    if len(kept) == len(shares):  # "the average" is then that of the values shown
        lifts = (1 + lifts) / (shares @ (1 + lifts)) - 1
    labels, places = code_labels(name, codes, encoder), code_values(name, codes, encoder)
    return tuple(map(Value, labels, places, lifts.tolist(), shares[kept].tolist()))


def _over_time(traffic: Traffic) -> tuple[Value, ...]:
    days, donors = np.unique(traffic.rows.day, True)
    kept = np.unique(np.linspace(0, len(days) - 1, _MAX_VALUES).round().astype(int))
    lifts = _lifts(traffic, TREND, donors[kept]).tolist()
    return tuple(
        Value(date_of(day).isoformat(), None, lift, None)
        for day, lift in zip(days[kept], lifts, strict=True)
    )
