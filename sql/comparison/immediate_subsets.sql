-- Each itemset of several items, with each subset that lacks one of them.
-- Input:  group_itemsets(items, count_a, count_b, size_a, size_b)
-- Output: those columns and subset, one row per itemset and subset
SELECT items, count_a, count_b, size_a, size_b,
       unnest([items[:index - 1] || items[index + 1:] FOR index IN generate_series(1, len(items))]) AS subset
FROM group_itemsets
WHERE len(items) > 1
