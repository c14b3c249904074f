-- The closure of each generator: the generator with every item whose addition keeps its count.
-- Each closed itemset is the closure of a generator. It is maximal if no other addition is frequent.
-- Input:  generators(generator_id, ranks, count, required_count)
--         extension_counts(generator_id, added_rank, count): the extensions that reach required_count,
--             which is the generator's count for closed itemsets, and the threshold for maximal ones
-- Output: (ranks, count), one row per closed or maximal itemset, with descending ranks
WITH extensions AS (
    SELECT generator_id, list(added_rank) AS added_ranks, min(count) AS lowest_count
    FROM extension_counts
    GROUP BY generator_id
)
SELECT DISTINCT list_reverse_sort(list_concat(ranks, added_ranks)) AS ranks, count
FROM generators LEFT JOIN extensions USING (generator_id)
WHERE coalesce(lowest_count, count) = count
