import json
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from deepresearch.learn import recall as search
from deepresearch.learn.earlier_pages import earlier_pages
from deepresearch.learn.recall import recall
from deepresearch.learn.recall_store import store_path
from support.past_runs import fetched
from support.plans import write_run

URL = "https://acme.example/pricing"
ACME = {"name": "Acme", "url": "https://acme.example/"}


def recalled(cli, query):
    return [(hit["kind"], hit["run"], hit["url"]) for hit in cli.json("recall", query)["results"]]


def earlier(run, settings, **options):
    return [page.url for page in earlier_pages(run, run.items[0], settings(), **options)]


def test_pages_and_cells_of_every_run_are_found(cli):
    fetched(write_run("a"), URL, "The server is under the Zebra licence.", answers="licence", value="ZPL")
    fetched(
        write_run("b"), "https://b.example/", "Filler words.\n\n" * 2000 + "Zebras graze at the very end."
    )
    assert set(recalled(cli, "zebra")) == {
        ("cell", "a", URL),
        ("page", "a", URL),
        ("page", "b", "https://b.example/"),
    }
    assert recalled(cli, "zpl") == [("cell", "a", URL)]
    assert "Zebras graze at the very end." in cli("recall", "graze").out
    assert "Acme: licence (answered) = ZPL" in cli("recall", "zpl").out
    assert "Nothing in 2 runs matches" in cli("recall", "giraffe").out


def test_some_of_the_words_do_only_when_nothing_has_all(cli):
    run = fetched(write_run(), URL, "A free tier for all.")
    fetched(run, "https://b.example/", "A paid tier.")
    assert recalled(cli, "what is the free tier?") == [("page", "demo", URL)]
    reply = cli.json("recall", "free giraffe")
    assert (reply["partial"], len(reply["results"])) == (True, 1)


@pytest.mark.parametrize(
    ("text", "query", "other"),
    [
        ("这个向量数据库的价格很低。", "数据库", "据说仓库里有数字。"),
        ("这个向量数据库的价格很低。", "向量数据库 价格多少", "今天天气很好。"),
        ("我们卖茶。", "茶", "我们卖米。"),
        ("東京のデータベース料金", "ﾃﾞｰﾀﾍﾞｰｽ", "大阪の天気"),
        ("데이터베이스의 가격은 낮다", "가격", "날씨가 좋다"),
        ("使用Milvus存储", "milvus", "使用别的存储"),
        ("Цена базы данных", "ЦЕНА", "Погода"),
        ("Le café coûte peu", "cafe", "Le thé"),
        ("Written in C++ today", "c++", "Written in C and C# today"),
        ("Since v2.5.1 it works", "v2.5.1", "Since v2 it has 1 or 5"),
    ],
)
def test_words_are_found_in_any_script(cli, text, query, other):
    fetched(fetched(write_run(), URL, text), "https://b.example/", other)
    (result,) = cli.json("recall", query)["results"]
    assert (result["url"], result["excerpt"]) == (URL, text)


def test_no_punctuation_in_a_query_is_an_operator(project, settings):
    runs = [fetched(write_run(), URL, "Zebra")]
    chance = random.Random(8)
    pieces = [*"\"'()*^:-+{}[],.\\%_\0\u0301\udc80 ", " AND ", " NOT ", " NEAR(", "head:", "价"]
    for _ in range(200):
        noise = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
        reply = recall(f"{noise} zebra {noise}", project, runs, settings())
        assert ([hit.url for hit in reply.results], reply.findings) == ([URL], [])
    assert recall('"*', project, runs, settings()).results == []


def test_a_page_that_several_runs_stored_comes_once_as_its_newest_copy(cli):
    fetched(write_run("a"), URL, "Zebra")
    fetched(write_run("b"), f"{URL}/", "Zebra", fetched_at="2026-04-01T00:00:00Z")
    assert recalled(cli, "zebra") == [("page", "b", f"{URL}/")]


def test_changes_are_taken_in_and_old_pages_are_not_read_again(cli, monkeypatch):
    run = fetched(write_run(), URL, "Zebra")
    assert recalled(cli, "giraffe") == []
    read, real = [], search.read_page
    monkeypatch.setattr(search, "read_page", lambda run, page: read.append(page) or real(run, page))
    fetched(run, "https://b.example/", "Giraffe")
    assert len(recalled(cli, "giraffe")) == 1
    assert len(set(read)) == 1
    run.folder.rename(run.folder.with_name("moved"))
    assert recalled(cli, "zebra") == [("page", "moved", URL)]
    shutil.rmtree("research/moved/pages")
    assert recalled(cli, "zebra") == []


