"""GitHub's repositories, files, releases, issues and pull requests."""

from __future__ import annotations

import math
import re
from base64 import b64decode
from dataclasses import replace
from urllib.parse import quote, unquote

from msgspec import structs

from deepresearch.base.encoding import decode_page
from deepresearch.base.errors import RequestFailed
from deepresearch.base.text import counted, one_line, printable
from deepresearch.model.page import Page
from deepresearch.web.apis import ecosystems
from deepresearch.web.apis.client import ApiClient, both_failed, not_found, record
from deepresearch.web.apis.draft import PageDraft, on_day
from deepresearch.web.extraction import read_in_time
from deepresearch.web.http import reworded
from deepresearch.web.lenient_json import LenientJson, day
from deepresearch.web.service import ServiceFailed, ServiceReply

SITE = "https://github.com"
RAW_SITE = "https://raw.githubusercontent.com"
REPO_NAME = r"[\w-]+/(?!\.\.?(?:/|$))[\w.-]+?"
RELEASES_PER_PAGE = 10  # As on the site, so that a page's number means the same there.
COMMENTS_PER_PAGE = 100
_ROLES = ("owner", "member", "collaborator", "contributor")
_CAUSES = {
    "quota_spent": "the hourly limit of GitHub's API is used up",
    "throttled": "GitHub's API is throttling requests",
    "bad_key": "GitHub turned the token down",
}


def read_facts(client: ApiClient, repo: str) -> Page:
    """Take two calls and leave the README out, so that 30 repositories fit in an hour with no token."""
    try:
        facts = _public_record(client, repo)
    except ServiceFailed as failure:
        return _facts_from_mirror(client, repo, failure)
    name = facts["full_name"].text
    draft = PageDraft(f"{SITE}/{repo}", name, client.address(f"/repos/{repo}"))
    ecosystems.write_repository(draft, facts, facts["license"]["spdx_id"].text)
    try:
        release = client.look_up(f"/repos/{_current_name(name, repo)}/releases/latest")
        if release:
            ecosystems.write_latest_release(draft, name, record(release, "tag_name"))
            draft.link(f"{draft.url}/releases", "Releases")
        else:
            draft.line(f"{name}: no release on GitHub, though it may have tags")
    except ServiceFailed as failure:
        _release_from_mirror(draft, client, failure)
    return draft.page()


def read_repository(client: ApiClient, repo: str) -> Page:
    """Add the README to the facts, which takes one more call."""
    draft = PageDraft.continuing(client.page(read_facts, repo=repo))
    try:
        reply = client.look_up(f"/repos/{_current_name(draft.title, repo)}/readme")
        if reply:
            _write_readme(draft, reply)
    except ServiceFailed as failure:
        address = f"{RAW_SITE}/{repo}/HEAD/README.md"
        draft.gap(f"{draft.title}: the README is left out, since {_cause(failure)}. Try {address}")
        draft.link(address, "README")
    return draft.page()


def read_path(client: ApiClient, repo: str, ref: str, path: str = "") -> Page:
    """Read a file, or list a folder. `ref` and `path` are spelt as in an address."""
    api_path, params = f"/repos/{repo}/contents/{path}".rstrip("/"), {"ref": unquote(ref)}
    name = one_line(printable(unquote(f"{repo}: {path or 'files'} at {ref}")), 200)
    url, route = f"{SITE}/{repo}/blob/{ref}/{path}", client.address(api_path, params)
    try:
        _require_public(client, repo)
        reply = client.get(
            f"such path in {repo} at {unquote(ref)} (HEAD stands for its default branch)", api_path, params
        )
        if isinstance(reply.data.value, list):
            draft = PageDraft(f"{SITE}/{repo}/tree/{ref}/{path}".rstrip("/"), name, route)
            return _folder(reply.rows(), repo, ref, draft)
        content = _content(reply)
    except ServiceFailed as failure:
        message = f"{failure.message} A file can also be fetched at {RAW_SITE}/{repo}/{ref}/{path}"
        raise reworded(failure, message) from None
    page = read_in_time(content, url, "", client.settings)
    return structs.replace(page, title=name, rung="api", route=route)


