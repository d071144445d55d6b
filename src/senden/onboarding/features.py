"""The hierarchy and features of a log: which columns nest, and which give the outcome away."""

import re
from functools import cache

import polars as pl

from senden._support.threads import in_threads
from senden.onboarding import evidence
from senden.onboarding.column_names import level, name_or_id, suggests, words
from senden.onboarding.guesses import ROUNDED_IDS, GuessedSettings
from senden.onboarding.outcomes import conversion_times
from senden.onboarding.sample import TableSample
from senden.settings.formats import is_pattern
from senden.tables.cells import holds_tags

_OUTCOMES = ("conversion", "target")
_FIGURES = ("click", "impression", "cost", "value", "ratio", "measure")
_PEOPLE = (
    "user|customer|member|household|person|subscriber|shopper|visitor|uid|uuid",
    "cookie|device id|client id|email|phone",
    "ip",
)
"""Names of a person's id, the surest first."""
_THINGS = (
    "hotel|item|product|sku|site|store|shop|app|seller|merchant|publisher|domain|page|article"
    "|coupon|offer|channel|source|os|device|browser|country|region|city|placement|segment"
)
"""Whole numbers under such a name stand for things, and do not measure them."""
_AFTER_CLICK = (
    r"dwell|bounced?|(?:session|visit) (?:duration|length|seconds)|time on (?:site|page)|scroll"
    r"|pages viewed|cart|checkout|refund\w*|delay|elapsed|propensity|true"
)
"""No values can show when a figure was measured, and these names say that it was too late."""
_MOST_COMPARED = 24
"""Columns tested for nesting. The work grows with the square of their number."""
_FEW_LABELS, _MANY_LABELS = 20, 1000
_REPEATED, _REPEATED_PEOPLE = 0.2, 0.02
"""The share of rows whose label must have been seen before. Less keeps more columns, each with
little to pool. A sample of a large log understates it, and for people that would cost most."""
_REUSED = 0.3
"""An ad may run again under another parent, and still be a level below it."""


def guess_features(guessed: GuessedSettings, sample: TableSample) -> None:
    converted, counts = _converted(guessed, sample), guessed.column("trials") is not None
    taken = {*guessed.used, *guessed.left_out}
    names = [name for name in sample.columns if name not in taken]
    numbers = {name for name in names if _holds_amounts(sample, name)}
    texts = [name for name in names if name not in numbers and _holds_text(sample, name)]
    reasons = in_threads(
        lambda n: _reason_to_exclude(guessed, sample, n, n in numbers, n in texts, converted), names
    )
    guessed.left_out |= {name: why for name, why in zip(names, reasons, strict=True) if why}
    usable = [name for name in names if name not in guessed.left_out]
    people = sorted((n for n in usable if _names_people(sample, n)), key=_person_rank)
    ad_like = [
        name
        for name in usable
        if (level(name) is not None and not holds_tags(sample.schema[name]))
        or (
            name not in people
            and not suggests(name, "person")
            and _may_name_ads(sample, name, counts)
        )
    ]
    hierarchy, reason = _hierarchy(guessed, sample, ad_like, numbers)
    attributes, context = [], []
    for name in usable:
        if name in hierarchy or name in guessed.left_out:
            continue
        fixed = bool(hierarchy) and sample.fixes(hierarchy, name)
        if (
            name not in people
            and (fixed or (counts and name in texts))
            and not suggests(name, "context")
        ):
            attributes.append(name)
        elif name in numbers and counts and not suggests(name, "context"):
            guessed.left_out[name] = "a figure that may have been measured after the ad ran"
        elif name not in (*numbers, *texts) and _never_returns(guessed, sample, name):
            guessed.left_out[name] = "its values do not come back on later days"
        else:
            context.append(name)
            if name in numbers and evidence.is_unordered(sample.read(name, "number"), converted):
                numbers.remove(name)
    if not hierarchy:
        guessed.notes.append("No column names the ads: list them under [columns] hierarchy.")
    kept = attributes + context
    if doubtful := [name for name in kept if _named_for_result(sample, name, name in numbers)]:
        guessed.notes.append(
            f"Kept despite the name, since the values show no leak: {', '.join(doubtful)}. "
            "Remove any that is not known before the click."
        )
    coded = [name for name in kept if name not in numbers]
    # A campaign's or an ad's name is a filing code, which nobody who clicks has read.
    texts = [name for name in texts if name in kept or (name in hierarchy and level(name) is None)]
    user = next((name for name in people if name in context and name not in texts), None)
    guessed.set("hierarchy", hierarchy, f"Widest first; {reason}.")
    guessed.set("attributes", attributes, "Fixed for each ad, so known before it runs.")
    guessed.set("context", context, "Vary from row to row. Keep only those known before the click.")
    guessed.set("user", user, "People come back. The model will hold each one's id and past.")
    guessed.set("text", texts, "Learned by word, so that a new one is judged by what it says.")
    guessed.set("categorical", list(filter(sample.holds_numbers, coded)), "Ids, not amounts.")


