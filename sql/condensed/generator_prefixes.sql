-- The prefixes of some generators. Many share one, whose extension counts are upper bounds for all of them.
-- Input:  generators(generator_id, ranks, required_count), all_generators(ranks, count), $prefix_length
-- Output: (ranks, count, required_count, generator_ids), one row per prefix, which is a generator too
WITH prefixes AS (
    SELECT ranks[:$prefix_length] AS ranks, min(required_count) AS required_count,
           list(generator_id) AS generator_ids
    FROM generators
    GROUP BY 1
)
SELECT ranks, count, required_count, generator_ids
FROM prefixes JOIN all_generators USING (ranks)
