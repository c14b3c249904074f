-- The margins for the test of whether an itemset differs between two groups among a subset's baskets.
-- Input:  immediate_subsets(items, subset, count_a, count_b, size_a, size_b)
--         group_itemsets(items, count_a, count_b), group_counts(segment, items, count): the subsets' counts
--         $segment_a, $segment_b
-- Output: (items, count_a, size_a, pooled_count, pooled_size, has_same_direction), one row per itemset and
--         subset. The sizes are counts of the subset
WITH subset_counts AS (
    SELECT items AS subset, count_a, count_b FROM group_itemsets
    UNION ALL
    SELECT items, max(count) FILTER (segment = $segment_a), max(count) FILTER (segment = $segment_b)
    FROM group_counts
    GROUP BY items
)
SELECT itemset.items, itemset.count_a, given.count_a AS size_a,
       itemset.count_a + itemset.count_b AS pooled_count, given.count_a + given.count_b AS pooled_size,
       sign(itemset.count_a::HUGEINT * itemset.size_b - itemset.count_b::HUGEINT * itemset.size_a)
           = sign(itemset.count_a::HUGEINT * given.count_b - itemset.count_b::HUGEINT * given.count_a)
           AS has_same_direction
FROM immediate_subsets AS itemset JOIN subset_counts AS given USING (subset)
