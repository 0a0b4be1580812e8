"""Reading the Wayback Machine's latest copy of a page."""

from __future__ import annotations

import re
from datetime import date

import msgspec
from httpx import URL
from msgspec.structs import replace

from deepresearch.base.errors import RequestFailed
from deepresearch.extract.error_pages import status_failure
from deepresearch.model.page import Page
from deepresearch.web.download import Download
from deepresearch.web.extraction import read_in_time
from deepresearch.web.guard import Guard, web_url
from deepresearch.web.http import HttpResponse

WAYBACK = "https://archive.org"


class _Snapshot(msgspec.Struct):
    url: str
    timestamp: str
    available: bool = True
    status: str | int = "200"


class _Availability(msgspec.Struct):
    archived_snapshots: dict[str, _Snapshot]


def read_wayback(url: URL, guard: Guard) -> Page:
    service = guard.settings.service_url("wayback", WAYBACK)
    download = Download(
        Guard(guard.settings, "" if service == WAYBACK else service), obey_robots=False, may_retry=False
    )
    snapshot = _latest_snapshot(download, service, url)
    # A copy is read from the service that listed it, so a private URL never goes on to the public archive.
    home = web_url("https://web.archive.org" if service == WAYBACK else service)
    copy = web_url(snapshot.url, home)
    if service == WAYBACK or copy.host.endswith("archive.org"):
        copy = home.copy_with(raw_path=copy.raw_path)
    # "id_" asks for the page as it was sent, without the archive's toolbar and links.
    response = download.get(
        web_url(str(copy).replace(f"/{snapshot.timestamp}/", f"/{snapshot.timestamp}id_/", 1))
    )
    if response.status == 404:
        response = download.get(copy)
    content_type = response.headers.get("content-type", "")
    page = read_in_time(_archive_body(response), str(url), content_type, guard.settings, download.deadline)
    # The archive may redirect to a copy from another day.
    served = re.search(r"/(\d{14})(id_)?/", response.url.path)
    try:
        day = date.fromisoformat((served[1] if served else snapshot.timestamp)[:8])
    except ValueError:
        raise RequestFailed("bad_reply", "The archive's copy has no date.") from None
    return replace(page, rung="wayback", archived_at=day.isoformat())


def _latest_snapshot(download: Download, service: str, url: URL) -> _Snapshot:
    # The archive often lists nothing for an address that it does list without the scheme.
    for spelling in (str(url), str(url).partition("://")[2]):
        response = download.get(web_url(f"{service}/wayback/available").copy_add_param("url", spelling))
        try:
            snapshot = msgspec.json.decode(
                _archive_body(response), type=_Availability
            ).archived_snapshots.get("closest")
        except (msgspec.DecodeError, UnicodeError):
            raise RequestFailed("bad_reply", "The archive's reply can't be read.") from None
        if snapshot and snapshot.available and str(snapshot.status) == "200":
            return snapshot
    raise RequestFailed("not_archived", "The archive offers no copy.")


def _archive_body(response: HttpResponse) -> bytes:
    if status_failure(response.status, response.url.host):
        raise RequestFailed("archive_failed", f"The archive answered HTTP {response.status}.")
    return response.body
