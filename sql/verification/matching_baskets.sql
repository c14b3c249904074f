-- The baskets that contain all the named items.
-- Input:  baskets(basket_index, item_ids)
--         named_items(name_index, item): the items of each name. "income=*" stands for several
--         $name_count
-- Output: (basket_index), one row per basket
SELECT basket_index
FROM (SELECT basket_index, unnest(item_ids) AS item FROM baskets)
JOIN named_items USING (item)
GROUP BY basket_index
HAVING count(DISTINCT name_index) = $name_count
