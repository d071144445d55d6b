"""The candidates: read from the user's table, or else the ads that ran lately."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Ints, Mask
from senden._support.errors import InputError, suggestion
from senden.allocation.ad_history import AdHistory
from senden.allocation.groups import Groups, dense
from senden.data.account.run_rate import LATELY
from senden.data.account.status import Meaning, is_off, row_meanings
from senden.data.account.table import AD, DAY
from senden.data.events.clicks import Rows
from senden.rates.daily_aggregates import TRIALS
from senden.settings.allocation import MAX_AMOUNT
from senden.tables import Kind, Source, Table, casefolded, clean_labels

MAX_CANDIDATES = 2_000_000
_MOST_VARIANTS = 20
"""An ad with more sets of attributes than this is listed once, with its commonest."""
_LIMITS = {"value": MAX_AMOUNT, "cost": MAX_AMOUNT, "floor": 1.0, "cap": 1.0}


@dataclass(frozen=True, eq=False)
class Candidates:
    shown: pl.DataFrame
    """As the user gave them."""
    typed: pl.DataFrame
    rows: Rows
    mixed: tuple[str, ...] | None
    """The context columns to take from the recent mix; None if the rows are scored as they are."""
    keys: pl.DataFrame
    """The columns that tell groups apart."""
    groups: Groups
    stopped: Mask
    own: dict[str, Floats]
    """The table's `value`, `cost`, `floor` and `cap` columns, NaN where blank."""
    unnamed: Mask
    """New creatives given by their parents alone, each of which is a creative of its own."""
    result_types: pl.Series
    """Blank where the log has none, or the candidate's cannot be told."""

    def __len__(self) -> int:
        return len(self.rows)

    def group_name(self, row: int) -> str:
        labels = [f"{name} {label!r}" for name, label in self.keys[row].to_dicts()[0].items()]
        return ", ".join(labels)


_RUNNING = WeakKeyDictionary[AdHistory, Candidates]()


def candidates_of(source: Source | None, history: AdHistory, by: tuple[str, ...]) -> Candidates:
    """The running ads in one group are kept with the model: budgets, shares and pages all ask."""
    if source is not None or by:
        return _candidates(source, history, by)
    if history not in _RUNNING:
        _RUNNING[history] = _candidates(None, history, ())
    return _RUNNING[history]


def _candidates(source: Source | None, history: AdHistory, by: tuple[str, ...]) -> Candidates:
    scorer = history.scorer
    columns, log = scorer.settings.columns, scorer.log
    own: dict[str, Floats] = {}
    level_named = {casefolded(name): level for level, name in history.name_columns.items()}
    by = tuple(level_named.get(casefolded(name), name) for name in by)
    if source is None:
        shown = typed = _running(history, by)
        table = None
    else:
        table = scorer.open(source)
        shown, typed = _read(table, history)
        own = _own_columns(table, history)
    leaf = columns.hierarchy[-1:]
    absent = [name for name in (*leaf, *columns.context) if name not in typed.columns]
    blank = {"label": pl.lit(None, pl.String), "number": pl.lit(None, pl.Float64)}
    typed = typed.with_columns(blank[scorer.schema.kinds[name]].alias(name) for name in absent)
    keys = _keys(typed, table, whole_paths(by, columns.hierarchy))
    rows = scorer.encode(typed)
    ad = scorer.encoder.ads(rows)
    mixed = tuple(name for name in absent if name in columns.context)

    is_stopped = history.by_code(history.account.off)[ad]
    if statuses := [typed[name] for name in log.statuses if name in typed.columns]:
        said = row_meanings(statuses)
        is_stopped = np.where(said != Meaning.BLANK, is_off(said), is_stopped)
    types = pl.Series(history.result_types)[history.result_type(history.nodes(rows), len(rows))]
    if log.result_type:
        if log.result_type in typed.columns:
            types = typed[log.result_type].replace("", None).fill_null(types)
        if types.n_unique() > 1:
            keys = _beside(keys, types.alias(log.result_type))
            shown = shown.with_columns(types.alias(log.result_type)) if source is None else shown
    if source is None:
        shown = with_names(shown, history, rows.codes)
    unnamed = (typed[leaf[0]].fill_null("") == "").to_numpy() & (ad == 0) if leaf else ad == 0
    code = dense(keys.hash_rows().to_numpy() if keys.width else np.zeros(len(rows), np.intp))
    averaged = mixed if mixed or source is None else None
    groups = Groups(code)
    return Candidates(shown, typed, rows, averaged, keys, groups, is_stopped, own, unnamed, types)


