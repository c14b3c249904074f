-- The ancestor pairs of the whole hierarchy, as the verification query lists them.
-- Input:  items(item, value): every name of the hierarchy; ancestors(item, ancestor)
--         $products: the items of the lowest level
-- Output: (item, ancestor, is_product), one row per pair, as text
SELECT lower.value AS item, higher.value AS ancestor,
       lower.item IN (SELECT unnest($products::INTEGER[])) AS is_product
FROM ancestors
JOIN items AS lower ON lower.item = ancestors.item
JOIN items AS higher ON higher.item = ancestors.ancestor
ORDER BY ALL
