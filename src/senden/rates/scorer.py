"""From rows to rates. The command, the Python API and the server all score through this."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import Floats
from senden._support.errors import InputError
from senden.data.events.clicks import Rows
from senden.data.events.clock import Clock
from senden.data.events.schema import Schema
from senden.data.features.encoder import Encoder
from senden.data.link import Link
from senden.rates.calibration import Calibration
from senden.rates.click_price import ClickPrice
from senden.rates.delay.distribution import DelayDistribution
from senden.rates.glmm.posterior import Posterior
from senden.rates.learners.heads import Head
from senden.rates.learners.plain import PlainHead
from senden.rates.learners.trees.head import BlendedHead, BoostedHead
from senden.rates.level.over_time import LevelOverTime
from senden.rates.offsets import Offsets
from senden.settings import LogSettings, Settings
from senden.tables import Kind, Part, Records, SmallBatch, Source, Table, open_table, small_batch_of

Z_90 = 1.6449
_WIDENING = 1.06
"""The variances of known nodes take the estimated variance components as exact."""
_MOST_HEADERS, _LONGEST_HEADER = 64, 10_000


@dataclass(frozen=True)
class Estimate:
    """Expected conversions per trial by the end of the window, with a 90% interval."""

    cvr: Floats
    cvr_low: Floats
    cvr_high: Floats


def with_arrays(frame: pl.DataFrame, columns: dict[str, Floats]) -> pl.DataFrame:
    """`with_columns`, without the query that costs more than scoring a few rows."""
    added = [pl.Series(name, values) for name, values in columns.items()]
    return (
        frame.hstack(added)
        if columns.keys().isdisjoint(frame.columns)
        else frame.with_columns(added)
    )


@dataclass(frozen=True)
class Scorer:
    settings: Settings
    schema: Schema
    clock: Clock
    encoder: Encoder
    link: Link
    posterior: Posterior
    head: Head
    delay_distribution: DelayDistribution
    calibration: Calibration
    stands_alone: bool = False
    """Whether the head replaces the hierarchical score. Its distance from that is error too."""
    level: LevelOverTime | None = None
    """Steps, pulses and calendar events. None for a short or thin log, and in models of 0.2.0."""
    value_level: LevelOverTime | None = None
    """The same for the log of the value per conversion, with its random walk."""
    price: ClickPrice | None = None
    head_lacks_offsets: bool = False
    """Whether the offsets are added to the head's score. Older models' heads ignored them."""
    person_variance: Floats | None = None
    """By code: what a row's interval needs for its person, beyond the posterior's variance."""

    @property
    def offsets(self) -> Offsets:
        return Offsets(self.level, self.price)

    @property
    def head_inputs(self) -> set[str]:
        """The features that the head may read."""
        if isinstance(self.head, BoostedHead | BlendedHead):
            return {column.name for column in self.head.layout.columns}
        return set() if isinstance(self.head, PlainHead) else set(self.encoder.features)

    @cached_property
    def ignored(self) -> frozenset[str]:
        """The columns that screening left out of the mixed model, and that the head lacks too."""
        columns = self.encoder.columns
        used = [*self.head_inputs, columns.user, *columns.text]
        unfitted = frozenset(columns.attributes + columns.context).difference(used)
        return unfitted - self.posterior.structure.features

    @property
    def log(self) -> LogSettings:
        assert self.settings.log is not None
        return self.settings.log

    def open(self, rows: Source) -> Table:
        return open_table(rows, self.settings.formats, self.clock.timezone)

    def sources(self, table: Table, optional: Collection[str] = ()) -> dict[str, Kind]:
        """The columns of `table` to read. Any that the model needs and it lacks is an error."""
        kinds = {name: self.schema.kinds[name] for name in self.settings.columns.features}
        sources = self.schema.sources(table, kinds)
        sources = {n: kind for n, kind in sources.items() if n not in optional or table.has(n)}
        if len(lacking := [name for name in sources if not table.has(name)]) > 1:
            raise InputError(
                f"{table.name}: the columns {', '.join(map(repr, lacking))} are missing. Leave a "
                "cell empty where its value is not known, such as the id of an ad yet to be made."
            )
        table.require(lacking)
        if (types := self.encoder.result_types) and table.has(types.column):
            sources[types.column] = "label"
        time = self.log.time
        return sources | {time: "time"} if time and table.has(time) else sources

    def encode(self, frame: pl.DataFrame | SmallBatch) -> Rows:
        """`frame` is typed and joined, as `schema.read` gives it."""
        return self.encoder.encode(frame, self.log.time, self.clock, self.log.ids)

    def glmm_scores(self, rows: Rows) -> tuple[Floats, Floats]:
        """The mixed model's score and variance, with the level over time and click prices."""
        score, variance = self.posterior.score(rows, self.encoder)
        shift, added = self.offsets.at(rows)
        return score + shift, variance + added

    def head_scores(self, rows: Rows, glmm_score: Floats) -> Floats:
        score = self.head.score(rows, self.encoder, glmm_score)
        return score + self.offsets.at(rows)[0] if self.head_lacks_offsets else score

    def scores(self, rows: Rows) -> tuple[Floats, Floats]:
        """Before calibration: the score of each mean rate, and the variance of the true score."""
        base, variance = self.glmm_scores(rows)
        score = self.head_scores(rows, base)
        return score, variance + (score - base) ** 2 if self.stands_alone else variance

    def rate(self, scores: Floats, variance: Floats) -> Floats:
        return self.link.rate(self.calibration.apply(scores, variance))

    def estimate(self, rows: Rows, averaged_over: str | None = None) -> Estimate:
        """Where rates will be `averaged_over` a column of many labels, as people are, the errors
        of its effects cancel, so the intervals leave them out."""
        score, variance = self.scores(rows)
        lasting, user = variance, self.settings.columns.user
        if averaged_over:
            own = self.posterior.variance_from(averaged_over, rows, self.encoder)
            lasting = np.maximum(variance - own, 0)
        if user and user != averaged_over and self.person_variance is not None:
            lasting = lasting + self.person_variance[rows.codes[user]]
        median, reach = (
            score - self.posterior.mean_correction * lasting,
            Z_90 * _WIDENING * np.sqrt(lasting),
        )
        bounds = np.minimum(median - reach, score), np.maximum(median + reach, score)
        return Estimate(*self.rate(np.array([score, *bounds]), variance))

    def predictions(self, table: Table) -> Iterator[pl.DataFrame]:
        """Part by part: the rows as they were given, plus their estimates."""
        sources = self.sources(table)
        for part in table.parts:
            yield with_arrays(part.raw(), vars(self.estimate_part(part, sources)))

    def estimate_part(self, part: Part, sources: dict[str, Kind]) -> Estimate:
        return self.estimate(self.rows_of(part, sources))

    def rows_of(self, part: Part, sources: dict[str, Kind]) -> Rows:
        if few := small_batch_of(part, sources):
            return self.encode(self.schema.complete(few))
        return self.encode(self.schema.read(part, sources) if sources else part.raw())

    def rows_of_records(self, records: Records) -> Rows:
        """As `rows_of`, where the rows need not be given back, so that no frame is built."""
        if not records.height:
            names = self.settings.columns.features
            table = self.open(pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
            return self.rows_of(table.parts[0], self.sources(table))
        header = tuple(records.columns)
        sources = self._exact_sources.get(header)
        if sources and (few := records.small_batch(sources, self.clock.timezone)):
            return self.encode(self.schema.complete(few))
        table = self.open(records.rows())
        sources = self.sources(table)
        if records.spell_exactly(sources) and sum(map(len, header)) < _LONGEST_HEADER:
            if len(self._exact_sources) >= _MOST_HEADERS:
                self._exact_sources.clear()
            self._exact_sources[header] = sources
        frames = [self.schema.read(part, sources) for part in table.parts]
        return self.encode(pl.concat(frames) if sources else table.raw())

    @cached_property
    def _exact_sources(self) -> dict[tuple[str, ...], dict[str, Kind]]:
        """`sources` for the sets of keys that were met lately."""
        return {}
