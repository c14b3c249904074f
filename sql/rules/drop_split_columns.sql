-- Drops the columns that only enumeration needs. Every measure follows from the four counts that remain.
-- Input:  {{ splits }}: the output of next_splits.sql
-- Output: that table, as (segment, antecedent, consequent, count, antecedent_count, consequent_count,
--         basket_count)
{% for column in ['is_rule', 'step', 'itemset_index', 'last_item', 'moved_hash'] %}
ALTER TABLE {{ splits }} DROP COLUMN IF EXISTS {{ column }};
{% endfor %}
