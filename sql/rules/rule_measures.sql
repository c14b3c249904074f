{% from "rules/_expressions.sql" import lift, measures %}
-- Every measure of each rule, in the order of the input.
-- Input:  {{ rules }}(segment, antecedent, consequent, count, antecedent_count, consequent_count,
--                     basket_count), with the match_columns and the further_columns
--         match_columns: any of customer_count, consequent_value and matched_value
-- Output: (segment, antecedent, consequent, count, support, confidence, lift, ...), one row per rule
SELECT segment, antecedent, consequent,
{{ measures('customer_count' in match_columns) }},
{% if 'consequent_value' in match_columns %}
       consequent_value,
{% endif %}
{% if 'matched_value' in match_columns %}
       matched_value,
       matched_value - matched_value / nullif({{ lift() }}, 0) AS incremental_value,
{% endif %}
       {{ further_columns | join(', ') }}
FROM {{ rules }}