def _converted(guessed: GuessedSettings, sample: TableSample) -> pl.Series:
    if name := guessed.column("converted_at"):
        return conversion_times(sample, name).is_not_null()
    if name := guessed.column("converted"):
        return sample.read(name, "flag").fill_null(False)
    return sample.read(str(guessed.column("conversions")), "number").fill_null(0) > 0


def _holds_amounts(sample: TableSample, name: str) -> bool:
    if level(name) is not None or suggests(name, "code") or not sample.holds_numbers(name):
        return False
    if _person_rank(name) == len(_PEOPLE) and not re.fullmatch(_THINGS, words(name)):
        return True
    cells = sample.try_read(name, "number")
    return cells is not None and bool((cells % 1 != 0).any())


def _holds_text(sample: TableSample, name: str) -> bool:
    return holds_tags(sample.schema[name]) or evidence.is_text(sample.labels(name))


def _person_rank(name: str) -> int:
    patterns = (rf"(?:hashed )?(?:{one})(?: ?(?:id|key|no|number|code|hash))?" for one in _PEOPLE)
    found = (at for at, pattern in enumerate(patterns) if re.fullmatch(pattern, words(name)))
    return next(found, len(_PEOPLE))


def _names_people(sample: TableSample, name: str) -> bool:
    named = _person_rank(name) < len(_PEOPLE) and not _holds_amounts(sample, name)
    return named and sample.distinct(name) > _FEW_LABELS


def _may_name_ads(sample: TableSample, name: str, counts: bool) -> bool:
    """An ad has several clicks, though a report may give it one row."""
    repeats = counts or sample.distinct(name) <= max(sample.rows / 2, _FEW_LABELS)
    return repeats and not holds_tags(sample.schema[name])


def _reason_to_exclude(
    guessed: GuessedSettings,
    sample: TableSample,
    name: str,
    numeric: bool,
    text: bool,
    converted: pl.Series,
) -> str | None:
    """Why a column is no feature."""
    labels, counts = sample.labels(name), guessed.column("trials") is not None
    if is_pattern(name):
        return "its name would be read as a pattern; rename it to use it"
    if sample.schema[name].is_nested() and not text:
        return "it holds objects; give each field a column of its own to use it"
    if not labels.count():
        return ROUNDED_IDS if sample.has_rounded_ids(name) else "it is empty"
    if level(name) is not None and not holds_tags(sample.schema[name]):
        return None
    if sample.distinct(name) == 1:
        return "it is the same in every row"
    if (
        not text
        and (not numeric or suggests(name, "person"))
        and (why := _singles_out(sample, name, counts))
    ):
        return why
    suspect = _named_for_result(sample, name, numeric)
    if suspect and counts and numeric:
        return "it is known only after the ad ran"
    if _named_after_click(name):
        return "it is measured after the click"
    cells = sample.try_read(name, "number") if numeric else labels
    if cells is None:
        return "it mixes numbers and words"
    if cells.has_nulls() and evidence.leaks(cells.is_not_null(), converted, whole=not counts):
        return "it is filled in only after converting"
    if counts:
        follows = numeric and _correlates_with_outcome(guessed, sample, cells)
        return "it follows the conversions" if follows else None
    if evidence.leaks(evidence.binned(cells) if numeric else cells, converted, whole=True):
        return "it gives the outcome away"
    if suspect and numeric and evidence.is_rate_of_label(cells, converted):
        return "it is a rate that was worked out from these same rows"
    amounts = cells if numeric else sample.try_read(name, "flag") if suspect else None
    if suspect and amounts is not None and evidence.follows(amounts, converted):
        return "its name suggests an outcome, and it follows the conversions closely"
    return None


def _singles_out(sample: TableSample, name: str, counts: bool) -> str | None:
    labels = sample.labels(name).drop_nulls()
    if labels.dtype == pl.String and labels.head(100).str.contains(r"^\S+@\S+\.\S+$").all():
        return "it holds e-mail addresses, which the model would store; hash them to use it"
    person = _person_rank(name) < len(_PEOPLE)
    if (counts and not (person or suggests(name, "person"))) or (
        (distinct := labels.n_unique()) <= _FEW_LABELS and distinct < len(labels)
    ):
        return None
    if distinct > (1 - (_REPEATED_PEOPLE if person else _REPEATED)) * len(labels):
        return "nearly every row has a value of its own"
    if distinct > _MANY_LABELS and sample.spells_times(name):
        return "it holds times, and new rows will have other ones"
    return None


