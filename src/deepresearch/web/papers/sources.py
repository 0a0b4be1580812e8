"""The scholarly sources: a section for each, and at the end the table `PAPER_SOURCES`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from urllib.parse import quote
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from deepresearch.base.clock import now
from deepresearch.base.settings import Settings
from deepresearch.base.text import one_line, printable
from deepresearch.base.words import without_stop_words
from deepresearch.web.lenient_json import LenientJson
from deepresearch.web.papers.paper import ARXIV_DOI, Notice, Paper, is_doi
from deepresearch.web.service import FailureKind, Params, Service, ServiceFailed, ServiceReply

LookUp = Callable[[str, Settings], list[Paper]]


@dataclass(frozen=True)
class PaperSource:
    """A service, with a function for each kind of question that it can answer."""

    service: Service
    search: Callable[[str, date | None, int, Settings], list[Paper]] | None = None
    by_title: LookUp | None = None
    by_doi: LookUp | None = None
    by_arxiv_id: LookUp | None = None
    tracks_retractions: bool = False


# Crossref, which has publishers' records and their notices of retraction.

# It allows 5 records a second, but only 1 list a second, or 3 where the request has an email address.
CROSSREF = Service("crossref", "https://api.crossref.org", interval=0.2, one_connection=True)
_CROSSREF_LISTS = replace(CROSSREF, limit_name="lists", interval=1)
_CROSSREF_POLITE_LISTS = replace(_CROSSREF_LISTS, interval=0.4)
# Corrections and expressions of concern come in the same list as these.
_RETRACTION_NOTICES = {"retraction", "withdrawal", "removal"}


def crossref_search(query: str, since: date | None, count: int, settings: Settings) -> list[Paper]:
    return _ask_crossref(
        {"query": query, "rows": count, "filter": since and f"from-pub-date:{since}"}, settings
    )


def crossref_by_title(title: str, settings: Settings) -> list[Paper]:
    return _ask_crossref({"query.title": title, "rows": 10}, settings)


def crossref_by_id(doi: str, settings: Settings) -> list[Paper]:
    reply = CROSSREF.look_up(settings, f"/works/{quote(doi)}", {"mailto": settings.text("email")})
    return [_crossref_paper(reply.data["message"])] if reply else []


def _ask_crossref(params: Params, settings: Settings) -> list[Paper]:
    email = settings.text("email")
    service = _CROSSREF_POLITE_LISTS if email else _CROSSREF_LISTS
    reply = service.ask(settings, "/works", {**params, "mailto": email})
    return [_crossref_paper(row) for row in reply.rows("message", "items")]


def _crossref_paper(row: LenientJson) -> Paper:
    doi = row["DOI"].text.lower()
    # `update-to` marks a notice about another paper, unless it points back at this one.
    updates = row["updated-by"].rows
    updates += [update for update in row["update-to"].rows if update["DOI"].text.lower() == doi]
    notices = dict.fromkeys(
        Notice(update["type"].text.lower(), update["DOI"].text.lower()) for update in updates
    )
    return Paper(
        title=": ".join(filter(None, (row["title"][0].plain, row["subtitle"][0].plain))) or doi,
        doi=doi,
        url=row["URL"].text,
        retracted=any(notice.type in _RETRACTION_NOTICES for notice in notices),
        authors=tuple(
            f"{author['given'].text} {author['family'].text}".strip() or author["name"].text
            for author in row["author"].rows
        ),
        published="-".join(
            f"{part.number:02}" for part in row["issued"]["date-parts"][0].rows if part.number
        ),
        venue=row["container-title"][0].plain,
        abstract=row["abstract"].plain.removeprefix("Abstract "),
        notices=tuple(notices),
    )


# arXiv.


def _diagnose_arxiv(reply: ServiceReply) -> FailureKind | None:
    # With an Accept header sent, a 406 is its way of throttling.
    return "throttled" if reply.status == 406 else None


ARXIV = Service(
    "arxiv", "https://export.arxiv.org", interval=3, one_connection=True, diagnose=_diagnose_arxiv
)
_ATOM_NAMESPACES = {"": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
_WITHDRAWN = re.compile(r"(?i)withdrawn\b|(this|the) \w+ (has been|is|was) withdrawn")


def arxiv_search(query: str, since: date | None, count: int, settings: Settings) -> list[Paper]:
    words = re.findall(r'"[^"]+"|\w+', query)
    # Every term must match, so stop words would only lose papers.
    terms = [f"all:{word}" for word in without_stop_words(words)]
    if not terms:
        return []
    if since:
        terms.append(f"submittedDate:[{since:%Y%m%d}0000 TO {now().year + 1}12312359]")
    return _ask_arxiv(
        {"search_query": " AND ".join(terms), "max_results": count, "sortBy": "relevance"}, settings
    )


def arxiv_by_title(title: str, settings: Settings) -> list[Paper]:
    words = " ".join(re.findall(r"\w+", title))
    return _ask_arxiv({"search_query": f'ti:"{words}"', "max_results": 10}, settings)


def arxiv_by_id(arxiv_id: str, settings: Settings) -> list[Paper]:
    papers = _ask_arxiv({"id_list": arxiv_id}, settings)
    # Each record's id is still an address here, which may end in a version.
    return [paper for paper in papers if f"/{arxiv_id}v" in f"{paper.arxiv_id}v"]


def _ask_arxiv(params: Params, settings: Settings) -> list[Paper]:
    body = ARXIV.ask(settings, "/api/query", params, headers={"Accept": "application/atom+xml"}).body
    try:
        feed = fromstring(body)
    except (ParseError, ValueError, LookupError):
        feed = None
    if feed is None or feed.tag != f"{{{_ATOM_NAMESPACES['']}}}feed":
        raise ServiceFailed("bad_reply", "The reply is not an Atom feed. Try again later.")
    return [_arxiv_paper(entry) for entry in feed.findall("entry", _ATOM_NAMESPACES)]


def _arxiv_paper(entry: Element) -> Paper:
    def text(path: str, node: Element = entry) -> str:
        return one_line(printable(node.findtext(path, "", _ATOM_NAMESPACES)))

    if "/api/errors" in text("id"):
        raise ServiceFailed("refused", f'It refused the request: "{text("summary")[:150]}". Check the query.')
    withdrawn = _WITHDRAWN.match(text("arxiv:comment")) or _WITHDRAWN.match(text("summary"))
    pdf = entry.find("link[@title='pdf']", _ATOM_NAMESPACES)
    return Paper(
        title=text("title"),
        doi=text("arxiv:doi").partition(" ")[0],
        open_url="" if pdf is None else pdf.get("href", ""),
        retracted=True if withdrawn else None,
        arxiv_id=text("id"),
        authors=tuple(text("name", author) for author in entry.findall("author", _ATOM_NAMESPACES)),
        published=text("published")[:10],
        abstract=text("summary"),
        notices=(Notice("withdrawal"),) if withdrawn else (),
    )


# Unpaywall, which knows where the open copy of a paper is.

UNPAYWALL = Service(
    "unpaywall",
    "https://api.unpaywall.org",
    advice={422: "Check that DEEPRESEARCH_EMAIL is a real address. If it is, wait and try again."},
)


def unpaywall_by_id(doi: str, settings: Settings) -> list[Paper]:
    if not (email := settings.text("email")):
        raise ServiceFailed("not_set_up", "It needs your email address. Set DEEPRESEARCH_EMAIL.")
    reply = UNPAYWALL.look_up(settings, f"/v2/{quote(doi)}", {"email": email})
    if not reply:
        return []
    row, best = reply.data, reply.data["best_oa_location"]
    paper = Paper(
        title=row["title"].plain or (doi if best else row["doi"].text),
        doi=doi,
        open_url=best["url_for_pdf"].text or best["url"].text,
        published=row["published_date"].text,
        venue=row["journal_name"].text,
    )
    return [paper]


# OpenAlex.

OPENALEX = Service("openalex", "https://api.openalex.org", keys=("OPENALEX_API_KEY",))
_OPENALEX_OPERATORS = re.compile(r"[,:|!?*~]")


def openalex_search(query: str, since: date | None, count: int, settings: Settings) -> list[Paper]:
    recent = since and f"from_publication_date:{since}"
    return _ask_openalex(
        {"search": _OPENALEX_OPERATORS.sub(" ", query), "per-page": count, "filter": recent}, settings
    )


def openalex_by_title(title: str, settings: Settings) -> list[Paper]:
    return _ask_openalex(
        {"filter": f"title.search:{_OPENALEX_OPERATORS.sub(' ', title)}", "per-page": 10}, settings
    )


def openalex_by_id(identifier: str, settings: Settings) -> list[Paper]:
    doi = identifier if is_doi(identifier) else ARXIV_DOI + identifier
    reply = OPENALEX.look_up(settings, f"/works/doi:{quote(doi)}")
    return [_openalex_paper(reply.data)] if reply else []


def _ask_openalex(params: Params, settings: Settings) -> list[Paper]:
    return [_openalex_paper(row) for row in OPENALEX.ask(settings, "/works", params).rows("results")]


def _openalex_paper(row: LenientJson) -> Paper:
    retracted = row["is_retracted"].value
    return Paper(
        title=row["title"].plain or row["display_name"].plain,
        doi=row["doi"].text,
        url=row["primary_location"]["landing_page_url"].text or row["id"].text,
        open_url=row["open_access"]["oa_url"].text,
        retracted=retracted if isinstance(retracted, bool) else None,
        authors=tuple(entry["author"]["display_name"].text for entry in row["authorships"].rows),
        published=row["publication_date"].text,
        venue=row["primary_location"]["source"]["display_name"].text,
        abstract=_openalex_abstract(row["abstract_inverted_index"]),
    )


def _openalex_abstract(index: LenientJson) -> str:
    """Rebuild the text from each word's positions. Sorting survives gaps in them."""
    words = index.value if isinstance(index.value, dict) else {}
    placed = sorted((at.number or 0, word) for word in words for at in index[word].rows)
    return LenientJson(" ".join(word for _, word in placed)).text


