{% from "input/_expressions.sql" import parse_list_literal %}
-- Parses lists that are written as text, such as ["milk", "tea"] or {milk,tea}.
-- Input:  batch(cell)
-- Output: (items), one list of text per row, in the order of the input
SELECT {{ parse_list_literal('cell') }} AS items
FROM batch
