-- The Bonferroni correction, which bounds the probability of any false discovery.
-- Input:  {{ table }}(p_value)
--         $test_count: the number of tests
-- Output: the same rows, with p_adjusted
SELECT *, least(1, p_value * $test_count) AS p_adjusted
FROM {{ table }}
