-- Applies the `where` condition. A subquery may reorder the rows, so they are identified by their index.
-- Input:  batch(__row_index, and the columns that the condition reads)
-- Output: (__row_index), one row per row that satisfies the condition
SELECT __row_index
FROM batch
WHERE {{ condition }}
