-- The itemsets of two results, each with its count in both, where that is known.
-- Input:  old_itemsets, new_itemsets(itemset_index, segment, items, count), with merged ids
--         old_candidates, new_candidates(segment, items, count): other itemsets that mining counted
-- Output: (itemset_index, segment, items, new_index, old_count, new_count, count, is_output), one row per
--         itemset, in order. An old itemset keeps its index
WITH counts AS (
    SELECT segment, items, itemset_index AS old_index, count AS old_count FROM old_itemsets
    UNION ALL BY NAME
    SELECT segment, items, itemset_index AS new_index, count AS new_count FROM new_itemsets
    UNION ALL BY NAME
    SELECT segment, items, count AS old_count FROM old_candidates WHERE count IS NOT NULL
    UNION ALL BY NAME
    SELECT segment, items, count AS new_count FROM new_candidates WHERE count IS NOT NULL
),
itemsets AS (
    SELECT segment, list_sort(items) AS items, max(old_index) AS old_index, max(new_index) AS new_index,
           max(old_count) AS old_count, max(new_count) AS new_count
    FROM counts
    GROUP BY ALL
)
SELECT (row_number() OVER (ORDER BY old_index NULLS LAST, new_index) - 1)::INTEGER AS itemset_index,
       segment, items, new_index, old_count, new_count,
       coalesce(old_count, new_count) AS count, true AS is_output
FROM itemsets
WHERE old_index IS NOT NULL OR new_index IS NOT NULL
ORDER BY itemset_index
