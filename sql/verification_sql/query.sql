{% from "verification_sql/_expressions.sql" import matches_names, text_list %}
-- Checks a saved result by one grouped join of the baskets to the result's itemsets and negative border.
-- Input:  the source named below
-- Output: (problem, {{ 'segment, ' if has_segments }}items, saved_count, count), one row per difference:
--         changed   an itemset of the result has another count, or is no longer frequent
--         missed    a frequent itemset is not in the result
--         baskets   the number of baskets changed, and with it the supports
--         unproven  a frequent border itemset fails the constraints, but a superset of it may pass
--         No rows means that the result is exact and complete.
WITH {{ source_baskets }},
-- The result's itemsets have a saved_count. The border's items and pairs are not listed, but derived below.
saved_candidates(segment, items, is_border, saved_count) AS (
    SELECT NULL::VARCHAR[], NULL::VARCHAR[], false, NULL::BIGINT WHERE false
{% for segment, items, is_border, count in candidates %}
    {{ 'UNION ALL VALUES\n    ' if loop.first }}({{ text_list(segment) }}, {{ text_list(items) }},
    {{- ' ' ~ is_border | lower }}, {{ 'NULL' if count is none else count }}){{ ',' if not loop.last }}
{% endfor %}
),
-- top_k_count is the count that an itemset needs to enter the top k, or 0.
saved_segments(segment, saved_basket_count, has_itemsets, top_k_count) AS (
    SELECT NULL::VARCHAR[], 0, false, 0 WHERE false
{% for segment, basket_count, has_output, top_k_count in segments %}
    {{ 'UNION ALL VALUES\n    ' if loop.first }}({{ text_list(segment) }}, {{ basket_count }},
    {{- ' ' ~ has_output | lower }}, {{ top_k_count }}){{ ',' if not loop.last }}
{% endfor %}
),
-- The hierarchy, if any. No itemset contains an item together with its ancestor.
ancestors(item, ancestor, is_product) AS (
    SELECT NULL::VARCHAR, NULL::VARCHAR, false WHERE false
{% for item, ancestor, is_product in ancestors %}
    {{ 'UNION ALL VALUES\n    ' if loop.first }}({{ item | literal }}, {{ ancestor | literal }},
    {{- ' ' ~ is_product | lower }}){{ ',' if not loop.last }}
{% endfor %}
),
segment_sizes AS (
    SELECT segment, count(DISTINCT basket) AS basket_count FROM source_baskets GROUP BY segment
),
allowed_items AS MATERIALIZED (
    FROM (
        SELECT segment, basket, item FROM source_baskets WHERE item IS NOT NULL
        UNION
        SELECT segment, basket, ancestor FROM source_baskets JOIN ancestors USING (item) WHERE is_product
    )
{% if exclude %}
    WHERE NOT {{ matches_names('item', exclude) }}
{% endif %}
),
basket_items AS MATERIALIZED (
    FROM allowed_items
{% if include %}
    -- Only these baskets can contain an itemset that passes `include`.
    SEMI JOIN (FROM allowed_items WHERE {{ matches_names('item', include) }}) USING (segment, basket)
{% endif %}
),
saved_items AS (
    SELECT segment, items[1] AS item FROM saved_candidates WHERE len(items) = 1
),
item_and_pair_border AS (
    SELECT segment, [item] AS items FROM basket_items
{% if max_length != 1 %}
    UNION
    SELECT segment, [left_item.item, right_item.item]
    FROM saved_items AS left_item JOIN saved_items AS right_item USING (segment)
    WHERE left_item.item < right_item.item
{% endif %}
    EXCEPT
    SELECT segment, items FROM saved_candidates
    EXCEPT
    SELECT segment, list_sort([item, ancestor]) FROM saved_items JOIN ancestors USING (item)
),
candidates AS MATERIALIZED (
    SELECT row_number() OVER () AS candidate, *
    FROM (FROM saved_candidates UNION ALL SELECT segment, items, true, NULL FROM item_and_pair_border)
),
-- A basket contains a candidate if it joins to every one of the candidate's items.
matches AS (
    SELECT candidate
    FROM (SELECT candidate, segment, len(items) AS length, unnest(items) AS item FROM candidates)
    JOIN basket_items USING (segment, item)
    GROUP BY candidate, basket, length
    HAVING count(*) = length
),
counted_candidates AS (
    SELECT segment, items, is_border, saved_count, coalesce(match_count, 0) AS count,
           count >= greatest({{ min_count }}, top_k_count)
               AND count / basket_count >= '{{ min_support }}'::DOUBLE AS is_frequent,
           len(items) >= {{ min_length }}
{% if include %}
               AND list_bool_or([{{ matches_names('item', include) }} FOR item IN items])
{% endif %}
               AS passes_constraints
    FROM candidates
    LEFT JOIN (SELECT candidate, count(*) AS match_count FROM matches GROUP BY candidate) USING (candidate)
    LEFT JOIN segment_sizes USING (segment)
    LEFT JOIN saved_segments USING (segment)
),
problems AS (
    SELECT CASE WHEN saved_count IS NOT NULL
                THEN if(count <> saved_count OR NOT is_frequent, 'changed', NULL)
                WHEN is_frequent AND passes_constraints THEN 'missed'
                WHEN is_frequent AND is_border THEN 'unproven' END AS problem,
           segment, items, saved_count, count
    FROM counted_candidates
    UNION ALL
    SELECT 'baskets', segment, [], saved_basket_count, coalesce(basket_count, 0)
    FROM saved_segments LEFT JOIN segment_sizes USING (segment)
    WHERE has_itemsets AND basket_count IS DISTINCT FROM saved_basket_count
)
SELECT problem, {{ 'segment, ' if has_segments }}items, saved_count, count
FROM problems
WHERE problem IS NOT NULL
ORDER BY ALL;
