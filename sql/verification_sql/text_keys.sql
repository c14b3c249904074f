{% from "verification_sql/_expressions.sql" import to_text %}
-- The text by which the verification query identifies items or segments.
-- Input:  batch(value_index, value), $ignore_case
-- Output: (key), one row per value, in order
SELECT match_key({{ to_text('value', 'value') }}, $ignore_case) AS key
FROM batch
ORDER BY value_index
