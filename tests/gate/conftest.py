import pytest

from deepresearch.base.errors import Refused
from deepresearch.gate.cells import CheckContext, check_cell, recheck_cell
from deepresearch.model.cell import Source
from deepresearch.model.plan import Field


class Gate:
    """The gate in front of one stored page."""

    url = "https://acme.example/page"

    def context(self, page, *, names=("Acme",), sites=None, gaps=(), others=None, links=()):
        texts = {self.url: page, **(others or {})}
        pages = {
            url: (Source(url=url, page="f" * 32, title="Limits | Acme"), text) for url, text in texts.items()
        }
        return CheckContext(names, pages.get, sites, gaps, tuple(pages), links)

    def cite(self, *quotes):
        return [{"url": self.url, "quote": quote} for quote in quotes]

    def check(self, field, submitted, page="", **known):
        """Check a cell, and see that `deepresearch check` would later agree."""
        field, context = Field("answer", **field), self.context(page, **known)
        cell = check_cell(field, submitted, context)
        try:
            recheck_cell(field, cell, context.item_names)
        except Refused as refusal:
            pytest.fail(f"Accepted, then refused on a second check: {refusal.message}")
        return cell

    def refusal(self, field, submitted, page="", **known):
        with pytest.raises(Refused) as raised:
            self.check(field, submitted, page, **known)
        return raised.value

    def outcome(self, field, value, page, quote=None, **known):
        """Return the status or the refusal's code. The quote is the whole page unless one is given."""
        try:
            return self.check(
                field, {"value": value, "evidence": self.cite(quote or page)}, page, **known
            ).status
        except Refused as refusal:
            return refusal.code


@pytest.fixture
def gate():
    return Gate()
