-- The baskets in an order in which distinct customers can be counted batch by batch.
-- Input:  {{ baskets }}({{ customer }})
-- Output: the same rows, with each customer's together
FROM {{ baskets }}
ORDER BY {{ customer }}
