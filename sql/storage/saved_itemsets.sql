-- The itemsets of a saved result, in their order.
-- Input:  saved.itemsets
-- Output: (segment, items, count, is_output), and any customer_count and matched_values; one row per itemset
SELECT segment_id AS segment, item_ids AS items,
       * EXCLUDE (itemset_id, segment_id, items, item_ids) RENAME (listed AS is_output)
FROM saved.itemsets
ORDER BY itemset_id
