"""The gate: is this quote on this page, and does it contain this value? It reads and writes no file.

Start at `cells.check_cell`, which takes four steps:

1. `values` gives the value its field's type, and `conversion` its field's unit.
2. `quotes` finds each quote on its page (`page_text`), forgiving only `typography`.
3. `matching` looks for the value's figures in the quotes, or `formula` redoes its sum. `figures` lists what
   the quotes contain, as read by `amounts`, `units`, `number_words` and `dates`, and `quoted_number` finds
   a number or a price among that.
4. `doubts` notes what speaks against the value at the `places` where it stands: words such as "not yet"
   (`signals`), another item's name (`owners`), or a column that fits better (`other_labels`). These rules
   compare wording loosely, with `terms`.
"""
