"""The one global stage: a log becomes encoded partitions, over which everything else sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from senden._support.arrays import Array, Floats, narrow
from senden.data.account.identity import with_latest_paths
from senden.data.events.clicks import PATH, Clicks, concatenate
from senden.data.events.labels import counts_of, looked_up
from senden.data.events.log import Log
from senden.data.events.read import Piece
from senden.data.events.sources import log_settings
from senden.data.features.bins import bins_of
from senden.data.features.calendar import Calendar
from senden.data.features.daily import ads_of, daily_of, stranded_rates
from senden.data.features.dataset import Dataset
from senden.data.features.design_effects import with_design_effects
from senden.data.features.encoder import Encoder
from senden.data.features.fatigue import can_show_fatigue, fatigue_of
from senden.data.features.holdout import first_held_day
from senden.data.features.labels import levels_of, node_codes, vocabulary
from senden.data.features.order import in_order
from senden.data.features.people import People
from senden.data.features.people_sums import bytes_for, people_of
from senden.data.features.result_types import result_types_of
from senden.data.features.words import WordScores
from senden.data.partitions import Partitions
from senden.data.partitions.memory_budget import MemoryBudget
from senden.data.partitions.spillable_cache import RESIDENTS
from senden.settings import Settings

PARTITION_ROWS = 500_000
"""No power of two: columns of such a length compete for the same lines of the cache."""
_SAMPLE_ROWS = 100_000
"""Rows from which the bins' quantiles are taken. More place the tails better, and cost memory."""
_MOST_REPEATED = 2_000_000
"""Labels that are gathered before their repeats are dropped. Fewer hash the same ids more often."""


@dataclass(frozen=True)
class _Labels:
    frames: dict[str, pl.DataFrame]
    least_distinct: dict[str, int]

    def __add__(self, other: "_Labels") -> "_Labels":
        frames, least = {}, {}
        for name, frame in self.frames.items():
            frames[name] = pl.concat([frame, other.frames[name]])
            least[name] = max(self.least_distinct[name], other.least_distinct[name])
            # Waiting until they have doubled keeps the time linear where ids seldom repeat.
            if len(frames[name]) > _MOST_REPEATED + 2 * least[name]:
                frames[name] = frames[name].unique()
                least[name] = len(frames[name])
        return _Labels(frames, least)


def encode_log(log: Log, settings: Settings) -> Dataset:
    labels = dict(log.pieces.total(_used_labels).frames)
    if PATH in labels:
        as_read, log = log.pieces, with_latest_paths(log, labels[PATH].unique(), settings)
        if log.pieces is not as_read:
            labels = dict(log.pieces.total(_used_labels).frames)
    levels = levels_of(labels.pop(PATH)) if PATH in labels else ()
    vocabularies = {name: vocabulary(frame.to_series()) for name, frame in labels.items()}
    encoder = Encoder(settings.columns, levels, vocabularies, {})

    groups = _groups(list(log.pieces.map(_length)))
    parts = log.pieces.merge(groups, _partition, len(groups), encoder)
    daily = parts.total(daily_of, levels)
    numeric = [name for name, kind in log.schema.kinds.items() if kind == "number"]
    samples = list(parts.map(_sample, numeric, _SAMPLE_ROWS / log.account.rows))
    bins = {name: bins_of(np.concatenate([s[name] for s in samples])) for name in numeric}
    encoder = replace(encoder, bins=bins)
    if log.clock.timed:
        span = log.first_day, int(daily.day.max())
        calendar = Calendar(*span, not log.clock.dated_clicks, row_days=log.clock.row_days)
        shows_fatigue = bool(levels) and can_show_fatigue(daily, calendar)
        fatigue = fatigue_of(daily, encoder.ad_count, calendar) if shows_fatigue else None
        encoder = replace(encoder, calendar=calendar, fatigue=fatigue)
    encoder = replace(
        encoder, people=_people(parts, encoder, log, settings), words=_words(parts, encoder, log)
    )
    column = log_settings(settings).result_type
    if levels and column and column in vocabularies.keys() - set(settings.columns.features):
        types = result_types_of(parts, column, vocabularies[column], levels)
        encoder = replace(encoder, result_types=types)
    extra = stranded_rates(daily, levels) if daily.stranded.any() else None
    parts = parts.transform(_finish, encoder, extra)
    about = log.account, log.notes, log.downloads
    data = Dataset(
        parts,
        encoder,
        log.clock,
        log.schema,
        settings,
        *about,
        download_ends=log.download_ends,
        counted_until=log.counted_until,
    )
    return with_design_effects(data)


