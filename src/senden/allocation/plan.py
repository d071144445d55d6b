"""An allocation from end to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import isnan

import msgspec
import numpy as np
import polars as pl

from senden._support.arrays import Floats, Ints, Mask
from senden._support.display import NotebookDisplay
from senden._support.errors import InputError, suggestion
from senden._support.threads import one_blas_thread
from senden.allocation.ad_history import AdHistory
from senden.allocation.arm_estimates import ArmEstimates, estimate_arms
from senden.allocation.candidates import Candidates, candidates_of, with_names
from senden.allocation.reasons import PAUSE, SCALE, verdicts
from senden.allocation.shares import ShareDecision, decide
from senden.data.account.table import AD, SEVERAL
from senden.data.features.labels import node_codes
from senden.rates.response.returns import ResponseCurves
from senden.settings.allocation import AllocationOptions, AllocationSettings
from senden.tables import Source


@dataclass(frozen=True)
class Totals:
    """Money and conversions are per day, or over the whole log if it has no dates. Conversions
    allow for returns that fall as spend rises, and are None where result types differ."""

    candidates: int
    groups: int
    scale: int
    keep_testing: int
    pause: int
    spend_now: float | None
    spend_next: float | None
    conversions_now: float | None
    conversions_next: float | None
    profit_now: float | None
    profit_next: float | None


@dataclass(frozen=True, eq=False)
class Allocation(NotebookDisplay):
    table: pl.DataFrame
    """The candidates, in order, with the columns `added`."""
    added: tuple[str, ...]
    names: pl.DataFrame
    """Each candidate's path, or else its attributes, as the model read them."""
    keys: pl.DataFrame
    """The columns that tell groups apart; none if there is one group."""
    details: pl.DataFrame
    """The attributes and contexts that were given, which tell rows of one ad apart."""
    traffic: Floats
    """Each candidate's trials a day."""
    group: Ints
    options: AllocationSettings
    totals: Totals
    daily: bool
    """False where the log has no dates, so that spend is for its whole period."""
    notes: tuple[str, ...]
    as_of: datetime | None
    """The model's."""
    model_version: int | None = None
    number: int | None = None
    """Its number in the project's record."""
    cautioned: bool = False
    """The first note is a caution: the project's data is broken, or newer than the model."""
    left_out: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The path, names and `reason` of each of the log's ads that is not running, the latest to have
    run first. Empty where the candidates were given."""


def with_options(settings: AllocationSettings, options: AllocationOptions) -> AllocationSettings:
    known = AllocationSettings.__struct_fields__
    for name in options.keys() - set(known):
        raise InputError(f"There is no allocation option {name!r}. {suggestion(name, known)}")
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in options.items()
        if value is not None
    }
    if given.keys() & {"value", "values"}:  # a call's values replace both kinds in the project file
        settings = msgspec.structs.replace(settings, value=None, values={})
    try:
        return msgspec.convert(msgspec.structs.asdict(settings) | given, AllocationSettings)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from None


@one_blas_thread()
def allocate(
    source: Source | None,
    history: AdHistory,
    curves: ResponseCurves | None,
    settings: AllocationSettings,
    given: AllocationOptions,
    earlier: pl.DataFrame | None = None,
) -> Allocation:
    """`curves` is None where the log has no spend. `earlier` is the last allocation's table."""
    options, scorer = with_options(settings, given), history.scorer
    if given.get("temperature") is not None and options.policy != "softmax":
        raise InputError("A temperature applies only to the softmax policy; choose that policy.")
    if history.currency_problem:
        raise InputError(f"{history.currency_problem} Then train again.")
    candidates = candidates_of(source, history, options.by_columns)
    flags = frozenset(name for name, value in given.items() if value is not None)
    arms = estimate_arms(candidates, history, curves, options, flags, earlier)
    decision = decide(candidates, arms, options)
    action, reason = verdicts(candidates, arms, decision)

    columns: dict[str, Floats | pl.Series] = {
        "cvr": arms.rates.cvr,
        "cvr_low": arms.rates.cvr_low,
        "cvr_high": arms.rates.cvr_high,
        "expected_value": arms.rates.cvr * arms.value.mean,
        "expected_cost": arms.cost.mean,
        "expected_profit": arms.profit,
        "expected_cpa": arms.cpa,
        "expected_roas": arms.value.mean / np.where(arms.cpa > 0, arms.cpa, np.nan),
        "chance_best": arms.thompson.chance_best,
        "share": decision.share,
    }
    for name, cents in ("spend_now", arms.spend_now), ("spend_next", decision.spend):
        columns |= {} if cents is None else {name: cents / 100}
    columns |= {"fatigue": pl.Series(arms.fatigued), "action": action, "reason": reason}
    table = candidates.shown.with_columns(
        pl.Series(name, values, nan_to_null=True) for name, values in columns.items()
    )
    described = scorer.settings.columns
    others = described.attributes * bool(described.hierarchy) + described.context
    names = _columns(candidates, described.hierarchy or described.attributes)
    for level in history.name_columns:
        code, title = names[level], history.names(level, candidates.rows.codes[level])
        names = names.with_columns((title + " (" + code + ")").fill_null(code).alias(level))
    left_out = _left_out(history) if source is None else pl.DataFrame()
    return Allocation(
        table,
        tuple(columns),
        names,
        candidates.keys,
        _columns(candidates, [name for name in others if name not in (candidates.mixed or ())]),
        arms.traffic,
        candidates.groups.code,
        options,
        _totals(candidates, arms, decision, action, history),
        scorer.clock.timed,
        (*_notes(candidates, arms, history, options, decision.stepped), *decision.notes),
        scorer.clock.moment if scorer.clock.timed else None,
        left_out=left_out,
    )


