-- The counts of each rule in a scored result, and the margins for the test of its change of confidence.
-- Input:  {{ rules }}(segment, antecedent, consequent, count, antecedent_count), whose sides are indexes
--         {{ itemsets }}(itemset_index, itemset_hash)
--         scored_counts(itemset_index, count), scored_segments(segment, basket_count)
-- Output: (antecedent, consequent, count, antecedent_count, new_count, new_antecedent_count,
--         new_consequent_count, new_basket_count, pooled_count, pooled_antecedent_count), one row per rule
WITH scored_itemsets AS MATERIALIZED (
    SELECT itemset_index, itemset_hash, scored_counts.count
    FROM {{ itemsets }} JOIN scored_counts USING (itemset_index)
)
SELECT antecedent, consequent, rule.count, antecedent_count,
       both_sides.count AS new_count, left_side.count AS new_antecedent_count,
       right_side.count AS new_consequent_count, scored_segments.basket_count AS new_basket_count,
       rule.count + new_count AS pooled_count,
       antecedent_count + new_antecedent_count AS pooled_antecedent_count
FROM {{ rules }} AS rule
JOIN scored_segments USING (segment)
JOIN scored_itemsets AS left_side ON left_side.itemset_index = antecedent
JOIN scored_itemsets AS right_side ON right_side.itemset_index = consequent
-- The segment's hash is in both sides, so it cancels and has to be added again.
JOIN scored_itemsets AS both_sides
    ON both_sides.itemset_hash
     = xor(xor(left_side.itemset_hash, right_side.itemset_hash), hash_segment(segment))
