-- The products under each name of the hierarchy. A product that has several rows has several parents.
-- Input:  hierarchy(product, level, name), known_items(item, value)
--         $ignore_case
-- Output: (product_key, level, name_key, item), without duplicates. `item` is NULL if no basket has the name.
WITH cells AS (
    SELECT product, level, match_key(name, $ignore_case) AS name_key FROM hierarchy
)
SELECT DISTINCT products.name_key AS product_key, cells.level, cells.name_key, item
FROM cells AS products
JOIN cells USING (product)
LEFT JOIN known_items ON match_key(value, $ignore_case) = cells.name_key
WHERE products.level = 0
