"""Ticks and crosses are read by their shape, and a table's rows stand under their column names."""

import random

import pytest

from deepresearch.extract.html_text import earlier_html_text, html_text

TICK = '<path d="M3 13l6 6L21 6"/>'
CROSS = '<path d="M5 5l14 14M19 5L5 19"/>'
FILLED_TICK = "M2 13l2-2 5 5L20 5l2 2L9 20z"
FILLED_CROSS = "M6 4l6 6 6-6 2 2-6 6 6 6-2 2-6-6-6 6-2-2 6-6-6-6z"
DISC = "M-4 12a16 16 0 1 0 32 0a16 16 0 1 0-32 0z"


def stroked(drawing, more=""):
    return f'<svg fill="none" stroke="currentColor" {more}>{drawing}</svg>'


def filled(data):
    return f'<svg><path d="{data}"/></svg>'


def lines(html):
    text = html_text(f"<body>{html}</body>", "https://acme.example/")[0]
    return [line for line in text.split("\n") if line and not line.startswith("| ---")]


def column(*icons, before=""):
    rows = "".join(f"<tr><td>SSO<td>{icon}" for icon in icons)
    found = lines(f"{before}<table><tr><th>Feature<th>Pro{rows}</table>")[1:]
    return [line.split("|")[2].strip() for line in found]


@pytest.mark.parametrize(
    ("icon", "sign"),
    [
        (stroked(TICK), "✓"),
        (stroked('<polyline points="21,6 9,19 3,13"/>'), "✓"),
        (stroked(f'<circle cx="12" cy="12" r="15"/><g transform="translate(1 1) scale(.9)">{TICK}</g>'), "✓"),
        (filled(FILLED_TICK), "✓"),
        (filled(DISC + FILLED_TICK), "✓"),
        (stroked(CROSS), "✗"),
        (stroked('<line x1="2" y1="2" x2="9" y2="9"/><line x1="9" y1="2" x2="2" y2="9"/>'), "✗"),
        (stroked(f'<rect width="24" height="24" rx="3"/>{CROSS}'), "✗"),
        (filled(FILLED_CROSS), "✗"),
        (filled(DISC + FILLED_CROSS), "✗"),
    ],
)
def test_a_plain_tick_or_cross_is_read(icon, sign):
    assert column(icon) == [sign]


@pytest.mark.parametrize(
    "icon",
    [
        stroked('<path d="M5 9l7 7 7-7"/>'),  # A chevron.
        filled("M4 9l2-2 6 6 6-6 2 2-8 8z"),
        stroked('<path d="M5 19L19 5M9 5h10v10"/>'),  # An arrow.
        stroked('<path d="M12 4v16M4 12h16"/>'),  # A plus.
        stroked('<path d="M12 2L22 21H2zM12 9v6m0 2v1"/>'),  # A warning.
        stroked('<path d="M21 13l-6 6L3 6"/>'),  # Mirrored.
        stroked('<path d="M3 11l6-6 12 13"/>'),
        stroked(f'{TICK}<path d="M3 3l18 18"/>'),  # Struck out.
        stroked(f'{CROSS}<path d="M5 9V5h4M15 5h4v4M19 15v4h-4M9 19H5v-4"/>'),  # Four arrows.
        filled("M3 4h3l6 7 6-7h3l-8 7.7h-2zM3 20h3l6-7 6 7h3l-8-7.7h-2z"),  # Two halves apart.
        filled("M3 13l6 6L21 6"),  # With no stroke, a triangle.
        stroked(TICK, 'class="rotate-180"'),
        stroked(TICK, 'style="transform: scaleX(-1)"'),
        stroked(TICK, 'opacity="0"'),
        stroked(f'<g transform="rotate(45 12 12)">{CROSS}</g>'),
        stroked(f'<g transform="scale(-1 1)">{TICK}</g>'),
        f"<span class=turned>{stroked(CROSS)}</span>",
        stroked(f'{TICK}<image href="/a.png"/>'),
        stroked('<g id="a"><use href="#a"/></g>'),
    ],
)
def test_any_other_drawing_stays_unread(icon):
    [cell] = column(icon, before="<style>.turned {transform: rotate(45deg)}</style>")
    assert cell.startswith("⟦unread: icon 1")


def test_a_symbol_is_read_wherever_it_is_defined():
    sprite = f'<svg><symbol id="i1"><path d="{FILLED_CROSS}"/></symbol></svg>'
    first = f'<svg><defs><path id="i2" d="{FILLED_TICK}"/></defs><use href="#i2"/></svg>'
    others = ('<svg><use xlink:href="#i1"/></svg>', '<svg><use href="#i2"/></svg>')
    assert column(first, *others, before=sprite) == ["✓", "✗", "✓"]


