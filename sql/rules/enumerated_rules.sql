{% from "rules/_expressions.sql" import lift %}
-- The splits that are rules, with the four counts from which every measure follows.
-- Input:  splits(is_rule, segment, antecedent, consequent, count, antecedent_count, consequent_count)
--         segments(segment, basket_count)
--         $min_lift: may be NULL
-- Output: (segment, antecedent, consequent, count, antecedent_count, consequent_count, basket_count)
SELECT segment, antecedent, consequent, count, antecedent_count, consequent_count, basket_count
FROM splits JOIN segments USING (segment)
WHERE is_rule AND ($min_lift IS NULL OR {{ lift() }} >= $min_lift)
