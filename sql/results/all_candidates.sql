-- The whole candidate table, for display.
-- Input:  stored_candidates(segment, items, count, is_border), unstored_border(segment, items)
-- Output: (segment, items, is_border, count), one row per candidate, with the border last
WITH candidates AS (
    FROM stored_candidates UNION ALL BY NAME SELECT *, true AS is_border FROM unstored_border
)
SELECT segment, items, is_border, count
FROM candidates
ORDER BY segment, is_border, count DESC NULLS LAST, len(items), items
