"""The prices, versions and stems that several layers share."""

import random
from itertools import pairwise

import pytest

from deepresearch.base.prices import PRICE
from deepresearch.base.versions import version_key
from deepresearch.base.words import stem, without_stop_words


@pytest.mark.parametrize("price", ["$1,200.50", "₩ 9,900", "CHF 20", "25 €", "79 zł", "25usd", "120元"])
def test_a_price_is_found_whole_in_any_usual_currency(price):
    assert PRICE.findall(f"Pro is {price} for 3 users") == [price]


@pytest.mark.parametrize("text", ["3 users", "元素 5", "30 ft", "$HOME"])
def test_other_figures_are_no_price(text):
    assert not PRICE.search(text)


def test_versions_are_ordered_by_their_numbers_and_then_their_stages():
    ordered = "3.9 3.10-SNAPSHOT 3.10.0a1 3.10-b2 3.10-beta.10 v3.10rc1 3.10 3.10.post1 3.10.1 10".split()  # noqa: SIM905
    assert all(version_key(older) < version_key(newer) for older, newer in pairwise(ordered))
    assert version_key("v3.10") == version_key("3.10.0") == version_key("3.10 a week ago")
    assert version_key("latest") is None


def test_a_text_has_a_version_if_it_starts_with_a_number():
    chance = random.Random(3)
    pieces = ["1", "0", "9" * 5000, "٣", ".", ".x", "-", "_", " ", "rc", "b", "post", "é"]
    for _ in range(300):
        assert version_key("2." + "".join(chance.choices(pieces, k=6))).numbers[0] == 2


@pytest.mark.parametrize(
    "forms", ["gpu gpus", "month monthly", "reply replies replied", "licence licensed", "café cafes"]
)
def test_the_forms_of_a_word_share_a_stem(forms):
    assert len(set(map(stem, forms.split()))) == 1


def test_a_query_keeps_its_stop_words_only_if_it_has_no_others():
    assert without_stop_words(["What", "is", "HNSW"]) == ["HNSW"]
    assert without_stop_words(["The", "Who"]) == ["The", "Who"]
