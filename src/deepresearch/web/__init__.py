"""Searching and reading the web. Knows nothing of runs.

Start at `fetch` for a page, `search` for a query, `papers` for a paper, and `view` for what an agent
sees of a page. A page is read through `apis`, or `download`, or else `fallbacks`, such as the `browser`.
APIs are asked through `service`. Both `download` and `service` rest on `guard`, `pacing` and `http`.
"""
