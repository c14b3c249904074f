-- Fisher's exact test, two-sided: the probability of all outcomes that are no more likely than k.
-- Input:  contingency_tables(table_id, k, x, y, n): k successes in x draws from n, of which y are successes
-- Output: (table_id, k, x, y, n, is_complement), two rows per table. Its p-value is the sum of their upper
--         tails P(K >= k), or 1 if they overlap.
WITH oriented_tables AS (
    -- Exchange successes and failures where k is below the mode.
    SELECT table_id, if(is_below_mode, x - k, k) AS k, x, if(is_below_mode, n - y, y) AS y, n
    FROM (SELECT *, k < floor((x + 1) * (y + 1) / (n + 2)) AS is_below_mode FROM contingency_tables)
),
search_ranges AS (
    SELECT *, greatest(0, x + y - n) AS min_outcome, least(k, floor((x + 1) * (y + 1) / (n + 2))) AS mode,
           -- The probability of k is proportional to exp(-log_factorials). The last term exceeds the
           -- rounding error of lgamma, so that equally likely outcomes tie.
           lgamma(k + 1) + lgamma(x - k + 1) + lgamma(y - k + 1) + lgamma(n - x - y + k + 1)
               - 2e-15 * (n + 9) * ln(n + 9) AS log_factorials
    FROM oriented_tables
),
opposite_outcomes AS (
    -- Binary search for the last outcome up to the mode that is no more likely than k.
    SELECT *, list_reduce(
        [2 ** bit FOR bit IN range(floor(log2(mode - min_outcome + 1))::BIGINT, -1, -1)],
        lambda j, step: CASE
            WHEN j + step > mode THEN j
            WHEN lgamma(j + step + 1) + lgamma(x - j - step + 1) + lgamma(y - j - step + 1)
                 + lgamma(n - x - y + j + step + 1) >= log_factorials THEN j + step
            ELSE j
        END,
        min_outcome - 1
    ) AS opposite_outcome
    FROM search_ranges
)
SELECT table_id, k, x, y, n, false AS is_complement FROM opposite_outcomes
UNION ALL
SELECT table_id, x - opposite_outcome, x, n - y, n, false FROM opposite_outcomes
