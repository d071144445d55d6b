"""Messages name flags, keys and commands. On a page they name the page's own controls instead."""

import re

from markupsafe import Markup

from senden.settings.section import Section

_COLUMNS = "under Columns, on the Reports page"
_REWORDED = {
    r"Name it with --\w+ COLUMN(?:, or pass --\w+ none)?": "Choose it below",
    r"Name a conversion time or a 0/1 flag with --outcome.*?\[log\.events\]": "Choose it below",
    r"delete the project file and pass --outcome": "change Conversions below",
    r"pass --outcome (\S.*?) to predict": r"choose \1 as Conversions to predict",
    r"set \[log\] cost(?:, or pass --cost)?": f"choose its column {_COLUMNS}",
    r"list them under \[columns\] hierarchy": "give a column the role Level",
    r"Remove it from \[columns\] or, .*?\.(?=\s|$)": f"Set it to Not used {_COLUMNS}.",
    r"remove it from \[columns\]": f"set it to Not used {_COLUMNS}",
    r"Add date_order = .*?\[formats\]": f"Choose the order of dates {_COLUMNS}",
    r"Add decimal = .*?\[formats\]": f"Choose the decimal mark {_COLUMNS}",
    r"set \[formats\] (?:date_order|decimal|encoding)": f"choose the file's format {_COLUMNS}",
    r"Move one out of the folder or, under \[formats\].*?all rows count": (
        f"Withdraw one, or say {_COLUMNS}, how days in several files count"
    ),
    r"Say under \[log\] what one unit of each is worth, .*?\}": f"Give their rates {_COLUMNS}",
    r"which \[log\] exchange_rates lacks": f"which needs a rate {_COLUMNS}",
    r"list it under \[log\] micros": "say so below",
    r"Say which are conversions, under \[log\]: actions = .*\}": f"Choose the action {_COLUMNS}",
    r"Move one of the two out of the folder": "Withdraw one of the two",
    r"that \[log\] names the right column of conversions": f"the column of conversions {_COLUMNS}",
    r"`senden rollback` goes back to a whole model, and `senden train`": "Retraining",
    r", move senden\.toml aside, and run `senden init` again": (
        ". On the Reports page, add it, withdraw the old ones, and press Guess again under Columns"
    ),
    r"take the file out of the folder": "withdraw the file on the Reports page",
    r"Check `currency` under \[\[log\.platform\]\]": "Correct its currency below if need be",
    r"is from no \[\[log\.platform\]\]": "fits none of the project's platforms",
    r" Add its platform, or move the file\.": "",
    r"([Pp])ass --budget": r"\1ut in a daily budget",
    r"--budget gives": "a daily budget gives",
    r"([Pp])ass --value": r"\1ut in the value of a conversion",
    r'Set level = "campaign" under \[budget\]': "Choose the campaign as the level, above",
    r"\[budget\] names the level": "Budgets are set on the level",
    r"Name one by its path, as in .*": "Remove it, and choose one of them.",
    r"say so with `senden run --accept`": "press Accept and retrain",
    r"`senden run` retrains": "Retrain now trains a new model",
    r"([Rr])un `senden train`(?: again| first)?": r"\1etrain",
    r"`senden monitor` checks it, and `senden run` also retrains it when that is due\.": "",
    r"The project file has changed": "The settings have changed",
    r"^\[log\] (window|timezone)\b": r"The \1",
    r"\[log\] (window|timezone)\b": r"the \1",
    r"before \[log\] since": "before the first day in use",
}
_SECTION = r"\[\[?(?:log|columns|formats|delay|allocation|budget|monitor)(?:\.\w+)?\]\]?"
_KEYS = {key for section in Section.__subclasses__() for key in section.__struct_fields__}
_KEY = rf"\b(?:[Uu]nder|with|from|no) {_SECTION}|{_SECTION} (?:{'|'.join(sorted(_KEYS))})\b"
"""Not a section's name alone, since a campaign may be called "[budget] boots"."""
_FLAG = (
    r"(?<![\w'\"-])--(?:accept|as-of|budget|by|cost|daily|delay|json|max-rows|model|monthly|outcome"
    r"|policy|project|target-cpa|target-roas|time|trials|value)\b"
)
_TECHNICAL = re.compile(rf"{_KEY}|{_FLAG}|`senden (?!tv)")
_CLAUSE = re.compile(r"(?<=[.;:])(?<!\be\.g\.)\s+|,(?= or )")
_IN_PROSE = re.compile(r"(?s)(<(p|li)\b[^>]*>)(.*?)(</\2>)")


def for_pages(message: str) -> str:
    """Advice that only a terminal or an editor can follow is reworded, or else left out, as long
    as something remains."""
    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    if not _TECHNICAL.search(message):
        return message
    sentences = map(_without_technical, re.split(r"(?<=\.)\s+(?=[A-Z`\[])", message))
    return " ".join(filter(None, sentences)) or message


def html_for_pages(html: Markup) -> Markup:
    """Only paragraphs and lists: cells and links hold the user's own names."""

    def reworded(found: re.Match[str]) -> str:
        text = re.sub(r"<code>(senden [^<]*)</code>", r"`\1`", found[3])
        pieces = re.split(r"(?s)(<a\b.*?</a>|<[^>]*>)", text)
        pieces[::2] = map(for_pages, pieces[::2])
        text = "".join(pieces)
        return "" if "`senden " in text else f"{found[1]}{text}{found[4]}"

    return Markup(_IN_PROSE.sub(reworded, str(html)))


def _without_technical(sentence: str) -> str:
    """A sentence states the cause first, so what comes before the advice is kept."""
    if not (found := _TECHNICAL.search(sentence)):
        return sentence
    cut = max((gap.start() for gap in _CLAUSE.finditer(sentence, 0, found.start())), default=0)
    return f"{sentence[:cut].rstrip(';:.')}." if cut else ""
