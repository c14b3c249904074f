-- The total count of each frequent pair, over all blocks of baskets.
-- Input:  partial_pair_counts(item, partner, count): at most one row per pair and block
--         min_counts(item, min_count), $block_count, $row_limit
-- Output: (item, partner, count), one row per pair that reaches its item's min_count
WITH possibly_frequent_pairs AS (
    -- A frequent pair reaches the average of its threshold in some block. Most pairs do not.
    SELECT item, partner, min_count
    FROM partial_pair_counts JOIN min_counts USING (item)
    WHERE count * $block_count >= min_count
    GROUP BY ALL
)
SELECT item, partner, sum(count)::BIGINT AS count
FROM partial_pair_counts JOIN possibly_frequent_pairs USING (item, partner)
GROUP BY item, partner, min_count
HAVING sum(count) >= min_count
LIMIT $row_limit + 1
