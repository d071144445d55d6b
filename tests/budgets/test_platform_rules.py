import tomllib
from importlib.resources import files

import pytest

from senden.budgets.platform_rules import known_platform, rules_of


@pytest.mark.parametrize(
    ("platform", "currency", "depth", "minimum", "unit"),
    [
        ("Google Ads", "USD", "campaign", 0.01, 0.01),
        ("google_ads", "jpy", "campaign", 1, 1),
        ("facebook_ads", "KRW", "ad_set", 1, 1),
        ("Meta", "HUF", "ad_set", 1, 1),
        ("microsoft_ads", "EUR", "campaign", 0.05, 0.01),
        ("Bing", "COP", "campaign", 19, 1),
        ("Amazon Ads", "USD", "campaign", 1, 0.01),
        ("amazon_ads", "JPY", "campaign", 100, 1),
        ("tiktok_ads", "USD", "campaign", 50, 0.01),
        ("TikTok", "USD", "ad_set", 20, 0.01),
        ("TikTok", "JPY", "ad_set", 1, 1),
        ("Yahoo! JAPAN", None, "campaign", 100, 100),
        ("linkedin_ads", "USD", "ad_set", 10, 0.01),
        (None, "€", "campaign", 0.01, 0.01),
        ("Taboola", "unstated", "campaign", 1, 1),
    ],
)
def test_minimum_and_unit(platform, currency, depth, minimum, unit):
    rules = rules_of(platform, currency, depth)
    assert (rules.minimum, rules.unit) == (minimum, unit)


def test_the_names_that_init_writes_are_known_and_no_others_are_mistaken():
    text = files("senden.onboarding").joinpath("platforms.toml").read_text(encoding="utf-8")
    names = [platform["name"] for platform in tomllib.loads(text)["platform"]]
    known = {name: known_platform(name) for name in [*names, "Metacritic", "Bingo", "Amazon DSP"]}
    assert all(found in (None, name) for name, found in known.items())
    assert len(set(known.values()) - {None}) == 7
    assert known_platform("Yahoo!検索広告") == known_platform("LINEヤフー") == "Yahoo! JAPAN"
