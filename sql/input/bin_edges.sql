-- Cuts each numeric column into ranges with about equal numbers of rows. Each edge is a value that occurs.
-- Input:  bin_values(column_index, value, row_count), where a value may have several rows
--         $bin_counts: the number of ranges, by column_index from 0
-- Output: (column_index, distinct_count, edges), one row per column with a finite value
WITH value_counts AS (
    SELECT column_index, value, sum(row_count) AS row_count
    FROM bin_values
    WHERE isfinite(value)
    GROUP BY column_index, value
),
binned_values AS (
    SELECT column_index, value,
           (sum(row_count) OVER (PARTITION BY column_index ORDER BY value) - row_count)
               * $bin_counts[column_index + 1] // sum(row_count) OVER (PARTITION BY column_index) AS bin
    FROM value_counts
),
bins AS (
    SELECT column_index, bin, min(value) AS edge, count(*) AS distinct_count
    FROM binned_values
    GROUP BY column_index, bin
)
SELECT column_index, sum(distinct_count) AS distinct_count, list(edge ORDER BY edge)[2:] AS edges
FROM bins
GROUP BY column_index
