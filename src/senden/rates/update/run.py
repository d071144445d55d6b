"""Bringing a model up to date: incrementally where that is sound, or else by training it afresh."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, Literal

import numpy as np
import polars as pl
from msgspec import structs

from senden._support.arrays import Floats
from senden._support.display import NotebookDisplay
from senden._support.errors import InputError
from senden._support.progress import Progress, silent
from senden._support.threads import one_blas_thread
from senden.data.account.identity import has_namesakes, id_levels
from senden.data.events.clock import Moment
from senden.data.events.labels import factorize
from senden.data.events.log import Log, read_log
from senden.data.events.read import Piece
from senden.data.events.sources import Sources
from senden.data.events.weights import Weighting, weight_sums
from senden.data.features.dataset import Dataset
from senden.data.features.encoding import encode_log
from senden.data.features.labels import paths_of
from senden.rates.delay.distribution import Watermark
from senden.rates.delay.reporting import reporting_of
from senden.rates.delay.triangle import triangle_of
from senden.rates.fitted_model import AnyModel, FittedModel
from senden.rates.learners.plain import PlainHead
from senden.rates.learners.trees.head import BoostedHead
from senden.rates.soundness import fault_of
from senden.rates.training.pipeline import train
from senden.rates.update.changed_rows import read_changes, read_outline
from senden.rates.update.checksum import checksum_among, spacing_for
from senden.rates.update.fingerprint import Fingerprint, fingerprint_of
from senden.rates.update.incremental import NeedsFullTraining, update_incrementally
from senden.settings import Settings

_INCREMENTAL_METHODS = ("curve", "ignore", "fn-calibrate", "fn-weight")
_MOST_DAYS, _MOST_GROWTH = 28, 2.0
"""How far updates go before the variances, terms, curve and calibration are learned again. Higher
limits save full trainings, and let those estimates grow stale."""


@dataclass(frozen=True)
class Update(NotebookDisplay, Generic[AnyModel]):
    """The model after `update`, what was done to get it, and what the log had gained."""

    model: AnyModel
    action: Literal["updated", "trained", "unchanged"]
    reason: str | None = None
    """Why it took a full training."""
    new_rows: int = 0
    new_conversions: float = 0.0


@one_blas_thread()
def update(
    old: AnyModel,
    settings: Settings,
    sources: Sources,
    as_of: Moment | None = None,
    progress: Progress = silent,
) -> Update[AnyModel]:
    def result(model: FittedModel, reason: str | None = None) -> Update[AnyModel]:
        rows = model.account.rows - old.account.rows
        conversions = model.account.conversions - old.account.conversions
        return Update(old.of(model), "trained" if reason else "updated", reason, rows, conversions)

    try:
        progress("Looking for new rows", 0.0)
        with ThreadPoolExecutor(1) as aside:  # Numba's first call takes as long as this reading
            aside.submit(factorize, pl.DataFrame({"label": [""]}))
            outline = _outline(old, settings, sources, as_of)
        if fault := fault_of(old):
            raise NeedsFullTraining(f"the current model is broken: {fault}")
        is_new = outline.clock.as_of > old.scorer.clock.as_of
        if is_new:
            _require_incremental(old, outline)
        progress("Reading the new rows", 0.3)
        changes = _changes(old, outline, settings, sources)
        if not is_new:
            return Update(old, "unchanged")
        progress("Updating", 0.6)
        fingerprint = outline.pieces.total(_fingerprint, outline.clock.as_of)
        return result(update_incrementally(old, changes, fingerprint, _silence(old, outline)))
    except NeedsFullTraining as obstacle:
        reason = str(obstacle)
    data = encode_log(read_log(settings, sources, as_of), settings)
    asked = old.update_state.asked if old.update_state else ("auto", "auto")
    return result(train(data, *asked, progress), reason)


def _outline(old: FittedModel, settings: Settings, sources: Sources, as_of: Moment | None) -> Log:
    """The log's times and outcomes, if those that the model has seen are as they were."""
    outline, then = read_outline(settings, sources, as_of), old.scorer.clock
    if as_of is not None and then.timed and outline.clock.as_of < then.as_of:
        raise InputError(
            f"The current model already knows the log until {then.moment:%Y-%m-%d %H:%M}, and an "
            "update cannot unlearn that. Use `senden train --as-of` to go back."
        )
    if as_fitted(settings) != as_fitted(old.scorer.settings) or old.update_state is None:
        raise NeedsFullTraining("the settings have changed")
    if not old.update_state.fingerprint.matches(outline.pieces.total(_fingerprint, then.as_of)):
        raise NeedsFullTraining("rows that the model had seen were added to, changed or removed")
    return outline


