-- The weighted Benjamini-Hochberg correction, which bounds the expected fraction of false discoveries.
-- A test that has no row is taken to have a p-value of 1.
-- Input:  {{ table }}(p_value, length)
--         multipliers(length, multiplier): the tests of that length, divided by their share of the level
-- Output: the same rows, with p_adjusted instead of length
WITH weighted_tests AS NOT MATERIALIZED (
    SELECT tested.* EXCLUDE (length), p_value * multiplier AS p_weighted
    FROM {{ table }} AS tested JOIN multipliers USING (length)
),
ranked_p_values AS (
    SELECT p_weighted, sum(count(*)) OVER (ORDER BY p_weighted) AS p_value_rank
    FROM weighted_tests
    GROUP BY p_weighted
),
adjusted_p_values AS (
    SELECT p_weighted, least(1, min(p_weighted / p_value_rank) OVER (ORDER BY p_weighted DESC)) AS p_adjusted
    FROM ranked_p_values
)
SELECT weighted_tests.* EXCLUDE (p_weighted), p_adjusted
FROM weighted_tests JOIN adjusted_p_values USING (p_weighted)
