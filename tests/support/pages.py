"""Pages to choose passages from."""

from deepresearch.model.page import Page

ANSWER = "Backups are kept for 35 days."


def filler(count, word="Lorem ipsum dolor sit amet, item"):
    return "\n\n".join(f"{word} {number}, and so it goes on and on." for number in range(count))


def page(text, **facts):
    return Page(url="https://acme.example/", text=text, fetched_at="2026-03-05T09:30:00Z", **facts)
