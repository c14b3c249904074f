-- The groups of items that must not be recommended to a basket, because it has an item of the group.
-- The values of a categorical column are one group. Any other item is a group of its own.
-- Input:  basket_items(basket_index, item)
--         item_columns(item, column_id)
--         group_sizes(group_id, item_count)
-- Output: (basket_index, group_id, item_count), without duplicates
SELECT {{ 'DISTINCT' if has_columns }} basket_index, group_id, item_count
FROM basket_items
LEFT JOIN item_columns USING (item)
JOIN group_sizes ON group_id = coalesce(column_id, item)
