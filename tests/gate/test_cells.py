import pytest
from msgspec.structs import replace

from deepresearch.base.errors import Refused
from deepresearch.gate.cells import recheck_cell
from deepresearch.model.plan import Field

PAGE = "Acme is a database. A node costs $0.04 an hour. It keeps 3 copies.\n\nOld clusters keep 2 copies."
NUMBER, MONEY, OTHER = {"type": "number"}, {"type": "money"}, "https://blog.example/post"


def copies(gate, value=3, quote="keeps 3 copies", **keys):
    return {"value": value, "evidence": gate.cite(quote), **keys}


def computed(gate, amount=29.2, currency="USD", **keys):
    value = {"amount": amount, "currency": currency, "per": "month"}
    sum_ = {"formula": "0.04 * 730", "assumptions": {"730": "hours in a month"}}
    return {"value": value, "evidence": gate.cite("costs $0.04 an hour"), **sum_, **keys}


def test_an_answer_carries_the_programs_own_facts_about_its_page(gate):
    piece = {"url": gate.url, "quote": "keeps 3 copies", "context": "forged", "page": "forged"}
    cell = gate.check(NUMBER, {"value": "3", "evidence": piece, "note": "by\x07 default", "by": "Ann"}, PAGE)
    assert (cell.status, cell.value, cell.note, cell.by) == ("answered", 3, "by default", "")
    assert (cell.evidence[0].context, cell.evidence[0].page) == ("It keeps 3 copies.", "f" * 32)


@pytest.mark.parametrize("evidence", [None, [], "see the page", [{}], [{"url": OTHER, "quote": " "}]])
def test_an_answer_needs_evidence(gate, evidence):
    assert gate.refusal(NUMBER, {"value": 3, "evidence": evidence}).code == "no_evidence"


def test_a_url_that_was_never_fetched_is_refused(gate):
    submitted = {"value": 3, "evidence": [{"url": OTHER, "quote": "keeps 3 copies"}]}
    refusal = gate.refusal(NUMBER, submitted, PAGE)
    assert refusal.code == "page_not_fetched"
    assert gate.url in refusal.message


def test_a_true_quote_from_a_site_that_the_field_does_not_allow_is_refused(gate):
    assert gate.refusal(NUMBER, copies(gate), PAGE, sites=("bolt.example",)).code == "source_not_allowed"
    assert gate.refusal(NUMBER, copies(gate), PAGE, sites=()).code == "source_not_allowed"
    assert gate.check(NUMBER, copies(gate), PAGE, sites=("acme.example",)).status == "answered"


def test_one_invented_quote_spoils_the_cell(gate):
    submitted = {"value": 3, "evidence": gate.cite("keeps 3 copies", "never loses data")}
    assert gate.refusal(NUMBER, submitted, PAGE).code == "quote_not_found"


@pytest.mark.parametrize(
    ("quote", "fix"),
    [
        ("One node is $0.04 per hour", '"A node costs $0.04 an hour."'),
        ("It keeps … 2 copies", "within one paragraph"),
        ("Bolt is faster", OTHER),
        ("Limits | Acme", "from its title"),
        ("本产品", "read the page again"),
    ],
)
def test_a_refused_quote_comes_with_its_fix(gate, quote, fix):
    assert (
        fix
        in gate.refusal(NUMBER, copies(gate, quote=quote), PAGE, others={OTHER: "Bolt is faster."}).message
    )


def test_a_judgement_is_inferred_and_needs_reasoning_and_true_quotes(gate):
    rating = {"type": "number", "judgement": True}
    assert gate.check(rating, copies(gate, 4, reasoning="Safe enough"), PAGE).status == "inferred"
    assert gate.refusal(rating, copies(gate, 4), PAGE).code == "no_reasoning"
    assert gate.refusal(rating, copies(gate, 4, "is safe", reasoning="Safe"), PAGE).code == "quote_not_found"


def test_claiming_inference_does_not_dodge_the_figures(gate):
    claim = {"status": "inferred", "reasoning": "It follows"}
    assert gate.refusal(NUMBER, copies(gate, 4, **claim), PAGE).code == "value_not_in_quote"
    assert gate.check({"type": "boolean"}, copies(gate, True, **claim), PAGE).status == "inferred"


