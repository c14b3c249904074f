-- The itemsets of a saved result, in their order.
-- Input:  saved.itemsets
-- Output: (segment, items, count, is_output), one row per itemset
SELECT segment_id AS segment, item_ids AS items, count, listed AS is_output
FROM saved.itemsets
ORDER BY itemset_id
