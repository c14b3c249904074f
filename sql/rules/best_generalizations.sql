-- The highest confidence among all generalizations of each rule. It is that of an immediate generalization,
-- or the highest among the generalizations of one, so no rule is compared with all 2^n subsets.
-- Input:  {{ generalizations }}: the output of generalizations.sql for antecedents of $length items
--         best_generalizations: the output of this query for shorter antecedents
-- Output: rows of best_generalizations, one per rule
WITH inherited AS (
    SELECT antecedent AS general_antecedent, * EXCLUDE (antecedent)
    FROM best_generalizations
    WHERE antecedent_length = $length - 1
),
generalization_confidences AS (
    SELECT antecedent, consequent, greatest(general_confidence, best_confidence) AS confidence,
           if(best_confidence > general_confidence, best_antecedent_count, general_antecedent_count)
               AS antecedent_count,
           greatest(if(is_selected, general_confidence, NULL), best_selected_confidence)
               AS selected_confidence
    FROM {{ generalizations }} LEFT JOIN inherited USING (general_antecedent, consequent)
)
SELECT antecedent, consequent, $length AS antecedent_length, max(confidence) AS best_confidence,
       arg_max(antecedent_count, confidence) AS best_antecedent_count,
       max(selected_confidence) AS best_selected_confidence
FROM generalization_confidences
GROUP BY antecedent, consequent
