"""Turning a document's bytes into a page's text. Start at `document`, which chooses the reader.

For HTML, `annotate` writes into the tree what a reader would see, `simplify` reduces the tree to a few tags,
and `html_text` makes Markdown of those. `html` adds the title, the date and the data in the page's scripts.
A browser's copy is first written as HTML by `rendered`, and an Office file by `office`.
"""
