-- The itemsets whose difference between two groups remains among the baskets of every immediate subset.
-- Input:  group_itemsets(items, ...), subset_tests(items, p_value, has_same_direction), $significance_level
-- Output: those rows of group_itemsets. A single item has no subset to explain it
WITH redundant_itemsets AS (
    SELECT items
    FROM subset_tests
    -- Bonferroni's correction: the few that passed by chance would have their subset's rank, at the top.
    WHERE NOT has_same_direction
       OR p_value * (SELECT count(*) FROM group_itemsets WHERE len(items) > 1) > $significance_level
)
FROM group_itemsets ANTI JOIN redundant_itemsets USING (items)
