-- The closure of each item: the items that are in all of its baskets.
-- Input:  {{ generators }}(itemset_index, items, count, length)
--         pair_counts(rank, partner_rank, count): the frequent pairs. An item alone is its own partner
-- Output: (generator_id, length, ranks), one row per generator of one item
WITH symmetric_pairs AS (
    SELECT rank, partner_rank, count FROM pair_counts
    UNION ALL
    SELECT partner_rank, rank, count FROM pair_counts WHERE rank <> partner_rank
)
SELECT itemset_index AS generator_id, length, list(partner_rank::INTEGER) AS ranks
FROM symmetric_pairs AS pair
JOIN {{ generators }} AS generator ON pair.rank = items[1] AND pair.count = generator.count
WHERE length = 1
GROUP BY ALL