def _never_returns(guessed: GuessedSettings, sample: TableSample, name: str) -> bool:
    """As a session's id: it repeats within a day, and so tells nothing about tomorrow."""
    time = guessed.column("time")
    if not time or not (sample.distinct(name) > _MANY_LABELS or suggests(name, "person")):
        return False
    days = sample.read(time, "time").dt.date()
    pairs = pl.DataFrame({"label": sample.labels(name), "day": days}).n_unique()
    return days.n_unique() >= 3 and sample.distinct(name) > (1 - _REPEATED_PEOPLE) * pairs


def _named_after_click(name: str) -> bool:
    return bool(re.search(rf"\b(?:{_AFTER_CLICK})\b", words(name))) and not _named_earlier(name)


def _named_earlier(name: str) -> bool:
    return suggests(name, "earlier") or bool(re.search(r"\b(?:earlier|before|last)\b", words(name)))


def _named_for_result(sample: TableSample, name: str, numeric: bool) -> bool:
    """Such a name is no evidence, but it lowers the evidence that is needed."""
    if _named_earlier(name):
        return False
    if any(suggests(name, meaning) for meaning in _OUTCOMES):
        return True
    return any(suggests(name, meaning) for meaning in _FIGURES) and (
        numeric or sample.try_read(name, "flag") is not None
    )


def _correlates_with_outcome(
    guessed: GuessedSettings, sample: TableSample, cells: pl.Series
) -> bool:
    conversions = sample.read(str(guessed.column("conversions")), "number").fill_null(0)
    trials = sample.read(str(guessed.column("trials")), "number")
    frame = pl.DataFrame({"x": cells, "count": conversions, "rate": conversions / trials})
    ranks = frame.fill_nan(None).drop_nulls().select(pl.all().rank())
    found = ranks.select(pl.corr("x", "count").alias("a"), pl.corr("x", "rate")).row(0)
    return any(abs(correlation or 0) > 0.9 for correlation in found)


def _hierarchy(
    guessed: GuessedSettings, sample: TableSample, usable: list[str], numbers: set[str]
) -> tuple[list[str], str]:
    named = _named_levels(guessed, sample, usable)
    others = [
        name
        for name in usable
        if level(name) is None and name not in numbers and not suggests(name, "context")
    ]
    others = sorted(others, key=sample.distinct)[-_MOST_COMPARED:]

    @cache
    def chain_to(name: str) -> tuple[str, ...]:
        """The longest run of columns, each nested in the one before, that ends in `name`."""
        wider = [
            chain_to(other)
            for other in others
            if sample.distinct(other) < sample.distinct(name) and sample.fixes([name], other)
        ]
        return (*max(wider, key=depth_and_size, default=()), name)

    def depth_and_size(chain: tuple[str, ...]) -> tuple[int, int]:
        return len(chain), sample.distinct(chain[-1]) if chain else 0

    if named:
        # A small column that the top level fixes is as likely an attribute, so only go narrower.
        narrower = [
            name
            for name in others
            if sample.distinct(name) > sample.distinct(*named)
            and sample.fixes([name], named[-1], _REUSED)
        ]
        if narrower and sample.distinct(named[-1]) > 1:
            return [*named, narrower[-1]], "from the columns' names and from how they nest"
        return named, "from the columns' names"
    best = max(map(chain_to, others), key=depth_and_size, default=())
    return list(best), "each nests in the one before" if len(best) > 1 else "no columns nest"


def _named_levels(guessed: GuessedSettings, sample: TableSample, usable: list[str]) -> list[str]:
    by_rank: dict[int, list[str]] = {}
    for name in usable:
        if (rank := level(name)) is not None:
            by_rank.setdefault(rank, []).append(name)
    levels: list[str] = []
    for rank, names in sorted(by_rank.items()):
        code = next((name for name in names if suggests(name, "code")), names[0])
        title = next((name for name in names if name != code), None)
        by_id = rank == max(by_rank) or guessed.column("trials") is not None
        levels.append(code if by_id else name_or_id(sample, levels, title, code))
        guessed.left_out |= {
            other: "another column names this level" for other in names if other != levels[-1]
        }
    # "category" may be that of the page or the product, which cuts across campaigns.
    if len(levels) > 1 and level(levels[0]) == 0 and not sample.fixes(levels[1:], levels[0]):
        levels.pop(0)
    return levels
