-- The itemsets for which the verifying pass gave only a bound.
-- Input:  recounted_itemsets(source_segment, source_items, count)
-- Output: (segment, items) in the ids of the source, one row per itemset
SELECT DISTINCT source_segment AS segment, source_items AS items
FROM recounted_itemsets
WHERE count IS NULL
