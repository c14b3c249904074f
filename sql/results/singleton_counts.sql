-- The counts of the single items among some candidates, by which they are ranked.
-- Input:  itemsets(segment, items, count)
-- Output: (segment, item, occurrence_count), one row per item
SELECT segment, items[1] AS item, coalesce(count, 0) AS occurrence_count
FROM itemsets
WHERE len(items) = 1
