-- The count of the k-th most frequent itemset that satisfies the constraints.
-- Input:  counted_itemsets(segment, items, count), min_counts(segment, min_count)
--         $top_k, $min_length
-- Output: (segment, count), one row per segment in which $top_k such itemsets reach min_count
WITH count_histogram AS (
    SELECT segment, count, count(*) AS itemset_count
    FROM counted_itemsets JOIN min_counts USING (segment)
    WHERE count >= min_count AND len(items) >= $min_length
    GROUP BY ALL
),
cumulative_histogram AS (
    SELECT segment, count, sum(itemset_count) OVER (PARTITION BY segment ORDER BY count DESC) AS itemset_count
    FROM count_histogram
)
SELECT segment, max(count) AS count
FROM cumulative_histogram
WHERE itemset_count >= $top_k
GROUP BY segment
