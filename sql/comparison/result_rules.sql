-- The rules of one of the compared results, and whether each satisfies `having`.
-- Input:  {{ rules }}(segment, antecedent, consequent, ...), whose sides are indexes
--         selected_rules: the table of those that satisfy it, or none
-- Output: the rows of {{ rules }}, with is_selected
{% if selected_rules %}
SELECT rule.*, selected.antecedent IS NOT NULL AS is_selected
FROM {{ rules }} AS rule LEFT JOIN {{ selected_rules }} AS selected USING (antecedent, consequent)
{% else %}
SELECT *, true AS is_selected FROM {{ rules }}
{% endif %}
