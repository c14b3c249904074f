-- The margins for the test of each rule's change of confidence. An unknown count is replaced with the one
-- within its bound that changes the confidence least, so that the test errs towards no change.
-- Input:  paired_rules(antecedent, consequent, count, antecedent_count, new_count, new_antecedent_count,
--                      max_unknown_count)
-- Output: (antecedent, consequent, count, antecedent_count, pooled_count, pooled_antecedent_count), one row
--         per rule that can be tested
WITH assumed_counts AS (
    SELECT * REPLACE (
        coalesce(count, least(max_unknown_count, round(new_count / new_antecedent_count * antecedent_count)))
            ::BIGINT AS count,
        coalesce(new_count, least(max_unknown_count, round(count / antecedent_count * new_antecedent_count)))
            ::BIGINT AS new_count
    )
    FROM paired_rules
    WHERE antecedent_count + new_antecedent_count IS NOT NULL
      AND coalesce(count + new_count, max_unknown_count) IS NOT NULL
)
SELECT antecedent, consequent, count, antecedent_count, count + new_count AS pooled_count,
       antecedent_count + new_antecedent_count AS pooled_antecedent_count
FROM assumed_counts
