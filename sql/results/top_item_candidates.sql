-- The items that may be the most frequent among those that the options allow on their own.
-- Input:  item_counts(segment, items, count): `items` is a list of one item id, `count` its occurrences
--         segments(segment, basket_count), $included_items, $excluded_items, $row_limit
--         $by_support: whether to compare the segments by support instead of count
-- Output: (segment, items), at most $row_limit rows
SELECT segment, items
FROM item_counts JOIN segments USING (segment)
WHERE (len($included_items::INTEGER[]) = 0 OR list_contains($included_items::INTEGER[], items[1]))
  AND NOT list_contains($excluded_items::INTEGER[], items[1])
ORDER BY count / if($by_support, basket_count, 1) DESC, segment, items[1]
LIMIT $row_limit
