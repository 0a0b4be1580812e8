"""A repository's and a package's facts, as the columns that need no model get them."""

import random
from datetime import timedelta

import pytest

from deepresearch.base.errors import RequestFailed
from deepresearch.gate.cells import CheckContext, check_cell
from deepresearch.model.cell import Source
from deepresearch.model.plan import FACT_TYPES, Field
from deepresearch.web.fetch import fetch, fetch_facts
from support.apis import release
from support.network import failure
from support.site import Reply

REPO_FACTS = {
    "repo.stars": 1200,
    "repo.forks": 80,
    "repo.archived": False,
    "repo.pushed": "2026-10-05",
    "repo.licence": "Apache-2.0",
    "repo.language": "Python",
    "repo.release": "v3.1.0",
}
RELEASES = [
    release("v4.0.0rc1", "2026-10-01", prerelease=True),
    release("v3.1.0"),
    release("v3.0", "2025-01-01"),
]


def admitted(page, item="Acme"):
    """Return each fact's value as the gate stores it, given the fact's line as the quote."""
    source = Source(url=page.url, page="0" * 16, fetched_at=page.fetched_at)
    grounds = CheckContext((item,), lambda url: (source, page.text), None, ())
    values = {}
    for name, fact in page.facts.items():
        assert fact.line in page.text.splitlines()
        cell = {"value": fact.value, "evidence": [{"url": page.url, "quote": fact.line}]}
        values[name] = check_cell(Field("column", type=FACT_TYPES[name]), cell, grounds).value
    return values


def refusal(address, settings):
    with pytest.raises(RequestFailed) as caught:
        fetch_facts(address, settings())
    return caught.value


def test_a_repositorys_facts_pass_the_gate_and_cite_the_human_address(github, settings):
    url = github.add("acme/db", licence="Apache-2.0", releases=RELEASES)
    page = fetch_facts(url, settings())
    assert admitted(page) == REPO_FACTS
    assert (page.url, page.route, page.rung) == (url, github.url("/repos/acme/db"), "api")
    assert page.facts["repo.stars"].line == "acme/db: 1,200 stars"


def test_a_packages_facts_pass_the_gate_with_their_period_and_sync_date(ecosystems, settings):
    url = ecosystems.add_package("pkg:pypi/acme")
    page = fetch("pkg:pypi/acme", settings())
    assert admitted(page) == {
        "package.version": "3.10.2",
        "package.released": "2026-09-01",
        "package.licence": "MIT",
        "package.downloads": 54321,
        "package.dependents": 42,
    }
    assert (page.url, page.purl, page.rung) == (url, "pkg:pypi/acme", "api")
    assert "acme 3.10.2: licence MIT (ecosyste.ms, synced 2026-11-30)" in page.text
    assert "acme: 54,321 downloads in the last month (ecosyste.ms, synced 2026-11-30)" in page.text
    assert fetch_facts("pkg:pypi/acme", settings()) == page
    assert len(ecosystems.paths) == 1


def test_the_gate_takes_the_facts_of_any_name_version_and_count(github, ecosystems, settings):
    rng = random.Random(11)
    names = ["db", "7zip", "h2", "log4j", "vue.js", "base-64", "2048", "not", "web3.py", "k8s-1.2", "million"]
    tags = ["1", "v1.0", "2026.10.5", "2026-10-05", "db@1.2.3", "db-v0.9.1", "1.0.0-rc.1", "REL_16_2", "r128"]
    tags += [
        "1.0.post1",
        "v0.0.0-20260101120000-abcdef123456",
        "33.0-jre",
        "1.2.3+build.5",
        "b4567",
        "cli/v2.1",
    ]
    licences = ["MIT", "0BSD", "GPL-3.0", "BSD-3-Clause", "CC-BY-4.0", "Unlicense"]
    counts = [0, 1, 2, 999, 1000, 2026, 1_234_567, 3_000_000_000]
    github.calls_left = 1000
    for number, tag in enumerate(tags * 2):
        name, licence, count = rng.choice(names), rng.choice(licences), rng.choice(counts)
        repo, purl = f"owner{number}/{name}", f"pkg:type{number}/{name}"
        facts = {"stars": count, "forks": rng.choice(counts), "archived": rng.random() < 0.5}
        facts |= {
            "licence": licence,
            "language": rng.choice(["C", "C++", "C#", "F*"]),
            "releases": [release(tag)],
        }
        ecosystems.add_package(
            purl, version=tag, licences=[licence, "ISC"], downloads=count, dependents=count
        )
        mirrored = ecosystems.add_repository(repo, host="forge.example", **facts)
        for address, size in ((github.add(repo, **facts), 7), (mirrored, 7), (purl, 5)):
            page = fetch_facts(address, settings())
            assert admitted(page, name) == {key: fact.value for key, fact in page.facts.items()}
            assert len(page.facts) == size


def test_a_fact_that_the_service_does_not_give_is_absent(github, ecosystems, settings):
    bare = fetch_facts(github.add("acme/db", licence="NOASSERTION", language=None), settings())
    assert set(bare.facts) == {"repo.stars", "repo.forks", "repo.archived", "repo.pushed"}
    assert "no release on GitHub" in bare.text
    nightly = fetch_facts(github.add("acme/ui", licence=None, releases=[release("nightly")]), settings())
    assert not {"repo.release", "repo.licence"} & set(nightly.facts)
    assert "latest release nightly" in nightly.text
    ecosystems.add_package("pkg:golang/acme", downloads=None, licences=["Other"], released=None)
    assert set(fetch_facts("pkg:golang/acme", settings()).facts) == {"package.version", "package.dependents"}


