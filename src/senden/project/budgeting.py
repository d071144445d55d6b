"""Planning budgets, and reviewing earlier plans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from senden._support.errors import InputError
from senden.project.monitoring import Monitoring
from senden.settings.budget import BudgetOptions, with_budget_options

if TYPE_CHECKING:
    import polars as pl

    from senden.budgets.plan import BudgetPlan
    from senden.budgets.review import PlanReview
    from senden.model import Model
    from senden.operations.store.plans import Plans

_RECENT_PLANS = 10
"""So many of the latest are searched for one that is still in force."""


class Budgeting(Monitoring):
    def budget(
        self,
        out: str | Path | None = None,
        *,
        upload: str | Path | None = None,
        exports: Sequence[str | Path] = (),
        model: Model | None = None,
        record: bool = True,
        **options: Unpack[BudgetOptions],
    ) -> BudgetPlan:
        """Daily budgets for the campaigns or ad sets that hold them.

        Parameters
        ----------
        out
            A file for the plan's `table`. Its extension picks the format.
        upload
            A folder for each platform's upload file, and its undo file.
        exports
            Your own bulk exports, for the platforms whose upload file is made from one.
        model
            By default, the current one.
        record
            False leaves the plan out of the project's record.
        **options
            Keys of `[budget]`, which they override: `daily` or `monthly`; `target_cpa`,
            `target_roas` or `margin`; `max_step`; and `limit`. docs/budgets.md explains each.

        Examples
        --------
        >>> from senden.simulate.campaigns import CampaignAccount, CampaignMarket
        >>> account = CampaignAccount(CampaignMarket(campaigns=4, warm_up=28))
        >>> marketer = senden.Project(account.settings(), log=account.report())
        >>> _ = marketer.train()
        >>> plan = marketer.budget(daily=2500)
        >>> len(plan.table), round(plan.totals.spend_expected, -2)
        (4, 2500.0)
        """
        from senden.budgets.bulk import write_bulk_files
        from senden.tables import check_output, write_table

        if exports and upload is None:
            raise InputError("A bulk export is used only for upload files. Name their folder too.")
        if out is not None:
            check_output(out)
        model = model or self.model()
        plan = model.budget(
            self.settings, standing_total=self._standing_total(model, options), **options
        )
        if caution := self._caution_on_spend(model):
            plan = replace(plan, notes=(caution, *plan.notes), cautioned=True)
        if upload is not None:
            files = write_bulk_files(plan.changes, Path(upload), [Path(one) for one in exports])
            plan = replace(plan, uploads=files)
        if out is not None:
            write_table(plan.table, out)
        return self.record_plan(plan) if record else plan

    def record_plan(self, plan: BudgetPlan) -> BudgetPlan:
        """Record a plan, and give it back with its `number`. A project with no file keeps none.

        Parameters
        ----------
        plan
            One that `budget` made with `record=False`.

        Examples
        --------
        >>> from senden.simulate.campaigns import CampaignAccount, CampaignMarket
        >>> account = CampaignAccount(CampaignMarket(campaigns=2, warm_up=14))
        >>> marketer = senden.Project(account.settings(), log=account.report())
        >>> plan = marketer.budget(model=marketer.train(), record=False)
        >>> marketer.record_plan(plan).number is None
        True
        """
        return plan if self.state is None else replace(plan, number=self._plans().add(plan))

    def plans(self, last: int | None = None, *, model: Model | None = None) -> list[PlanReview]:
        """The recorded plans, oldest first: whether each was followed, and how it did.

        Parameters
        ----------
        last
            Only so many of the latest. By default, all.
        model
            The one whose log shows the outcomes. By default, the current one.

        Examples
        --------
        >>> project.plans()
        []
        """
        from senden.budgets.review import review

        if self.state is None:
            return []
        store = self._plans()
        records = [store.record(number) for number in store.numbers()[-last if last else 0 :]]
        if not records:
            return []
        model = model or self.model()
        labels = model.budget_holders(self.settings.budget)
        starts, dispersion = [one.first_day for one in records], model.scorer.posterior.dispersion
        ends = (min((day for day in starts if day > start), default=None) for start in starts)
        return [
            review(one, store.table(one.number), labels, until, dispersion)
            for one, until in zip(records, ends, strict=True)
        ]

    def plan_table(self, number: int) -> pl.DataFrame:
        """The table of the recorded plan that has this number."""
        from senden.budgets.review import PATH, SPEND_BEFORE

        return self._plans().table(number).drop(PATH, SPEND_BEFORE)

    def _standing_total(self, model: Model, given: BudgetOptions) -> float | None:
        from senden.budgets.review import standing_total

        options = with_budget_options(self.settings.budget, given)
        if self.state is None or options.daily is not None or options.monthly is not None:
            return None
        store = self._plans()
        for number in store.numbers()[: -_RECENT_PLANS - 1 : -1]:
            labels = model.budget_holders(options)
            if total := standing_total(store.record(number), store.table(number), labels, options):
                return total
        return None

    def _plans(self) -> Plans:
        from senden.operations.store.plans import Plans

        if self.state is None:
            raise InputError("Only a project with a project file keeps a record of plans.")
        return Plans(self.state)
