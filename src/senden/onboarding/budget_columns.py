"""The columns that tell of budgets, and the level of the hierarchy that holds them."""

import polars as pl

from senden.data.events.budget_columns import is_daily
from senden.onboarding.column_names import has_words, level
from senden.onboarding.guesses import GuessedSettings
from senden.onboarding.platforms import Platform
from senden.onboarding.sample import TableSample
from senden.tables.numbers import are_numbers

_OWNER = r"(?:(?:campaign|group|ad ?(?:set|group|squad)) )*"
_BUDGET = (
    rf"^{_OWNER}(?:daily )?budget(?: {_OWNER}(?:campaign|ad set|ad group))?(?: daily)?(?: amount)?"
    r"(?: micros?)?$|^daily spending limit$"
)
_TYPE = r"budget.* (?:type|period)$|^type budget"
_NAME = r"^(?:campaign |shared )?budget (?:id|name)$"
_LOST = r"^(?!.*(?:top|audience)).*(?:lost.* budget|budget lost)"
_AD_SET = r"ad ?(?:set|group|squad)"


def set_budget_columns(guessed: GuessedSettings, sample: TableSample) -> None:
    def named(pattern: str) -> list[str]:
        return [n for n in sample.columns if has_words(n, pattern) and n not in guessed.used]

    for name in sorted(named(_BUDGET), key=lambda name: not has_words(name, _AD_SET)):
        types = [t for t in named(_TYPE) if has_words(t, _AD_SET) == has_words(name, _AD_SET)]
        period = None if has_words(name, "daily") else next(iter(types), None)
        if not _daily_rows(sample, name, period).any():
            guessed.left_out[name] = "it holds no daily amounts"
        elif not guessed.column("budget"):
            guessed.set("budget", name, "The daily budget of the campaign or ad set.")
            guessed.set("budget_type", period, "Only a daily budget is read.")
    shared = [name for name in named(_NAME) if sample.labels(name).count()]
    shared.sort(key=lambda name: not has_words(name, "id"))
    guessed.set("budget_name", next(iter(shared), None), "Campaigns with the same one share it.")
    losses = sorted(named(_LOST), key=lambda name: not has_words(name, "search"))
    lost = max(losses, key=lambda name: _amounts(sample, name).sum(), default=None)
    guessed.set("lost_to_budget", lost, "The share of impressions that the budget did not buy.")


def set_budget_level(
    guessed: GuessedSettings, sample: TableSample, platform: Platform | None
) -> None:
    """The ad set, if its own budget is in the report, or else if the platform keeps it there."""
    if not (guessed.column("trials") and guessed.column("cost") and "hierarchy" in guessed.chosen):
        return
    levels = {level(name, in_report=True): name for name in guessed.chosen["hierarchy"].names}
    campaign, ad_set = (levels.get(level(name)) for name in ("campaign", "ad set"))
    budget, usual = guessed.column("budget"), bool(platform and platform.budgets_on == "ad set")
    if budget and has_words(budget, f"campaign|{_AD_SET}"):
        on_ad_set = has_words(budget, _AD_SET)
    else:
        own = [n for n in sample.columns if has_words(n, _BUDGET) and has_words(n, _AD_SET)]
        on_ad_set = usual and all(_amounts(sample, name).any() for name in own)
    if budget and has_words(budget, _AD_SET) and not ad_set:
        for key in ("budget", "budget_type"):
            if guess := guessed.chosen.pop(key, None):
                guessed.left_out[str(guess.value)] = "the report does not name the ad sets"
    holder = (ad_set if on_ad_set else None) or campaign
    if levels and not holder and guessed.column("time"):
        guessed.notes.append(
            "No column names the campaigns, which hold the budgets. Plans will be for each "
            f"{guessed.chosen['hierarchy'].names[0]!r} instead, and cannot be uploaded."
        )
    guessed.set("level", holder, "The level of the hierarchy that holds budgets.")
    guessed.set("platform", guessed.platform, "Whose rules and upload file apply.")


def _amounts(sample: TableSample, name: str) -> pl.Series:
    """Which cells hold a number other than 0."""
    cells = sample.raw.get_column(name).cast(pl.String, strict=False)
    return (are_numbers(cells) & cells.str.contains("[1-9１-９]")).fill_null(False)


def _daily_rows(sample: TableSample, budget: str, period: str | None) -> pl.Series:
    types = sample.labels(period).cast(pl.String) if period else pl.Series([None], dtype=pl.String)
    longer = [one for one in types.drop_nulls().unique() if not is_daily(one)]
    return _amounts(sample, budget) & ~types.is_in(longer).fill_null(False)