def read_releases(client: ApiClient, repo: str, page: str = "1") -> Page:
    _require_public(client, repo)
    path, params = f"/repos/{repo}/releases", {"per_page": str(RELEASES_PER_PAGE), "page": page}
    releases = client.get(f"public repository {repo}", path, params).rows()
    first_page = f"{SITE}/{repo}/releases"
    url = first_page if page == "1" else f"{first_page}?page={page}"
    draft = PageDraft(url, f"Releases of {repo}", client.address(path, params))
    if not releases:
        where = "GitHub, though it may have tags" if page == "1" else f"page {page}"
        draft.line(f"{repo}: no release on {where}")
    if len(releases) >= RELEASES_PER_PAGE:
        older = f"{first_page}?page={int(page) + 1}"
        draft.line(f"{repo}: older releases may be at {older}")
        draft.link(older, "Older releases")
    for release in releases:
        # A token may show drafts, which the public can't see.
        if not release["draft"]:
            _write_release(draft, repo, release)
    return draft.page()


def read_release(client: ApiClient, repo: str, tag: str = "") -> Page:
    """Read the release with a tag, or else the latest."""
    _require_public(client, repo)
    path = f"/repos/{repo}/releases/" + (f"tags/{tag}" if tag else "latest")
    release = record(client.get(f"such release of {repo}", path), "tag_name")
    url = f"{SITE}/{repo}/releases/" + (f"tag/{tag}" if tag else "latest")
    title = f"Release {release['tag_name'].text} of {repo}"
    draft = PageDraft(url, title, client.address(path), published=day(release["published_at"]))
    if not tag:
        ecosystems.write_latest_release(draft, repo, release)
    _write_release(draft, repo, release)
    return draft.page()


def read_issue(client: ApiClient, repo: str, number: str) -> Page:
    """Read an issue or a pull request, which the API serves at one path."""
    _require_public(client, repo)
    path = f"/repos/{repo}/issues/{number}"
    issue = record(client.get(f"issue {number} in {repo}", path), "title")
    home = _current_name(issue["repository_url"].text.rpartition("/repos/")[2], repo)
    if home != repo:
        # The API followed an issue that was moved, perhaps into a private repository.
        _require_public(client, home)
        repo, number = home, str(issue["number"].number or number)
        path = f"/repos/{repo}/issues/{number}"
    kind, folder = ("pull request", "pull") if issue["pull_request"] else ("issue", "issues")
    subject, url = f"{repo} {kind} #{number}", f"{SITE}/{repo}/{folder}/{number}"
    title = f"{issue['title'].text} ({subject})"
    draft = PageDraft(url, title, client.address(path), published=day(issue["created_at"]))
    draft.line(f"{subject}: {_state(issue)}")
    if labels := [label["name"].text for label in issue["labels"].rows]:
        draft.line(f"{subject}: labels {', '.join(labels)}")
    if issue["pull_request"]:
        draft.line(f"{subject}: its changes and its reviews are not shown")
    draft.heading(f"Opened by {_author(issue)}{on_day(issue['created_at'])}")
    draft.markdown(issue["body"].raw)
    try:
        _write_comments(draft, client, f"{path}/comments", issue["comments"].number)
    except RequestFailed as failure:
        draft.heading("Comments that are left out")
        draft.gap(f"{subject}: further comments could not be read, since {_cause(failure)}")
    return draft.page()


def _write_readme(draft: PageDraft, reply: ServiceReply) -> None:
    text = decode_page(_content(reply), "text/plain; charset=utf-8")
    base = reply.data["html_url"].text or f"{draft.url}/blob/HEAD/README.md"
    draft.heading(f"README of {draft.title}")
    if base.lower().endswith((".md", ".markdown")):
        draft.markdown(text, base, keep_breaks=False)
    else:
        draft.plain(text, base)


def _folder(entries: list[LenientJson], repo: str, ref: str, draft: PageDraft) -> Page:
    for entry in entries:
        kind, view = ("folder", "tree") if entry["type"].text == "dir" else ("file", "blob")
        draft.line(f"{repo}: {kind} {entry['path'].text}")
        draft.link(f"{SITE}/{repo}/{view}/{ref}/{quote(entry['path'].text)}", entry["name"].text)
    return draft.page()