def test_the_facts_and_readmes_of_twenty_repositories_fit_in_githubs_hour(github, settings):
    urls = [github.add(f"acme/db{n}", readme=f"Number {n}.", releases=RELEASES) for n in range(20)]
    assert all(len(fetch_facts(url, settings()).facts) == 7 for url in urls)
    assert github.calls_left == 20
    assert all(f"Number {n}." in fetch(url, settings()).text for n, url in enumerate(urls))


def test_the_mirror_answers_with_its_sync_date_once_the_hour_is_used_up(github, ecosystems, settings):
    github.calls_left = 0
    for name in ("acme/db", "acme/ui"):
        url = ecosystems.add_repository(name, licence="Apache-2.0", releases=RELEASES)
        page = fetch_facts(url, settings())
        assert admitted(page) == REPO_FACTS
        assert all(fact.line.endswith("(ecosyste.ms, synced 2026-11-30)") for fact in page.facts.values())
        assert page.url == url
        assert page.route.startswith(ecosystems.url("/api/v1/repositories/lookup"))
        assert "hourly limit" in page.text
    assert github.paths == ["/repos/acme/db"]


def test_a_mirrored_fact_has_the_sync_date_that_its_line_states(ecosystems, settings):
    releases = [release("v3.2", last_synced_at="2026-10-02T00:00:00Z")]
    url = ecosystems.add_repository("acme/db", host="codeberg.org", releases=releases, last_synced_at=None)
    facts = fetch_facts(url, settings()).facts
    assert facts["repo.stars"].line.endswith("(ecosyste.ms, sync date unknown)")
    assert facts["repo.release"].line.endswith("(ecosyste.ms, synced 2026-10-02)")
    assert (facts["repo.stars"].synced, facts["repo.release"].synced) == ("", "2026-10-02")


def test_an_hour_that_ends_between_two_calls_takes_only_the_release_from_the_mirror(
    github, ecosystems, settings
):
    url = github.add("acme/db", stars=1300, releases=[release("v3.2")])
    ecosystems.add_repository("acme/db", stars=1200, releases=RELEASES)
    github.calls_left = 1
    page = fetch_facts(url, settings())
    assert page.facts["repo.stars"].line == "acme/db: 1,300 stars"
    assert page.facts["repo.release"].line.endswith(
        "v3.1.0, published on 2026-09-01 (ecosyste.ms, synced 2026-11-30)"
    )


def test_when_the_mirror_fails_too_the_error_names_both_and_when_github_is_back(github, ecosystems, settings):
    github.calls_left = 0
    error = refusal("https://github.com/acme/db", settings)
    assert error.code == "quota_spent"
    assert "GITHUB_TOKEN" in error.message
    assert "ecosyste.ms: It has no repository" in error.message
    assert error.retry_in > 600


@pytest.mark.parametrize(
    "spelling", ["github.com/acme/db.git", "http://www.github.com/acme/db/tree/main/docs?x=1"]
)
def test_spellings_of_a_repository_share_one_cached_page(github, settings, spelling):
    page = fetch_facts(github.add("acme/db"), settings())
    assert fetch_facts(spelling, settings()) == page
    assert len(github.paths) == 2


def test_max_age_asks_again(github, settings):
    url = github.add("acme/db", stars=1)
    fetch_facts(url, settings())
    github.add("acme/db", stars=2)
    assert fetch_facts(url, settings()).facts["repo.stars"].value == 1
    assert fetch_facts(url, settings(), max_age=timedelta(0)).facts["repo.stars"].value == 2


def test_a_renamed_repository_is_redirected_only_once(github, settings):
    github.add("acme/new", releases=RELEASES)
    github.renamed["acme/old"] = "acme/new"
    page = fetch_facts("https://github.com/acme/old", settings())
    assert page.facts["repo.stars"].line == "acme/new: 1,200 stars"
    assert github.paths == ["/repos/acme/old", "/repos/acme/new", "/repos/acme/new/releases/latest"]


@pytest.mark.parametrize(
    ("address", "code"),
    [
        ("https://github.com/acme/nothing", "not_found"),
        ("https://forge.example/acme/nothing", "not_found"),
        ("pkg:pypi/nothing", "not_found"),
        ("https://github.com/acme", "bad_url"),
        ("https://github.com/topics/python", "bad_url"),
        ("https://forge.example/", "bad_url"),
    ],
)
def test_facts_never_come_from_a_plain_page(github, ecosystems, settings, address, code):
    assert refusal(address, settings).code == code


def test_a_block_page_is_not_an_empty_record(ecosystems):
    ecosystems.route("/api/v1/packages/lookup", Reply("<html>Just a moment</html>"))
    assert failure("pkg:pypi/acme").code == "bad_reply"


@pytest.mark.parametrize("purl", ["pkg:npm/@acme/db", "pkg:npm/%40acme/db@1.0", "PKG:NPM/@acme/db@1.0#lib"])
def test_a_purl_stands_for_the_package_as_a_whole(ecosystems, settings, purl):
    ecosystems.add_package("pkg:npm/%40acme/db", version="1.0", registry={"default": False})
    ecosystems.add_package("pkg:npm/%40acme/db", version="2.0", registry={"default": True})
    page = fetch(purl, settings())
    assert page.purl == "pkg:npm/%40acme/db"
    assert page.facts["package.version"].line.startswith("@acme/db: latest version 2.0")


def test_nothing_is_sent_when_the_web_is_off(github, settings, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_WEB", "off")
    assert refusal(github.add("acme/db"), settings).code == "web_off"
    assert not github.requests
