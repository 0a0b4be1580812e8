"""Stack Exchange's questions, Hacker News's threads and arXiv's abstracts."""

from __future__ import annotations

from msgspec.structs import replace

from deepresearch.base.text import counted
from deepresearch.model.page import Page
from deepresearch.web.apis.client import ApiClient, not_found, record
from deepresearch.web.apis.draft import PageDraft, on_day
from deepresearch.web.lenient_json import LenientJson, day
from deepresearch.web.papers.paper import without_subject_class
from deepresearch.web.papers.sources import arxiv_by_id
from deepresearch.web.search.sources import HACKER_NEWS_ITEM, stack_exchange_posts
from deepresearch.web.service import ServiceFailed

MAX_ANSWERS = 100
MAX_COMMENTS = 1000


def read_question(client: ApiClient, host: str, number: str, slug: str = "") -> Page:
    path = f"/2.3/questions/{number}"
    question = _single_post(client, host, path, f"question {number}")
    route = client.address(path, {"site": _site(host), "filter": "withbody"})
    title = question["title"].plain or f"Question {number}"
    url = f"https://{host}/questions/{number}{slug}"
    draft = PageDraft(url, title, route, published=day(question["creation_date"]))
    if tags := [tag.text for tag in question["tags"].rows]:
        draft.line(f"Question {number}: tags {', '.join(tags)}")
    if question["closed_reason"]:
        draft.line(f"Question {number}: closed ({question['closed_reason'].plain})")
    _write_post(draft, "Question", question)
    _write_answers(draft, client, host, number, question["answer_count"].number)
    return draft.page()


def read_answer(client: ApiClient, host: str, number: str) -> Page:
    """Give the whole thread, as the answer's address does in a browser."""
    answer = _single_post(client, host, f"/2.3/answers/{number}", f"answer {number}")
    if answer["question_id"].number is None:
        raise ServiceFailed("bad_reply", "Its reply does not name the answer's question. Try again later.")
    thread = client.page(read_question, host=host, number=str(answer["question_id"].number))
    return replace(thread, url=f"https://{host}/a/{number}")


def read_thread(client: ApiClient, number: str) -> Page:
    """Read a story or a comment on Hacker News, with its replies."""
    path = f"/api/v1/items/{number}"
    item = record(client.get(f"item {number}", path), "id")
    subject, kind = f"Hacker News item {number}", "Story" if item["title"].text else "Comment"
    title = item["title"].text or subject
    draft = PageDraft(
        f"{HACKER_NEWS_ITEM}{number}", title, client.address(path), published=day(item["created_at"])
    )
    comments = _comments(item)
    if item["points"].number is not None:
        draft.line(f"{subject}: {counted(item['points'].number, 'point')}")
    cut = f", of which the first {MAX_COMMENTS:,} are shown" if len(comments) > MAX_COMMENTS else ""
    draft.line(f"{subject}: {counted(len(comments), 'comment')}{cut}")
    if item["url"].text:
        draft.line(f"{subject}: links to {item['url'].text}")
        draft.link(item["url"].text, title)
    if item["story_id"].text not in ("", number):
        draft.link(f"{HACKER_NEWS_ITEM}{item['story_id'].text}", "The whole thread")
    draft.heading(f"{kind} by {_commenter(item)}{on_day(item['created_at'])}")
    draft.html(item["text"].raw)
    for comment, parent in comments[:MAX_COMMENTS]:
        reply = "" if parent is item else f", in reply to {_commenter(parent)}"
        draft.heading(f"Comment by {_commenter(comment)}{on_day(comment['created_at'])}{reply}")
        draft.html(comment["text"].raw)
    return draft.page()


def read_abstract(client: ApiClient, number: str) -> Page:
    """Read a paper's page on arXiv."""
    asked = without_subject_class(number)
    papers = [paper for paper in arxiv_by_id(asked, client.settings) if paper.title]
    if not papers:
        raise not_found(f"paper {number}")
    paper, subject = papers[0], f"arXiv {number}"
    route = client.address("/api/query", {"id_list": asked})
    draft = PageDraft(f"https://arxiv.org/abs/{number}", paper.title, route, published=paper.published)
    if paper.retracted:
        draft.line(f"{subject}: withdrawn")
    if paper.authors:
        draft.line(f"{subject}: by {', '.join(paper.authors)}")
    if paper.published:
        draft.line(f"{subject}: first submitted on {paper.published}")
    if paper.doi:
        draft.line(f"{subject}: published with the DOI {paper.doi}")
    draft.heading("Abstract")
    draft.line(paper.abstract)
    draft.link(f"https://arxiv.org/pdf/{asked}", "The whole paper (PDF)")
    return replace(draft.page(), doi=paper.doi.lower())


def _write_answers(draft: PageDraft, client: ApiClient, host: str, number: str, total: int | None) -> None:
    path = f"/2.3/questions/{number}/answers"
    params = {"site": _site(host), "sort": "votes", "order": "desc", "pagesize": MAX_ANSWERS}
    try:
        answers = [] if total == 0 else stack_exchange_posts(path, params, client.settings)
    except ServiceFailed:
        draft.heading("Answers")
        draft.gap(f"Question {number}: its answers are left out, since the API did not give them")
        return
    for answer in sorted(answers, key=lambda answer: not answer["is_accepted"]):
        _write_post(draft, "Accepted answer" if answer["is_accepted"] else "Answer", answer)
    draft.heading("About this copy")
    total = max(total or 0, len(answers))
    draft.line(f"Question {number}: {len(answers):,} of {counted(total, 'answer')} shown, without comments")


def _write_post(draft: PageDraft, kind: str, post: LenientJson) -> None:
    """The posts' licence asks that the author be named."""
    author = post["owner"]["display_name"].plain or "a deleted user"
    details = [f"{kind} by {author}{on_day(post['creation_date'])}"]
    if day(post["last_edit_date"]):
        details.append(f"edited{on_day(post['last_edit_date'])}")
    if post["score"].text:
        details.append(f"score {post['score'].text}")
    if post["content_license"].text:
        details.append(f"text under {post['content_license'].text}")
    draft.heading(", ".join(details))
    draft.html(post["body"].raw)


def _single_post(client: ApiClient, host: str, path: str, what: str) -> LenientJson:
    posts = stack_exchange_posts(path, {"site": _site(host)}, client.settings)
    if not posts:
        raise not_found(f"{what} on {host}")
    if not posts[0]["body"].text:
        raise ServiceFailed("bad_reply", "Its reply does not include the post's text. Try again later.")
    return posts[0]


def _site(host: str) -> str:
    """Return the API's name for a site.

    >>> _site("stackoverflow.com"), _site("unix.stackexchange.com"), _site("mathoverflow.net")
    ('stackoverflow', 'unix', 'mathoverflow.net')
    """
    return host.removesuffix(".com").removesuffix(".stackexchange")


def _comments(item: LenientJson) -> list[tuple[LenientJson, LenientJson]]:
    """Return each comment with its parent, in reading order. A deleted one may still have replies."""
    comments = []
    waiting = [(child, item) for child in reversed(item["children"].rows)]
    while waiting:
        comment, parent = waiting.pop()
        if comment["text"].text:
            comments.append((comment, parent))
        waiting += [(child, comment) for child in reversed(comment["children"].rows)]
    return comments


def _commenter(item: LenientJson) -> str:
    return item["author"].text or "a deleted user"
