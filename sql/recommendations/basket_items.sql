-- The items that each basket contains, directly or as an ancestor.
-- Input:  baskets(basket_index, item_ids): an unknown item is NULL, or the negative id of its column
--         ancestors(item, ancestor)
-- Output: (basket_index, item), without duplicates
WITH listed_items AS (
    SELECT basket_index, unnest(item_ids) AS item FROM baskets
)
SELECT basket_index, item FROM listed_items WHERE item IS NOT NULL
UNION
SELECT basket_index, ancestor FROM listed_items JOIN ancestors USING (item)
