-- The frequent border itemsets that pass the constraints. The result lacks them.
-- Input:  source_counts(segment, items, count, is_border, is_accepted): the candidates after a pass
--         $min_length, $include: the result's constraints
-- Output: (segment, items, count) in the ids of the source, the most frequent first
SELECT segment, items, count
FROM source_counts
WHERE is_border AND is_accepted AND len(items) >= $min_length
  AND (len($include::INTEGER[]) = 0 OR list_has_any(items, $include::INTEGER[]))
ORDER BY segment, count DESC, len(items), items
