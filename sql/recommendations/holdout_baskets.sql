-- The baskets of two or more products, each with one product hidden. The choice depends only on $seed and
-- on the basket's key and products, so it is the same for every recommender that is compared.
-- Input:  batch(basket_index, basket_key, segment, items): items of the source
--         product_items(product, items)
-- Output: (basket_index, segment, items, hidden_items), in items of the result
WITH basket_products AS (
    SELECT DISTINCT basket_index, segment, hash($seed::BIGINT, basket_key) AS basket_hash,
           unnest(items) AS product
    FROM batch
),
shuffled_products AS (
    SELECT basket_index, segment, items,
           row_number() OVER (PARTITION BY basket_index ORDER BY hash(xor(basket_hash, hash(product)))) = 1
               AS is_hidden
    FROM basket_products JOIN product_items USING (product)
)
SELECT basket_index, segment, flatten(list(items) FILTER (NOT is_hidden)) AS items,
       any_value(items) FILTER (is_hidden) AS hidden_items
FROM shuffled_products
GROUP BY basket_index, segment
HAVING count(*) >= 2
