-- The candidates that the verification query lists. Under `include` they are more than the result's itemsets
-- and their border, because the frequent itemsets without an included item have a border too.
-- Input:  stored_candidates(segment, items, is_border), long_border(segment, items), with sorted items
--         saved_itemsets(itemset_index, segment, items, count), {{ checked_itemsets }}(itemset_index)
--         item_keys(item, item_key)
-- Output: (segment, keys, is_border, saved_count), one row per candidate. Only the result's own
--         itemsets and their subsets have a saved_count
WITH candidates AS (
    SELECT segment, items, false AS is_border FROM stored_candidates WHERE NOT is_border
    UNION ALL
    SELECT segment, items, true FROM long_border
),
candidate_items AS (
    SELECT segment, items, is_border, count AS saved_count, unnest(items) AS item
    FROM candidates
    LEFT JOIN (FROM saved_itemsets SEMI JOIN {{ checked_itemsets }} USING (itemset_index))
        USING (segment, items)
)
SELECT segment, list_sort(list(item_key)) AS keys, is_border, saved_count
FROM candidate_items JOIN item_keys USING (item)
GROUP BY segment, items, is_border, saved_count
ORDER BY segment, is_border, len(keys), keys
