-- The items of the result that each product of another source stands for: itself and its ancestors.
-- Input:  ancestors(item, ancestor): those of the source
--         item_mapping(source_item, item): item is NULL or negative if the result lacks it
--         products(product): the source's items that are not ancestors
-- Output: (product, item_ids), one row per product
WITH lineages AS (
    SELECT product, product AS source_item FROM products
    UNION ALL
    SELECT product, ancestor FROM products JOIN ancestors ON item = product
)
SELECT product, list(item) AS item_ids
FROM lineages JOIN item_mapping USING (source_item)
GROUP BY product
