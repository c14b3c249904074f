-- The highest number of itemsets of one length in any segment.
-- Input:  {{ itemsets }}(segment, items), $length
-- Output: (itemset_count), one row
WITH segment_counts AS (
    SELECT count(*) AS itemset_count FROM {{ itemsets }} WHERE len(items) = $length GROUP BY segment
)
SELECT coalesce(max(itemset_count), 0) AS itemset_count FROM segment_counts
