"""A paper: its ids and its title, and how several sources' records of it become one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote, unquote

from deepresearch.base.urls import covers, is_web_url
from deepresearch.web.concurrent_calls import Skipped, rank_score
from deepresearch.web.service import ServiceFailed

ARXIV_DOI = "10.48550/arxiv."
_DOI = r"10\.\d{4,9}/[^\s\"]{1,300}"
_ARXIV = r"(\d{4}\.\d{4,5}|[a-z][a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v\d+)?"
# What publishers put after the DOI in a page's address.
_VIEW = re.compile(r"(?:[./](?:pdf|epdf|full|full-text|fulltext|abstract|html|meta))+/?$|/$")
_RETRACTED = re.compile(r"\s*(?:\[retracted\]|(?:retracted|withdrawn)(?: article)?\s*:)", re.IGNORECASE)


@dataclass(frozen=True)
class Notice:
    """What a publisher has said of a paper since: a correction, a retraction and so on."""

    type: str
    doi: str = ""


@dataclass(frozen=True)
class Paper:
    title: str
    doi: str = ""
    url: str = ""
    open_url: str = ""
    retracted: bool | None = None  # None where no source that tracks retractions gave a record.
    arxiv_id: str = ""
    authors: tuple[str, ...] = ()
    published: str = ""
    venue: str = ""
    abstract: str = ""
    notices: tuple[Notice, ...] = ()
    sources: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    same_title: tuple[str, ...] = ()  # Addresses of other papers with the title that was asked for.

    @property
    def journal_doi(self) -> str:
        """The DOI, unless it is the one that arXiv gives to every preprint."""
        return "" if arxiv_id_of(self.doi) else self.doi

    @cached_property
    def title_key(self) -> str:
        return title_key(self.title)


def paper_id(text: str) -> str | None:
    """Return the DOI or arXiv id, in lower case, that an address contains or that the text is.

    >>> paper_id("https://arxiv.org/pdf/2312.07559v2.pdf"), paper_id("doi:10.1000/ABC.")
    ('2312.07559', '10.1000/abc')
    """
    text = text.strip().lower()
    if re.fullmatch(r"(?:https?://|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/(?!\d{7}))\S+", text):
        identifier = _id_in_address(text)
    elif doi := re.fullmatch(rf"(?:doi:?\s*)?({_DOI})", unquote(text) if "/" not in text else text):
        identifier = doi[1].rstrip(".,;")
    else:
        arxiv = re.fullmatch(rf"(?:arxiv:?\s*)?{_ARXIV}", text)
        identifier = arxiv[1] if arxiv else ""
    # An id goes into a service's path, where ".." would lead to another record.
    if not identifier or not identifier.isprintable() or {".", "..", ""} & set(identifier.split("/")):
        return None
    return identifier if is_doi(identifier) else without_subject_class(identifier)


def without_subject_class(arxiv_id: str) -> str:
    """The subject class in an old id, as in math.GT/0309136, is no part of it."""
    return re.sub(r"\.[A-Za-z]{2}/", "/", arxiv_id)


def is_doi(identifier: str) -> bool:
    return identifier.startswith("10.")


def arxiv_id_of(identifier: str) -> str:
    """Return the arXiv id that an id is, or that arXiv's own DOI contains, or ""."""
    bare = identifier.removeprefix(ARXIV_DOI)
    return "" if is_doi(bare) else bare


def title_key(title: str) -> str:
    """Return a title without case, accents, spaces, punctuation or a publisher's "RETRACTED:"."""
    mark = _RETRACTED.match(title)
    letters = unicodedata.normalize("NFKD", title[mark.end() if mark else 0 :].replace("&", "and")).casefold()
    letters = re.sub(r"(?<=\d)\.(?=\d)", "point", re.sub("[\u0300-\u036f]", "", letters))
    return "".join(char for char in letters if unicodedata.category(char)[0] in "LMN" or char in "+#")


def clean_records(records: Sequence[Paper], source: str) -> list[Paper]:
    """Put a source's records in one form, without those that name no paper."""
    cleaned = (_clean_record(record, source) for record in records)
    papers = [paper for paper in cleaned if paper.title and paper.url]
    if records and not papers:
        raise ServiceFailed("bad_reply", "Its reply has no readable record. Try again later.")
    return papers