def with_names(paths: pl.DataFrame, history: AdHistory, nodes: Mapping[str, Ints]) -> pl.DataFrame:
    """Beside the ids, the columns of their latest names."""
    return paths.with_columns(
        history.names(level, nodes[level]).alias(column)
        for level, column in history.name_columns.items()
        if column not in paths.columns
    )


def _beside(frame: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    return frame.with_columns(column) if frame.width else column.to_frame()


def whole_paths(by: Sequence[str], hierarchy: tuple[str, ...]) -> tuple[str, ...]:
    """A node is its whole path, so grouping by a level also groups by those above it."""
    depth = {casefolded(level): at + 1 for at, level in enumerate(hierarchy)}
    paths = (hierarchy[: depth.get(casefolded(name), 0)] or (name,) for name in by)
    return tuple(dict.fromkeys(name for path in paths for name in path))


def _keys(typed: pl.DataFrame, table: Table | None, by: tuple[str, ...]) -> pl.DataFrame:
    def column(given: str) -> pl.Series:
        name = {casefolded(name): name for name in typed.columns}.get(casefolded(given), given)
        if name in typed.columns:
            return typed[name]
        if table is None:
            hint = suggestion(name, typed.columns)
            raise InputError(f"The ads have no column {name!r} to group by. {hint}")
        return table.read({name: "label"})[name]

    found = map(column, by)
    columns = {c.name: clean_labels(c).alias(c.name) if c.dtype == pl.String else c for c in found}
    return pl.DataFrame(columns).with_columns(pl.col(pl.String).fill_null(""))


def _running(history: AdHistory, by: tuple[str, ...]) -> pl.DataFrame:
    """One row for each running ad, or for each set of attributes that it shows side by side."""
    aggregates, columns = history.aggregates, history.scorer.settings.columns
    ads = aggregates.ads.filter(history.account.running).select(AD, *columns.hierarchy)
    if ads.is_empty():
        latest = history.account.left_out()["reason"][0]
        raise InputError(
            f"No active ad ran in the log's last {LATELY} days. Of the last to run: {latest} "
            "Name the candidates in a file."
        )
    variants = aggregates.variants.sort(TRIALS, descending=True, maintain_order=True)
    most = _MOST_VARIANTS if columns.hierarchy else MAX_CANDIDATES
    variants = variants.filter((pl.len().over(AD) <= most) | pl.col(AD).is_first_distinct())
    ads = ads.join(variants.drop(DAY, TRIALS), on=AD, how="left", maintain_order="left_right")
    if split := [name for name in columns.context if casefolded(name) in map(casefolded, by)]:
        contexts = aggregates.mix.select(AD, *split).unique(maintain_order=True)
        ads = ads.join(contexts, on=AD, maintain_order="left_right")
    ads = ads.with_columns(pl.selectors.enum().cast(pl.String))
    return ads.drop(AD) if ads.width > 1 else pl.DataFrame({"ad": ["all"]})


def _read(table: Table, history: AdHistory) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table as given, and the model's columns."""
    scorer = history.scorer
    columns, log = scorer.settings.columns, scorer.log
    if not 0 < table.rows <= MAX_CANDIDATES:
        raise InputError(
            f"{table.name} has {table.rows:,} candidates; it needs from 1 to {MAX_CANDIDATES:,}."
        )
    sources = scorer.sources(table, optional=(*columns.hierarchy[-1:], *columns.context))
    states: dict[str, Kind] = {n: "label" for n in (*log.statuses, log.result_type) if n}
    sources |= {name: kind for name, kind in states.items() if table.has(name)}
    shown = table.raw()
    typed = shown
    if sources:
        typed = pl.concat(scorer.schema.read(part, sources) for part in table.parts)
    return shown, typed


def _own_columns(table: Table, history: AdHistory) -> dict[str, Floats]:
    own: dict[str, Floats] = {}
    scorer = history.scorer
    log = scorer.log
    taken = list(scorer.settings.columns.features)
    # Rows copied from the log hold what each row cost and earned, not what to expect of a trial.
    if any(name and table.has(name) for name in (log.trials, log.converted_at, log.converted)):
        taken += [name for name in (log.cost, log.value) if name]
    for name, most in _LIMITS.items():
        if table.has(name) and name not in map(casefolded, taken):
            own[name] = values = table.read({name: "number"})[name].to_numpy().astype(np.float64)
            if len(bad := np.flatnonzero((values < 0) | (values > most))):
                raise InputError(
                    f"{table.locate(int(bad[0]))}: {name} is {values[bad[0]]:g}, "
                    f"but must be from 0 to {most:g}."
                )
    return own
