-- The size of the rules' antecedents. A rule has one immediate generalization for each item in its own.
-- Input:  {{ rules }}(antecedent)
--         {{ itemsets }}(itemset_index, length)
-- Output: one row: (rule_count, item_count, max_length)
SELECT count(*) AS rule_count, coalesce(sum(length), 0) AS item_count, coalesce(max(length), 1) AS max_length
FROM {{ rules }} JOIN {{ itemsets }} ON itemset_index = antecedent
