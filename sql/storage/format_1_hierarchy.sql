-- The hierarchy of a format 1 file, which does not store the names of its levels.
-- Input:  saved.hierarchy(product, level, name); $item_column names the lowest level
-- Output: (product, level, level_name, name), one row per cell of the product table
SELECT product, level, if(level = 0, $item_column, split_part(name, '=', 1)) AS level_name, name
FROM saved.hierarchy
ORDER BY product, level
