-- The itemsets of a result that can occur in another source.
-- Input:  {{ matched_itemsets }}(itemset_index, source_segment, source_items)
-- Output: (itemset_index, segment, items) in the ids of that source, one row per itemset
SELECT itemset_index, source_segment AS segment, source_items AS items
FROM {{ matched_itemsets }}
WHERE source_items IS NOT NULL
