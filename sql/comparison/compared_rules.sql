{% from "rules/_expressions.sql" import confidence, lift %}
-- Each rule with its main measures in both results, and the test of its change of confidence.
-- Input:  paired_rules: see paired_rules.sql
--         old_rules: the rules of the old result, with all their measures and counts
--         tested_rules(antecedent, consequent, p_value), and p_adjusted under a correction
--         $max_p_value: applies to p_adjusted if there is one; NULL keeps all rules
-- Output: (segment, antecedent, consequent, count, new_count, ..., confidence_change, change_p_value),
--         then the old rule's other measures, `new_measures`, max_unknown_count, status and priority;
--         one row per rule
{% set p_column = 'p_adjusted' if is_adjusted else 'p_value' %}
WITH new_counts AS (
    SELECT antecedent, consequent, new_count AS count, new_antecedent_count AS antecedent_count,
           new_consequent_count AS consequent_count, new_basket_count AS basket_count
    FROM paired_rules
),
{% for name, counts in [('old_measures', 'paired_rules'), ('new_measures', 'new_counts')] %}
{{ name }} AS (
    SELECT *, count / nullif(basket_count, 0) AS support, {{ confidence() }} AS confidence,
           {{ lift() }} AS lift
    FROM {{ counts }}
){{ ',' if loop.first }}
{% endfor %}
SELECT old.segment, antecedent, consequent,
       old.count, new.count AS new_count,
       old.support, new.support AS new_support,
       old.confidence, new.confidence AS new_confidence,
       old.lift, new.lift AS new_lift,
       new.confidence - old.confidence AS confidence_change,
{% for name in ['p_value', 'p_adjusted'] if is_adjusted or name == 'p_value' %}
       if(old.count + new.count IS NULL, NULL, {{ name }}) AS change_{{ name }},
{% endfor %}
       old_rules.* EXCLUDE (
           segment, antecedent, consequent, count, support, confidence, lift,
           antecedent_count, consequent_count, basket_count, is_selected
       ),
{% for name in new_measures %}
       new_{{ name }},
{% endfor %}
       {{ 'max_unknown_count,' if has_unknown_counts }} status,
{% if has_priority %}
       -- The least possible change of support, so a rule that has barely crossed a threshold is listed late.
       (status <> 'kept', abs(
           coalesce(new.support, least(max_unknown_count / new_basket_count, old.support))
           - coalesce(old.support, least(max_unknown_count / old.basket_count, new.support))
       )) AS priority
{% endif %}
FROM old_measures AS old
JOIN new_measures AS new USING (antecedent, consequent)
LEFT JOIN old_rules USING (antecedent, consequent)
LEFT JOIN tested_rules USING (antecedent, consequent)
WHERE status IS NOT NULL AND ($max_p_value::DOUBLE IS NULL OR {{ p_column }} <= $max_p_value::DOUBLE)
