-- The itemsets that have at least $min_length items and are frequent in at least one of two groups.
-- Input:  group_counts(segment, items, count): the candidates of both groups, with sorted items
--         $segment_a, $segment_b, $min_count_a, $min_count_b: the groups and their thresholds
-- Output: (items, count_a, count_b), one row per itemset. A count is NULL if mining did not need it
SELECT items,
       max(count) FILTER (segment = $segment_a) AS count_a,
       max(count) FILTER (segment = $segment_b) AS count_b
FROM group_counts
WHERE count IS NOT NULL AND len(items) >= $min_length
GROUP BY ALL
HAVING count_a >= $min_count_a OR count_b >= $min_count_b
