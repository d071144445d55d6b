"""A trained model: whole in itself, so that using it never reads the log."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Unpack

import polars as pl

from senden._support.arrays import Floats
from senden._support.display import NotebookDisplay
from senden._support.errors import InputError
from senden._support.frames import AnyFrame, like_input
from senden._support.threads import in_threads
from senden.allocation.ad_history import AdHistory
from senden.allocation.value_by_context import BidTarget, ConversionValues
from senden.data.events.clicks import Rows
from senden.rates.fitted_model import FittedModel
from senden.rates.scorer import with_arrays
from senden.settings import Settings
from senden.settings.allocation import AllocationOptions, AllocationSettings
from senden.settings.budget import BudgetOptions, BudgetSettings, with_budget_options
from senden.tables import Part, Source, Table

if TYPE_CHECKING:
    from senden.allocation.plan import Allocation
    from senden.budgets.labels import HolderLabels
    from senden.budgets.plan import BudgetPlan
    from senden.rates.response.holders import Holders
    from senden.rates.response.returns import ResponseCurves


@dataclass(frozen=True, repr=False, eq=False)
class Model(FittedModel, NotebookDisplay):
    """What `Project.train`, `Project.model` and `load_model` return.

    Examples
    --------
    >>> import polars as pl
    >>> from senden import Project
    >>> report = pl.DataFrame({"ad": ["a", "b"], "clicks": [2000, 2000], "sales": [120, 40]})
    >>> settings = {
    ...     "log": {"trials": "clicks", "conversions": "sales"},
    ...     "columns": {"hierarchy": ["ad"]},
    ... }
    >>> model = Project(settings, log=report).train()
    >>> model.predict(pl.DataFrame({"ad": ["a", "b"]}))["cvr"].round(2).to_list()
    [0.06, 0.02]
    >>> model.allocate(floor=0.1)["share"].round(2).to_list()
    [0.9, 0.1]
    >>> model.plan(budget=500).totals.spend_next
    500.0
    """

    @cached_property
    def history(self) -> AdHistory:
        return AdHistory(self.aggregates, self.scorer)

    @cached_property
    def _values(self) -> ConversionValues:
        return ConversionValues(self.history, self.value_factors)

    def predict(
        self, rows: Source, *, target_cpa: float | None = None, target_roas: float | None = None
    ) -> AnyFrame:
        """Each row's conversion rate. `Model` has an example.

        Parameters
        ----------
        rows
            A Polars or pandas frame, or a file's path, with the columns named in `[columns]`.
            Labels may be new. A row without a time is scored at the model's as-of time.
        target_cpa, target_roas
            One of them, above 0, adds `bid`: the price of a trial that meets the target.

        Returns
        -------
        The rows, in order, plus `cvr`, its 90% interval `cvr_low` to `cvr_high`, and
        `expected_value` per trial where the log has values. A pandas frame if `rows` is one.
        """
        predicted = pl.concat(self.predictions(self.scorer.open(rows), target_cpa, target_roas))
        valued = ["expected_value"] if self.history.value else []
        valued += ["bid"] if target_cpa or target_roas else []
        return like_input(rows, predicted, ["cvr", "cvr_low", "cvr_high", *valued])

    def predictions(
        self, table: Table, target_cpa: float | None = None, target_roas: float | None = None
    ) -> Iterator[pl.DataFrame]:
        """As `predict`, part by part."""
        sources, target = self.scorer.sources(table), BidTarget(target_cpa, target_roas)

        def predicted(part: Part) -> pl.DataFrame:
            rows = self.scorer.rows_of(part, sources)
            added = vars(self.scorer.estimate(rows))
            if (value := self.expected_value(rows, added["cvr"])) is not None:
                added = added | {"expected_value": value}
            if (bids := target.bids(added["cvr"], value)) is not None:
                added = added | {"bid": bids}
            return with_arrays(part.raw(), added)

        yield from in_threads(predicted, table.parts, at_once=2)

    def expected_value(self, rows: Rows, cvr: Floats) -> Floats | None:
        """Per trial, if the log has values: the rate times a conversion's value in that context."""
        values = self._values.of(rows)
        return None if values is None else cvr * values

    def allocate(
        self, candidates: Source | None = None, **options: Unpack[AllocationOptions]
    ) -> AnyFrame:
        """Split a budget between ads. `Model` has an example.

        Each keyword overrides the key of `[allocation]` that has its name.

        Parameters
        ----------
        candidates
            A frame or a file's path, with a row for each ad: its hierarchy and attributes.
            Default: the active ads that ran in the log's last 7 days.
        value, cost
            What a conversion is worth and a trial costs, 0 or more. Default: from the log.
        values
            In place of `value` where ads count different results: a value for each result type.
        by
            A column or several. Shares sum to 1 within each of their values. Default: one group.
        policy
            "thompson" (the default) or "softmax".
        temperature
            For "softmax": the profit per trial, above 0, that multiplies a share by e.
        horizon
            How long what is learned stays useful, such as "28d" (the default), "12h" or "2w".
        budget
            The total to spend in a day, over all groups. Default: today's spend.
        floor, cap
            The least and greatest share of a candidate, from 0 to 1.
        target_cpa
            The most that a conversion may cost, on average in each group.
        max_step
            How far an ad's spend may move, from 0 to 1. Default: 0.25.
        from_spend
            False ignores today's spend and the step.

        Returns
        -------
        The candidates, in order, plus their rates, `share`, `action` and `reason`, and
        `spend_now` and `spend_next` where the log has cost. A pandas frame if `candidates` is one.
        """
        allocation = self.plan(candidates, **options)
        return like_input(candidates, allocation.table, allocation.added)

    def plan(
        self,
        candidates: Source | None = None,
        settings: AllocationSettings | None = None,
        *,
        budget_settings: BudgetSettings | None = None,
        earlier: pl.DataFrame | None = None,
        **options: Unpack[AllocationOptions],
    ) -> "Allocation":
        """As `allocate`, but returns an `Allocation`: the `table` with its `totals` and `notes`.

        Parameters
        ----------
        candidates, **options
            As for `allocate`.
        settings
            An `[allocation]` section to use in place of the one that the model was trained with.
        budget_settings
            The same for `[budget]`, which says whose response curves the ads follow.
        earlier
            The table of an earlier allocation. If it was followed, its total stands for today's.
        """
        from senden.allocation.plan import allocate

        settings = settings or self.scorer.settings.allocation
        held, curves = budget_settings or self.scorer.settings.budget, None
        if self.history.cost:
            curves = self._curves(self._holders(held.level, tuple(held.levels.items())))
        allocation = allocate(candidates, self.history, curves, settings, options, earlier)
        return replace(allocation, model_version=self.version)

    def budget(
        self,
        settings: Settings | None = None,
        *,
        standing_total: float | None = None,
        **options: Unpack[BudgetOptions],
    ) -> "BudgetPlan":
        """Daily budgets for the campaigns or ad sets that hold them.

        Parameters
        ----------
        settings
            A project's settings, whose `[budget]` and values replace those that the model has.
        standing_total
            The total of an earlier plan that is still in force. It stands for the present total.
        daily, monthly
            One of them: what is to be spent. Default: what the present budgets spend.
        target_cpa, target_roas, margin
            One of them: less is spent where the total would miss the target, or lower the profit.
        max_step
            The largest change of a budget, from 0 to 1. Default: 0.28, unless the total needs more.
        limit
            A list of limits, each with a `name` and any of `floor`, `cap` and `locked`.
        """
        from senden.allocation.running_ads import running_rates
        from senden.budgets.plan import plan_budgets

        settings = settings or self.scorer.settings
        given = with_budget_options(settings.budget, options)
        labels = self.budget_holders(given)
        if not (labels.holders.running & labels.holders.spend.any(axis=1)).any():
            raise InputError("No campaign is both running and spending, so there is no plan.")
        curves = self._curves(labels.holders)
        ads = running_rates(self.history, settings.allocation)
        plan = plan_budgets(curves, ads, self.scorer, labels, given, standing_total)
        return replace(plan, model_version=self.version)

    def budget_holders(self, settings: BudgetSettings) -> "HolderLabels":
        """The campaigns, ad sets and shared budgets that hold the log's money."""
        from senden.budgets.labels import HolderLabels

        history, scorer = self.history, self.scorer
        if history.currency_problem:
            raise InputError(f"{history.currency_problem} Then train again.")
        if not (scorer.log.cost and scorer.clock.timed):
            lacking = "dates" if scorer.log.cost else "cost"
            raise InputError(
                f"Budgets need each day's or week's cost, and the log has no {lacking}. "
                "Download the report by day, with its cost."
            )
        holders = self._holders(settings.level, tuple(settings.levels.items()))
        return HolderLabels(holders, scorer.log, history.name_columns, settings.platform)

    @cached_property
    def _holders(self) -> Callable[[str | None, tuple[tuple[str, str], ...]], "Holders"]:
        from senden.rates.response.holders import holders_of

        return cache(partial(holders_of, self.history.account))

    @cached_property
    def _curves(self) -> Callable[["Holders"], "ResponseCurves"]:
        from senden.rates.response.returns import fit_response

        return cache(partial(fit_response, dispersion=self.scorer.posterior.dispersion))

    def _shown(self) -> Mapping[str, object]:
        names = "version", "learner", "delay", "as_of", "account", "notes", "validation"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return (
            f"Model(version={self.version}, learner={self.learner!r}, delay={self.delay!r}, "
            f"as_of={self.as_of}, rows={self.account.rows})"
        )
