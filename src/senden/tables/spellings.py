"""From the many spellings of a date and time to its fields."""

import re

import polars as pl

from senden.tables.cells import plain_text

_MONTHS = {
    "jan": "january", "feb": "february", "mar": "march", "apr": "april", "may": "may",
    "jun": "june", "jul": "july", "aug": "august", "sep": "september|sept", "oct": "october",
    "nov": "november", "dec": "december",
}  # fmt: skip
_MONTH = "|".join([*_MONTHS.values(), *_MONTHS])
_OTHER_LANGUAGES = {
    "jan": "januar|janvier|janv|enero|ene|gennaio|janeiro",
    "feb": "februar|février|févr|febrero|febbraio|fevereiro",
    "mar": "märz|mars|marzo|março", "apr": "avril|avr|abril|abr|aprile",
    "may": "mai|mayo|maggio|maio", "jun": "juni|juin|junio|giugno|junho",
    "jul": "juli|juillet|juil|julio|luglio|julho", "aug": "août|agosto|ago",
    "sep": "septembre|septiembre|settembre|setembro",
    "oct": "oktober|okt|octobre|octubre|ottobre|outubro", "nov": "novembre|noviembre|novembro",
    "dec": "dezember|dez|décembre|déc|diciembre|dic|dicembre|dezembro",
}  # fmt: skip
_IN_ENGLISH = {
    f" {name}{ending}": f" {month}{ending}"
    for month, names in _OTHER_LANGUAGES.items()
    for name in names.split("|")
    for ending in " ."
}
_WEEKDAY = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b[.,]?|\(?[月火水木金土日]曜日?\)?|\(.?\)"
_DATES = (
    r"(?<year>\d{4})[-/. ] ?(?<month>\d\d?)(?:[-/. ] ?(?<day>\d\d?)\.?)?",
    r"(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)",
    r"(?<first>\d\d?)(?<mark>[-/.]) ?(?<second>\d\d?)[-/.] ?(?<last>\d{4}|\d\d)",
    rf"(?<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?<month>{_MONTH})\.?,?[-/ ]?(?<year>\d{{4}}|\d\d)",
    rf"(?<month>{_MONTH})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{{4}})",
    rf"(?<month>{_MONTH})\.?[- ](?<year>\d{{4}})",
    r"(?:令和|r)(?<reiwa>\d\d?)[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)",
)
_CLOCK = (
    r"(?:(?:,? at |,? |[t_:|])(?<before>午前|午後)? ?(?<hour>\d\d?)"
    r"(?::?(?<minute>\d\d)(?::?(?<seconds>\d\d)(?:[.,](?<fraction>\d+))?)?)?"
    r" ?(?<after>[ap])?(?:\.?m\.?)?"
    r" ?(?<zone>z|utc|gmt|jst)? ?(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?"
    r"(?: ?[\[(]?[a-z_/ ]+[\])]?)?)?)?"
)
_FIELDS = dict.fromkeys(re.findall(r"\?<(\w+)>", "".join(_DATES) + _CLOCK), pl.String)
RANGE_END = r"(?: [-–] | ?[~〜] ?)(\S.*)$"
YEAR_LAST = r"^\D*\d\d?[-/.／] ?\d\d?[-/.／] ?\d\d"
"""Matches at least every date whose order of day and month is open."""


