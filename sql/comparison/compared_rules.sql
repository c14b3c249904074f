{% from "rules/_expressions.sql" import confidence, lift %}
-- Each rule with its main measures in both results, and the test of its change of confidence.
-- Input:  {{ rules }}: the rules with all their measures and counts
--         recounted_rules(antecedent, consequent, new_count, new_antecedent_count, new_consequent_count,
--                         new_basket_count, p_value), and p_adjusted under a correction
--         $max_p_value: applies to p_adjusted if there is one; NULL keeps all rules
-- Output: (segment, antecedent, consequent, count, new_count, ..., confidence_change, change_p_value),
--         then the rule's other measures; one row per rule
WITH new_counts AS (
    SELECT antecedent, consequent, new_count AS count, new_antecedent_count AS antecedent_count,
           new_consequent_count AS consequent_count, new_basket_count AS basket_count, p_value,
           {{ 'p_adjusted' if is_adjusted else 'p_value' }} AS p_adjusted
    FROM recounted_rules
),
new_measures AS (
    SELECT antecedent, consequent, p_value, p_adjusted, count, count / nullif(basket_count, 0) AS support,
           {{ confidence() }} AS confidence,
           {{ lift() }} AS lift
    FROM new_counts
    WHERE $max_p_value::DOUBLE IS NULL OR p_adjusted <= $max_p_value::DOUBLE
)
SELECT segment, antecedent, consequent,
       old.count, new.count AS new_count,
       old.support, new.support AS new_support,
       old.confidence, new.confidence AS new_confidence,
       old.lift, new.lift AS new_lift,
       new.confidence - old.confidence AS confidence_change,
       p_value AS change_p_value, {{ 'p_adjusted AS change_p_adjusted,' if is_adjusted }}
       old.* EXCLUDE (
           segment, antecedent, consequent, count, support, confidence, lift,
           antecedent_count, consequent_count, basket_count
       )
FROM {{ rules }} AS old JOIN new_measures AS new USING (antecedent, consequent)
