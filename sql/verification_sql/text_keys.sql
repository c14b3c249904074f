{% from "verification_sql/_expressions.sql" import item_key, to_text %}
-- The text by which the verification query identifies items or segments.
-- Input:  batch(value_index, value)
-- Output: (key), one row per value, in order
SELECT {{ item_key(to_text('value', 'value'), ignore_case, is_categorical) }} AS key
FROM batch
ORDER BY value_index
