-- Each itemset's support in the sample, with Wilson's 95% interval for its support in all the baskets.
-- The itemsets were selected for their high counts, which biases those near the threshold upward. The
-- interval therefore spans 2.2 standard deviations, not 1.96.
-- Input:  itemsets(itemset_index, segment, items, count, is_output), segments(segment, basket_count)
--         $sample_fraction: gives the finite population correction
-- Output: (segment, items, length, support, low, high), in the order of the itemsets
WITH estimates AS (
    SELECT itemset_index, segment, items, count / basket_count AS support,
           2.2 ** 2 * (1 - $sample_fraction::DOUBLE) / basket_count AS z_squared_over_n
    FROM itemsets JOIN segments USING (segment)
    WHERE is_output
),
intervals AS (
    SELECT *, (support + z_squared_over_n / 2) / (1 + z_squared_over_n) AS center,
           sqrt(z_squared_over_n * support * (1 - support) + z_squared_over_n ** 2 / 4)
               / (1 + z_squared_over_n) AS margin
    FROM estimates
)
SELECT segment, items, len(items) AS length, support,
       least(support, center - margin) AS low, least(1, greatest(support, center + margin)) AS high
FROM intervals
ORDER BY itemset_index
