-- Fills in the counts of the itemsets for which the verifying pass gave only a bound.
-- Input:  recounted_itemsets(source_segment, source_items, count), source_counts(segment, items, count)
-- Output: recounted_itemsets, with no NULL count
UPDATE recounted_itemsets
SET count = source_counts.count
FROM source_counts
WHERE recounted_itemsets.count IS NULL
  AND source_counts.segment = source_segment AND source_counts.items = source_items
