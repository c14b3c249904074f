-- Sums over the baskets that match each itemset.
-- Input:  matches(itemset_id, is_new_customer, value_0...): one row per itemset and basket that contains it.
--             Baskets are sorted by customer, and is_new_customer is 1 in each customer's first row.
--             Each value is that of one of the itemset's items in the basket
-- Output: (itemset_id, customer_count, value_0...), one row per itemset
-- The remainder changes no value. It bounds the key, which allows a perfect hash aggregate.
SELECT itemset_id % {{ itemset_count }}::UINTEGER AS itemset_id,
       {{ 'sum(is_new_customer)' if has_customers else '0' }}::DOUBLE AS customer_count,
{% for index in range(value_count) %}
       sum(value_{{ index }}) AS value_{{ index }},
{% endfor %}
FROM matches
GROUP BY 1
