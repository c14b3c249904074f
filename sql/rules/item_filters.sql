-- How each item relates to the options that name items. A NULL parameter matches every item.
-- Input:  items(item)
--         $antecedent, $consequent, $level_items: lists of items
-- Output: (item, matches_antecedent, matches_consequent, matches_level), one row per item
SELECT item,
       $antecedent::INTEGER[] IS NULL OR item IN (SELECT unnest($antecedent)) AS matches_antecedent,
       $consequent::INTEGER[] IS NULL OR item IN (SELECT unnest($consequent)) AS matches_consequent,
       $level_items::INTEGER[] IS NULL OR item IN (SELECT unnest($level_items)) AS matches_level
FROM items
