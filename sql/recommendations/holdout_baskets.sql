-- The baskets of two or more products, each with one product hidden. The choice depends only on $seed and
-- on the basket's key and products, so it is the same for every recommender that is compared.
-- Input:  batch(basket_index, basket_key, segment, source_item_ids)
--         product_items(product, item_ids)
-- Output: (basket_index, segment, item_ids, hidden_item_ids), in the ids of the result
WITH basket_products AS (
    SELECT DISTINCT basket_index, segment, hash($seed::BIGINT, basket_key) AS basket_hash,
           unnest(source_item_ids) AS product
    FROM batch
),
shuffled_products AS (
    SELECT basket_index, segment, item_ids,
           row_number() OVER (PARTITION BY basket_index ORDER BY hash(xor(basket_hash, hash(product)))) = 1
               AS is_hidden
    FROM basket_products JOIN product_items USING (product)
)
SELECT basket_index, segment, flatten(list(item_ids) FILTER (NOT is_hidden)) AS item_ids,
       any_value(item_ids) FILTER (is_hidden) AS hidden_item_ids
FROM shuffled_products
GROUP BY basket_index, segment
HAVING count(*) >= 2
