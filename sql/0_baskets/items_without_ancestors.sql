-- The items that the hierarchy lacks. A product whose cells above it are blank is not one of them.
-- Input:  raw_values(value, is_ancestor), hierarchy(level, name); $ignore_case
-- Output: (missing_count, example, first_item, has_ancestors), one row
WITH products AS (
    SELECT DISTINCT value FROM raw_values WHERE NOT is_ancestor
),
missing_products AS (
    FROM products
    ANTI JOIN hierarchy ON level = 0 AND match_key(name, $ignore_case) = match_key(value, $ignore_case)
)
SELECT count(*) AS missing_count, min(value) AS example, (SELECT min(value) FROM products) AS first_item,
       (SELECT bool_or(is_ancestor) FROM raw_values) AS has_ancestors
FROM missing_products