def _people(
    parts: Partitions[Clicks], encoder: Encoder, log: Log, settings: Settings
) -> People | None:
    user, calendar, outcome = settings.columns.user, encoder.calendar, log_settings(settings)
    if user is None or calendar is None or calendar.days < 2:
        return None
    nobody = int(encoder.vocabularies[user].labels[0] == "")  # it sorts first
    dated = outcome.converted_at or outcome.events
    known_after = None if dated else math.ceil(log.clock.window) + calendar.row_days - 1
    days = range(calendar.first_day, calendar.last_day + 1)
    count = encoder.vocabularies[user].size - 1
    MemoryBudget(settings.compute.memory_bytes).require(
        bytes_for(parts, user, count, days.start),
        f"[columns] user: the pasts of {count:,} people",
        "train on fewer days or on a sample of the people",
    )
    people = people_of(parts, user, nobody, encoder.levels, days, known_after)
    totals = people.trials, people.conversions, people.with_advertiser
    # Partitions make room for them, by going to disk sooner.
    RESIDENTS.admit([array for total in totals for array in (total.keys, total.steps)], math.inf)
    return people


def _words(parts: Partitions[Clicks], encoder: Encoder, log: Log) -> dict[str, WordScores]:
    if not encoder.columns.text:
        return {}
    from senden.data.features.word_effects import word_scores  # SciPy is slow to import

    day = first_held_day(parts, encoder.calendar)
    cut = None if day is None else log.clock.midnight(day)
    found = {name: word_scores(parts, encoder, name, cut) for name in encoder.columns.text}
    return {name: scores for name, scores in found.items() if scores}


def _length(piece: Piece) -> int:
    return len(piece.clicks)


def _used_labels(piece: Piece) -> _Labels:
    """Labels that only hidden rows carry must leave no trace in a model."""

    def used(name: str, labels: pl.DataFrame) -> pl.DataFrame:
        return labels.filter(counts_of(piece.clicks.codes[name], len(labels)) > 0)

    frames = {name: used(name, labels) for name, labels in piece.labels.items()}
    return _Labels(frames, dict.fromkeys(frames, 0))


def _groups(lengths: Sequence[int]) -> list[list[int]]:
    """Neighbouring pieces that together make partitions of a useful size."""
    groups: list[list[int]] = []
    free = 0
    for at, length in enumerate(lengths):
        if length > free:
            groups.append([])
            free = PARTITION_ROWS
        if length:
            groups[-1].append(at)
            free -= length
    return groups


def _partition(pieces: Sequence[Piece], number: int, partitions: int, encoder: Encoder) -> Clicks:
    clicks = concatenate([_recoded(piece, encoder) for piece in pieces])
    tags = encoder.vocabularies.keys() - set(encoder.columns.features)
    ad = ads_of(encoder.levels, clicks.codes, len(clicks))
    return in_order(clicks, ad, number, partitions, tags)


def _recoded(piece: Piece, encoder: Encoder) -> Clicks:
    """Replace the piece's own codes with the encoder's."""
    codes = dict(piece.clicks.codes)
    for name, known in encoder.vocabularies.items():
        table = narrow(known.codes(piece.labels[name].to_series()), known.size)
        codes[name] = looked_up(table, codes[name])
    if encoder.levels:
        path, nodes = codes.pop(PATH), node_codes(encoder.levels, piece.labels[PATH])
        codes |= {name: looked_up(node, path) for name, node in nodes.items()}
    return replace(piece.clicks, codes=codes)


def _sample(clicks: Clicks, names: Sequence[str], share: float) -> dict[str, Array]:
    chosen = np.flatnonzero(clicks.seed < share * 2**32)
    return {name: clicks.numbers[name][chosen] for name in names}


def _finish(clicks: Clicks, encoder: Encoder, extra: Floats | None) -> Clicks:
    if extra is not None:
        added = clicks.trials * extra[encoder.ads(clicks)]
        clicks = replace(clicks, conversions=clicks.conversions * (clicks.trials > 0) + added)
    return encoder.derive(clicks)
