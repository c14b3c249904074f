-- The item with each value. Values match as text, and if either side is a number, 7 matches 7.0.
-- Input:  known_items(item, value), lookup_values(lookup_index, value, is_numeric)
--         $ignore_case, $has_numeric_items
-- Output: (item), one row per lookup value, in order. It is NULL for an unknown value.
WITH lookup_keys AS (
    SELECT lookup_index, match_key(normalize_text(value::VARCHAR), $ignore_case) AS key,
           is_numeric OR $has_numeric_items AS is_numeric
    FROM lookup_values
),
item_keys AS (
    SELECT item, match_key(value::VARCHAR, $ignore_case) AS key FROM known_items
),
exact_matches AS (
    SELECT lookup_index, item FROM lookup_keys JOIN item_keys USING (key)
),
-- The texts '7' and '7.0' are two items, and only one of them may become the number 7.
numeric_matches AS (
    SELECT lookup_index, item
    FROM (FROM lookup_keys ANTI JOIN exact_matches USING (lookup_index) WHERE is_numeric) AS lookup
    JOIN (FROM item_keys ANTI JOIN exact_matches USING (item)) AS known
      ON trim_zeros(lookup.key) = trim_zeros(known.key)
    QUALIFY lookup.key = min(lookup.key) OVER (PARTITION BY item)
)
SELECT min(item) AS item
FROM lookup_keys
LEFT JOIN (FROM exact_matches UNION ALL FROM numeric_matches) USING (lookup_index)
GROUP BY lookup_index
ORDER BY lookup_index
