-- The pairs of items that have a product in common, such as a brand and a category.
-- Input:  memberships(product_key, level, item)
-- Output: (left_item, right_item), the lower id first. A product and its own ancestor are left out, since no
--         itemset contains both.
WITH ancestors AS (
    SELECT product_key, item FROM memberships WHERE level > 0
)
SELECT DISTINCT lefts.item AS left_item, rights.item AS right_item
FROM ancestors AS lefts JOIN ancestors AS rights USING (product_key)
WHERE lefts.item < rights.item
