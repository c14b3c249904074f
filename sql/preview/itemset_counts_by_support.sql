-- The number of itemsets of the sample that reach each support of a grid.
-- Input:  itemsets(segment, count, is_output), segments(segment, basket_count, min_count)
--         $support_grid
--         $min_count: the count below which no itemset was requested
-- Output: (min_support, itemsets), in descending order of support. Leading zeros are omitted.
WITH mined_segments AS (
    SELECT (min_count - 1) / basket_count AS highest_omitted_support,
           min_count > $min_count OR row_number() OVER (ORDER BY basket_count DESC) = 1 AS limits_grid
    FROM segments
),
-- A support is covered if mining omitted no itemset that reaches it.
covered_supports AS (
    SELECT min_support
    FROM unnest($support_grid::DOUBLE[]) AS grid(min_support)
    WHERE min_support > (SELECT max(highest_omitted_support) FROM mined_segments WHERE limits_grid)
),
histogram AS (
    SELECT count / basket_count AS support, count(*) AS itemset_count
    FROM itemsets JOIN segments USING (segment)
    WHERE is_output
    GROUP BY support
)
SELECT min_support, coalesce(sum(itemset_count), 0)::BIGINT AS itemsets
FROM covered_supports LEFT JOIN histogram ON support >= min_support
GROUP BY min_support
QUALIFY sum(itemset_count) > 0 OR min_support = min(min_support) OVER ()
ORDER BY min_support DESC
