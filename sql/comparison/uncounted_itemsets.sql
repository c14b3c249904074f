-- The itemsets that were counted in only one of two groups.
-- Input:  group_itemsets(items, count_a, count_b), $segment_a, $segment_b
-- Output: (segment, items), one row per itemset, with the segment in which its count is missing
SELECT if(count_a IS NULL, $segment_a, $segment_b)::INTEGER AS segment, items
FROM group_itemsets
WHERE count_a IS NULL OR count_b IS NULL