def date_fields(cells: pl.Series) -> pl.DataFrame:
    """A row of text fields per cell, all null where no spelling fits, and the cell as `text`."""
    text = (
        (" " + pl.first().str.replace_all(" de ", " ", literal=True))
        .str.replace_many(_IN_ENGLISH)
        .str.replace_all(_WEEKDAY, " ")
        .str.replace_all(r"\s+", " ")
        .str.replace("元年", "1年")
        .str.replace(r"[年년] ?(\d\d?)[月월] ?(\d\d?)[日일] ?", "-$1-$2 ")
        .str.replace(r"[年년] ?(\d\d?)[月월]", "-$1")
        .str.replace(r"時(\d\d)分(\d\d)秒", ":$1:$2")
        .str.replace(r"時(\d\d)分", ":$1")
        .str.replace(r"時$", "")
        .str.replace(RANGE_END, "")  # a week or month is dated by its start
        .str.strip_chars()
    )
    rest = plain_text(cells).to_frame().select(text.alias("text")).with_row_index()
    found = []
    for date in _DATES:
        groups = pl.col("text").str.extract_groups(f"^(?<whole>{date}{_CLOCK})$")
        tried = rest.with_columns(groups.struct.unnest())
        found.append(tried.filter(pl.col("whole").is_not_null()).drop("whole"))
        rest = tried.filter(pl.col("whole").is_null()).select("index", "text")
        if rest["text"].null_count() == len(rest):
            break
    blank = pl.DataFrame(schema=_FIELDS)
    return pl.concat([*found, rest, blank], how="diagonal").sort("index")


def order_evidence(cells: pl.Series) -> str | None:
    """The order that a column's dates prove: "dmy", "mdy" or, with two-digit years, "ymd"."""
    open_order = cells.filter(cells.str.contains(YEAR_LAST))
    if open_order.is_empty():
        return None
    dates = open_order.str.extract(rf"({YEAR_LAST}(?:\d\d)?)").unique(maintain_order=True)
    fields = date_fields(dates).drop_nulls("first")
    first, second, last = (_number(fields, name) for name in ("first", "second", "last"))
    if fields.is_empty():
        return None
    if (last <= 31).all() and (second <= 12).all() and (first > 12).all():
        # 26/01/05 is a day in 2026 or in 2005. The year is the field that varies less.
        if first.n_unique() == last.n_unique():
            return None
        return "ymd" if first.n_unique() < last.n_unique() else "dmy"
    telling = (first > 12).filter((first > 12) != (second > 12))
    if len(telling):
        return "dmy" if telling[0] else "mdy"
    return "dmy" if (fields["mark"] == ".").all() else None  # nobody writes month.day.year


def wall_clock(order: str) -> pl.Expr:
    """The time that `date_fields` spell, without its zone; null if there is no such time."""
    position = dict(zip(order, ("first", "second", "last"), strict=True))
    long_year = pl.col("last").str.len_bytes() == 4
    written = pl.coalesce(_field("year"), _field(position["y"]), _field("reiwa") + 2018)
    year = pl.when(written < 70).then(written + 2000).when(written < 100).then(written + 1900)
    names = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
    month = pl.coalesce(pl.col("month").str.head(3).replace(names), position["m"])
    day = pl.coalesce("day", position["d"], pl.lit("1"))
    date = pl.concat_str(year.otherwise(written), month, day, separator="-")
    half_day = pl.coalesce("after", "before")
    hour = _field("hour").fill_null(0)
    hour = (
        pl.when(half_day.is_null() | (hour > 12))
        .then(hour)
        .otherwise(hour % 12 + half_day.is_in(["p", "午後"]).cast(pl.Int64) * 12)
    )
    minute, second = _field("minute").fill_null(0), _field("seconds").fill_null(0)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    micros = ((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction.fill_null(0)
    # Broadcasters count the small hours as 24:00 to 29:59 of the day before.
    real = (
        (hour < 30)
        & (minute < 60)
        & (second <= 60)
        & ~(long_year.fill_null(False) & (order == "ymd"))
    )
    midnight = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
    return pl.when(real).then(midnight + micros.cast(pl.Duration("us")))


def utc_offset() -> pl.Expr:
    """The offset that `date_fields` spell; null for a time with no zone."""
    minutes = _field("hours") * 60 + _field("minutes").fill_null(0)
    signed = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
    named = (pl.col("zone") == "jst").cast(pl.Int64) * 540
    return (pl.coalesce(signed, named) * 60_000_000).cast(pl.Duration("us"))


def _field(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _number(fields: pl.DataFrame, name: str) -> pl.Series:
    return fields[name].cast(pl.Int64, strict=False)
