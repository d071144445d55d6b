"""Which daily budgets each ad platform accepts. docs/upload-files.md gives the sources."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

Depth = Literal["campaign", "ad_set"]
"""The level that holds a budget. An ad set is what most platforms call an ad group."""

GOOGLE = "Google Ads"
MICROSOFT = "Microsoft Advertising"
META = "Meta"
TIKTOK = "TikTok"
YAHOO = "Yahoo! JAPAN"
AMAZON = "Amazon Ads"
LINKEDIN = "LinkedIn"

_SPELLINGS = {
    GOOGLE: r"google(?! ?(?:analytics|ad ?manager|dv|display video|search ads))|adwords|gads",
    MICROSOFT: r"microsoft|bing|ms ?ads",
    META: r"meta|facebook|fb|instagram",
    TIKTOK: r"tik ?tok",
    YAHOO: r"(?:line ?)?(?:yahoo(?! ?(?:dsp|gemini|native))|ヤフー)(?: ?(?:japan|jp))?|yss|yda|ydn",
    AMAZON: r"amazon(?! ?dsp)",
    LINKEDIN: r"linked ?in",
}
_WHOLE = frozenset(
    {"CLP", "COP", "CRC", "HUF", "IDR", "ISK", "JPY", "KRW", "PYG", "TWD", "VND"},
)
"""Meta takes no fractions of these. A whole amount suits every other platform too."""
_SIGNS = {"€": "EUR", "£": "GBP", "¥": "JPY", "円": "JPY", "₩": "KRW", "원": "KRW", "₹": "INR"}
_MICROSOFT_MINIMUM = {
    **dict.fromkeys(("USD", "EUR", "GBP", "AUD", "CAD", "CHF", "NZD", "ARS", "PLN", "TRY"), 0.05),
    "BRL": 0.1, "CLP": 5.1, "COP": 18.05, "DKK": 0.06, "HKD": 1, "IDR": 480, "INR": 0.82,
    "MXN": 0.14, "MYR": 0.15, "NOK": 0.06, "PEN": 0.03, "PHP": 2, "SEK": 0.07, "SGD": 0.11,
    "CNY": 30, "THB": 2, "TWD": 100, "ZAR": 0.1,
}  # fmt: skip
_AMAZON_MINIMUM = {
    **dict.fromkeys(("USD", "EUR", "GBP", "CAD", "CNY", "MXN"), 1),
    "AED": 4, "AUD": 1.4, "BRL": 1.32, "EGP": 7, "INR": 50, "JPY": 100, "PLN": 2, "SAR": 4,
    "SEK": 9, "SGD": 1.39, "TRY": 2, "ZAR": 20,
}  # fmt: skip


@dataclass(frozen=True)
class PlatformRules:
    """Amounts are in the account's currency."""

    minimum: float
    """The least daily budget, a multiple of `unit`. One unit where no minimum is published."""
    unit: float
    """A budget is a multiple of this."""
    decimals: int
    """Those with which a budget is written."""


def known_platform(spelling: str | None) -> str | None:
    """The product's name for a platform that has rules here, from a user's or a warehouse's."""
    words = re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", spelling or "")).strip().lower()
    for name, pattern in _SPELLINGS.items():
        if re.match(rf"(?:{pattern})(?: ?ads?|advertising)?(?![a-z])", words):
            return name
    return None


def rules_of(platform: str | None, currency: str | None, depth: Depth) -> PlatformRules:
    """An unknown currency gets whole units, which are valid in all."""
    name = known_platform(platform)
    code = unicodedata.normalize("NFKC", currency or "").strip().upper()
    code = _SIGNS.get(code, code)
    if name == YAHOO:
        return PlatformRules(100.0, 100.0, 0)
    has_cents = (code == "$" or re.fullmatch("[A-Z]{3}", code)) and code not in _WHOLE
    cents = 1 if has_cents else 100
    minimum = 0.0
    if name == MICROSOFT:
        minimum = _MICROSOFT_MINIMUM.get(code, 0)
    elif name == AMAZON:
        minimum = _AMAZON_MINIMUM.get(code, 1)
    elif name == TIKTOK and code == "USD":
        minimum = 50 if depth == "campaign" else 20
    elif name == LINKEDIN and code == "USD":
        minimum = 10
    units = max(-(-round(minimum * 100) // cents), 1)
    return PlatformRules(units * cents / 100, cents / 100, 2 if has_cents else 0)