# Europe PMC, for the life sciences.

EUROPEPMC = Service("europepmc", "https://www.ebi.ac.uk")
_EUROPEPMC_OPERATORS = re.compile(r'[:()\[\]{}"\\?^~]')


def europepmc_search(query: str, since: date | None, count: int, settings: Settings) -> list[Paper]:
    words = _EUROPEPMC_OPERATORS.sub(" ", query)
    recent = f"({words}) AND FIRST_PDATE:[{since} TO {now().year + 1}-12-31]"
    return _ask_europepmc(recent if since else words, count, settings)


def europepmc_by_title(title: str, settings: Settings) -> list[Paper]:
    return _ask_europepmc(f'TITLE:"{_EUROPEPMC_OPERATORS.sub(" ", title)}"', 10, settings)


def europepmc_by_id(doi: str, settings: Settings) -> list[Paper]:
    return [paper for paper in _ask_europepmc(f'DOI:"{doi}"', 5, settings) if paper.doi.lower() == doi]


def _ask_europepmc(query: str, count: int, settings: Settings) -> list[Paper]:
    params = {"query": query, "format": "json", "resultType": "core", "pageSize": count}
    reply = EUROPEPMC.ask(settings, "/europepmc/webservices/rest/search", params)
    if reply.data["hitCount"].number == 0:
        return []
    return [_europepmc_paper(row) for row in reply.rows("resultList", "result")]


