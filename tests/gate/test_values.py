import pytest

from deepresearch.base.errors import Refused
from deepresearch.gate.values import parse_value, typed
from deepresearch.model.plan import Field


def field(kind, **keys):
    return Field("answer", type=kind, options=("MIT", "C", "C++", "yes") if kind == "enum" else (), **keys)


@pytest.mark.parametrize(
    ("kind", "given", "stored"),
    [
        ("text", " Fast\x1b[31m\r\nand cheap ", "Fast[31m\nand cheap"),
        ("number", "25", 25),
        ("number", "-2,500.5", -2500.5),
        (
            "money",
            {"amount": "25", "currency": "usd", "per": "Monthly"},
            {"amount": 25, "currency": "USD", "per": "month"},
        ),
        ("money", {"amount": 25, "currency": "€", "per": None}, {"amount": 25, "currency": "EUR"}),
        ("date", 2026, "2026"),
        ("date", "2026-3-5", "2026-03-05"),
        ("date", "March 2026", "2026-03"),
        ("version", 15, "15"),
        ("boolean", "No", False),
        ("enum", "c++", "C++"),
        ("enum", True, "yes"),
        ("list", "one", ["one"]),
        ("list", ["a", 2, "a"], ["a", "2"]),
        ("url", " https://acme.example/ ", "https://acme.example/"),
    ],
)
def test_a_harmless_spelling_is_forgiven(kind, given, stored):
    assert typed(field(kind), given) == stored
    assert typed(field(kind), stored) == stored


@pytest.mark.parametrize(
    ("kind", "wrong"),
    [
        ("text", ["", "\u200b", True, 3.1, ["a"], {}, "x" * 1001]),
        ("number", [True, "many", "25 GB", "1,5", float("nan"), float("inf"), 10**5000, "1e99", [1], None]),
        (
            "money",
            [25, "$25", {"amount": 25}, {"amount": 25, "currency": "$"}, {"amount": True, "currency": "USD"}],
        ),
        ("money", [{"amount": 25, "currency": "USD", "period": "month"}]),
        ("date", ["2026-02-30", "2026-13", "2026-00", "03/05/2026", "March 5", "soon", "0000", 26, True]),
        ("version", [3.1, "latest", True]),
        ("boolean", [1, 0, "maybe", None]),
        ("enum", ["C#", "MIT-0", False, ["MIT", "MIT-0"], []]),
        ("list", [[], [["a"]], [""], {"a": 1}, ["a"] * 201]),
        ("url", ["acme.example", "javascript:alert(1)", "https://a b", "ftp://acme.example/"]),
    ],
)
def test_nothing_is_guessed(kind, wrong):
    for value in wrong:
        with pytest.raises(Refused) as refusal:
            typed(field(kind), value)
        assert refusal.value.code == "wrong_type"


def test_the_detail_level_bounds_a_text():
    assert typed(field("text", detail_level="detailed"), "x" * 3000)
    with pytest.raises(Refused, match="at most 300 characters"):
        typed(field("text", detail_level="brief"), "x" * 301)


def test_a_price_that_needs_a_unit_says_what_it_is_per_unless_it_is_free():
    assert typed(field("money", needs_unit=True), {"amount": 0, "currency": "USD"})
    with pytest.raises(Refused, match='Add "per"'):
        typed(field("money", needs_unit=True), {"amount": 25, "currency": "USD"})


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("money", "$25/month", {"amount": 25, "currency": "USD", "per": "month"}),
        ("money", "30 USD per month", {"amount": 30, "currency": "USD", "per": "month"}),
        ("money", "30 USD monthly", {"amount": 30, "currency": "USD", "per": "month"}),
        ("money", "1.299,50 €", {"amount": 1299.5, "currency": "EUR"}),
        ("money", "$3 per 1M tokens", {"amount": 3, "currency": "USD", "per": "1M tokens"}),
        ("money", '{"amount": 5, "currency": "GBP"}', {"amount": 5, "currency": "GBP"}),
        ("number", "1.5k", 1500),
        ("number", "64 GB", 64),
        ("boolean", "yes", True),
        ("version", "3.10", "3.10"),
        ("list", "a, 1,000 b", ["a", "1,000 b"]),
        ("list", "a, b; c", ["a, b", "c"]),
    ],
)
def test_what_a_person_types_is_read(kind, text, value):
    assert parse_value(field(kind, unit="GB"), text) == value


@pytest.mark.parametrize(
    ("kind", "text"),
    [("money", "25"), ("money", "{"), ("number", "64 MB"), ("number", "1 or 2"), ("list", "")],
)
def test_what_a_person_types_unclearly_is_refused(kind, text):
    with pytest.raises(Refused):
        parse_value(field(kind, unit="GB"), text)


def test_a_hyphen_between_an_options_words_may_be_a_space():
    licence = Field("licence", type="enum", options=("Apache 2.0", "MIT", "BSD-3-Clause"))
    assert typed(licence, "MIT OR Apache-2.0") == "Apache 2.0 OR MIT"
    assert typed(licence, "bsd 3 clause") == "BSD-3-Clause"


def test_a_hyphen_that_sets_options_apart_is_kept():
    field = Field("answer", type="enum", options=("A", "re-sign", "re sign"))
    assert typed(field, "Re-sign") == "re-sign"
    with pytest.raises(Refused):
        typed(field, "A-")
