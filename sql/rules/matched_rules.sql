-- Each rule with what was measured in the baskets that contain all its items.
-- Input:  {{ rules }}(segment, antecedent, consequent, ...), with consequent_value if has_matched_values
--         {{ itemsets }}(itemset_index, items, itemset_hash), with customer_count if has_customers, and
--         with matched_values, the value of each of `items` in those baskets, if has_matched_values
-- Output: the rows of {{ rules }}, with customer_count, matched_value or both
SELECT rule.*,
{% if has_customers %}
       both_sides.customer_count,
{% endif %}
{% if has_matched_values %}
       -- consequent_value is NULL where a sum over the items would contain a product twice.
       CASE WHEN consequent_value IS NOT NULL THEN coalesce(list_sum([
           both_sides.matched_values[list_position(both_sides.items, item)] FOR item IN consequents.items
       ]), 0) END AS matched_value,
{% endif %}
FROM {{ rules }} AS rule
JOIN {{ itemsets }} AS antecedents ON antecedents.itemset_index = antecedent
JOIN {{ itemsets }} AS consequents ON consequents.itemset_index = consequent
-- The segment's hash is in both sides, so it cancels and has to be added again.
JOIN {{ itemsets }} AS both_sides
    ON both_sides.itemset_hash
     = xor(xor(antecedents.itemset_hash, consequents.itemset_hash), hash_segment(rule.segment))