def combine(records: Sequence[Paper]) -> Paper:
    """Make one paper from records of it. For each fact, the first record that has it wins."""

    def first(name: str) -> str:
        values = (getattr(record, name) for record in records)
        return next((value for value in values if value), "")

    verdicts = [record.retracted for record in records if record.retracted is not None]
    paper = Paper(
        title=first("title"),
        doi=first("journal_doi") or first("doi"),
        url=first("url"),
        open_url=first("open_url"),
        retracted=any(verdicts) if verdicts else None,
        arxiv_id=first("arxiv_id"),
        authors=next((record.authors for record in records if record.authors), ()),
        published=first("published"),
        venue=first("venue"),
        abstract=first("abstract"),
        notices=tuple(dict.fromkeys(notice for record in records for notice in record.notices)),
        sources=tuple(dict.fromkeys(source for record in records for source in record.sources)),
    )
    return replace(paper, url=_address(paper))


def merge(lists: Mapping[str, Sequence[Paper]]) -> list[Paper]:
    """Join records by DOI, then arXiv id, then title, and order the papers by reciprocal rank."""
    records = [record for papers in lists.values() for record in papers]
    ranks = [rank for papers in lists.values() for rank in range(len(papers))]
    # A group lists the positions of the records of one paper.
    groups = [[at] for at in range(len(records))]

    def paper_of(group: list[int]) -> Paper:
        return combine([records[at] for at in sorted(group)])

    for name in ("journal_doi", "arxiv_id", "title_key"):
        joined: list[list[int]] = []
        by_key: dict[str, list[list[int]]] = {}
        for group in groups:
            keys = {getattr(records[at], name) for at in group} - {""}
            candidates = [other for key in sorted(keys) for other in by_key.get(key, ())]
            for target in candidates:
                if _may_be_same(paper_of(group), paper_of(target), name):
                    break
            else:
                target = []
                joined.append(target)
            target += group
            for key in keys:
                by_key.setdefault(key, []).append(target)
        groups = joined

    def score(group: list[int]) -> float:
        best = {records[at].sources: ranks[at] for at in sorted(group, reverse=True)}
        return sum(map(rank_score, best.values()))

    return [paper_of(group) for group in sorted(groups, key=score, reverse=True)]


def _may_be_same(a: Paper, b: Paper, shared: str) -> bool:
    if a.journal_doi and b.journal_doi:
        return a.journal_doi == b.journal_doi
    if shared != "title_key":
        return True
    # Many papers are called "Introduction", so a title alone must not outweigh ids or authors.
    names_a, names_b = _author_names(a), _author_names(b)
    other_authors = names_a and names_b and not names_a & names_b
    return not other_authors and not (a.arxiv_id and b.arxiv_id and a.arxiv_id != b.arxiv_id)


def _author_names(paper: Paper) -> set[str]:
    return {title_key(name) for name in re.findall(r"\w{2,}", " ".join(paper.authors))}


def _clean_record(record: Paper, source: str) -> Paper:
    doi = paper_id(record.doi) or ""
    arxiv_id = arxiv_id_of(paper_id(record.arxiv_id) or doi)
    open_url = record.open_url if is_web_url(record.open_url) else ""
    if arxiv_id and not open_url:
        open_url = f"https://arxiv.org/pdf/{arxiv_id}"
    paper = replace(
        record,
        doi=doi,
        arxiv_id=arxiv_id,
        open_url=open_url,
        retracted=bool(_RETRACTED.match(record.title)) or record.retracted,
        authors=tuple(filter(None, record.authors)),
        sources=(source,),
    )
    return replace(paper, url=_address(paper))


def _address(paper: Paper) -> str:
    if paper.journal_doi:
        return f"https://doi.org/{quote(paper.doi, safe='/():;')}"
    if paper.arxiv_id:
        return f"https://arxiv.org/abs/{paper.arxiv_id}"
    return paper.url if is_web_url(paper.url) else paper.open_url


def _id_in_address(url: str) -> str:
    path, _, query = url.partition("#")[0].partition("?")
    if covers("arxiv.org", url):
        arxiv = re.search(rf"/(?:abs|pdf|html)/{_ARXIV}(?:\.pdf)?/?$", path)
        return arxiv[1] if arxiv else ""
    for part in (path, *query.split("&")):
        if doi := re.search(rf"(?<=[/=:]){_DOI}", unquote(part).lower()):
            identifier = doi[0].rstrip("/.,;") if covers("doi.org", url) else _VIEW.sub("", doi[0])
            # bioRxiv and medRxiv number their versions in the address only.
            return (
                re.sub(r"(?<=\d)v\d+$", "", identifier) if identifier.startswith("10.1101/") else identifier
            )
    return ""
