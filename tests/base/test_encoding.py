import random

import pytest

from deepresearch.base.encoding import decode_file, decode_page
from deepresearch.base.files import SavedText, read_text
from support.plans import write_run

OUTLINE = "topic: Tools\nitems:\n  - name: {}\n  - name: Acme\n"
WESTERN = ["Café Zürich", "„Gruß“ aus Köln", "Price: €€€€", "“Été” – ação", "Škoda", "£25", "à la carte"]


def saved_outline(data):
    path = write_run().folder / "outline.yaml"
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", WESTERN)
def test_a_short_file_is_read_as_it_was_saved(name, encoding):
    text = OUTLINE.format(name)
    assert read_text(saved_outline(text.encode(encoding))) == text


@pytest.mark.parametrize(("name", "encoding"), [("飞书,钉钉", "gbk"), ("네이버", "euc-kr")])
def test_an_east_asian_code_page_is_read(name, encoding):
    assert decode_file(f"name\n{name}".encode(encoding)).text == f"name\n{name}"


def test_valid_utf_8_is_always_read_as_utf_8():
    chance = random.Random(12)
    pieces = [
        "<meta charset=gbk>",
        "# coding: latin-1\n",
        "+AGE-",
        "~{<:~}",
        "\x1b[31m",
        "é",
        "飞",
        "a ",
        "BM",
    ]
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=chance.randrange(8)))
        assert decode_file(text.encode()) == (text, "utf-8")
        assert decode_page(text.encode(), "text/html; charset=shift_jis") == text


def test_a_stray_byte_spoils_only_itself_in_a_page_served_as_utf_8():
    page = "飞书 Zürich caf".encode() + b"\xe9</p>"
    assert decode_page(page, "text/html; charset=UTF-8") == "飞书 Zürich caf\ufffd</p>"


def test_any_valid_utf_8_is_read_as_utf_8():
    chance = random.Random(5)
    letters = [*"abc def:\n#-+~{}&;=<>09AZ", "é", "–", "中", "😀", "\u0301", "\x1b", "Ж"]
    for _ in range(1000):
        text = "".join(
            chance.choices(letters[: chance.choice([24, 25, 99])], k=chance.choice([1, 3, 10, 200]))
        )
        assert decode_file(text.encode()) == (text, "utf-8")
        assert decode_page(text.encode()) == text


def test_a_command_says_once_on_stderr_what_a_file_was_read_as(cli):
    saved_outline(OUTLINE.format("Café").encode("cp1252"))
    outcome = cli("plan", "--json")
    (warning,) = outcome.err.splitlines()
    assert all(part in warning for part in ("outline.yaml", "read as Windows-1252", "Saving it as UTF-8"))
    assert "Café" in str(outcome.json)


def test_validate_warns_until_the_file_is_saved_as_utf_8(cli):
    path = saved_outline(OUTLINE.format("Café").encode("utf-16"))
    outcome = cli("validate", "--json")
    (finding,) = outcome.json["findings"]
    assert (finding["severity"], finding["code"], outcome.err) == ("warning", "not_utf8", "")
    assert "UTF-16" in finding["message"]
    path.write_text(OUTLINE.format("Café"), "utf-8-sig")
    assert cli.json("validate")["findings"] == []


@pytest.mark.parametrize(
    "data",
    [
        OUTLINE.format("飞书钉钉").encode("gbk"),
        OUTLINE.format("Яндекс").encode("cp1251"),
        OUTLINE.format("Zürich").encode() + b"# caf\xe9\n",
        OUTLINE.format("Café").encode("utf-16-be"),
    ],
)
def test_an_edit_keeps_the_other_bytes_even_if_the_encoding_was_mistaken(data):
    file = SavedText.read(saved_outline(data))
    file.text += "# more\n"
    file.save()
    saved = file.path.read_bytes()
    assert saved.startswith(data)
    assert len(saved) > len(data)


@pytest.mark.parametrize("comment", [b"# caf\xe9\n", b"# \xff\x81 \x8d\n"])
def test_a_file_that_has_to_become_utf_8_is_kept_as_it_was_too(cli, comment):
    path = saved_outline(data := comment + OUTLINE.format("Borealis").encode())
    outcome = cli("add", "item", "向量")
    (copy,) = path.parent.glob("*.bak")
    assert copy.read_bytes() == data
    assert copy.name in outcome.err
    assert "向量" in path.read_text("utf-8")
