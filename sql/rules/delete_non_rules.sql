{% from "rules/_expressions.sql" import lift %}
-- Reduces the splits to the rules, in place, because a copy would take as long as a step of enumeration.
-- Input:  {{ splits }}: the output of next_splits.sql
--         $min_lift: may be NULL
-- Output: that table, with one row per rule
DELETE FROM {{ splits }}
WHERE (is_rule AND ($min_lift IS NULL OR {{ lift() }} >= $min_lift)) IS NOT TRUE
