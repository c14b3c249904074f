-- The Benjamini-Hochberg correction, which bounds the expected fraction of false discoveries.
-- Input:  {{ table }}(p_value)
--         $test_count: the number of tests. One that has no row is taken to have a p-value of 1
-- Output: the same rows, with p_adjusted
WITH ranked_p_values AS (
    SELECT p_value, sum(count(*)) OVER (ORDER BY p_value) AS p_value_rank
    FROM {{ table }}
    GROUP BY p_value
),
adjusted_p_values AS (
    SELECT p_value,
           least(1, min(p_value * ($test_count / p_value_rank)) OVER (ORDER BY p_value DESC)) AS p_adjusted
    FROM ranked_p_values
)
SELECT tested.*, adjusted_p_values.p_adjusted
FROM {{ table }} AS tested JOIN adjusted_p_values USING (p_value)
