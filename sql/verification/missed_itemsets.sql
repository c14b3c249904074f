-- The frequent border itemsets with at least $min_length items. The result lacks them.
-- Input:  source_counts(segment, items, count, is_border, is_accepted): the candidates after a pass
-- Output: (segment, items, count) in the ids of the source, the most frequent first
SELECT segment, items, count
FROM source_counts
WHERE is_border AND is_accepted AND len(items) >= $min_length
ORDER BY segment, count DESC, len(items), items
