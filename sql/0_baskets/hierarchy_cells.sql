-- The items that one column of a product table names: products, or above them column=value.
-- Input:  batch(product, cell): `product` is the row index
--         $level, $level_name, $is_numeric
-- Output: (product, level, level_name, name), one row per cell that is not blank
WITH texts AS (
    SELECT product, if($is_numeric, trim_zeros(cell::VARCHAR), normalize_text(cell::VARCHAR)) AS text
    FROM batch
)
SELECT product, $level::INTEGER AS level, $level_name::VARCHAR AS level_name,
       if($level = 0, text, normalize_text($level_name) || '=' || text) AS name
FROM texts
WHERE text IS NOT NULL
