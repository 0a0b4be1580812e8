import random
import threading
from datetime import datetime

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from deepresearch.base.errors import RequestFailed
from deepresearch.base.number_formats import shown
from deepresearch.extract.document import read_document
from deepresearch.web import extraction
from support.network import failure
from support.office import docx, mhtml, run, saved

URL = "https://acme.example/prices"


def text_of(data):
    return read_document(data, URL).text


def test_a_word_file_keeps_what_is_struck_hidden_and_changed():
    changed = f"<w:del>{run('10')}</w:del><w:ins>{run('20')}</w:ins>"
    paragraphs = [
        run("Pro: ") + run("$49", "<w:strike/>") + run(" $29"),
        run("Pro is free.", "<w:vanish/>"),
        run("Seats: ") + changed,
    ]
    data = docx("".join(f"<w:p>{paragraph}</w:p>" for paragraph in paragraphs))
    assert text_of(data) == "Pro: ~~$49~~ $29\n\n⟦hidden: Pro is free.⟧\n\nSeats: 20"


def test_a_page_header_leaves_out_only_what_is_hidden():
    runs = run("Draft", '<w:vanish w:val="0"/>') + run(" Secret", "<w:vanish/>")
    data = docx(f"<w:p>{run('Pro')}</w:p>", header=f"<w:p>{runs}</w:p>")
    assert text_of(data) == "Pro\n\n## Page headers and footers\n\nDraft"


def test_a_sheet_is_read_as_it_is_shown():
    book = Workbook()
    sheet = book.active
    sheet.title = "Prices"
    rows = [
        ["Price list"],
        ["Plan", "Price", "Discount", "Cost"],
        ["Pro", 49, 0.22, 7],
        ["Max", "=B3*2", 0.3, 9],
    ]
    for row in rows:
        sheet.append(row)
    sheet.merge_cells("A1:D1")
    sheet["B3"].number_format, sheet["B3"].font = '"$"0.00', Font(strike=True)
    sheet["C3"].number_format = sheet["C4"].number_format = "0%"
    sheet.column_dimensions["D"].hidden = True
    far = book.create_sheet("Old")
    far["XFD1048576"], far.sheet_state = "Pro is free", "hidden"
    assert text_of(saved(book)).split("\n") == [
        *("## Sheet: Prices", "", "Price list", ""),
        "| Plan | Price | Discount | ⟦hidden: Cost⟧ |",
        "| --- | --- | --- | --- |",
        "| Pro | ~~$49.00~~ | 22% | ⟦hidden: 7⟧ |",
        "| Max | ⟦unread: formula with no saved result⟧ | 30% | ⟦hidden: 9⟧ |",
        *("", "## Sheet: Old", "", "⟦hidden: Pro is free⟧"),
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.0046, "0.00", "0.0046"),
        (1e-7, "General", "0.0000001"),
        (1200, "#,##0.00\\ [$€-407]", "1,200.00 €"),
        (-5, '_("$"* #,##0_);_("$"* \\(#,##0\\)', "-$5"),
        (25000, '0,"k"', "25k"),
        (2_500_000, '[>=1000000]0.0,,"M";0', "2.5M"),
        (datetime(2019, 1, 1), "yyyy", "2019"),
        (1500, "0.00E+00", "1500"),
        (datetime(2026, 3, 5), "mm-dd-yy", "2026-03-05"),
    ],
)
def test_a_value_keeps_its_signs_and_all_its_digits(value, number_format, text):
    assert shown(value, number_format, grouped=True) == text


def test_slides_are_read_with_their_charts_and_notes():
    deck = Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text, second.shapes.title.text = "Seats", "Old prices"
    figures = CategoryChartData()
    figures.categories = ["Lite", "Plus"]
    figures.add_series("Seats", (5, 50))
    first.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 100, 100, figures)
    first.notes_slide.notes_text_frame.text = "Until March."
    second.element.set("show", "0")
    text = text_of(saved(deck))
    assert (
        "| Chart | Lite | Plus |\n| --- | --- | --- |\n| Seats | 5 | 50 |\n\nSpeaker's notes: Until" in text
    )
    assert "⟦hidden: Old prices⟧" in text


def test_a_slide_keeps_its_grouped_and_struck_text_and_leaves_out_its_connectors():
    deck = Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_textbox(0, 50, 9, 9).text_frame.text = "Now $29"
    old = shapes.add_group_shape().shapes.add_textbox(0, 10, 9, 9).text_frame.paragraphs[0].add_run()
    old.text = "$49"
    old.font._element.set("strike", "sngStrike")
    shapes.add_connector(1, 0, 0, 5, 5)
    assert text_of(saved(deck)) == "## Slide 1\n\n~~$49~~\n\nNow $29"


def test_a_single_file_save_is_read_with_its_styles_and_frames():
    for padding in range(60, 76):  # So that a line break falls inside the price.
        html = f'<link rel=stylesheet href="{URL}.css"><p>{"x" * padding} $250 <b class=o>€300</b></p>'
        parts = [(f"{URL}.css", "css", ".o {text-decoration: line-through}"), ("cid:a", "html", "<p>Framed")]
        data = mhtml(URL, f'{html}<iframe src="cid:a"></iframe>', parts)
        assert text_of(data) == f"{'x' * padding} $250 ~~€300~~\n\nFramed"


def test_a_single_file_save_is_read_in_the_code_page_that_it_names():
    part = "Content-Type: text/html; charset=iso-8859-15\n\n<p>Pro: 5 €</p>"
    data = f'Content-Type: multipart/related; boundary="b"\n\n--b\n{part}\n--b--\n'.encode("iso-8859-15")
    assert text_of(data) == "Pro: 5 €"


def test_the_size_limit_holds_for_what_is_unpacked(site, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_FETCH_MB", "1")
    assert failure(site.route("/", docx(f"<w:p>{run('a' * 2_000_000)}</w:p>"))).code == "too_large"


def test_an_empty_or_damaged_file_is_a_failure_with_its_cause():
    for data, code in (
        (docx(""), "no_text"),
        (saved(Workbook()), "no_text"),
        (docx("<w:p>"), "bad_document"),
    ):
        with pytest.raises(RequestFailed) as caught:
            text_of(data)
        assert caught.value.code == code


def test_no_damage_makes_a_reader_crash():
    chance, outcomes = random.Random(3), set()
    for whole in (docx(f"<w:p>{run('Pro')}</w:p>"), mhtml(URL, "<p>Pro costs $25.</p>")):
        for _ in range(150):
            data = bytearray(whole)
            data[chance.randrange(len(data))] = chance.randrange(256)
            try:
                outcomes.add(bool(text_of(bytes(data))))
            except RequestFailed as error:
                outcomes.add(error.code)
    assert {True, "bad_document"} <= outcomes


def test_the_time_limit_ends_a_slow_extraction(site, monkeypatch):
    ended = threading.Event()

    def endless(*arguments, **options):
        try:
            while True:
                ended.wait(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(extraction, "read_document", endless)
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "3")
    error = failure(site.page("/", "<p>Hello</p>"))
    assert (error.code, "extracted" in error.message) == ("timeout", True)
    assert ended.wait(30)