@pytest.mark.parametrize(
    "keys", [{}, {"amount": 29}, {"formula": "$0.04×730 = $29.20"}, {"status": "inferred"}]
)
def test_a_computed_value_is_inferred(gate, keys):
    assert gate.check(MONEY, computed(gate, **keys), PAGE).status == "inferred"


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"amount": 30}, "wrong_sum"),
        ({"amount": 29.3}, "wrong_sum"),
        ({"formula": "0.04 * 730 = 31"}, "wrong_sum"),
        ({"currency": "EUR"}, "value_not_in_quote"),
        ({"assumptions": {}}, "value_not_in_quote"),
        ({"formula": "0.05 * 730"}, "value_not_in_quote"),
        ({"formula": "14.6 + 14.6", "assumptions": {"14.6": "half"}}, "value_not_in_quote"),
        ({"formula": "0.04", "amount": 0.04}, "bad_formula"),
        ({"assumptions": {"730": ""}}, "bad_formula"),
        ({"formula": "abs(0.04)"}, "bad_formula"),
        ({"formula": "0.04 / (730 - 730)"}, "bad_formula"),
        ({"formula": "730 ** 730 ** 730"}, "bad_formula"),
        ({"formula": "-" * 290 + "("}, "bad_formula"),
        ({"formula": "0.04 + " * 100 + "0.04"}, "too_long"),
    ],
)
def test_a_wrong_formula_is_refused(gate, keys, code):
    assert gate.refusal(MONEY, computed(gate, **keys), PAGE).code == code


def test_a_stated_rate_converts_a_currency(gate):
    assumptions = {"730": "hours in a month", "0.5": "EUR for one dollar"}
    submitted = computed(gate, 14.6, "EUR", formula="0.04 * 730 * 0.5", assumptions=assumptions)
    assert gate.check(MONEY, submitted, PAGE).assumptions == assumptions


def test_each_side_of_a_dispute_passes_the_gate(gate):
    def dispute(*others):
        return {"status": "disputed", "candidates": [copies(gate), *others]}

    cell = gate.check(NUMBER, dispute(copies(gate, 2, "keep 2 copies")), PAGE)
    assert (cell.status, [candidate.value for candidate in cell.candidates]) == ("disputed", [3, 2])
    assert gate.refusal(NUMBER, dispute(copies(gate, 5)), PAGE).code == "value_not_in_quote"
    assert gate.refusal(NUMBER, dispute(copies(gate, 3.0)), PAGE).code == "bad_candidates"
    assert gate.refusal(NUMBER, dispute(), PAGE).code == "bad_candidates"


def test_an_uncertain_value_is_typed_and_keeps_only_true_quotes(gate):
    submitted = {"status": "uncertain", "value": 9, "evidence": gate.cite("keeps 9 copies", "a database")}
    assert [piece.quote for piece in gate.check(NUMBER, submitted, PAGE).evidence] == ["a database"]
    assert gate.refusal(NUMBER, {"status": "uncertain", "value": "many"}).code == "wrong_type"


def test_not_found_takes_its_reason_from_the_ledger(gate):
    gap = {"status": "not_found", "value": 7}
    cell = gate.check(NUMBER, gap, gaps=("blocked", "searched"))
    assert (cell.reason, cell.value) == ("blocked", None)
    cell = gate.check(NUMBER, {**gap, "reason": "No page says"}, gaps=("searched",))
    assert (cell.reason, cell.note) == ("searched", "No page says")
    assert gate.refusal(NUMBER, gap).code == "no_gap_reason"
    assert gate.refusal(NUMBER, {**gap, "reason": "blocked"}, gaps=("searched",)).code == "no_gap_reason"


def test_not_applicable_needs_a_note(gate):
    assert gate.check(NUMBER, {"status": "not_applicable", "note": "A library"}).note == "A library"
    assert gate.refusal(NUMBER, {"status": "not_applicable"}).code == "no_note"


@pytest.mark.parametrize("status", ["corrected", "imported", "open", "done", 1])
def test_an_agent_cannot_claim_another_status(gate, status):
    assert gate.refusal(NUMBER, copies(gate, status=status), PAGE).code == "bad_status"


@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        ("https://acme.example/page", "answered"),
        ("https://acme.example/", "answered"),
        ("https://docs.acme.example/start", "answered"),
        ("https://acme.example/linked", "answered"),
        ("https://docs.acme.example/sta", "value_not_in_quote"),
        ("https://acme.example/invented", "value_not_in_quote"),
    ],
)
def test_an_address_was_fetched_linked_or_quoted(gate, url, outcome):
    page, links = "See docs.acme.example/start.", ("https://acme.example/linked",)
    assert gate.outcome({"type": "url"}, url, page, links=links) == outcome


@pytest.mark.parametrize("change", [{"value": 4}, {"value": "many"}, {"evidence": ()}, {"formula": "3 * 3"}])
def test_a_second_check_catches_an_edited_cell(gate, change):
    cell = gate.check(NUMBER, copies(gate), PAGE)
    with pytest.raises(Refused):
        recheck_cell(Field("answer", **NUMBER), replace(cell, **change), ())
