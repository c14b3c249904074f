-- What a result's rows imply about each of its segments.
-- Input:  saved_segments(segment, basket_count), saved_itemsets(segment, count, is_output)
--         $top_k: the result's constraint, or NULL
-- Output: (segment, basket_count, has_output, top_k_count), one row per segment in order. top_k_count is
--         the count that an itemset needs to enter the top k, or 0 if there are fewer than k
WITH output_statistics AS (
    SELECT segment, count(*) AS itemset_count, min(count) AS lowest_count
    FROM saved_itemsets
    WHERE is_output
    GROUP BY segment
)
SELECT segment, basket_count, itemset_count IS NOT NULL AS has_output,
       if(itemset_count >= $top_k::BIGINT, lowest_count, 0) AS top_k_count
FROM saved_segments LEFT JOIN output_statistics USING (segment)
ORDER BY segment