def _columns(candidates: Candidates, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([candidates.typed[name] for name in names])


def _totals(
    candidates: Candidates,
    arms: ArmEstimates,
    decision: ShareDecision,
    action: pl.Series,
    history: AdHistory,
) -> Totals:
    scale, pause = (int((action == name).sum()) for name in (SCALE, PAUSE))
    counts = len(action), candidates.groups.count, scale, len(action) - scale - pause, pause
    priced = bool((arms.cpa > 0).all())
    comparable = history.scorer.log.result_type not in candidates.keys.columns

    def expected(cents: Floats | None) -> tuple[float | None, float | None, float | None]:
        if cents is None or not priced:
            return None if cents is None else float(cents.sum() / 100), None, None
        spend, conversions = float(cents.sum() / 100), cents / 100 / arms.cpa
        if arms.response and arms.spend_now is not None:
            conversions *= arms.response.efficiency(cents, arms.spend_now)
        profit = float(conversions @ arms.value.mean) - spend
        return (
            spend,
            float(conversions.sum()) if comparable else None,
            None if isnan(profit) else profit,
        )

    pairs = zip(expected(arms.spend_now), expected(decision.spend), strict=True)
    return Totals(*counts, *(figure for pair in pairs for figure in pair))


def _notes(
    candidates: Candidates,
    arms: ArmEstimates,
    history: AdHistory,
    options: AllocationSettings,
    stepped: Mask,
) -> Iterator[str]:
    no_value = not arms.value.known
    if not arms.cost.known:
        yield (
            f"No cost is known, so ads are ranked by {arms.measure}, "
            "as if all trials cost the same."
        )
    elif no_value:
        yield "No conversion value is known, so ads are ranked by CPA, not by profit."
    if no_value and history.nominal_values:
        yield (
            "The log values every conversion at 1, which is taken as no value. "
            "Give the value of a conversion."
        )
    if not history.conversions.any():
        yield "The log has no conversions yet, so nothing is known about which ads convert."
    if history.scorer.log.result_type in candidates.keys.columns:
        yield "Ads with different result types are not compared: each type keeps its own budget."
    if count := int(candidates.result_types.str.contains(SEVERAL, literal=True).sum()):
        yield (
            f"{count:,} of the ads have rows of several result types, so their rates mix them. "
            "Add the ads' ids to the report, or use only the days since the change."
        )
    if count := int(arms.missing.sum()):
        yield (
            f"The latest download is missing {count:,} of the ads, as when it is filtered or late. "
            "They keep their last known state, and their money does not go to the others."
        )
    if arms.spend_now is not None:
        yield from history.account.spend_notes()
    if lost := len(np.unique(candidates.groups.code[arms.hopeless])):
        where = f" in {lost:,} of {candidates.groups.count:,} groups" * (
            candidates.groups.count > 1
        )
        yield f"Every candidate{where} is expected to lose money, so their shares are 0."
    if options.budget and (arms.hopeless | candidates.stopped).all():
        yield "None of the budget is spent."


def _left_out(history: AdHistory) -> pl.DataFrame:
    account = history.account
    if not account.hierarchy:
        return pl.DataFrame()
    reasons = account.left_out()
    paths = account.ads[reasons[AD]].select(account.hierarchy)
    nodes = node_codes(history.scorer.encoder.levels, paths)
    return with_names(paths, history, nodes).with_columns(reasons["reason"])