def _write_release(draft: PageDraft, repo: str, release: LenientJson) -> None:
    tag, name = release["tag_name"].text, release["name"].text
    draft.heading(f"{repo} {tag}" if name in ("", tag) else f"{repo} {tag}: {name}")
    kind = "pre-release published" if release["prerelease"] else "released"
    draft.line(f"{repo} {tag}: {kind}{on_day(release['published_at'])}")
    draft.markdown(release["body"].raw)
    if assets := [asset["name"].text for asset in release["assets"].rows]:
        draft.heading(f"Downloads of {repo} {tag}")
        draft.line(f"{repo} {tag}: files {', '.join(assets)}")


def _state(issue: LenientJson) -> str:
    if issue["pull_request"]["merged_at"]:
        return f"merged{on_day(issue['pull_request']['merged_at'])}"
    if issue["state"].text != "closed":
        return issue["state"].text or "state unknown"
    reason = issue["state_reason"].text.replace("_", " ")
    return "closed" + (f" as {reason}" if reason else "") + on_day(issue["closed_at"])


def _write_comments(draft: PageDraft, client: ApiClient, path: str, total: int | None) -> None:
    """Take up to three pages. Of a longer thread, the end matters more than the middle."""
    last = 1 if total is None else math.ceil(total / COMMENTS_PER_PAGE)
    for page in range(1, last + 1) if last <= 3 else (1, last - 1, last):
        if last > 3 and page == last - 1:
            draft.heading("Comments that are left out")
            draft.line(f"Here the thread has {counted((last - 3) * COMMENTS_PER_PAGE, 'more comment')}.")
        reply = client.get("comments", path, {"per_page": COMMENTS_PER_PAGE, "page": page})
        for comment in reply.rows():
            draft.heading(f"Comment by {_author(comment)}{on_day(comment['created_at'])}")
            draft.markdown(comment["body"].raw)


def _author(post: LenientJson) -> str:
    name, role = post["user"]["login"].text or "a deleted user", post["author_association"].text.lower()
    return f"{name} ({role})" if role in _ROLES else name


def _require_public(client: ApiClient, repo: str) -> None:
    """With no token, a private repository is not found anyway, and the call is saved."""
    if client.service.key(client.settings):
        _public_record(client, repo)


def _public_record(client: ApiClient, repo: str) -> LenientJson:
    facts = record(client.get(f"public repository {repo}", f"/repos/{repo}"), "full_name")
    # A token may open private repositories, which an agent that reaches the web must not read.
    if facts["private"]:
        raise not_found(f"public repository {repo}")
    return facts


def _current_name(reported: str, asked: str) -> str:
    """A renamed repository answers under its old name too, but each redirect counts as a call."""
    is_renamed = reported.lower() != asked.lower() and re.fullmatch(REPO_NAME, reported, re.ASCII)
    return reported if is_renamed else asked


def _mirrored(client: ApiClient, repo_url: str) -> Page:
    return replace(client, service=ecosystems.REPOS).page(ecosystems.read_repository, url=repo_url)


def _facts_from_mirror(client: ApiClient, repo: str, failure: ServiceFailed) -> Page:
    try:
        draft = PageDraft.continuing(_mirrored(client, f"{SITE}/{repo}"))
    except RequestFailed as second:
        raise both_failed(failure, "the mirror at ecosyste.ms", second) from None
    draft.gap(f"The mirror was asked because {_cause(failure)}.")
    return draft.page()


def _release_from_mirror(draft: PageDraft, client: ApiClient, failure: ServiceFailed) -> None:
    try:
        release = _mirrored(client, draft.url).facts.get("repo.release")
    except RequestFailed:
        release = None
    if release:
        draft.line(release.line)
        draft.facts["repo.release"] = release
        draft.gap(f"The mirror was asked for the release because {_cause(failure)}.")
    else:
        draft.gap(f"{draft.title}: the latest release is left out, since {_cause(failure)}")


def _cause(failure: RequestFailed) -> str:
    """The failure's own message has a time, which would make each copy of the page differ."""
    return _CAUSES.get(failure.code, "GitHub's API gave no usable answer")


def _content(reply: ServiceReply) -> bytes:
    """Return a file's bytes. Above a megabyte, GitHub sends the record without them."""
    content = reply.data["content"].value
    if not isinstance(content, str) or reply.data["encoding"].text == "none":
        raise ServiceFailed(
            "bad_reply", "Its reply does not include the file, which may be too large for it."
        )
    try:
        return b64decode(content)
    except ValueError:
        raise ServiceFailed("bad_reply", "Its reply has a damaged file. Try again later.") from None