def _europepmc_paper(row: LenientJson) -> Paper:
    types = [kind.text for kind in row["pubTypeList"]["pubType"].rows] + row["pubType"].text.split(";")
    copies = [
        copy["url"].text
        for copy in row["fullTextUrlList"]["fullTextUrl"].rows
        if copy["availabilityCode"].text in ("OA", "F")  # Open access, or free to read.
    ]
    if row["isOpenAccess"].text == "Y" and row["pmcid"]:
        copies.append(f"https://europepmc.org/articles/{row['pmcid'].text}")
    return Paper(
        title=row["title"].plain.removesuffix("."),
        doi=row["doi"].text,
        url=row["id"].text and f"https://europepmc.org/article/{row['source'].text}/{row['id'].text}",
        open_url=copies[0] if copies else "",
        # It learns of retractions late, so its silence clears nothing.
        retracted=any(kind.strip().lower() == "retracted publication" for kind in types) or None,
        authors=tuple(row["authorString"].text.removesuffix(".").split(", ")),
        published=row["firstPublicationDate"].text,
        venue=row["journalInfo"]["journal"]["title"].text or row["journalTitle"].text,
        abstract=row["abstractText"].plain,
    )


# Semantic Scholar.


def _diagnose_semanticscholar(reply: ServiceReply) -> FailureKind | None:
    return "bad_key" if reply.status == 403 else None


