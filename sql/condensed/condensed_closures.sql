-- The closed or maximal itemsets. Each is the closure of its shortest generators. The closure that was found
-- for a longer one may lack items, and is then part of another with the same count.
-- Input:  {{ generators }}(itemset_index, items, count, length), generator_subsets(subset_id)
--         implied_items(generator_id, rank), $is_maximal, $max_length: may be NULL
-- Output: (ranks, count), one row per itemset
WITH extended_generators AS MATERIALIZED (
    -- A longer frequent generator would extend the closure too, which then is not maximal.
    SELECT DISTINCT subset_id AS generator_id FROM generator_subsets WHERE $is_maximal
),
implied_lists AS (
    SELECT generator_id, list_distinct(list(rank)) AS implied_ranks
    FROM implied_items ANTI JOIN extended_generators USING (generator_id)
    GROUP BY generator_id
),
distinct_closures AS (
    SELECT list_reverse_sort(list_concat(items, implied_ranks)) AS ranks, count,
           min(length) AS generator_length, min(itemset_index) AS itemset_id
    FROM {{ generators }}
    ANTI JOIN extended_generators AS extended ON extended.generator_id = itemset_index
    LEFT JOIN implied_lists ON implied_lists.generator_id = itemset_index
    GROUP BY ALL
),
-- A subset has no bit in its signature that its superset lacks, which rules out most pairs cheaply.
itemsets AS MATERIALIZED (
    SELECT *, len(ranks) AS length, if($is_maximal, 0, count) AS match_count,
           list_bit_or([1::UBIGINT << (rank % 64)::UBIGINT FOR rank IN ranks]) AS signature
    FROM distinct_closures
),
-- The subsets of a generator are generators, with complete closures, and so need no comparison with it.
members AS (
    SELECT itemset_id, match_count, length, signature, unnest(ranks) AS rank
    FROM itemsets
    WHERE length > generator_length
),
possible_subsets AS (
    SELECT subset.itemset_id AS subset_id, superset.itemset_id AS superset_id
    FROM members AS superset
    JOIN (SELECT itemset_id, match_count, length, signature, ranks[1] AS rank FROM itemsets) AS subset
        USING (match_count, rank)
    WHERE subset.length < superset.length AND subset.signature & ~superset.signature = 0
),
subsets AS (
    SELECT subset_id AS itemset_id
    FROM possible_subsets
    JOIN itemsets AS subset ON subset.itemset_id = subset_id
    JOIN itemsets AS superset ON superset.itemset_id = superset_id
    WHERE list_has_all(superset.ranks, subset.ranks)
)
SELECT ranks, count
FROM itemsets ANTI JOIN subsets USING (itemset_id)
WHERE length <= coalesce($max_length::BIGINT, length)
