-- Extends each raw value with its parents at every level. All items become text.
-- Input:  raw_values(raw_value_id, value), hierarchy(product, level, name)
--         $ignore_case, $is_numeric
-- Output: (raw_value_id, value, is_ancestor), without duplicates
WITH products AS (
    SELECT raw_value_id, if($is_numeric, trim_zeros(value::VARCHAR), value::VARCHAR) AS value
    FROM raw_values
)
SELECT raw_value_id, value, false AS is_ancestor FROM products
UNION
SELECT raw_value_id, parents.name, true
FROM products
JOIN hierarchy AS leaves ON match_key(leaves.name, $ignore_case) = match_key(value, $ignore_case)
JOIN hierarchy AS parents USING (product)
WHERE leaves.level = 0 AND parents.level > 0
