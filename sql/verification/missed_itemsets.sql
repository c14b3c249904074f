-- The frequent border itemsets that pass the constraints. The result lacks them.
-- Input:  source_counts(segment, items, count, is_border, is_accepted): the candidates after a pass
--         $min_length, $include: the result's constraints
-- Output: (segment, items, count) in the ids of the source, the most frequent first
WITH members AS (
    SELECT segment, items, count, unnest(items) AS item
    FROM source_counts
    WHERE is_border AND is_accepted AND len(items) >= $min_length
)
SELECT DISTINCT segment, items, count
FROM members
WHERE len($include::INTEGER[]) = 0 OR item IN (SELECT unnest($include::INTEGER[]))
ORDER BY segment, count DESC, len(items), items
