"""Keeping each panel with the name of the tab that shows it."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import islice

from lxml.html import HtmlElement

from deepresearch.extract.markup import TAB, class_words, settable, short_text

_PANEL_CLASS = re.compile(r"tabs?(bed)?[-_]*(pane|panel|block|content|body)(\s|$)", re.IGNORECASE)
_TAB_CLASS = re.compile(r"(?<![a-z])tab(s|bed|list)?(?![a-z])", re.IGNORECASE)
_POINTERS = ("aria-controls", "data-bs-target", "data-target", "data-tab", "data-w-tab", "href")


def label_tabs(root: HtmlElement) -> set[HtmlElement]:
    """Note its tab's name on each panel, and return the panels."""
    groups: dict[HtmlElement, list[HtmlElement]] = defaultdict(list)
    for element in root.xpath(
        "descendant::*[@role='tabpanel' or contains(@class, 'tab') or contains(@class, 'Tab')]"
    ):
        if element.get("role") == "tabpanel" or _PANEL_CLASS.search(element.get("class", "")):
            groups[element.getparent()].append(element)
    labelled = _label_by_shared_key(root)
    if not groups:
        return labelled
    by_id = {element.get("id"): element for element in root.xpath("descendant::*[@id]")}
    pointing = {
        element.get(key).lstrip("#"): element
        for element in root.xpath(
            "descendant::*[@role='tab' or @data-toggle or @data-bs-toggle or @aria-controls]"
        )
        for key in _POINTERS
        if element.get(key)
    }
    for panels in groups.values():
        in_order = _tabs_before(panels) if len(panels) > 1 else []
        for at, panel in enumerate(panels):
            named = (by_id.get(panel.get("aria-labelledby")), pointing.get(panel.get("id")))
            tab = next((tab for tab in (*named, *_tab_for(panel, at, in_order)) if tab is not None), None)
            own = panel.get("data-title") or panel.get("data-label") or panel.get("aria-label")
            if name := own if tab is None else _tab_name(tab):
                panel.set(TAB, settable(name[:80]))
                labelled.add(panel)
    return labelled


def _label_by_shared_key(root: HtmlElement) -> set[HtmlElement]:
    """Label panels that say nothing of tabs, but share a value such as data-group="2" with one."""
    rows: dict[tuple[HtmlElement, str], dict[str, HtmlElement]] = defaultdict(dict)
    for tab in root.xpath("descendant::*[self::button or contains(@class, 'tab')]"):
        if (tab.tag == "button" or "tab" in class_words(tab)) and short_text(tab, 40):
            for key, value in tab.items():
                if key.startswith("data-"):
                    rows[tab.getparent(), key][value.lstrip("#")] = tab
    labelled: set[HtmlElement] = set()
    for (row, _), tabs in islice((entry for entry in rows.items() if len(entry[1]) > 1), 50):
        for after in (row.getnext(), row.getparent().getnext()):
            if after is None:
                continue
            for siblings in ([after, *islice(after.itersiblings(), 50)], after[:50]):
                panels = {
                    value: panel
                    for panel in siblings
                    for key, value in panel.items()
                    if value in tabs and (key == "id" or key.startswith("data-"))
                }
                if len(set(panels.values())) == len(tabs) and all(map(len, panels.values())):
                    for value, panel in panels.items():
                        # The panel that the page opens with needs no label if it has headings of its own.
                        if "active" not in class_words(tabs[value]) or not panel.xpath(".//h2 | .//h3"):
                            panel.set(TAB, settable(_tab_name(tabs[value])))
                    labelled.update(panels.values())
    return labelled


def _tab_name(tab: HtmlElement) -> str:
    return "" if short_text(tab, 80) is None else " ".join(" ".join(tab.itertext()).split())


def _tab_for(panel: HtmlElement, position: int, tabs: list[HtmlElement]) -> list[HtmlElement]:
    """Return the tab that points at a panel, or else the one in the same position."""
    names = {panel.get(key) for key in ("id", "data-tab", "data-w-tab")} - {None, ""}
    pointing = [
        tab
        for tab in tabs
        if any(part.get(key, "").lstrip("#") in names for part in tab.iter() for key in _POINTERS)
    ]
    return pointing or tabs[position : position + 1]


def _tabs_before(panels: list[HtmlElement]) -> list[HtmlElement]:
    """Return the nearest row of as many tabs as there are panels."""
    if len(panels) > 50:
        return []
    labels = panels[0].getparent().findall("label")
    if len(labels) == len(panels):
        return list(labels)
    for start in (panels[0], *islice(panels[0].iterancestors(), 2)):
        for before in islice(start.itersiblings(preceding=True), 3):
            for row in islice(before.iter(), 20):
                tabs = [tab for tab in row if short_text(tab, 80)]
                said = " ".join(part.get(key, "") for part in (row, *tabs) for key in ("role", "class"))
                is_controls = all(tab.tag in ("button", "label") for tab in tabs)
                if len(tabs) == len(panels) and (is_controls or _TAB_CLASS.search(said)):
                    return tabs
    return []
