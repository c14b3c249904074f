{% from "rules/_expressions.sql" import confidence %}
-- The rules that improve enough on their generalizations, with that improvement.
-- Input:  {{ rules }}(antecedent, consequent, count, antecedent_count, consequent_count, basket_count, ...)
--         best_generalizations(antecedent, consequent, best_confidence, best_antecedent_count,
--                              best_selected_confidence)
--         $non_redundant: require a higher confidence than every selected generalization has
--         $min_improvement: may be NULL
-- Output: those rows of {{ rules }}, with improvement
WITH baselines AS (
    -- The empty antecedent covers all baskets.
    SELECT rule.*, best_selected_confidence,
           best_confidence > consequent_count / basket_count AS is_above_support,
           if(is_above_support, best_antecedent_count, basket_count)::DOUBLE AS baseline_antecedent_count,
           if(is_above_support, round(best_confidence * best_antecedent_count), consequent_count)
               AS baseline_count
    FROM (SELECT COLUMNS(lambda name: name <> 'improvement') FROM {{ rules }}) AS rule
    LEFT JOIN best_generalizations USING (antecedent, consequent)
)
-- A difference of fractions in one division, so that 3/5 - 1/2 is 0.1 and not 0.09999999999999998.
SELECT * EXCLUDE (best_selected_confidence, is_above_support, baseline_antecedent_count, baseline_count),
       (count * baseline_antecedent_count - baseline_count * antecedent_count)
           / nullif(antecedent_count * baseline_antecedent_count, 0) AS improvement
FROM baselines
WHERE ($min_improvement IS NULL OR improvement >= $min_improvement)
  AND (NOT $non_redundant OR best_selected_confidence IS NULL
       OR {{ confidence() }} > best_selected_confidence)