def _changes(old: FittedModel, outline: Log, settings: Settings, sources: Sources) -> Dataset:
    """What is new, if the labels and numbers on the earlier rows are as they were."""
    assert old.update_state is not None
    before, checksum = old.scorer, old.update_state.checksum
    since, every = before.clock.as_of, spacing_for(old)
    changes = encode_log(
        read_changes(outline, since, every, before.schema, settings, sources), settings
    )
    if before.encoder.levels:
        known, ids = old.aggregates.ads.select(settings.columns.hierarchy), before.log.ids
        found = paths_of(changes.encoder.levels, np.arange(1, changes.encoder.ad_count))
        paths = pl.concat([known, found]).unique()
        if len(paths) > len(known) and has_namesakes(paths, id_levels(paths.columns, ids)):
            raise NeedsFullTraining("a new name may be that of a known ad")
    if changes.schema.kinds != before.schema.kinds:
        raise NeedsFullTraining("a column has changed between labels and numbers")
    if checksum and checksum != checksum_among(changes, every, since, before.encoder):
        raise NeedsFullTraining("the names or figures on earlier rows have changed")
    return changes


def as_fitted(settings: Settings) -> object:
    """The settings that shape a fit. Where the files lie, and how far they reach, do not."""
    assert settings.log is not None
    events = settings.log.events
    events = events and structs.replace(events, path="", complete_until=None)
    log = structs.replace(settings.log, path=None, events=events)
    return log, settings.columns, settings.formats, settings.delay, settings.calendar


def _require_incremental(old: FittedModel, outline: Log) -> None:
    scorer, state, clock = old.scorer, old.update_state, outline.clock
    calendar, then = scorer.encoder.calendar, scorer.clock
    assert state is not None and calendar is not None
    if old.delay not in _INCREMENTAL_METHODS:
        raise NeedsFullTraining(f"the {old.delay} method needs the whole log")
    if scorer.settings.columns.user or scorer.settings.columns.text:
        raise NeedsFullTraining("[columns] user and text are learned from the whole log")
    if not isinstance(scorer.head, PlainHead | BoostedHead):
        raise NeedsFullTraining(f"the {old.learner} model needs the whole log")
    if scorer.delay_distribution.curve and not scorer.delay_distribution.log_hazard_ratios:
        raise NeedsFullTraining("the log does not say when its late conversions arrived")
    if scorer.posterior.dispersion > 1.1 * scorer.posterior.variance_function.phi:
        raise NeedsFullTraining("the rows' rates swing, so their level is set from the whole log")
    if scorer.log.weight and not Weighting.of(outline.pieces.total(_weight_sums)).by_outcome:
        raise NeedsFullTraining("the weights differ between rows of one outcome")
    if not old.account.conversions:
        raise NeedsFullTraining("the model had seen no conversions")
    if (clock.dated_clicks, clock.dated_conversions) != (then.dated_clicks, then.dated_conversions):
        raise NeedsFullTraining("the log's dates now have times of day")
    if calendar.added_days + clock.last_day - then.last_day > _MOST_DAYS:
        raise NeedsFullTraining(f"the last one was more than {_MOST_DAYS} days ago")
    if outline.account.trials > _MOST_GROWTH * state.trained_trials:
        raise NeedsFullTraining("the log has doubled since the last one")


def _silence(old: FittedModel, outline: Log) -> Watermark | None:
    distribution, parts = old.scorer.delay_distribution, outline.pieces.lazily(attrgetter("clicks"))
    if distribution.curve is None:
        return None
    reporting = reporting_of(triangle_of(parts, outline.clock, outline.first_day))
    silence = reporting.watermark(parts)
    if old.delay.startswith("fn-") and (silence or distribution.silence):
        raise NeedsFullTraining("the stream of conversions has a gap")
    if any(one and one.may_be_a_fall for one in (silence, distribution.silence)):
        raise NeedsFullTraining("missing conversions must be weighed against a fall in the rate")
    if distribution.rhythm or reporting.uploads.withheld != distribution.withheld:
        raise NeedsFullTraining("the days on which conversions are recorded must be learned again")
    return silence


def _weight_sums(piece: Piece) -> Floats:
    return weight_sums(piece.clicks)


def _fingerprint(piece: Piece, as_of: int) -> Fingerprint:
    return fingerprint_of(piece.clicks, as_of)
