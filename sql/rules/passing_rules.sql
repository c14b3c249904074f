{% from "rules/_expressions.sql" import lift %}
-- The rules whose reported lift reaches $min_lift.
-- Input:  {{ rules }}(count, antecedent_count, consequent_count, basket_count, ...)
-- Output: those rows of {{ rules }}
FROM {{ rules }} WHERE {{ lift() }} >= $min_lift