def test_the_names_that_a_page_gives_come_first():
    named = (
        stroked(TICK, 'aria-label="Add-on"'),
        stroked(TICK, "class=icon-no"),
        f"<b class=no>{stroked(TICK)}</b>",
    )
    assert column(*named) == ["Add-on", "✗", "✗"]
    assert lines(f"<ul><li class=excluded>{stroked(TICK)}SSO</ul>") == ["- ✗ SSO"]


def test_a_grey_tick_among_green_ones_is_not_taken_for_yes():
    green, grey = stroked(TICK, 'color="#0a0"'), stroked(TICK, 'color="#ccc"')
    assert column(green, grey) == ["⟦unread: icon 1⟧", "⟦unread: icon 2⟧"]
    html = f"<ul><li>{stroked(TICK)}Backups<li class=text-gray-300>{stroked(TICK)}SSO</ul>"
    assert lines(html) == ["- ⟦unread: icon 1⟧ Backups", "- ⟦unread: icon 2⟧ SSO"]


def test_a_drawn_cross_counts_only_beside_a_feature():
    cross = stroked(CROSS)
    assert lines(f"<ul><li>{stroked(TICK)}Backups<li>{cross}SSO</ul>") == ["- ✓ Backups", "- ✗ SSO"]
    assert lines(f"<div>{cross}Sale</div><ul><li>Size M{cross}</ul>") == ["Sale", "- Size M"]
    assert column(f"<button>{cross}</button>") == [""]


def test_only_so_many_different_drawings_are_read():
    cells = column(*(stroked(f'<path d="M{at} 13l6 6 12-13"/>') for at in range(200)))
    assert cells[0] == "✓"
    assert cells[-1].startswith("⟦unread")


def test_broken_path_data_is_never_an_error_or_a_sign():
    chance = random.Random(1)
    pieces = [*"MmLlHVCSQTAaz,-.é", "0", "0 0", "1 1", "1e999", "1e-320", "7 3", "1e308"]
    for _ in range(10):
        drawings = ("M1 1" * (at % 2) + " ".join(chance.choices(pieces, k=at % 12)) for at in range(100))
        assert all(cell.startswith("⟦unread") for cell in column(*map(filled, drawings)))


def row(*texts, role="cell"):
    return "<div role=row>" + "".join(f"<div role={role}>{text}</div>" for text in texts) + "</div>"


def table(*rows):
    return f"<div role=table>{''.join(rows)}</div>"


NAMES = row("Feature", "Free", "Pro", role="columnheader")
BODY = row("Seats", "1", "9") + row("SSO", stroked(CROSS), stroked(TICK))
STORED = ["| Feature | Free | Pro |", "| Seats | 1 | 9 |", "| SSO | ✗ | ✓ |"]


@pytest.mark.parametrize(
    "html",
    [
        table(row("Free", "Buy") * 4, NAMES, BODY),
        f"<div>{table(NAMES)}</div><div>{table(BODY)}</div>",
        NAMES + table(BODY),
        f"<div>{NAMES}</div><div>{BODY}</div>",
        NAMES + BODY,
        f"<div><div>Feature</div><div>Free</div><div>Pro</div></div>{table(BODY)}",
        "<table><tr><th>Feature<th>Free<th>Pro</table>"
        "<table><tr><td>Seats<td>1<td>9<tr><td>SSO<td>✗<td>✓</table>",
    ],
)
def test_rows_are_stored_under_column_names_that_stand_apart(html):
    assert lines(html)[-3:] == STORED


def test_each_section_gets_the_header():
    assert lines(f"{table(NAMES)}{table(BODY)}<h3>More</h3>{table(BODY)}") == [*STORED, "### More", *STORED]


def test_a_long_tooltip_does_not_break_a_table_but_did_in_version_1():
    html = table(row("Free", "Buy") * 4, NAMES, row(f"<p>Seats</p><p>{'Who logs in. ' * 30}</p>", "1", "9"))
    assert lines(html)[:2] == ["Free", "Buy"]
    assert lines(html)[-1].endswith("| 1 | 9 |")
    assert "|" not in earlier_html_text(html)


@pytest.mark.parametrize(
    "html",
    [
        table(NAMES) + table(row("Seats", "1", "9", "20")),
        table(NAMES) + table(row("Region", "EU", "US", role="columnheader"), BODY),
        table(NAMES) + "<h2>Offices</h2><table><tr><td>Oslo<td>9<td>17</table>",
        f"<div><button>Feature</button><button>Free</button><button>Pro</button></div>{table(BODY)}",
    ],
)
def test_a_table_does_not_get_names_that_are_not_its_own(html):
    stored = html_text(html, "https://acme.example/")[0]
    assert "Pro" not in stored.split("\n\n")[-1]
