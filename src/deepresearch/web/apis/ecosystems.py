"""Packages of every registry, and repositories of every forge, from the mirrors at ecosyste.ms.

GitHub gives a repository's facts under the same keys as its mirror, so the lines for both are written here.
"""

from __future__ import annotations

from urllib.parse import quote

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from deepresearch.base.errors import RequestFailed
from deepresearch.base.text import counted
from deepresearch.base.urls import is_web_url
from deepresearch.model.page import Page
from deepresearch.web.apis.client import ApiClient, not_found, record
from deepresearch.web.apis.draft import PageDraft
from deepresearch.web.lenient_json import LenientJson, day
from deepresearch.web.service import Service

PACKAGES = Service("ecosystems_packages", "https://packages.ecosyste.ms")
REPOS = Service("ecosystems_repos", "https://repos.ecosyste.ms")
_PERIODS = {"last-month": "in the last month", "last-week": "in the last week", "total": "in total"}
_CREDIT = "These figures are from ecosyste.ms, under CC BY-SA."
_NO_LICENCE = ("", "noassertion", "other", "unknown")


def read_package(client: ApiClient, purl: str) -> Page:
    path, params = "/api/v1/packages/lookup", {"purl": purl}
    packages = [row for row in client.get(f"package {purl}", path, params).rows() if row["name"].text]
    if not packages:
        raise not_found(f"package {purl}")
    # Several registries may serve one type, and a purl means the default one.
    package = next((row for row in packages if row["registry"]["default"]), packages[0])
    route, home = client.address(path, params), package["registry_url"].text
    title = f"{package['name'].text} ({purl})"
    draft = PageDraft(home if is_web_url(home) else route, title, route, purl=purl)
    draft.synced = day(package["last_synced_at"])
    _write_package(draft, package)
    draft.line(_CREDIT)
    return draft.page()


def _write_package(draft: PageDraft, package: LenientJson) -> None:
    name = package["name"].text
    version, released = package["latest_release_number"].text, day(package["latest_release_published_at"])
    latest = f"{name} {version}".strip()
    if package["description"].text:
        draft.line(f"{name}: {package['description'].text}")
    draft.version("package.version", version, f"{name}: latest version {version}")
    draft.fact("package.released", released, f"{latest}: released on {released}")
    # The list doesn't say whether one of the licences applies or all do.
    licences = ", ".join(row.text for row in package["normalized_licenses"].rows if _known_licence(row.text))
    draft.fact("package.licence", licences, f"{latest}: licence {licences}")
    if (count := package["downloads"].number) is not None:
        period = package["downloads_period"].text
        during = _PERIODS.get(period, f"in the period {period}" if period else "in an unstated period")
        draft.fact("package.downloads", count, f"{name}: {counted(count, 'download')} {during}")
    if (count := package["dependent_packages_count"].number) is not None:
        draft.fact("package.dependents", count, f"{name}: {counted(count, 'dependent package')}")
    if (count := package["dependent_repos_count"].number) is not None:
        draft.dated_line(f"{name}: {counted(count, 'dependent repository', 'dependent repositories')}")
    if advisories := package["advisories"].rows:
        listed = counted(len(advisories), "security advisory", "security advisories")
        draft.dated_line(f"{name}: {listed}, counting every version")
    if package["status"].text:
        draft.dated_line(f"{name}: status {package['status'].text}")
    for key, label in (("repository_url", "repository"), ("homepage", "home page")):
        if package[key].text:
            draft.line(f"{name}: {label} {package[key].text}")
            draft.link(package[key].text, label)


def read_repository(client: ApiClient, url: str) -> Page:
    path, params = "/api/v1/repositories/lookup", {"url": url}
    repo = record(client.get(f"repository at {url}", path, params), "full_name")
    name = repo["full_name"].text
    draft = PageDraft(url, name, client.address(path, params))
    draft.synced = day(repo["last_synced_at"])
    write_repository(draft, repo, _spdx(repo["license"].text))
    try:
        release = _latest_release(client, repo["host"]["name"].text or "GitHub", name)
    except RequestFailed:
        draft.gap(f"{name}: the latest release could not be read")
    else:
        draft.synced = day(release["last_synced_at"]) or draft.synced
        write_latest_release(draft, name, release)
    draft.line(_CREDIT)
    return draft.page()


def write_repository(draft: PageDraft, repo: LenientJson, licence: str) -> None:
    name, pushed, language = repo["full_name"].text, day(repo["pushed_at"]), repo["language"].text
    if repo["description"].text:
        draft.line(f"{name}: {repo['description'].text}")
    for fact, key, noun in (
        ("repo.stars", "stargazers_count", "star"),
        ("repo.forks", "forks_count", "fork"),
    ):
        if (count := repo[key].number) is not None:
            draft.fact(fact, count, f"{name}: {counted(count, noun)}")
    if (count := repo["open_issues_count"].number) is not None:
        draft.dated_line(f"{name}: {count:,} open issues and pull requests")
    if isinstance(archived := repo["archived"].value, bool):
        draft.fact("repo.archived", archived, f"{name}: {'archived' if archived else 'not archived'}")
    draft.fact("repo.pushed", pushed, f"{name}: last push on {pushed}")
    if created := day(repo["created_at"]):
        draft.line(f"{name}: created on {created}")
    draft.fact("repo.licence", _known_licence(licence), f"{name}: licence {licence}")
    if not _known_licence(licence):
        draft.line(f"{name}: the licence was not recognised, so read the repository's own files for it")
    draft.fact("repo.language", language, f"{name}: main language {language}")
    if topics := [topic.text for topic in repo["topics"].rows]:
        draft.line(f"{name}: topics {', '.join(topics)}")
    if homepage := repo["homepage"].text:
        draft.line(f"{name}: home page {homepage}")
        draft.link(homepage, "Home page")


def write_latest_release(draft: PageDraft, name: str, release: LenientJson) -> None:
    tag, published = release["tag_name"].text, day(release["published_at"])
    when = f", published on {published}" if published else ""
    draft.version("repo.release", tag, f"{name}: latest release {tag}{when}")


def _known_licence(name: str) -> str:
    """Return a licence's name, or "" for the words that stand for one that wasn't recognised."""
    return "" if name.lower() in _NO_LICENCE else name


def _latest_release(client: ApiClient, host: str, name: str) -> LenientJson:
    path = f"/api/v1/hosts/{quote(host, safe='')}/repositories/{quote(name, safe='')}/releases"
    reply = client.look_up(path)
    finished = [row for row in (reply.rows() if reply else []) if not row["draft"] and not row["prerelease"]]
    return max(finished, key=lambda row: row["published_at"].text, default=LenientJson(None))


def _spdx(key: str) -> str:
    """The mirror writes `apache-2.0` where GitHub has `Apache-2.0`, and a column needs one spelling."""
    try:
        return canonicalize_license_expression(key)
    except InvalidLicenseExpression:
        return key
