-- The hierarchy for items that are numbers, so that the item 7 finds the product 7.0 of a text file.
-- Input:  hierarchy(product, level, level_name, name)
-- Output: the same rows, in order
SELECT * REPLACE (if(level = 0, trim_zeros(name), name) AS name)
FROM hierarchy
