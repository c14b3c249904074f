-- The items of all the baskets, most frequent first.
-- Input:  item_counts(item, count); $basket_count
-- Output: (item, count, support)
SELECT item, count, count / $basket_count AS support
FROM item_counts
ORDER BY count DESC, item
