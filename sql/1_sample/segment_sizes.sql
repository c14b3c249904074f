-- The size of each segment of a sample.
-- Input:  {{ baskets }}(segment)
-- Output: (segment, basket_count), one row per non-empty segment
SELECT {{ segment }} AS segment, count(*) AS basket_count
FROM {{ baskets }}
GROUP BY 1