@pytest.mark.parametrize("damage", ["delete", "garbage", "truncate", "drop table", "other version", "folder"])
def test_a_damaged_store_is_made_again(cli, project, settings, damage):
    fetched(write_run(), URL, "Zebra")
    before = recalled(cli, "zebra")
    path = store_path(project, settings())
    if statement := {"drop table": "DROP TABLE words", "other version": "PRAGMA user_version = 7"}.get(
        damage
    ):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)
    elif damage in ("garbage", "truncate"):
        path.write_bytes(b"junk" * 999 if damage == "garbage" else path.read_bytes()[:9000])
    else:
        path.unlink()
        if damage == "folder":
            path.mkdir()
    assert recalled(cli, "zebra") == before != []
    assert bool(cli.json("recall", "zebra")["findings"]) == (damage == "folder")


def test_unreadable_files_are_named_every_time_and_the_rest_is_searched(cli):
    fetched(write_run("good"), URL, "Zebra")
    bad = fetched(write_run("bad"), "https://b.example/", "Zebra too", answers="licence")
    (bad.folder / "results" / "acme.json").write_text("{")
    next((bad.folder / "pages").iterdir()).write_text("Zebra, forged")
    for _ in range(2):
        reply = cli.json("recall", "zebra")
        assert [hit["run"] for hit in reply["results"]] == ["good"]
        assert len(reply["findings"]) == 2


def test_imported_values_are_searched(cli):
    (results := write_run().folder / "results").mkdir()
    (results / "Acme.json").write_text(json.dumps({"name": "Acme", "licence": "Zebra licence"}))
    (result,) = cli.json("recall", "zebra")["results"]
    assert (result["status"], result["value"]) == ("imported", "Zebra licence")


def test_projects_do_not_see_each_other(cli, tmp_path, monkeypatch):
    fetched(write_run(), URL, "Zebra")
    assert recalled(cli, "zebra")
    (tmp_path / "other" / ".agents").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "other")
    assert recalled(cli, "zebra") == []


def test_searches_at_once_agree(project, settings):
    runs = [fetched(write_run(name), f"{URL}/{name}", "Zebra", answers="licence") for name in "abc"]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: recall("zebra", project, runs, settings()), range(8)))
    assert {(len(reply.results), len(reply.findings)) for reply in replies} == {(6, 0)}


def test_a_brief_gets_cited_pages_first_and_then_the_newest(settings):
    old = fetched(write_run("old", [ACME]), URL, answers="price", fetched_at="2025-01-01T00:00:00Z")
    fetched(old, "https://b.example/", fetched_at="2026-01-01T00:00:00Z")
    fetched(old, "https://c.example/", fetched_at="2026-02-01T00:00:00Z")
    new = fetched(write_run("new", [{"name": "Acme DB", "aliases": ["ACME"]}]), "https://own-run.example/")
    assert earlier(new, settings) == [URL, "https://c.example/", "https://b.example/"]
    assert earlier(new, settings, limit=1) == [URL]


def test_a_brief_gets_no_private_page_and_none_about_another_item(settings):
    old = write_run("old", [ACME, "Other"])
    fetched(old, "https://acme.example/intranet", answers="price", private=True)
    fetched(old, "file:///docs/acme.md", rung="document")
    fetched(old, "https://acme.example/saved", rung="attached")
    fetched(old, "https://acme.example/?q=our-secret-plan", answers="licence", sees="both")
    fetched(old, "https://acme.example/undated", fetched_at="soon")
    fetched(old, "https://acme.example/jobs", item=1, title="Careers")
    fetched(old, "https://acme.example/vs", item=1, title="Acme against Other")
    fetched(write_run("banks", [{"name": "Acme", "url": "https://bank.example"}]), "https://bank.example/")
    assert earlier(write_run("new", [ACME]), settings) == ["https://acme.example/vs"]


def test_nothing_makes_a_brief_fail(project, settings):
    fetched(write_run("old"), URL)
    (write_run("spoilt").folder / "outline.yaml").write_text("topic: [")
    new = write_run("new")
    assert earlier(new, settings) == [URL]
    store_path(project, settings()).write_bytes(b"junk" * 999)
    assert earlier(new, settings) == [URL]
    shutil.rmtree(settings().cache_dir)
    settings().cache_dir.write_text("not a folder")
    assert earlier(new, settings) == []
