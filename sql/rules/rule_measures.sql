{% from "rules/_expressions.sql" import leverage, measures %}
-- Every measure of each rule, in the order of the input.
-- Input:  {{ rules }}(segment, antecedent, consequent, count, antecedent_count, consequent_count,
--                     basket_count), with any further columns that are selected last
-- Output: (segment, antecedent, consequent, count, support, confidence, lift, ...), one row per rule
SELECT segment, antecedent, consequent,
{{ measures() }},
{% if has_values %}
       consequent_value,
       {{ leverage() }} * basket_count * consequent_value AS incremental_value,
{% endif %}
       {{ further_columns | join(', ') }}
FROM {{ rules }}
