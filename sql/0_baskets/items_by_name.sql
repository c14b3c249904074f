-- The items that each name of an option stands for. The first kind of match that exists applies.
-- Input:  known_items(item, value, label), lookup_values(lookup_index, value, is_numeric)
--         $ignore_case, $has_numeric_items
-- Output: (item_ids), one row per name, in order. The list is empty for an unknown name.
WITH names AS (
    SELECT lookup_index, match_key(normalize_text(value), $ignore_case) AS name, is_numeric
    FROM lookup_values
),
item_keys AS (
    SELECT item, match_key(value::VARCHAR, $ignore_case) AS value, match_key(label, $ignore_case) AS label
    FROM known_items
),
matches(lookup_index, item, priority) AS (
    SELECT lookup_index, item, 0 FROM names JOIN item_keys ON name = value
    UNION ALL
    SELECT lookup_index, item, 1 FROM names JOIN item_keys ON trim_zeros(name) = trim_zeros(value)
    WHERE is_numeric OR $has_numeric_items
    UNION ALL
    SELECT lookup_index, item, 2 FROM names JOIN item_keys ON name = label
    UNION ALL
    SELECT lookup_index, item, 3
    FROM (FROM names WHERE ends_with(name, '=*')) JOIN item_keys ON starts_with(value, name[:-2])
),
best_matches AS (
    FROM matches QUALIFY priority = min(priority) OVER (PARTITION BY lookup_index)
)
SELECT coalesce(list_sort(list(item) FILTER (item IS NOT NULL)), []) AS item_ids
FROM names LEFT JOIN best_matches USING (lookup_index)
GROUP BY lookup_index
ORDER BY lookup_index
