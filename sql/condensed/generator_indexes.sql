-- The generators, which have no subset with the same count.
-- Input:  {{ itemsets }}(itemset_index, items, count, is_output, itemset_hash)
--         segments(segment, basket_count)
-- Output: (itemset_index), ascending
WITH subsets AS (
    SELECT itemset_index, xor(itemset_hash, hash_item(item)) AS itemset_hash, count
    FROM (SELECT itemset_index, itemset_hash, count, unnest(items) AS item FROM {{ itemsets }})
),
known_counts AS (
    SELECT itemset_hash, count FROM {{ itemsets }}
    UNION ALL
    -- The empty itemset is in every basket.
    SELECT hash_segment(segment), basket_count FROM segments
),
non_generators AS (
    SELECT itemset_index FROM subsets SEMI JOIN known_counts USING (itemset_hash, count)
)
SELECT itemset_index
FROM {{ itemsets }} ANTI JOIN non_generators USING (itemset_index)
WHERE is_output
ORDER BY itemset_index
