"""The report as one HTML file that works offline, and that can be read with scripts off."""

from __future__ import annotations

import base64
import hashlib
import io
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from deepresearch.base.errors import UsageError, file_and_line
from deepresearch.base.json_files import FORMAT
from deepresearch.base.text import counted, one_line, printable, unix_lines
from deepresearch.report.cells import CONFIRMED_SIGN, LEGEND, TRUST, TRUST_CAUTION, TRUST_KEY, provenance
from deepresearch.report.decision import headline, reasons
from deepresearch.report.escape import web_link
from deepresearch.report.html.layout import Layout, tag_colour
from deepresearch.report.html.quotes import marked_context
from deepresearch.report.html.script_data import script_data
from deepresearch.report.ranking import RANKING_RULE, SCORING_RULE
from deepresearch.report.rows import UNDECLARED, without_advice
from deepresearch.report.summary_markup import cited_cell, parse_summary, to_html
from deepresearch.report.table import Table, data_digest
from deepresearch.report.values import category_label, value_outline, written_value

# Each list is joined in this order. The scripts then share one scope, and only start.js acts on the page.
_STYLES = ("page", "decision", "grid", "panel", "views", "screens", "print")
_SCRIPTS = (
    "table", "state", "ranking", "conditions", "filters", "grid", "search",
    "panel", "compare", "plot", "export", "print", "start",
)  # fmt: skip


def render_html(table: Table) -> bytes:
    style = _joined("style", _STYLES, "css")
    script = f'"use strict";\n{_joined("script", _SCRIPTS, "js")}'
    layout = Layout(table)
    page_template = _templates().get_template("page.html.j2")
    chunks = page_template.generate(
        table=table,
        layout=layout,
        data=script_data(table, layout),
        summary=Markup(to_html(parse_summary(table.summary), lambda text: _citation(table, text))),
        digest=data_digest(table),
        policy=f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
    )
    page = io.BytesIO()
    page.writelines(printable(chunk).encode() for chunk in chunks)
    return page.getvalue()


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    # These are named here, so that renaming a function can't break a template.
    templates.globals.update(
        counted=counted,
        file_and_line=file_and_line,
        headline=headline,
        marked_context=marked_context,
        category_label=category_label,
        one_line=one_line,
        provenance=provenance,
        reasons=reasons,
        tag_colour=tag_colour,
        value_outline=value_outline,
        web_link=web_link,
        without_advice=without_advice,
        written_value=written_value,
        CONFIRMED_SIGN=CONFIRMED_SIGN,
        FORMAT=FORMAT,
        MEANINGS=TRUST | LEGEND,
        RANKING_RULE=RANKING_RULE,
        SCORING_RULE=SCORING_RULE,
        TRUST_CAUTION=TRUST_CAUTION,
        TRUST_KEY=TRUST_KEY,
        UNDECLARED=UNDECLARED,
    )
    return templates


def _joined(folder: str, names: Sequence[str], ending: str) -> str:
    parts = (files(__name__) / folder / f"{name}.{ending}" for name in names)
    return "\n".join(unix_lines(part.read_text("utf-8")) for part in parts)


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _citation(table: Table, text: str) -> str:
    try:
        row, entry = cited_cell(table, text)
    except UsageError:
        return Markup('[[{}]] <span class="mark">no such cell</span>').format(text)
    warnings = ", ".join(filter(None, [entry.gap, entry.cell.caveat, *entry.warnings]))
    name = f"{row.label}: {entry.label}" + (f" ({warnings})" if warnings else "")
    return Markup('<a class="cite" href="#{}">{}</a>').format(entry.anchor, name)
