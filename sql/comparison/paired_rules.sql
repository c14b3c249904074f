-- Each rule of either result, with its status and its counts in both. An unknown count is NULL.
-- Input:  old_rules, new_rules(antecedent, consequent, is_selected), with the indexes of their own result
--         merged_itemsets(itemset_index, new_index, old_count, new_count)
--         {{ itemsets }}(itemset_index, segment, length, itemset_hash), merged_segments
--         $has_added_rules: false to list only old rules; $applies_having: false to ignore is_selected
--         $old_complete_length, $new_complete_length: a result has every frequent itemset up to this length
--         new_measures: the columns of new_rules to keep, with the prefix new_
-- Output: (antecedent, consequent, status, count, antecedent_count, consequent_count, new_count, ...,
--         max_unknown_count) and the columns of merged_segments, one row per rule. status is NULL if
--         neither result selects the rule
WITH itemsets AS MATERIALIZED (
    SELECT itemset_index, hashed.segment, length, itemset_hash, old_count, new_count
    FROM {{ itemsets }} AS hashed JOIN merged_itemsets USING (itemset_index)
),
reindexed_rules AS (
    SELECT left_side.itemset_index AS antecedent, right_side.itemset_index AS consequent, is_selected,
{% for name in new_measures %}
           {{ name }} AS new_{{ name }},
{% endfor %}
    FROM new_rules
    JOIN merged_itemsets AS left_side ON left_side.new_index = new_rules.antecedent
    JOIN merged_itemsets AS right_side ON right_side.new_index = new_rules.consequent
),
all_rules AS (
    SELECT antecedent, consequent, new.* EXCLUDE (antecedent, consequent),
           old.is_selected IS NOT NULL AND (old.is_selected OR NOT $applies_having) AS is_old,
           new.is_selected IS NOT NULL AND (new.is_selected OR NOT $applies_having) AS is_new
    FROM old_rules AS old FULL JOIN reindexed_rules AS new USING (antecedent, consequent)
    WHERE $has_added_rules OR old.is_selected IS NOT NULL
)
SELECT merged_segments.*, all_rules.*,
       CASE WHEN is_old THEN if(is_new, 'kept', 'removed')
            WHEN is_new AND $has_added_rules THEN 'added' END AS status,
       both_sides.old_count AS count, left_side.old_count AS antecedent_count,
       right_side.old_count AS consequent_count,
       both_sides.new_count, left_side.new_count AS new_antecedent_count,
       right_side.new_count AS new_consequent_count,
       CASE WHEN both_sides.old_count IS NULL AND both_sides.length <= $old_complete_length
            THEN min_count - 1
            WHEN both_sides.new_count IS NULL AND both_sides.length <= $new_complete_length
            THEN new_min_count - 1 END AS max_unknown_count
FROM all_rules
JOIN itemsets AS left_side ON left_side.itemset_index = antecedent
JOIN itemsets AS right_side ON right_side.itemset_index = consequent
-- The segment's hash is in both sides, so it cancels and has to be added again.
JOIN itemsets AS both_sides
    ON both_sides.itemset_hash
     = xor(xor(left_side.itemset_hash, right_side.itemset_hash), hash_segment(left_side.segment))
JOIN merged_segments ON merged_segments.segment = left_side.segment
