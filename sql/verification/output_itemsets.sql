-- The itemsets that a result lists. The subsets that their rules depend on are inserted afterwards.
-- Input:  saved_itemsets(itemset_index, segment, items, is_output)
-- Output: (itemset_index, segment, items, depth), one row per itemset. depth is 0
SELECT itemset_index, segment, items, 0 AS depth
FROM saved_itemsets
WHERE is_output
