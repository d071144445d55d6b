"""What each ad and campaign did in a period, beside the model's estimates and its advice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import sum_by
from senden._support.errors import InputError
from senden.allocation.candidates import candidates_of
from senden.allocation.plan import Allocation
from senden.allocation.rates import rates_of
from senden.allocation.reasons import CUT, KEEP, PAUSE, SCALE
from senden.data.account.run_rate import LATELY
from senden.data.account.table import AD, CURRENCY, DAILY_HISTORY, DAY, RESULT
from senden.data.events.clock import date_of
from senden.model import Model
from senden.nowcast import PENDING, Count, expects_more, pending_of, to_come_by_day
from senden.operations.budget_rows import BudgetRows
from senden.rates.level.table import campaign_column
from senden.rates.scorer import Z_90

RUNNING, PAUSED, ENDED = "running", "paused", "ended"
ADVICE = SCALE, KEEP, CUT.lower(), PAUSE
_SUMS = "cost", "trials", "conversions", "value", "final"
_RATES = "cvr", "cvr_low", "cvr_high"
_PLANNED = *_RATES, "expected_cpa", "expected_roas", "chance_best", "share", "fatigue", "reason"
_SPENDS = "spend_now", "spend_next"
_BLANK = "(blank)"


def periods(model: Model) -> list[int | None]:
    """The periods worth choosing between, in days, and None for the whole log.

    One must hold a whole row, and be well short of the log: a month's download is shown whole.
    """
    account = model.history.account
    length = (account.last_day + 1 - account.first_day) * account.clock.timed
    fitting = (d for d in (LATELY, DAILY_HISTORY) if account.clock.row_days <= d < 0.8 * length)
    return [*fitting, None]


def usual_period(model: Model) -> int | None:
    return DAILY_HISTORY if DAILY_HISTORY in periods(model) else None


@dataclass(frozen=True, eq=False)
class Performance:
    """A node is the account, a campaign, an ad or a level between. Its `path` lists its labels.

    Money is null where the log lacks it, or where it would add up different currencies. So are
    conversions and their estimates where result types differ; `by_result` counts each type.
    """

    model: Model
    plan: Allocation | None = None
    """Of the running ads."""
    days: int | None = None
    """One of `periods`."""
    budgets: BudgetRows | None = None
    """A node that holds a budget has this advice, and not that of `plan`."""
    _tables: dict[int, pl.DataFrame] = field(default_factory=dict, init=False)

    @property
    def levels(self) -> tuple[str, ...]:
        return self.model.history.account.hierarchy

    @property
    def campaign_depth(self) -> int:
        return self.levels.index(campaign_column(self.levels)) + 1 if self.levels else 0

    @cached_property
    def dates(self) -> tuple[date, date] | None:
        """The first and last day that the period's rows cover, if the log has dates."""
        account = self.model.history.account
        if not account.clock.timed:
            return None
        days = self._cells.filter(self._in_period)[DAY].to_numpy()
        first = days.min() if self.days else account.first_day
        return date_of(first), date_of(account.clock.day_after(account.last_day) - 1)

    @cached_property
    def currency(self) -> str | None:
        """Of all amounts, if the log names just one."""
        log = self.model.scorer.log
        if log.exchange_rates:
            return next((code for code, rate in log.exchange_rates.items() if rate == 1), None)
        if self.model.history.currency_problem:
            return None
        return next(iter(self._ads["currency"].drop_nulls()[:1]), log.stated_currency)

    @property
    def ads_hold_budgets(self) -> bool:
        """As in a report of campaigns alone, which has nothing to allocate within a budget."""
        depth = self.budgets.labels.holders.ad_depth.min() if self.budgets else -1
        return bool(depth == len(self.levels) > 0)

    def table(self, depth: int, within: Sequence[str] = ()) -> pl.DataFrame:
        """A row for each node at that depth, whether it runs or not, the greatest spend first.

        `final` is `conversions` with those still to come. `cvr` is the rate now of the running ads,
        weighted by their latest trials. An ad has the interval that `allocate` gives it. Above, it
        is the narrower of two: the mean of the ads' bounds, as if their errors were perfectly
        correlated, and what the last week's conversions alone allow.
        """
        if depth not in self._tables:
            self._tables[depth] = self._table(depth)
        return self._tables[depth].filter(_under(within))

    def node(self, path: Sequence[str]) -> pl.DataFrame:
        """One row of `table`."""
        if len(path) > len(self.levels) or (row := self.table(len(path), path)).is_empty():
            raise InputError(f"The account has no {' › '.join(path)}.")
        return row

    def by_result(self, path: Sequence[str]) -> pl.DataFrame:
        """A node's `conversions` of each `result` type, with the `cpa` of the ads that count it."""
        ads = self._ads.filter(_under(path)).drop_nulls("result")
        sums = ads.group_by("result").agg(pl.sum(*_SUMS)).filter(pl.sum_horizontal(_SUMS) > 0)
        priced = bool(self.model.scorer.log.cost) and not self.model.history.currency_problem
        cpa = pl.when(priced).then(_ratios()["cpa"]).alias("cpa")
        return sums.sort("cost", "result", descending=True).select("result", "conversions", cpa)

    def history(self, path: Sequence[str]) -> tuple[pl.DataFrame, Count | None]:
        """A node's sums by `day`, for all the days that are stored one by one; and its conversions
        in the period, if more are expected. The days then have `final_low` and `final_high`."""
        account, model = self.model.history.account, self.model
        own = pl.col(AD).is_in(self._ads.filter(_under(path))[AD].implode())
        cells = self._cells.filter(own)
        oldest = int(self._cells[DAY].to_numpy().min())
        if account.first_day < oldest:  # that day sums all those before it
            cells = cells.filter(pl.col(DAY) > oldest)
        days = cells.group_by(day=pl.col(DAY).cast(pl.Int32).cast(pl.Date)).agg(pl.sum(*_SUMS))
        node = self.node(path)
        days = days.sort("day").with_columns(
            pl.lit(None, pl.Float64).alias(name) for name in _SUMS if node[name].has_nulls()
        )
        days = days.with_columns(**_ratios())
        conversions, final = node.select("conversions", "final").row(0)
        if final is None or final == conversions:
            return days, None
        since = self.dates[0] if self.dates and self.days else None
        span = (date_of(account.clock.last_day) - since).days + 1 if since else None
        by_day, total = to_come_by_day(model, self._pending.filter(own), span)
        bounds = by_day.select("day", final_low="expected_low", final_high="expected_high")
        low, high = (
            final + end - total.expected for end in (total.expected_low, total.expected_high)
        )
        days = days.join(bounds, "day", "left", maintain_order="left")
        return days, Count(conversions, final, low, high)

    @cached_property
    def shares(self) -> pl.DataFrame:
        """The plan's rows, the greatest move first, and then each ad that is not running.

        An ad has several rows if it runs in several variants or groups.
        """
        idle = self._ads.filter(pl.col("status") != RUNNING)
        idle = idle.select("path", advice="status", reason="why")
        rows = pl.concat([self._planned, idle], how="diagonal_relaxed")
        names = self.table(len(self.levels)).select("path", "name", "parents")
        rows = rows.join(names, "path", "left", maintain_order="left")
        variant = pl.col("variant").replace("", None)
        name = pl.concat_str("name", variant, separator=" · ", ignore_nulls=True)
        return rows.with_columns(name=name if self.levels else variant.fill_null("All ads"))

    @cached_property
    def _planned(self) -> pl.DataFrame:
        assert self.plan is not None
        plan, table = self.plan, self.plan.table
        path = table.select(_path(self.levels)).to_series().alias("path")
        path = path if self.levels else path.new_from_index(0, len(table))
        details = plan.details if self.levels else plan.names.hstack(plan.details)
        told = [
            pl.when(pl.col(name).n_unique().over("@path") > 1).then(
                pl.lit(f"{name} ") + _shown(pl.col(name))
            )
            for name in details.columns
        ]
        variant = (
            path.to_frame("@path")
            .with_columns(details)
            .with_columns(_joined(told, ", ").alias("@"))["@"]
        )
        keys = [_shown(pl.lit(plan.names.get_column(key.name, default=key))) for key in plan.keys]
        is_cut = (pl.col("action") == KEEP) & pl.col("reason").str.starts_with(CUT)
        rows = table.select(
            path,
            *_PLANNED,
            *(n if n in plan.added else pl.lit(None, pl.Float64).alias(n) for n in _SPENDS),
            advice=pl.when(is_cut).then(pl.lit(CUT.lower())).otherwise("action"),
            variant=variant,
            group=_joined(keys, " › "),
        )
        why = pl.col("reason").str.strip_prefix(f"{CUT}: ")
        rows = rows.with_columns(why.str.head(1).str.to_uppercase() + why.str.slice(1))
        move = (pl.col("spend_next") - pl.col("spend_now")).abs()
        return rows.sort(move, "share", descending=True, maintain_order=True)

    @cached_property
    def _pending(self) -> pl.DataFrame:
        return pending_of(self.model)

    @cached_property
    def _cells(self) -> pl.DataFrame:
        model, log = self.model, self.model.scorer.log
        cells, unknown = model.history.account.days, pl.lit(None, pl.Float64)
        final = unknown
        if expects_more(model):
            cells = self._pending
            final = pl.col("conversions").cast(pl.Float64) + pl.col(PENDING)
        return cells.select(
            AD,
            DAY,
            pl.col("trials", "conversions", "exposure").cast(pl.Float64),
            cost="cost" if log.cost else unknown,
            value=pl.col("value").cast(pl.Float64) if model.history.value else unknown,
            final=final,
        )

    @property
    def _in_period(self) -> pl.Expr:
        last = self.model.history.account.last_day
        return pl.col(DAY) > last - self.days if self.days else pl.lit(True)

    @cached_property
    def _ads(self) -> pl.DataFrame:
        history, account = self.model.history, self.model.history.account
        lately = pl.col(DAY) > account.last_day - LATELY
        sums = self._cells.group_by(AD).agg(
            (pl.col(_SUMS) * self._in_period).sum(),
            weight=(pl.col("trials") * lately).sum(),
            exposure=(pl.col("exposure") * lately).sum(),
        )
        rates = dict.fromkeys(_RATES, np.zeros(len(account.ads)))
        if account.running.any():  # an ad is a candidate once for each of its variants
            running = candidates_of(None, history, ())
            code, count = history.scorer.encoder.ads(running.rows), history.scorer.encoder.ad_count
            listed, found = np.maximum(sum_by(code, None, count), 1), rates_of(running, history)
            rates = {
                n: (sum_by(code, getattr(found, n), count) / listed)[history.code] for n in _RATES
            }
        names = [
            _shown(pl.lit(account.names(level)).fill_null(pl.col(level))) for level in self.levels
        ]
        ads = account.ads.select(
            AD,
            path=_path(self.levels),
            names=pl.concat_list(names) if names else _path(()),
            status=pl.Series(np.select([account.running, account.off], [RUNNING, PAUSED], ENDED)),
            currency=account.labels(CURRENCY).str.to_uppercase(),
            result=account.labels(RESULT),
            **{name: pl.Series(values) for name, values in rates.items()},
        )
        runs = pl.col("status") == RUNNING
        return (
            ads.join(sums, AD, "left", maintain_order="left")
            .join(account.left_out().rename({"reason": "why"}), AD, "left", maintain_order="left")
            # An ad may have had cost but no trial.
            .with_columns(pl.col("weight").clip(1e-6) * runs, pl.col("exposure") * runs)
        )

    def _table(self, depth: int) -> pl.DataFrame:
        def any_is(status: str) -> pl.Expr:
            return (pl.col("status") == status).any()

        def only(name: str) -> pl.Expr:
            kinds = pl.col(name).drop_nulls()
            return pl.when(kinds.n_unique() == 1).then(kinds.first())

        node, weight = pl.col("path").list.head(depth), pl.col("weight")
        table = self._ads.group_by(node, maintain_order=True).agg(
            pl.col("names").first(),
            pl.sum(*_SUMS, "exposure"),
            ((pl.col(_RATES) * weight).sum() / weight.sum()).fill_nan(None),
            only("currency"),
            only("result"),
            ads=pl.len(),
            running=(pl.col("status") == RUNNING).sum(),
            status=pl.coalesce(
                pl.when(any_is(s)).then(pl.lit(s)) for s in (RUNNING, PAUSED, ENDED)
            ),
            why=pl.col("why").first(),
            results=pl.col("result").drop_nulls().n_unique(),
        )
        known = {name: pl.lit(not self._cells[name].has_nulls()) for name in _SUMS}
        if self.model.history.currency_problem:
            known |= {n: known[n] & pl.col("currency").is_not_null() for n in ("cost", "value")}
        # A purchase and a click on a link are not to be added up.
        alike = pl.col("results") <= 1
        known |= {name: known.get(name, True) & alike for name in ("conversions", "final", *_RATES)}
        names = pl.col("names").list
        table = table.with_columns(
            *(pl.when(known[name]).then(name).alias(name) for name in known),
            name=names.get(depth - 1) if depth else pl.lit("All ads"),
            parents=names.head(max(depth - 1, 0)).list.join(" › "),
            names=names.head(depth),
        ).with_columns(**_ratios())
        if depth < len(self.levels):
            expected = (pl.col("exposure") * pl.col("cvr")).clip(1e-9)
            dispersion = self.model.scorer.posterior.dispersion
            factor = (Z_90 * (dispersion / expected).sqrt()).clip(upper_bound=20).exp()
            table = table.with_columns(
                cvr_low=pl.max_horizontal("cvr_low", pl.col("cvr") / factor),
                cvr_high=pl.min_horizontal("cvr_high", pl.col("cvr") * factor),
                why=pl.lit("None of its ads is running."),
            )
        table = table.join(self._advice(depth), "path", "left", maintain_order="left")
        if self.budgets and depth:
            advised = self.budgets.table.select("path", "reason", advice="action")
            table = table.update(advised, on="path")
        idle = pl.col("status") != RUNNING
        table = table.with_columns(
            advice=pl.coalesce("advice", "status"),
            expected_cpa=pl.when(alike).then("expected_cpa"),
            result=pl.when(alike).then("result").otherwise(pl.lit("several types")),
            reason=pl.when(idle).then("why").otherwise("reason"),
        )
        return table.drop("exposure", "why").sort(
            "cost", "trials", descending=True, nulls_last=True, maintain_order=True
        )

    def _advice(self, depth: int) -> pl.DataFrame:
        """An ad has the advice of its row with most at stake. Above, the ads' advice is counted."""
        texts = dict.fromkeys(("advice", "reason"), pl.String)
        figures = dict.fromkeys((*_SPENDS, "expected_cpa"), pl.Float64)
        if self.plan is None:
            return pl.DataFrame(schema={"path": pl.List(pl.String), **texts, **figures})
        weight = pl.col("spend_now").fill_null(pl.col("share")) + 1e-9
        priced = weight * pl.col("expected_cpa").is_not_null()
        words = [pl.col("advice", "reason").first()]
        if depth < len(self.levels):
            counts = {advice: (pl.col("advice") == advice).sum() for advice in ADVICE}
            told = [pl.when(n > 0).then(pl.format(f"{a} {{}}", n)) for a, n in counts.items()]
            reason = "Its ads: " + _joined(told, ", ") + "."
            words = [pl.lit(None, pl.String).alias("advice"), reason.alias("reason")]
        return self._planned.group_by(pl.col("path").list.head(depth)).agg(
            *words,
            *(pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in _SPENDS),
            expected_cpa=(priced.sum() / (priced / pl.col("expected_cpa")).sum()).fill_nan(None),
        )


def _ratios() -> dict[str, pl.Expr]:
    def ratio(above: str, below: str) -> pl.Expr:
        return pl.when(pl.col(below) > 0).then(pl.col(above) / pl.col(below))

    return {"cpa": ratio("cost", "conversions"), "roas": ratio("value", "cost")}


def _path(levels: Sequence[str]) -> pl.Expr:
    labels = [pl.col(level).cast(pl.String).fill_null("") for level in levels]
    return pl.concat_list(labels) if labels else pl.lit([], pl.List(pl.String))


def _under(path: Sequence[str]) -> pl.Expr:
    return pl.all_horizontal(
        True, *(pl.col("path").list.get(at) == label for at, label in enumerate(path))
    )


def _shown(label: pl.Expr) -> pl.Expr:
    return label.cast(pl.String).fill_null("").replace("", _BLANK)


def _joined(texts: Sequence[pl.Expr], separator: str) -> pl.Expr:
    return pl.concat_str(texts or [pl.lit("")], separator=separator, ignore_nulls=True)
