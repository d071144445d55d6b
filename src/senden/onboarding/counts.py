"""The settings for a table's counts and money, from the roles of its figures."""

import re
from collections.abc import Mapping

import numpy as np

from senden._support.errors import InputError
from senden.onboarding.column_names import has_words, suggests
from senden.onboarding.figures import figures_of, window_in
from senden.onboarding.guesses import (
    NO_CLICKS,
    NO_CONVERSIONS,
    REASONS,
    GuessedSettings,
    NamedColumns,
)
from senden.onboarding.platforms import Platform, find
from senden.onboarding.roles import Role, RoleEvidence, is_roas
from senden.onboarding.sample import TableSample


class Counts:
    """`nearness` gives the nearness to a sale of outcomes whose names do not tell it."""

    def __init__(
        self,
        sample: TableSample,
        names: list[str],
        choices: NamedColumns,
        platform: Platform | None = None,
        nearness: Mapping[str, int] | None = None,
    ) -> None:
        self._sample, self._choices, self._platform = sample, choices, platform
        self._figures = {figure.name: figure for figure in figures_of(sample, names, choices)}
        named: dict[Role, str | None] = {
            "clicks": choices.trials,
            "conversions": choices.outcome,
            "cost": choices.cost,
            "value": choices.value,
        }
        outcome = self._figures.get(choices.outcome or "")
        self._predicts_clicks = bool(outcome and outcome.measure == "clicks")
        if self._predicts_clicks:
            named |= {"impressions": choices.trials, "clicks": choices.outcome, "conversions": ""}
        given = {role: name or None for role, name in named.items() if name is not None}
        preferred = find(platform.prefers, names) if platform else []
        self._roles = RoleEvidence(
            sample.name, list(self._figures.values()), given, preferred, nearness
        )

    def set_conversions(self, guessed: GuessedSettings) -> bool:
        """Conversions per click, or per impression. False if the table has no such counts."""
        if self._predicts_clicks:
            return self.set_clicks(guessed)
        if not (self._sums_trials("clicks") or self._sums_trials("impressions")):
            return False
        outcome = self._roles.column("conversions")
        if not outcome or self._is_flag(outcome):
            return False
        clicks = self._roles.column("clicks") if self._sums_trials("clicks") else None
        trials = clicks or self._roles.column("impressions")
        if not trials:
            return False
        taken, per = self._figures[outcome], self._figures[trials]
        if not self._choices.outcome and not self._roles.nearness(outcome) and taken.same_as(per):
            return False  # the results of a campaign for traffic are its clicks
        unknown = [f for f in self._roles.unexplained("clicks", per.total) if f.total > taken.total]
        if unknown and not clicks:
            raise self._roles.undecided("clicks", unknown)
        self._set(guessed, "trials", "clicks" if clicks else "impressions", trials)
        self._set(guessed, "conversions", "conversions", outcome)
        if days := window_in(outcome):
            guessed.set("window", f"{days}d", f"The window of {outcome!r}.")
        if not clicks:
            guessed.notes.append(NO_CLICKS)
        if not self._choices.outcome:
            found = self._roles.proven("conversions")
            rivals = [one.name for one in found if not one.unused and not one.same_as(taken)]
            guessed.note_rivals(outcome, rivals)
        return True

    def set_clicks(self, guessed: GuessedSettings) -> bool:
        """Clicks per impression, for a table without conversions."""
        clicks = self._roles.column("clicks")
        if not clicks:
            return False
        unknown = self._roles.unexplained("conversions", self._figures[clicks].total)
        if unknown and not self._predicts_clicks:
            raise self._roles.undecided("conversions", unknown)
        nested = [name for name in self._sample.columns if has_words(name, "^actions$")]
        if nested and not self._predicts_clicks:
            raise InputError(
                f"The conversions of {self._sample.name} seem to be listed inside {nested[0]!r}. "
                f"Give them a column of their own, or pass --outcome {clicks!r} to predict clicks."
            )
        shown = self._choices.trials
        if not shown and self._sums_trials("impressions"):
            shown = self._roles.column("impressions")
        if not shown or shown == clicks:
            return False
        self._set(guessed, "trials", "impressions", shown)
        self._set(guessed, "conversions", "clicks", clicks)
        guessed.set("window", "0d", REASONS["no window"])
        guessed.notes += [] if self._predicts_clicks else [NO_CONVERSIONS]
        return True

    def summed_clicks(self) -> list[str]:
        """A report's columns of clicks, which are counts even where none is above 1."""
        return [one.name for one in self._roles.proven("clicks")] if self._is_report() else []

    def set_money(self, guessed: GuessedSettings) -> None:
        counted, final = guessed.column("conversions"), guessed.column("window") == "0d"
        cost = self._roles.column("cost")
        if not (cost or counted or final or self._choices.cost == ""):  # each row is one click
            cost = next((name for name in self._figures if suggests(name, "click cost")), None)
        self._set(guessed, "cost", "cost", cost)
        unknown = [repr(figure.name) for figure in self._roles.unexplained("cost")[:3]]
        if unknown and counted and not cost and self._choices.cost is None:
            names = " or ".join(unknown)
            guessed.notes.append(f"No cost was found. If it is {names}, set [log] cost.")
        if counted and final and not self._choices.value:
            return
        value = self._roles.worth_of(counted)
        for other in self._roles.proven("value"):
            if other is not value and not other.unused:
                guessed.left_out[other.name] = "it may be the worth of other conversions"
        if value and not is_roas(value.name):
            self._set(guessed, "value", "value", value.name)
        elif value and (cost or self._choices.value):
            percent = value.kind == "percentage" or has_words(value.name, "pct")
            guessed.set("value", value.name, "The report has no value, so it is ROAS times cost.")
            why = "What `value` holds: an amount, or the return on each row's cost."
            guessed.set("value_as", "roas_percent" if percent else "roas", why)

    def _set(self, guessed: GuessedSettings, key: str, role: Role, column: str | None) -> None:
        reason = REASONS[key]
        if column and (ratio := self._roles.proof(role, column)):
            reason += f" {ratio.quotient!r} is {ratio.numerator!r} over {ratio.denominator!r}."
        guessed.set(key, column, reason)

    def _sums_trials(self, role: Role) -> bool:
        """In a log, a column of clicks says only whether the row was clicked."""
        if role == "clicks" and self._choices.trials:
            return True
        found = self._roles.proven(role)
        if self._platform or self._is_report():
            return bool(found)
        return any(not one.readable or (one.numbers > 1).any() for one in found)

    def _has_usual_figures(self) -> bool:
        usual: tuple[Role, ...] = "impressions", "clicks", "cost"
        return all(map(self._roles.proven, usual))

    def _is_report(self) -> bool:
        """A log may have a report's figures too, but then each row is one impression."""
        shown = (np.nan_to_num(one.numbers, nan=1) for one in self._roles.proven("impressions"))
        return self._has_usual_figures() and any((counts != 1).any() for counts in shown)

    def _is_flag(self, outcome: str) -> bool:
        """Beside a 0/1 outcome, "email_clicks" is a feature of the row and no count of trials,
        unless the table has a report's other figures too."""
        if self._platform or self._choices.trials or self._has_usual_figures():
            return False
        plural = re.search(r"(?i)(?:s|[数數수]|cv)\W*$", outcome)
        return not plural and self._sample.try_read(outcome, "flag") is not None
