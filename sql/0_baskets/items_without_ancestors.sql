-- The items for which the hierarchy has no parent.
-- Input:  spellings(raw_value_id, value, is_ancestor)
-- Output: (missing_count, product_count, example), one row
WITH products AS (
    SELECT any_value(value) FILTER (NOT is_ancestor) AS value, NOT bool_or(is_ancestor) AS is_missing
    FROM spellings
    GROUP BY raw_value_id
)
SELECT count(DISTINCT value) FILTER (is_missing) AS missing_count,
       count(DISTINCT value) AS product_count,
       min(value) FILTER (is_missing) AS example
FROM products
