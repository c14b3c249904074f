-- The items of one level. An item that the hierarchy lacks is a product, of level 0.
-- Input:  known_items(item), memberships(level, item)
--         $level
-- Output: (item), in order
SELECT item
FROM known_items LEFT JOIN memberships USING (item)
WHERE coalesce(level, 0) = $level
GROUP BY item
ORDER BY item
