-- The total value of each item in some baskets. fsum compensates for rounding.
-- Input:  basket_items(segment, item, value): one row per occurrence. A single segment needs no column.
-- Output: (segment, item, total_value)
SELECT {{ segment }} AS segment, item, fsum(value) AS total_value
FROM basket_items
WHERE item IS NOT NULL
GROUP BY ALL
