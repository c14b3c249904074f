{% from "rules/_expressions.sql" import confidence, lift %}
-- The rules whose reported confidence and lift reach their thresholds.
-- Input:  {{ rules }}(count, antecedent_count, consequent_count, basket_count, ...)
--         $min_confidence, $min_lift: may be NULL
-- Output: those rows of {{ rules }}
FROM {{ rules }}
WHERE ($min_confidence IS NULL OR {{ confidence() }} >= $min_confidence)
  AND ($min_lift IS NULL OR {{ lift() }} >= $min_lift)
