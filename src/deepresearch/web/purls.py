"""Package URLs (purls), and which purl to try in place of a registry's page."""

from __future__ import annotations

import re

from deepresearch.base.urls import path_of

_NAME = r"(?P<name>[\w.-]+)"
_VERSION = r"(?:/(?:v/|versions/)?v?\d[^/]*)?"
# A registry is known by the shape of its paths, which its mirrors share.
_SHAPES = (
    (rf"/project/{_NAME}{_VERSION}", "pypi"),
    (rf"/pypi/{_NAME}{_VERSION}(?:/json)?", "pypi"),
    (rf"/package/(?P<name>(?:@[\w.-]+/)?[\w.-]+){_VERSION}", "npm"),
    (rf"(?:/api/v1)?/crates/{_NAME}{_VERSION}", "cargo"),
    (rf"/gems/{_NAME}{_VERSION}", "gem"),
    (rf"/artifact/(?P<name>[\w.-]+/[\w.-]+){_VERSION}", "maven"),
    (r"/(?P<name>github\.com/[\w.-]+/[\w.-]+(?:/v\d+)?)(?:@[^/]+)?", "golang"),
    (rf"/packages/{_NAME}{_VERSION}", "TYPE"),
    (r"/packages/(?P<name>[\w.-]+/[\w.-]+)", "composer"),
)


def without_version(purl: str) -> str:
    """Return a purl in one spelling, without its version.

    >>> without_version("PKG:NPM/@acme/db@1.2#lib")
    'pkg:npm/%40acme/db'
    """
    package, mark, qualifiers = purl.partition("#")[0].partition("?")
    kind, _, name = package.partition(":")[2].strip("/").partition("/")
    name = re.sub(r"(?<=[^/])@.*", "", name).replace("@", "%40")
    return f"pkg:{kind.lower()}/{name}{mark}{qualifiers}"


def purl_advice(url: str) -> str | None:
    """Return a sentence that names the purl to try for a package's page, or None for another address."""
    for shape, kind in _SHAPES:
        if match := re.fullmatch(shape, path_of(url)):
            purl = f"pkg:{kind}/{match['name'].replace('@', '%40')}"
            types = ", where TYPE is its registry's, such as nuget, hex or pub" if kind == "TYPE" else ""
            return f"If this is a package's page, fetch {purl} for its version, licence and downloads{types}."
    return None
