"""The bits of Markdown that are read line by line, so that a finding or an edit can name its line."""

from __future__ import annotations

import re

# A link's words, and then its address with any title. An address may hold brackets of its own.
LINK = re.compile(r"\[((?:\\.|[^\[\]\\])*)\]\(((?:[^()]|\([^()]*\))*)\)")
CITATION = re.compile(r"\[\[((?:(?!\[\[).){1,1000}?)\]\](?!\])", re.DOTALL)  # [[Item: field]]
BAR = re.compile(r"(?<!\\)\|")


def link_address(link: re.Match[str]) -> str:
    return re.sub(r"""\s+["'].*""", "", link[2].strip()).strip("<>")


def table_cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip().replace("\\|", "|") for cell in BAR.split(inner)]


def is_table_rule(line: str) -> bool:
    """Tell whether this is the line of dashes under a table's header."""
    return "|" in line and "-" in line and not line.strip("|-: \t")
