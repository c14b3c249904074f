-- Each basket at the root of its segment's trie, unless no item can be recommended to it.
-- Input:  baskets(basket_index, segment)
--         basket_groups(basket_index, item_count), group_sizes(item_count)
-- Output: (basket_index, depth, node, last_item, skipped_count), at most one row per basket.
--         skipped_count is the number of items that must not be recommended to the basket.
WITH skipped_counts AS (
    SELECT basket_index, sum(item_count) AS item_count FROM basket_groups GROUP BY basket_index
)
SELECT basket_index, 0 AS depth, -1 - segment AS node, -1 AS last_item,
       coalesce(item_count, 0)::INTEGER AS skipped_count
FROM baskets LEFT JOIN skipped_counts USING (basket_index)
WHERE skipped_count < (SELECT sum(item_count) FROM group_sizes)
