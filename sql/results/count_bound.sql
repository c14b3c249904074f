-- An upper bound on the count of a requested itemset, in the segment where the bound is highest.
-- An itemset is in no more baskets than its least frequent item, which is at best the
-- $min_length-th most frequent.
-- Input:  item_counts(segment, items, count): `items` is a list of one item id, `count` at least its count
--         segments(segment, basket_count), $min_length, $included_items, $excluded_items
--         $by_support: whether to compare the segments by support instead of count
-- Output: (count, support), one row, or none if no segment has the items that an itemset requires
WITH allowed_items AS (
    SELECT segment, count,
           row_number() OVER (PARTITION BY segment ORDER BY count DESC) AS rank,
           len($included_items::INTEGER[]) = 0 OR list_contains($included_items::INTEGER[], items[1])
               AS is_included
    FROM item_counts
    WHERE NOT list_contains($excluded_items::INTEGER[], items[1])
),
bounds AS (
    SELECT segment,
           max(count) FILTER (rank = $min_length) AS length_bound,
           max(count) FILTER (is_included) AS inclusion_bound
    FROM allowed_items
    GROUP BY segment
)
SELECT least(length_bound, inclusion_bound, basket_count) AS count,
       least(length_bound, inclusion_bound, basket_count) / basket_count AS support
FROM bounds JOIN segments USING (segment)
WHERE length_bound > 0 AND inclusion_bound > 0
ORDER BY if($by_support, support, count) DESC, count DESC, support DESC
LIMIT 1
