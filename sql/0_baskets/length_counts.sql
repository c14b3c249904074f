-- The distribution of lengths in one batch of baskets, beside its longest baskets.
-- Input:  basket_lengths(length), longest_baskets(basket, length)
-- Output: (basket, length, basket_count). `basket` is NULL in the rows of the distribution
SELECT NULL::VARCHAR AS basket, length, count(*) AS basket_count FROM basket_lengths GROUP BY length
UNION ALL
SELECT basket, length, 1 FROM longest_baskets
