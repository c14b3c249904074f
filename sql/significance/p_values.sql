-- Sums the hypergeometric tails of Fisher's exact test, and joins the p-values to the tested rows.
-- Input:  {{ table }}: the tested rows
--         contingency_tables(table_id, k, x, y, n): their distinct counts
--         hypergeometric_tails(table_id, k, x, y, n, is_complement): upper tails that start near or above
--         the mean
--         $nodes, $weights: a Gauss-Legendre quadrature on [-1, 1]
-- Output: the tested rows, with p_value
WITH moments AS (
    SELECT *, k - x * y / n AS distance, x * y / n * (1 - x / n) * (1 - y / n) AS variance
    FROM hypergeometric_tails
    WHERE k <= least(x, y) AND n > 0
),
truncated_tails AS (
    -- Later terms are below 1e-16 of the first.
    SELECT *, least(least(x, y) - k, ceil(40 + sqrt(distance ** 2 + 80 * variance) - distance)) AS term_count,
           term_count > 400 AS is_long,
           lgamma(x + 1) + lgamma(n - x + 1) + lgamma(y + 1) + lgamma(n - y + 1) - lgamma(n + 1)
               AS log_margins
    FROM moments
),
summed_tails AS (
    -- P(K = k), times the sum of the terms relative to it by Horner's rule.
    SELECT table_id, is_complement,
           exp(log_margins
               - lgamma(k + 1) - lgamma(x - k + 1) - lgamma(y - k + 1) - lgamma(n - x - y + k + 1))
           * list_reduce(
               [(x - k - i) * (y - k - i) / ((k + i + 1) * (n - x - y + k + i + 1))
                FOR i IN range(term_count::BIGINT - 1, -1, -1)],
               lambda total, ratio: 1 + ratio * total,
               1::DOUBLE
           ) AS probability
    FROM truncated_tails
    WHERE NOT is_long
),
quadratures AS (
    -- The terms of a long tail change slowly, so their sum is an integral from k - 1/2, plus the
    -- Euler-Maclaurin correction from the four terms around that point. The error is below 1e-8 of the sum,
    -- and the cost does not depend on n.
    SELECT *,
           [k - 0.5 + term_count * (node + 1) / 2 FOR node IN $nodes::DOUBLE[]]
               || [k - 2, k - 1, k, k + 1] AS outcomes,
           [term_count * weight / 2 FOR weight IN $weights::DOUBLE[]]
               || [17 / 5760, -291 / 5760, 291 / 5760, -17 / 5760] AS outcome_weights
    FROM truncated_tails
    WHERE is_long
),
integrated_tails AS (
    SELECT table_id, is_complement, list_dot_product(outcome_weights, [
        exp(log_margins - lgamma(j + 1) - lgamma(x - j + 1) - lgamma(y - j + 1) - lgamma(n - x - y + j + 1))
        FOR j IN outcomes
    ]) AS probability
    FROM quadratures
),
p_values AS (
    SELECT table_id, least(1, sum(if(is_complement, 1 - probability, probability))) AS p_value
    FROM (FROM summed_tails UNION ALL FROM integrated_tails)
    GROUP BY table_id
)
-- A table has no row in p_values if its tail is the complement of an empty one.
SELECT tested.*, coalesce(p_values.p_value, 1) AS p_value
FROM {{ table }} AS tested
JOIN contingency_tables
    ON contingency_tables.k = tested.{{ joint_count }} AND contingency_tables.x = tested.{{ row_total }}
    AND contingency_tables.y = tested.{{ column_total }} AND contingency_tables.n = tested.{{ total }}
LEFT JOIN p_values USING (table_id)
