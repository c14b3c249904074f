-- The Bonferroni correction, which bounds the probability of any false discovery.
-- Input:  {{ table }}(p_value, length)
--         multipliers(length, multiplier): the tests of that length, divided by their share of the level
-- Output: the same rows, with p_adjusted instead of length
SELECT tested.* EXCLUDE (length), least(1, p_value * multiplier) AS p_adjusted
FROM {{ table }} AS tested JOIN multipliers USING (length)
