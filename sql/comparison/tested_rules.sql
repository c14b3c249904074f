-- The margins for the test of a change of confidence, for the rules whose confidence is known twice.
-- Input:  paired_rules(antecedent, consequent, count, antecedent_count, new_count, new_antecedent_count)
-- Output: (antecedent, consequent, count, antecedent_count, pooled_count, pooled_antecedent_count)
SELECT antecedent, consequent, count, antecedent_count, count + new_count AS pooled_count,
       antecedent_count + new_antecedent_count AS pooled_antecedent_count
FROM paired_rules
WHERE pooled_count IS NOT NULL AND pooled_antecedent_count IS NOT NULL
