-- The rules that satisfy the user's condition, which sees their items and `by` values.
-- Input:  {{ rules }}(segment, antecedent, consequent, ...)
--         itemset_values(itemset_index, items): the items as the user wrote them, and any labels
--         segment_keys(segment_index, ...): the `by` columns
-- Output: those rows of {{ rules }}
WITH output_rows AS (
    SELECT segment_keys.*,
           rule.* EXCLUDE (segment)
               REPLACE (antecedents.items AS antecedent, consequents.items AS consequent),
           {{ 'antecedents.labels AS antecedent_labels,' if has_labels }}
           {{ 'consequents.labels AS consequent_labels,' if has_labels }}
           rule AS encoded_rule
    FROM {{ rules }} AS rule
    JOIN itemset_values AS antecedents ON antecedents.itemset_index = rule.antecedent
    JOIN itemset_values AS consequents ON consequents.itemset_index = rule.consequent
    JOIN segment_keys ON segment_index = rule.segment
)
SELECT encoded_rule.* FROM output_rows WHERE {{ condition }}
