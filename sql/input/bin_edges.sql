-- Cuts each numeric column into ranges with about equal numbers of rows.
-- Input:  bin_values(column_index, value, row_count), where a value may have several rows
--         $bin_counts: the number of ranges, by column_index from 0
-- Output: (column_index, distinct_count, edges, lower_bounds), one row per column with a finite value.
--         Each edge is a value that occurs. Lowering it to any number above its lower bound moves at most
--         1% of the rows of the range below
WITH value_counts AS (
    SELECT column_index, value, sum(row_count) AS row_count
    FROM bin_values
    WHERE isfinite(value)
    GROUP BY column_index, value
),
binned_values AS (
    SELECT column_index, value, row_count,
           (sum(row_count) OVER (PARTITION BY column_index ORDER BY value) - row_count)
               * $bin_counts[column_index + 1] // sum(row_count) OVER (PARTITION BY column_index) AS bin
    FROM value_counts
),
ranked_values AS (
    SELECT column_index, value, bin,
           sum(row_count) OVER (PARTITION BY column_index, bin ORDER BY value DESC)
               / sum(row_count) OVER (PARTITION BY column_index, bin) AS upper_fraction
    FROM binned_values
),
bins AS (
    SELECT column_index, bin, min(value) AS edge, count(*) AS distinct_count,
           max(value) FILTER (upper_fraction > 0.01) AS next_lower_bound
    FROM ranked_values
    GROUP BY column_index, bin
)
SELECT column_index, sum(distinct_count) AS distinct_count, list(edge ORDER BY edge)[2:] AS edges,
       list(next_lower_bound ORDER BY edge)[:-2] AS lower_bounds
FROM bins
GROUP BY column_index
