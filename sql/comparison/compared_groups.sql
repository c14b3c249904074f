-- The comparison of two groups.
-- Input:  group_itemsets(items, count_a, count_b, size_a, size_b, p_value, p_adjusted)
-- Output: (items, count_a, count_b, support_a, support_b, support_ratio, p_value, p_adjusted), one row per
--         itemset, the lowest p-value first
SELECT items, count_a, count_b, count_a / size_a AS support_a, count_b / size_b AS support_b,
       if(count_b = 0, 'infinity'::DOUBLE, count_a::DOUBLE * size_b / nullif(count_b::DOUBLE * size_a, 0))
           AS support_ratio,
       p_value, p_adjusted
FROM group_itemsets
-- The lowest p-values underflow to 0, so the difference of the supports breaks ties.
ORDER BY p_value, abs(support_a - support_b) DESC, len(items), items
