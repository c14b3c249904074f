-- Each rule with its number of items.
-- Input:  {{ rules }}(antecedent, consequent, ...), {{ itemsets }}(itemset_index, length)
-- Output: the rows of {{ rules }}, with length
SELECT rule.*, antecedents.length + consequents.length AS length
FROM {{ rules }} AS rule
JOIN {{ itemsets }} AS antecedents ON antecedents.itemset_index = antecedent
JOIN {{ itemsets }} AS consequents ON consequents.itemset_index = consequent
