{% from "subgroups/_expressions.sql" import is_uncovered, meets_condition %}
-- Samples the uncovered rows as baskets for the miner. An item is the index of a condition that a row meets.
-- Input:  subgroup_rows(is_target, and columns of codes); conditions; covering: the subgroups to leave out
--         $target_fraction, $other_fraction: the probabilities of a target row and of any other row
-- Output: (segment, raw_value_ids), where segment 1 has the target rows and segment 0 the others
SELECT is_target::INTEGER AS segment,
       list_filter([
           {% for condition in conditions %}
           CASE WHEN {{ meets_condition(condition) }} THEN {{ loop.index0 }} END,
           {% endfor %}
       ], lambda item: item IS NOT NULL) AS raw_value_ids
FROM subgroup_rows
WHERE hash(rowid) / 2 ** 64 < if(is_target, $target_fraction, $other_fraction)
  AND {{ is_uncovered(covering) }}
