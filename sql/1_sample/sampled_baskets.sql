-- Step 1: a random sample of the baskets. One row is one basket, so sampling never splits a basket,
-- and a seed selects the same rows on any number of threads.
-- Input:  {{ baskets }}(segment, raw_value_ids)
--         $full_segments: segments that are too small to sample, and are included entirely
-- Output: the sampled rows
WITH random_sample AS (
    FROM {{ baskets }} TABLESAMPLE bernoulli({{ percentage }} PERCENT) REPEATABLE ({{ seed }})
)
FROM random_sample WHERE {{ segment }} NOT IN (SELECT unnest($full_segments::INTEGER[]))
UNION ALL
FROM {{ baskets }}
WHERE len($full_segments::INTEGER[]) > 0 AND {{ segment }} IN (SELECT unnest($full_segments))
