-- The complete counts of each itemset in two groups, and the margins for the test of their difference.
-- Input:  itemsets(items, count_a, count_b), in which one count may be NULL
--         group_counts(segment, items, count): includes the missing counts
--         $segment_a, $segment_b, $size_a, $size_b: the groups and their numbers of baskets
-- Output: (items, count_a, count_b, size_a, size_b, pooled_count, pooled_size, length), one row per itemset
WITH complete_counts AS (
    SELECT itemsets.items, coalesce(count_a, count) AS count_a, coalesce(count_b, count) AS count_b
    FROM itemsets
    LEFT JOIN group_counts
        ON group_counts.items = itemsets.items
        AND segment = CASE WHEN count_a IS NULL THEN $segment_a WHEN count_b IS NULL THEN $segment_b END
)
SELECT *, $size_a::BIGINT AS size_a, $size_b::BIGINT AS size_b,
       count_a + count_b AS pooled_count, size_a + size_b AS pooled_size, len(items) AS length
FROM complete_counts
