-- The closed itemsets, which have no superset with the same count, or the maximal ones, which have none.
-- Counts never rise as items are added, so checking the supersets with one more item is enough.
-- Input:  {{ itemsets }}(itemset_index, items, count, is_output, itemset_hash), $is_maximal
-- Output: (itemset_index), ascending
WITH subsets AS (
    SELECT xor(itemset_hash, hash_item(item)) AS itemset_hash, if($is_maximal, 0, count) AS superset_count
    FROM (SELECT itemset_hash, count, unnest(items) AS item FROM {{ itemsets }})
)
SELECT itemset_index
FROM {{ itemsets }} AS itemsets
ANTI JOIN subsets
    ON subsets.itemset_hash = itemsets.itemset_hash AND superset_count = if($is_maximal, 0, count)
WHERE is_output
ORDER BY itemset_index
