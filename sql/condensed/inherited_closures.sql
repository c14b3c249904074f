{% from "condensed/_expressions.sql" import get_bit, get_word_index %}
-- The rest of the closures of the generators of $length items. With the part that the search counted, a
-- closure is then complete, unless a shorter generator has the same baskets.
-- Input:  generator_subsets(generator_id, count, length, omitted_rank, subset_id)
--         closures(generator_id, length, word_index, bits): with this query's output for shorter generators
-- Output: more rows of closures. A bitmap is the union of its rows
WITH subsets AS NOT MATERIALIZED (
    FROM generator_subsets WHERE length = $length
),
inherited_words AS MATERIALIZED (
    SELECT subsets.generator_id, word_index, bit_or(bits) AS bits
    FROM subsets JOIN (FROM closures WHERE length = $length - 1) AS closure
        ON closure.generator_id = subset_id
    GROUP BY ALL
),
-- Two generators that differ in one item have the same baskets if their counts are equal, and the closure of
-- one contains the other. Each then has the other's item in its closure.
exchanged_words AS (
    SELECT own.generator_id, {{ get_word_index('other.omitted_rank') }} AS word_index,
           bit_or({{ get_bit('other.omitted_rank') }}) AS bits
    FROM subsets AS own JOIN subsets AS other
        ON other.subset_id = own.subset_id AND other.count = own.count
        AND other.generator_id <> own.generator_id
    JOIN inherited_words AS inherited
        ON inherited.generator_id = other.generator_id
        AND inherited.word_index = {{ get_word_index('own.omitted_rank') }}
    WHERE inherited.bits & {{ get_bit('own.omitted_rank') }} <> 0
    GROUP BY 1, 2
)
SELECT *, $length AS length FROM (FROM inherited_words UNION ALL FROM exchanged_words)
