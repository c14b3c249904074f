{% from "verification_sql/_expressions.sql" import segment_key, select_named_items, text_list %}
-- Checks a saved result by one grouped join of the baskets to the result's itemsets and negative border.
-- Input:  the source named below
-- Output: (problem, {{ 'segment, ' if by }}items, saved_count, count), one row per difference:
--         changed   an itemset of the result, or a subset of one, has another count or is no longer frequent
--         missed    a frequent itemset is not in the result
--         baskets   the number of baskets changed, and with it the supports
--         unproven  a frequent border itemset fails the constraints, but a superset of it may pass
--         No rows means that the result is exact and complete.
WITH {{ source_baskets }},
-- The result's itemsets have a saved_count, as do their subsets, from which its rules are computed.
-- The border's items and pairs are not listed, but derived below.
candidate_rows(segment_id, items, is_border, saved_count) AS (
    SELECT 0, NULL::VARCHAR[], false, NULL::BIGINT WHERE false
{% for segment_id, items, is_border, count in candidates %}
    {{ 'UNION ALL VALUES\n    ' if loop.first }}({{ segment_id }}, {{ text_list(items) }},
    {{- ' ' ~ is_border | lower }}, {{ 'NULL' if count is none else count }}){{ ',' if not loop.last }}
{% endfor %}
),
-- top_k_count is the count that an itemset needs to enter the top k, or 0.
segment_rows(segment_id, saved_keys, saved_basket_count, has_itemsets, top_k_count) AS (
    SELECT 0, NULL::VARCHAR[], 0, false, 0 WHERE false
{% for keys, segment_id, basket_count, has_output, top_k_count in segments %}
    {{ 'UNION ALL VALUES\n    ' if loop.first }}({{ segment_id }}, {{ text_list(keys) }}, {{ basket_count }},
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
{% if by %}
-- If either side has the type, 7 matches 7.0, true matches TRUE, and a date matches its midnight.
{% for table, keys, rows in [('saved', 'saved_keys', 'segment_rows'),
                             ('source', 'segment', 'segment_sizes')] %}
{{ table }}_segment_keys AS (
    SELECT {{ rows }}.*, [
{% for kind in saved_kinds %}
        {{ segment_key(keys ~ '[' ~ loop.index ~ ']', kind | literal ~ ', kinds[' ~ loop.index ~ ']') }},
{% endfor %}
    ] AS match_keys
    FROM {{ rows }}, source_types
),
{% endfor %}
saved_segments AS (
    SELECT saved_segment_keys.*, coalesce(source_segment, saved_keys) AS segment
    FROM saved_segment_keys
    LEFT JOIN (SELECT match_keys, min(segment) AS source_segment FROM source_segment_keys GROUP BY match_keys)
        USING (match_keys)
),
{% else %}
saved_segments AS (
    SELECT *, saved_keys AS segment FROM segment_rows
),
{% endif %}
saved_candidates AS (
    SELECT segment, items, is_border, saved_count FROM candidate_rows JOIN saved_segments USING (segment_id)
),
source_items AS MATERIALIZED (
    SELECT segment, basket, item FROM source_baskets WHERE item IS NOT NULL
    UNION
    SELECT segment, basket, ancestor FROM source_baskets JOIN ancestors USING (item) WHERE is_product
),
{% if exclude %}
excluded_items AS (
    {{ select_named_items(exclude) }}
),
{% endif %}
{% if include %}
included_items AS (
    {{ select_named_items(include) }}
),
{% endif %}
-- Only a basket with an included item can contain an itemset that passes `include`.
basket_items AS MATERIALIZED (
{% if include %}
    SELECT *, bool_or(item IN (FROM included_items)) OVER (PARTITION BY segment, basket) AS is_included
{% else %}
    SELECT *, true AS is_included
{% endif %}
    FROM source_items{{ ' ANTI JOIN excluded_items USING (item)' if exclude }}
),
saved_items AS (
    SELECT segment, items[1] AS item FROM saved_candidates WHERE len(items) = 1
),
item_and_pair_border AS (
    SELECT segment, [item] AS items FROM basket_items WHERE is_included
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
candidate_items AS (
    SELECT candidate, segment, saved_count, len(items) AS length, unnest(items) AS item FROM candidates
),
-- A basket contains a candidate if it joins to every one of the candidate's items.
matches AS (
    SELECT candidate
    FROM candidate_items JOIN basket_items USING (segment, item)
    WHERE is_included OR saved_count IS NOT NULL
    GROUP BY candidate, basket, length
    HAVING count(*) = length
),
counted_candidates AS (
    SELECT segment, items, is_border, saved_count, coalesce(match_count, 0) AS count,
           count >= greatest({{ min_count }}, top_k_count)
               AND count / basket_count >= '{{ min_support }}'::DOUBLE AS is_frequent,
           len(items) >= {{ min_length }}
{% if include %}
               AND candidate IN (SELECT candidate FROM candidate_items JOIN included_items USING (item))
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
SELECT problem, {{ 'segment, ' if by }}items, saved_count, count
FROM problems
WHERE problem IS NOT NULL
ORDER BY ALL;
