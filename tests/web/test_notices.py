import pytest

from deepresearch.model.page import Page
from deepresearch.web.notices import changelog_entries, page_notices, release_of
from deepresearch.web.view import show_page

FILLER = "\n\n".join(f"The team wrote part {number} of the guide, and it is long." for number in range(200))


def shown(text, question):
    return show_page(Page(url="https://acme.example/", text=text, fetched_at="2026-03-05"), question).text


@pytest.mark.parametrize(
    "notice",
    [
        "This repository was archived by the owner on Mar 5, 2025.",
        "This package is no longer actively maintained.",
        "We're postponing the billing change.",
        "Update, 3 May: the new prices are on hold.",
        "You are viewing documentation for an older version.",
    ],
)
def test_a_notice_is_shown_wherever_it_stands(notice):
    text = f"# Acme\n\n{FILLER}\n\n{notice}\n\n{FILLER}\n\nBackups are kept for 35 days."
    assert page_notices(text) == [notice]
    assert notice in shown(text, "how long are backups kept")


def test_only_at_the_top_is_any_deprecation_a_notice():
    assert page_notices(f"Acme is deprecated. Use Bolt.\n\n{FILLER}") == ["Acme is deprecated."]
    assert page_notices(f"{FILLER}\n\nThe flag -x is deprecated.") == []


@pytest.mark.parametrize(
    "line",
    ["If this plan is cancelled, your data stays.", "⟦hidden: This project is archived.⟧", "Archived posts"],
)
def test_a_mention_is_not_a_notice(line):
    assert page_notices(line) == []


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("heading", ["## {}", "## [{}] - 2025-01-02", "### Acme v{} (March 3, 2025)"])
def test_a_changelog_leads_with_its_newest_release(order, heading):
    versions = [f"1.{minor}.0" for minor in range(40)] + ["2.0.0rc1"]
    entries = [f"{heading.format(version)}\n\n{FILLER[:220]}" for version in versions]
    entries[3] += "\n\nUpdated to the latest version of the parser."
    reply = shown("\n\n".join(["# Changelog", *entries[::order]]), "latest version")
    assert reply.index("1.39.0") < reply.index("1.3.0")


@pytest.mark.parametrize(
    "heading",
    [
        "## [{0}](https://github.com/acme/a-project-with-a-long-name/compare/earlier...v{0}) (2024-01-05)",
        "`v{0} <https://github.com/acme/acme/compare/earlier...{0}>`__\n" + "-" * 60,
        "**{0}** (2024-01-05)",
        "## `{0}`",
    ],
)
def test_a_release_is_known_whatever_markup_its_name_has(heading):
    entries = [f"{heading.format(f'1.{minor}.0')}\n\n{FILLER}\n\n- Change {minor}x." for minor in (3, 2, 1)]
    text = "\n\n".join(["# Changelog", *entries])
    release = release_of(text, "Change 2x.")
    assert "1.2.0" in release
    assert release.endswith("; 1 release on the page came later")
    assert "https" not in release
    assert heading.format("1.2.0").partition("\n")[0] in shown(text, "Change 2x")


def test_a_changelog_by_date_leads_with_its_newest_day():
    text = "# Changelog\n## March 3, 2025\n## 2025-11-02\n## 9 January 2026\n## Dec 1, 2024"
    assert changelog_entries(text) == (3, 2, 1, 4)


def test_numbered_sections_are_not_a_changelog():
    assert changelog_entries("# Release guide\n## 1.1 Build\n## 1.2 Test\n## 1.3 Ship") == ()


def test_a_sharp_question_gets_the_opening_and_little_else():
    text = (
        f"# Acme limits\n\nFor the 2026 edition.\n\n{FILLER}\n\nThe backups are kept for 35 days.\n\n{FILLER}"
    )
    reply = shown(text, "How long are the backups kept?")
    assert "For the 2026 edition." in reply
    assert "35 days" in reply
    assert len(reply) < 3000


def test_the_opening_starts_at_a_headline_just_above_the_main_content():
    text = f"Menu\n\n# Acme\n\nFor 2026.\n\n{FILLER}\n\nThe backups are kept for 35 days.\n\n{FILLER}"
    page = Page(url="https://acme.example/", text=text, fetched_at="2026-01-01", main=((6, 999),))
    reply = show_page(page, "backups kept").text
    assert "# Acme\n\nFor 2026." in reply
    assert "Menu" not in reply


def test_questions_on_lines_of_their_own_take_turns():
    wordy = "\n\n".join(f"Storage quota limit {number} applies to each disk volume." for number in range(200))
    text = f"{wordy}\n\n{FILLER * 9}\n\nThe licence of the guide is MIT."
    assert "MIT" in shown(text, "storage quota limit disk volume\nlicence")


RELEASES = """# Changelog
## 2.0.0 (1st May, 2026)
The old client is now deprecated.
- Tidied.
## 1.1.0 (22nd March, 2026)
- Dropped Solaris.
- Tidied.
## 1.0.0 (3rd January, 2026)
- First."""


def test_what_one_release_deprecates_is_no_notice_of_the_page():
    assert page_notices(RELEASES) == []


@pytest.mark.parametrize(
    ("passage", "release"),
    [
        ("Dropped Solaris.", "1.1.0 (22nd March, 2026); 1 release on the page came later"),
        ("The old client", "2.0.0 (1st May, 2026); the newest on the page"),
        ("Tidied.", ""),
    ],
)
def test_a_passage_is_placed_in_its_release_where_only_one_has_it(passage, release):
    assert release_of(RELEASES, passage) == release


def test_a_release_may_have_a_title_and_ends_at_a_heading_of_its_level():
    text = f"{RELEASES}\n## Roadmap\n- Planned.\n## 3.0.0 - The rewrite\n### Added\n- Rewrote it."
    assert release_of(text, "Planned.") == ""
    assert release_of(text, "Rewrote it.") == "3.0.0 - The rewrite; the newest on the page"
