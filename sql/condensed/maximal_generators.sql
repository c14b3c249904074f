-- The generators whose closure may be maximal. A longer frequent generator would extend the closure too.
-- Input:  batch(items, count, required_count): all frequent generators, with descending ranks
-- Output: the rows of batch that are a subset of no other row
WITH omitted_positions AS (
    SELECT items, generate_subscripts(items, 1) AS position FROM batch
),
subsets AS (
    SELECT list_concat(items[:position - 1], items[position + 1:]) AS items FROM omitted_positions
)
FROM batch ANTI JOIN subsets USING (items)
