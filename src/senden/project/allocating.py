"""Allocating a budget, and judging policies."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from senden._support.errors import InputError
from senden.project.monitoring import Monitoring

if TYPE_CHECKING:
    import polars as pl

    from senden._support.frames import AnyFrame
    from senden.allocation.off_policy import OffPolicyEvaluation
    from senden.allocation.plan import Allocation
    from senden.model import Model
    from senden.operations.store.allocations import Allocations, Record
    from senden.settings.allocation import AllocationOptions, AllocationSettings
    from senden.tables import Kind, Source, Table

_RECENT, _IN_FORCE = 20, timedelta(days=14)
"""How many records are searched for the last allocation, and how long its total may stand."""


class Allocating(Monitoring):
    def plan(
        self,
        candidates: Source | None = None,
        *,
        model: Model | None = None,
        settings: AllocationSettings | None = None,
        **options: Unpack[AllocationOptions],
    ) -> Allocation:
        """An allocation with its totals and notes. Nothing is recorded.

        Parameters
        ----------
        candidates
            A path or a frame with a row for each ad. By default, the active ads that ran lately.
        model
            By default, the current one.
        settings
            An `[allocation]` section to use in place of the project's.
        **options
            Keys of `[allocation]`, which they override: `value`, `cost`, `by`, `policy` ("thompson"
            or "softmax"), `temperature`, `horizon`, `budget`, `floor`, `cap`, `target_cpa`,
            `max_step` and `from_spend`. docs/reference.md explains each.

        Examples
        --------
        >>> round(project.plan(value=60, cost=1.2).table["share"].sum(), 6)
        1.0
        """
        model = model or self.model()
        allocation = model.plan(
            candidates,
            settings or self.settings.allocation,
            budget_settings=self.settings.budget,
            earlier=self._earlier_allocation(model),
            **options,
        )
        if caution := self._caution_on_spend(model):
            return replace(allocation, notes=(caution, *allocation.notes), cautioned=True)
        return allocation

    def allocate(
        self, candidates: Source | None = None, **options: Unpack[AllocationOptions]
    ) -> AnyFrame:
        """The candidates plus their rates, `share`, `action` and `reason`, and recorded.

        Parameters
        ----------
        candidates, **options
            As for `plan`.

        Examples
        --------
        >>> shares = project.allocate(by="advertiser")
        >>> set(shares["advertiser", "share"].group_by("advertiser").sum()["share"].round(6))
        {1.0}
        """
        from senden._support.frames import like_input

        allocation = self.allocate_to(candidates, None, **options)
        return like_input(candidates, allocation.table, allocation.added)

    def allocate_to(
        self,
        candidates: Source | None,
        out: str | Path | None,
        **options: Unpack[AllocationOptions],
    ) -> Allocation:
        """Allocate, write the table to `out` if one is given, and record it.

        Parameters
        ----------
        candidates, **options
            As for `plan`.
        out
            A file, whose extension picks the format: .csv, .parquet, .xlsx and the like.

        Examples
        --------
        >>> number = project.allocate_to(None, "shares.csv").number
        >>> project.allocations()[-1].number == number
        True
        >>> "share" in project.allocation(number).columns
        True
        """
        from senden.tables import check_output, write_table

        if out is not None:
            check_output(out)
        model = self.model()
        allocation = self.plan(candidates, model=model, **options)
        if out is not None:
            write_table(allocation.table, out)
        return self.record_allocation(allocation, model)

    def record_allocation(self, allocation: Allocation, model: Model) -> Allocation:
        """Record what `plan` gave, under the next number. Without a project file, do nothing."""
        if self.state is None:
            return allocation
        return replace(allocation, number=self._allocations().add(allocation, model.as_of))

    def allocations(self) -> list[Record]:
        """Every recorded allocation, oldest first."""
        store = self._allocations()
        return [store.record(number) for number in store.numbers()]

    def allocation(self, number: int) -> pl.DataFrame:
        """The table of the recorded allocation that has this number."""
        return self._allocations().table(number)

    def evaluate(
        self,
        log: Source,
        shares: Source | None = None,
        *,
        action: str | Sequence[str] | None = None,
        reward: str | None = None,
        propensity: str | None = None,
        by: str | Sequence[str] = (),
    ) -> OffPolicyEvaluation:
        """Off-policy evaluation: what other shares would have earned on logged traffic.

        Parameters
        ----------
        log
            A path or a frame, with a row for each click or impression.
        shares
            A table of actions with a `share` column, as `allocate` gives. By default, even shares.
        action
            The columns that say what was shown. By default, the hierarchy.
        reward
            The column of conversions or values. By default, the project's outcome.
        propensity
            The column with the probability that the row's action had. By default, the shares of
            the allocation that was last recorded before each row.
        by
            Shares sum to 1 within each value of these columns.

        Examples
        --------
        >>> log = [{"ad": ad, "sale": int(ad == "a"), "p": 0.5} for ad in "ab" * 100]
        >>> only_a = [{"ad": "a", "share": 1.0}, {"ad": "b", "share": 0.0}]
        >>> found = project.evaluate(log, only_a, action="ad", reward="sale", propensity="p")
        >>> round(found.inverse_propensity.estimate, 6)
        1.0
        """
        from senden.allocation.candidates import whole_paths
        from senden.allocation.off_policy_log import LogColumns, evaluate
        from senden.operations.pending_flags import arrived_shares_of_flags
        from senden.tables import open_table

        log_settings = self.settings.log

        def opened(source: Source) -> Table:
            return open_table(
                source, self.settings.formats, log_settings.timezone if log_settings else "UTC"
            )

        table, actions = opened(log), _names(action or self.settings.columns.hierarchy)
        reward = (
            reward
            or (log_settings and (log_settings.converted or log_settings.converted_at))
            or None
        )
        time = log_settings.time if log_settings else None
        records = self.allocations() if propensity is None and self.state and time else []
        for given, option, what in (
            (actions, "action", "what was shown"),
            (reward, "reward", "what each row earned"),
            (propensity or records, "propensity", "the chance that each row's action had"),
        ):
            if not given:
                raise InputError(f"Name the column that holds {what}, with --{option}.")
        assert reward is not None
        kind: Kind = "number" if table.holds_numbers(reward) else "flag"
        kind = "time" if log_settings and reward == log_settings.converted_at else kind
        groups = _names(by or (() if action else self.settings.allocation.by_columns))
        groups = groups if action else whole_paths(groups, actions)
        dated, arrived = None, None
        if (own := log_settings) and reward in (own.converted, own.converted_at, own.value):
            dated = own.converted_at if own.converted_at and table.has(own.converted_at) else None
            arrived = arrived_shares_of_flags(table, self.settings)
        columns = LogColumns(actions, groups, reward, kind, propensity, time, dated)
        past = [(record.made_at, opened(self.allocation(record.number))) for record in records]
        return evaluate(table, None if shares is None else opened(shares), columns, past, arrived)

    def _earlier_allocation(self, model: Model) -> pl.DataFrame | None:
        """The latest that was made from an older log, unless that is too old to be in force."""
        if self.state is None or model.as_of is None or not model.history.cost:
            return None
        store = self._allocations()
        for number in store.numbers()[: -_RECENT - 1 : -1]:
            with suppress(InputError):  # a damaged record must not stop today's advice
                if (as_of := store.record(number).as_of) and as_of < model.as_of:
                    return store.table(number) if model.as_of - as_of <= _IN_FORCE else None
        return None

    def _allocations(self) -> Allocations:
        from senden.operations.store.allocations import Allocations

        if self.state is None:
            raise InputError("Only a project with a project file keeps a record of allocations.")
        return Allocations(self.state)


def _names(columns: str | Sequence[str]) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(dict.fromkeys(columns))
