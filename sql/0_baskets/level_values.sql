-- Each item's values at one level: those of the products under it. In a tree, a lower item has just one.
-- Input:  memberships(product_key, level, name_key, item)
--         $level
-- Output: (item, level_value), without duplicates
SELECT DISTINCT members.item, at_level.name_key AS level_value
FROM memberships AS members
JOIN memberships AS at_level USING (product_key)
WHERE at_level.level = $level AND members.item IS NOT NULL
  -- An item of that level is its own only value.
  AND (members.level <> $level OR members.name_key = at_level.name_key)
