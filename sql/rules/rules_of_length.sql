-- The rules with antecedents of $length items that must be compared with their generalizations: the rules
-- themselves, and the generalizations of longer ones, whether or not they pass any filter.
-- Input:  {{ rules }}(antecedent, consequent)
--         the generalizations(general_antecedent, consequent) of the next longer rules, if there are any
--         {{ itemsets }}(itemset_index, length)
-- Output: (antecedent, consequent), distinct
SELECT antecedent, consequent
FROM {{ rules }} JOIN {{ itemsets }} ON itemset_index = antecedent
WHERE length = $length
{% if longer_generalizations %}
UNION
SELECT general_antecedent, consequent FROM {{ longer_generalizations }}
{% endif %}
