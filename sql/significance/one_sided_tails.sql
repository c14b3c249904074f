-- Fisher's exact test, one-sided, as one tail of the hypergeometric distribution.
-- Input:  contingency_tables(table_id, k, x, y, n): k successes in x draws from n, of which y are successes
--         $is_greater: whether the p-value is P(K >= k), not P(K <= k)
-- Output: (table_id, k, x, y, n, is_complement), one row per table. Its p-value is the upper tail
--         P(K >= k) of these parameters, or one minus that.
WITH upper_tails AS (
    -- A lower tail of the successes is an upper tail of the failures.
    SELECT table_id, if($is_greater, k, x - k) AS k, x, if($is_greater, y, n - y) AS y, n
    FROM contingency_tables
),
classified_tails AS (
    -- A tail is summed away from the mean, so one that contains the mean is replaced by its complement.
    SELECT *, k * n <= x * y AS is_complement FROM upper_tails
)
SELECT table_id, if(is_complement, x - k + 1, k) AS k, x, if(is_complement, n - y, y) AS y, n, is_complement
FROM classified_tails
