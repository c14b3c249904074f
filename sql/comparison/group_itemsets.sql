-- The itemsets that pass the constraints and are frequent in at least one of two groups.
-- Input:  group_counts(segment, items, count): the candidates of both groups, with sorted items
--         $segment_a, $segment_b, $min_count_a, $min_count_b: the groups and their thresholds
--         $min_length, $include: the constraints that mining does not apply
-- Output: (items, count_a, count_b), one row per itemset. A count is NULL if mining did not need it
WITH itemsets AS (
    SELECT items,
           max(count) FILTER (segment = $segment_a) AS count_a,
           max(count) FILTER (segment = $segment_b) AS count_b
    FROM group_counts
    WHERE count IS NOT NULL AND len(items) >= $min_length
    GROUP BY ALL
    HAVING count_a >= $min_count_a OR count_b >= $min_count_b
),
included_itemsets AS (
    SELECT DISTINCT items, count_a, count_b
    FROM (SELECT *, unnest(items) AS item FROM itemsets WHERE len($include::INTEGER[]) > 0)
    WHERE item IN (SELECT unnest($include::INTEGER[]))
)
FROM itemsets WHERE len($include::INTEGER[]) = 0
UNION ALL
FROM included_itemsets
