-- Under `include`: the subsets of the requested itemsets that are not requested themselves.
-- Every such subset arises by removing the included items from some requested itemset.
-- Input:  batch(segment, items): the requested itemsets; $included_items
-- Output: (segment, items), one row per subset
SELECT DISTINCT segment, [item FOR item IN items IF NOT list_contains($included_items, item)] AS items
FROM batch
WHERE NOT list_has_all($included_items, batch.items)