SEMANTICSCHOLAR = Service(
    "semanticscholar",
    "https://api.semanticscholar.org",
    keys=("SEMANTIC_SCHOLAR_API_KEY", "S2_API_KEY"),
    key_header="x-api-key",
    interval=1,
    diagnose=_diagnose_semanticscholar,
)
_SEMANTICSCHOLAR_FIELDS = {
    "fields": "title,url,abstract,authors,venue,year,publicationDate,externalIds,openAccessPdf"
}


def semanticscholar_search(query: str, since: date | None, count: int, settings: Settings) -> list[Paper]:
    # A hyphenated term matches nothing there.
    params = {
        "query": query.replace("-", " "),
        "limit": count,
        "publicationDateOrYear": since and f"{since}:",
    }
    reply = SEMANTICSCHOLAR.ask(settings, "/graph/v1/paper/search", {**params, **_SEMANTICSCHOLAR_FIELDS})
    # An empty answer has no `data`.
    return (
        [] if reply.data["total"].number == 0 else [_semanticscholar_paper(row) for row in reply.rows("data")]
    )


def semanticscholar_by_title(title: str, settings: Settings) -> list[Paper]:
    reply = SEMANTICSCHOLAR.look_up(
        settings, "/graph/v1/paper/search/match", {"query": title, **_SEMANTICSCHOLAR_FIELDS}
    )
    return [_semanticscholar_paper(row) for row in reply.rows("data")] if reply else []


def semanticscholar_by_id(identifier: str, settings: Settings) -> list[Paper]:
    kind = "DOI" if is_doi(identifier) else "ARXIV"
    reply = SEMANTICSCHOLAR.look_up(
        settings, f"/graph/v1/paper/{kind}:{quote(identifier)}", _SEMANTICSCHOLAR_FIELDS
    )
    return [_semanticscholar_paper(reply.data)] if reply else []


def _semanticscholar_paper(row: LenientJson) -> Paper:
    page = row["paperId"].text and f"https://www.semanticscholar.org/paper/{row['paperId'].text}"
    return Paper(
        title=row["title"].text,
        doi=row["externalIds"]["DOI"].text,
        url=row["url"].text or page,
        open_url=row["openAccessPdf"]["url"].text,
        arxiv_id=row["externalIds"]["ArXiv"].text,
        authors=tuple(author["name"].text for author in row["authors"].rows),
        published=row["publicationDate"].text or row["year"].text,
        venue=row["venue"].text,
        abstract=row["abstract"].text,
    )


# Where sources disagree on a fact, the earlier one wins.
PAPER_SOURCES = (
    PaperSource(CROSSREF, crossref_search, crossref_by_title, by_doi=crossref_by_id, tracks_retractions=True),
    PaperSource(ARXIV, arxiv_search, arxiv_by_title, by_arxiv_id=arxiv_by_id),
    PaperSource(UNPAYWALL, by_doi=unpaywall_by_id),
    PaperSource(
        OPENALEX,
        openalex_search,
        openalex_by_title,
        by_doi=openalex_by_id,
        by_arxiv_id=openalex_by_id,
        tracks_retractions=True,
    ),
    PaperSource(
        EUROPEPMC, europepmc_search, europepmc_by_title, by_doi=europepmc_by_id, tracks_retractions=True
    ),
    PaperSource(
        SEMANTICSCHOLAR,
        semanticscholar_search,
        semanticscholar_by_title,
        by_doi=semanticscholar_by_id,
        by_arxiv_id=semanticscholar_by_id,
    ),
)
