"""A log's conversions as rows of their own, and mixed models of their delays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from senden._support.arrays import Floats, Ints
from senden.data.events.clicks import SAMPLING_WEIGHT, Arrivals, Clicks, Rows, concatenate
from senden.data.events.clock import Clock
from senden.data.events.weights import Weighting
from senden.data.features.dataset import Dataset
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.glmm.column_screening import doubtful_columns, screen
from senden.rates.glmm.fit import GlmmFitter
from senden.rates.glmm.index import index_rows
from senden.rates.glmm.posterior import Posterior
from senden.rates.glmm.random_effects import ALL, Features, Term
from senden.rates.learners.sample import hashed_uniform

_PARTITION_ROWS = 40_000
_MANY_LABELS = 1000
"""A context with more, and few conversions for each, costs much time and says little of delay."""


@dataclass(frozen=True)
class Converted(Clicks):
    """One row for each conversion."""

    delay: Floats
    converted_at: Ints
    days_late: Ints
    """The conversion's day less the click's."""


def conversions_of(data: Dataset) -> Partitions[Converted]:
    """Neighbouring partitions' are joined, since a pass over a few rows is all overhead."""
    count = len(data.parts)
    each = int(_PARTITION_ROWS * count / (data.account.conversions + 1)) + 1
    groups = [range(start, min(start + each, count)) for start in range(0, count, each)]
    return data.parts.transform(converted, data.clock, data.weighting).merge(groups, _joined)


def _joined(parts: Sequence[Any], number: int) -> Any:
    return concatenate(parts)


def converted(clicks: Clicks, clock: Clock, weighting: Weighting) -> Converted:
    """Under weights, a resample of the conversions with as much evidence as they hold."""
    if SAMPLING_WEIGHT in clicks.numbers:
        draw = hashed_uniform(clicks.seed[clicks.arrivals.row], 0x7FEB352D)
        copies = (clicks.arrival_weights / weighting.per_conversion + draw).astype(np.intp)
        drawn = clicks.arrivals.take(np.repeat(np.arange(len(copies)), copies))
        clicks = replace(clicks, arrivals=drawn)
    row, time = clicks.arrivals.row, clicks.arrivals.time
    ones = np.ones(len(row), np.float32)
    codes = {name: column[row] for name, column in clicks.codes.items()}
    # A click's several conversions need random bits of their own.
    seed = clicks.seed[row] + time.astype(np.uint32) * np.uint32(0x9E3779B1)
    rows = clicks.time[row], clicks.day[row], codes
    timing = clock.delay(clicks), time, clicks.arrivals.day - clicks.day[row]
    return Converted(*rows, {}, ones, ones, Arrivals(), seed, *timing)


def delay_fitter(rows: Partitions[Converted], data: Dataset, link: Link) -> GlmmFitter:
    return delay_fitters(rows, data, link, 1)[0]


def delay_fitters(
    rows: Partitions[Converted], data: Dataset, link: Link, count: int
) -> list[GlmmFitter]:
    """Mixed models of main effects alone, so that they can score unconverted rows as well."""
    features = data.encoder.features
    levels = [f.name for f in features.values() if f.role == "level"]
    levels_with_data = (
        name for name in levels if features[name].size < data.account.conversions / 4
    )
    terms = [Term("tree", ALL, (ALL, *levels_with_data))]
    max_labels = max(data.account.conversions / 4, _MANY_LABELS)
    doubtful = doubtful_columns(features)
    contexts = [column for column in doubtful.values() if column.role == "context"]
    passed = screen(rows, rows.lazily(_log_delays), features, contexts)
    features = {n: f for n, f in features.items() if n not in doubtful or n in passed}
    for name, feature in features.items():
        if feature.role == "context" and feature.size <= max_labels:
            terms.append(Term("tree" if feature.positions is None else "walk", name))
    return [GlmmFitter(rows, features, link, terms) for _ in range(count)]  # type: ignore[arg-type]


def _log_delays(rows: Converted) -> tuple[Floats, Floats]:
    """In hours, as the gradients and information of a normal model."""
    return np.log1p(24 * rows.delay, dtype=np.float64), np.ones(len(rows))


def ratios_at(
    clicks: Clicks, rows: Ints, models: Sequence[Posterior], features: Features
) -> list[Floats]:
    """For some of a log's rows, eˢ for the scores s of that log's `delay_fitter` models."""
    if not models:
        return []
    structure, day = models[0].structure, clicks.day[rows]
    leaves = [term.components[-1] for term in structure.terms]
    names = {name for leaf in leaves for name in (leaf.feature, leaf.group) if name}
    chosen = Rows(day, day, {name: clicks.codes[name][rows] for name in names}, {})
    index = index_rows(chosen, structure, features)
    scores = (index.scores(model.effect, model.intercept) for model in models)
    return [np.exp(score, dtype=np.float32) for score in scores]


def young_rows(clicks: Clicks, clock: Clock) -> tuple[Ints, Floats]:
    """The rows that may still convert, and their ages."""
    age = clock.age(clicks)
    young = np.flatnonzero((age < clock.horizon) & (clicks.trials > 0))
    return young, age[young]


def spread(values: Floats, rows: Ints, length: int) -> Floats:
    """A column that is 1 but for these rows."""
    column = np.ones(length, np.float32)
    column[rows] = values
    return column
