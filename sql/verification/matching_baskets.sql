-- The baskets that contain all the named items.
-- Input:  batch(basket_index, items)
--         $item_ids: for each name, the items that it stands for. "income=*" stands for several
-- Output: (basket_index), one row per basket
SELECT basket_index
FROM batch
WHERE list_bool_and([list_has_any(items, alternatives) FOR alternatives IN $item_ids::INTEGER[][]])
