-- How many items reach the lower threshold in two groups together. Every itemset that is frequent in either
-- group consists of them. Unlike a count in one group, the sum does not select on the tested difference.
-- Input:  group_counts(segment, items, count): has both counts of each item that may qualify
--         $min_count_a, $min_count_b, $include
-- Output: one row: (item_count, optional_item_count). An optional item is one outside a non-empty $include
WITH searched_items AS (
    SELECT items[1] AS item
    FROM group_counts
    WHERE len(items) = 1
    GROUP BY item
    HAVING sum(count) >= least($min_count_a, $min_count_b)
)
SELECT count(*) AS item_count,
       count(*) FILTER (len($include::INTEGER[]) > 0 AND item NOT IN (SELECT unnest($include::INTEGER[])))
           AS optional_item_count
FROM searched_items
