-- One step of rule enumeration: the splits of each itemset into two sides, with $step items moved to one
-- side. Items move in ascending order, so each split arises once. They move to the consequent, unless
-- $grows_antecedent. A consequent that fails is not grown: confidence only falls as it grows.
-- Input:  {{ itemsets }}(itemset_index, segment, items, count, length, itemset_hash, is_antecedent,
--                       is_consequent, is_splittable)
--         {{ splits }}: the output of the earlier steps
--         segments(segment, basket_count)
--         $min_confidence: may be NULL
--         $max_antecedent, $max_consequent, $max_length: the most items on each side, and on both
--         $is_last_step
--         $row_limit: may be omitted
-- Output: (segment, antecedent, consequent, count, antecedent_count, consequent_count, basket_count, is_rule)
--         and, for the next step, (step, itemset_index, last_item, moved_hash). A side is an itemset_index.
--         A split that is not a rule is kept only to be grown.
WITH previous_splits AS (
{% if step == 1 %}
    SELECT *, -1 AS last_item, hash_segment(segment) AS moved_hash
    FROM {{ itemsets }}
    WHERE is_splittable AND length <= $max_length
{% else %}
    SELECT {{ itemsets }}.*, last_item, moved_hash
    FROM {{ splits }} JOIN {{ itemsets }} USING (itemset_index)
    WHERE step = $step - 1 AND length > $step AND last_item < items[-1]
{% endif %}
),
moves AS (
    SELECT itemset_index, segment, count, itemset_hash, last_item, moved_hash, unnest(items) AS item
    FROM previous_splits
),
hashed_splits AS (
    SELECT itemset_index, segment, count, item AS last_item,
           xor(moves.moved_hash, hash_item(item)) AS grown_hash,
           xor(xor(itemset_hash, hash_segment(segment)), grown_hash) AS remaining_hash
    FROM moves
    WHERE item > moves.last_item
),
grown_sides AS (
    FROM {{ itemsets }} WHERE length = $step AND ($grows_antecedent OR is_consequent)
),
remaining_sides AS (
    FROM {{ itemsets }} WHERE length <= $max_length - $step
),
tested_splits AS (
    SELECT split.itemset_index, last_item, grown_hash AS moved_hash,
           antecedent.itemset_index AS antecedent, consequent.itemset_index AS consequent, split.count,
           antecedent.count AS antecedent_count, consequent.count AS consequent_count, split.segment,
           antecedent.length <= $max_antecedent AND consequent.length <= $max_consequent AS is_short,
           antecedent.is_antecedent AND consequent.is_consequent AND (
               $min_confidence IS NULL OR split.count / greatest(antecedent.count, 1) >= $min_confidence
           ) AS is_passing
    FROM hashed_splits AS split
    JOIN grown_sides AS {{ grown_side }} ON {{ grown_side }}.itemset_hash = grown_hash
    JOIN remaining_sides AS {{ remaining_side }} ON {{ remaining_side }}.itemset_hash = remaining_hash
)
SELECT segment, antecedent, consequent, count, antecedent_count, consequent_count, basket_count,
       is_passing AND is_short AS is_rule,
       {{ '$step::UTINYINT AS step, itemset_index, last_item, moved_hash' if not is_last_step }}
FROM tested_splits JOIN segments USING (segment)
WHERE if($is_last_step, is_passing AND is_short, is_passing OR $grows_antecedent)
{{ 'LIMIT $row_limit' if row_limit }}
