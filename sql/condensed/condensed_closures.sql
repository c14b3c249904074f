{% from "condensed/_expressions.sql" import get_bit %}
-- The closed or maximal itemsets. Each is the closure of its shortest generators. The closure that was found
-- for a longer one may lack items, and is then part of another with the same count.
-- Input:  {{ generators }}(itemset_index, items, count, length), generator_subsets(subset_id)
--         closures(generator_id, word_index, bits), $is_maximal, $max_length: may be NULL
-- Output: (ranks, count), one row per itemset, whose ranks are in no order
WITH words AS MATERIALIZED (
    SELECT generator_id, word_index, bit_or(bits) AS bits
    FROM closures
    -- A longer frequent generator would extend the closure too, which then is not maximal.
    ANTI JOIN (SELECT subset_id FROM generator_subsets WHERE $is_maximal) ON subset_id = generator_id
    GROUP BY ALL
),
-- A subset has no bit in its signature that its superset lacks, which rules out most pairs cheaply.
bitmaps AS (
    SELECT generator_id, list_sort(list({'word_index': word_index, 'bits': bits})) AS bitmap,
           sum(bit_count(bits)) AS length, bit_or(bits) AS signature
    FROM words
    GROUP BY generator_id
),
itemsets AS MATERIALIZED (
    SELECT bitmap, bitmaps.length::INTEGER AS length, signature, count, min(generator_id) AS itemset_id,
           max(items[1]) AS least_frequent_rank, bool_or(bitmaps.length = generator.length) AS is_generator
    FROM bitmaps JOIN {{ generators }} AS generator ON itemset_index = generator_id
    GROUP BY ALL
),
members AS MATERIALIZED (
    SELECT itemset_id, length, signature, count, (word_index * 64 + position)::INTEGER AS rank
    FROM (SELECT *, unnest(bitmap, recursive := true) FROM itemsets WHERE NOT is_generator)
    CROSS JOIN (SELECT range AS position, {{ get_bit('range') }} AS bit FROM range(64))
    WHERE bits & bit <> 0
),
rank_lists AS (
    SELECT itemset_id, list(rank) AS ranks FROM members GROUP BY itemset_id
    UNION ALL
    SELECT itemset_id, items FROM itemsets JOIN {{ generators }} ON itemset_index = itemset_id
    WHERE is_generator
),
-- The subsets of a generator are generators, with complete closures, and so need no comparison with it.
possible_subsets AS (
    SELECT subset.itemset_id AS subset_id, superset.itemset_id AS superset_id
    FROM members AS superset JOIN itemsets AS subset
        ON subset.least_frequent_rank = superset.rank
        AND if($is_maximal, 0, subset.count) = if($is_maximal, 0, superset.count)
    WHERE subset.signature & ~superset.signature = 0 AND subset.length < superset.length
),
subsets AS (
    SELECT subset_id AS itemset_id
    FROM possible_subsets
    JOIN words AS subset ON subset.generator_id = subset_id
    LEFT JOIN words AS superset
        ON superset.generator_id = superset_id AND superset.word_index = subset.word_index
    GROUP BY subset_id, superset_id
    HAVING bit_or(subset.bits & ~coalesce(superset.bits, 0)) = 0
)
SELECT ranks, count
FROM rank_lists JOIN (SELECT itemset_id, count, length FROM itemsets) USING (itemset_id)
ANTI JOIN subsets USING (itemset_id)
WHERE length <= coalesce($max_length::BIGINT, length)
