{% from "_expressions.sql" import hash_item, normalize_text %}
{% from "rules/_expressions.sql" import measures %}
{% set create_macro = 'CREATE OR REPLACE TEMP MACRO' if temporary else 'CREATE OR REPLACE MACRO' %}
-- Exact frequent itemsets and association rules, for any DuckDB client:
--
--     FROM frequent_itemsets('sales', 'order_id', 'product', min_support := 0.01);
--     FROM association_rules('sales', 'order_id', 'product', min_support := 0.01, min_confidence := 0.5);
--     FROM recommend_items('rules', 'carts', 'cart_id', 'product', n := 3);
--
-- Input:  the name of a table, a view or a Parquet file, with one row for each item of a basket
-- Output: those three macros, and the toivonen_ macros that they call

{{ create_macro }} toivonen_is_text(value) AS typeof(value) = 'VARCHAR' OR starts_with(typeof(value), 'ENUM');

-- A value as it is compared. Text is trimmed and normalized, and NaN is missing.
-- Combining a value with '' turns an ENUM into VARCHAR, and leaves every other type as it is.
{{ create_macro }} toivonen_normalize(value) AS
    CASE WHEN toivonen_is_text(value) THEN cast_to_type(
             {{ normalize_text('decode(encode(value::VARCHAR))') }},
             if(true, value, '')
         )
         WHEN typeof(value) NOT IN ('FLOAT', 'DOUBLE') OR value::VARCHAR NOT LIKE '%nan' THEN value END;

-- Comparing these bytes as well as the value keeps apart the texts that a collation would merge.
{{ create_macro }} toivonen_encode(value) AS if(toivonen_is_text(value), encode(value::VARCHAR), ''::BLOB);

-- The double that prints as the number was written. A value passes if its double is at least this one.
{{ create_macro }} toivonen_to_double(number) AS number::VARCHAR::DOUBLE;

{{ create_macro }} toivonen_check_itemset_count(itemset_count, max_itemsets) AS
    if(itemset_count > max_itemsets, error(
        'More than max_itemsets = ' || max_itemsets || ' itemsets are frequent. '
        || 'Increase min_support, set max_length, or increase max_itemsets.'
    ), true);

-- The binomial coefficient, rounded down.
{{ create_macro }} toivonen_count_subsets(n, k) AS
    floor(exp(least(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1), 100)));

-- Output: (basket_id, basket_bytes, raw_value, raw_bytes), for each row of the source that has a basket id
{{ create_macro }} toivonen_source_rows(source, basket_column, item_column) AS TABLE
SELECT basket_id, toivonen_encode(basket_id) AS basket_bytes,
       raw_value, toivonen_encode(raw_value) AS raw_bytes
FROM (
    SELECT toivonen_normalize(raw_basket_id) AS basket_id, raw_value
    FROM (
        SELECT COLUMNS([basket_column]), COLUMNS([item_column]) FROM query_table(source)
    ) AS selected_columns(raw_basket_id, raw_value)
)
WHERE basket_id IS NOT NULL;

-- Output: (items, item_ranks, count, basket_count). item_ranks is the position of each item in sorted order.
{{ create_macro }} toivonen_itemsets(
    source, basket_column, item_column, min_support, min_count, max_length, max_itemsets
) AS TABLE
WITH RECURSIVE source_rows AS MATERIALIZED (
    FROM toivonen_source_rows(source, basket_column, item_column)
),
threshold AS MATERIALIZED (
    SELECT count(*) AS basket_count, toivonen_to_double(min_support) AS support,
           floor(support * basket_count) AS rounded_count,
           CASE WHEN min_support IS NULL AND min_count IS NULL
                THEN error('Pass min_support or min_count.')
                WHEN NOT (support > 0 AND support <= 1)
                THEN error('min_support must be above 0 and at most 1, such as 0.05, got ' || min_support
                           || '. For a number of baskets, use min_count.')
                WHEN min_count < 1 THEN error('min_count must be at least 1, got ' || min_count || '.')
                WHEN max_length < 1 THEN error('max_length must be at least 1, got ' || max_length || '.')
                ELSE greatest(rounded_count + (rounded_count / basket_count < support)::INTEGER,
                              ceil(min_count), 1)::BIGINT END AS frequent_count
    FROM (SELECT DISTINCT basket_id, basket_bytes FROM source_rows)
),
raw_values AS (
    SELECT raw_value, raw_bytes, toivonen_normalize(raw_value) AS item, count(*) AS row_count
    FROM source_rows
    GROUP BY raw_value, raw_bytes
),
-- An item's number of rows bounds its count. Item IDs ascend as that number falls.
item_dictionary AS MATERIALIZED (
    SELECT item, list(raw_value) AS raw_values, list(raw_bytes) AS raw_byte_strings,
           row_number() OVER (ORDER BY toivonen_encode(item), item)::INTEGER AS item_rank,
           row_number() OVER (ORDER BY sum(row_count) DESC, toivonen_encode(item), item)::INTEGER AS item_id
    FROM raw_values
    WHERE item IS NOT NULL
    GROUP BY item, toivonen_encode(item)
    HAVING sum(row_count) >= (SELECT frequent_count FROM threshold)
),
encoded_baskets AS MATERIALIZED (
    SELECT list_distinct(list(item_id)) AS item_ids
    FROM source_rows
    JOIN (
        SELECT item_id, unnest(raw_values) AS raw_value, unnest(raw_byte_strings) AS raw_bytes
        FROM item_dictionary
    ) USING (raw_value, raw_bytes)
    GROUP BY basket_id, basket_bytes
),
ordered_pair_counts AS (
    SELECT left_item, right_item, count(*) AS count
    FROM (
        SELECT item_ids[position] AS left_item, unnest(item_ids[position + 1:]) AS right_item
        FROM (SELECT item_ids, unnest(range(1, len(item_ids))) AS position FROM encoded_baskets)
    )
    WHERE max_length IS DISTINCT FROM 1
    GROUP BY ALL
),
-- An itemset belongs to its least frequent item, which is its prefix.
frequent_pairs AS (
    SELECT greatest(left_item, right_item) AS prefix_item, least(left_item, right_item) AS extension_item
    FROM ordered_pair_counts
    GROUP BY ALL
    HAVING sum(count) >= (SELECT frequent_count FROM threshold)
),
pair_extensions AS (
    SELECT prefix_item, list(extension_item) AS extension_items
    FROM frequent_pairs
    GROUP BY prefix_item
    QUALIFY toivonen_check_itemset_count(sum(count(*)) OVER (), max_itemsets)
),
-- Each row is an itemset, the items that some baskets could add to it, and how many baskets those are.
-- Each iteration joins the rows to their own counts, and yields the frequent itemsets one item longer.
projected_baskets AS (
    SELECT [prefix_item] AS itemset,
           list_sort([id FOR id IN item_ids IF list_contains(extension_items, id)]) AS suffix,
           count(*) AS weight, 0::BIGINT AS itemset_count
    FROM (SELECT item_ids, unnest(item_ids) AS prefix_item FROM encoded_baskets)
    JOIN pair_extensions USING (prefix_item)
    GROUP BY ALL
    UNION ALL (
        WITH extensible_baskets AS (
            FROM projected_baskets
            WHERE (max_length IS NULL OR len(itemset) < max_length)
              -- Where one row is frequent by itself, so is every subset of its suffix.
              AND if(len(suffix) > 8 AND weight >= (SELECT frequent_count FROM threshold),
                     toivonen_check_itemset_count(toivonen_count_subsets(
                         len(suffix), least(len(suffix) // 2, max_length - len(itemset))
                     ), max_itemsets), true)
        ),
        frequent_extensions AS (
            SELECT itemset, item_id, any_value(itemset_count) AS itemset_count
            FROM (SELECT itemset, unnest(suffix) AS item_id, weight, itemset_count FROM extensible_baskets)
            GROUP BY itemset, item_id
            HAVING sum(weight) >= (SELECT frequent_count FROM threshold)
        ),
        extensions AS (
            SELECT itemset, list(item_id) AS extension_items,
                   sum(count(*)) OVER () + any_value(itemset_count) AS itemset_count
            FROM frequent_extensions
            GROUP BY itemset
        ),
        filtered_baskets AS (
            SELECT itemset, [id FOR id IN suffix IF list_contains(extension_items, id)] AS suffix,
                   weight, extensions.itemset_count
            FROM projected_baskets JOIN extensions USING (itemset)
            WHERE toivonen_check_itemset_count(extensions.itemset_count, max_itemsets)
        )
        SELECT list_append(itemset, suffix[position]), suffix[:position - 1], sum(weight)::BIGINT,
               itemset_count::BIGINT
        FROM (SELECT *, generate_subscripts(suffix, 1) AS position FROM filtered_baskets)
        GROUP BY ALL
    )
),
itemset_counts AS (
    SELECT [item_id] AS itemset, count(*) AS count
    FROM (SELECT unnest(item_ids) AS item_id FROM encoded_baskets)
    GROUP BY item_id
    UNION ALL
    SELECT itemset, sum(weight)::BIGINT FROM projected_baskets WHERE len(itemset) > 1 GROUP BY itemset
),
numbered_itemsets AS MATERIALIZED (
    SELECT row_number() OVER () AS itemset_index, *
    FROM itemset_counts
    WHERE count >= (SELECT frequent_count FROM threshold)
)
SELECT list_select(list(item), list_grade_up(list(item_rank))) AS items,
       list_sort(list(item_rank)) AS item_ranks, count, (SELECT basket_count FROM threshold) AS basket_count
FROM (SELECT itemset_index, count, unnest(itemset) AS item_id FROM numbered_itemsets)
JOIN item_dictionary USING (item_id)
GROUP BY itemset_index, count;

-- Output: (items, length, count, support), most frequent first
{{ create_macro }} frequent_itemsets(
    source, basket, item, min_support := NULL, min_count := NULL, max_length := NULL, max_itemsets := 1000000
) AS TABLE
SELECT items, len(items) AS length, count, count / basket_count AS support
FROM toivonen_itemsets(source, basket, item, min_support, min_count, max_length, max_itemsets)
ORDER BY count DESC, length, item_ranks;

-- Output: (antecedent, consequent, count, support, confidence, lift, ...), most confident first
{{ create_macro }} association_rules(
    source, basket, item, min_support := NULL, min_count := NULL, max_length := NULL,
    min_confidence := 0, min_lift := 0, max_consequent := NULL, max_itemsets := 1000000, max_rules := 5000000
) AS TABLE
-- An itemset's hash is the XOR of its items' hashes, so the hash of a subset is one XOR away.
WITH RECURSIVE hashed_itemsets AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY count DESC, len(items), item_ranks) AS itemset_index,
           [{{ hash_item('item_rank') }} FOR item_rank IN item_ranks] AS item_hashes,
           list_bit_xor(item_hashes) AS itemset_hash
    FROM toivonen_itemsets(source, basket, item, min_support, min_count, max_length, max_itemsets)
),
members AS MATERIALIZED (
    SELECT itemset_index, unnest(item_hashes) AS item_hash, generate_subscripts(item_hashes, 1) AS position
    FROM hashed_itemsets
),
-- A consequent grows by one item at a time. Its confidence only falls, so one that fails is not grown.
splits AS (
    SELECT itemset_index, count, itemset_hash AS antecedent_hash, 0::UBIGINT AS consequent_hash,
           0 AS consequent_length, 0::BIGINT AS last_position
    FROM hashed_itemsets
    UNION ALL
    FROM (
        SELECT splits.itemset_index, splits.count, antecedents.itemset_hash, xor(consequent_hash, item_hash),
               consequent_length + 1, position
        FROM splits
        JOIN members ON members.itemset_index = splits.itemset_index AND position > last_position
        JOIN hashed_itemsets AS antecedents ON antecedents.itemset_hash = xor(antecedent_hash, item_hash)
        WHERE (max_consequent IS NULL OR consequent_length < max_consequent)
          AND splits.count / antecedents.count >= coalesce(toivonen_to_double(min_confidence), 0)
        LIMIT max_rules + 1
    )
),
confident_splits AS MATERIALIZED (
    FROM splits WHERE consequent_length > 0 LIMIT max_rules + 1
),
checks AS (
    SELECT CASE WHEN min_confidence NOT BETWEEN 0 AND 1
                THEN error('min_confidence must be from 0 to 1, such as 0.5, got ' || min_confidence || '.')
                WHEN max_consequent < 1
                THEN error('max_consequent must be at least 1, got ' || max_consequent || '.')
                WHEN count(DISTINCT itemset_hash) < count(*)
                THEN error('Two itemsets have the same 64-bit hash. Change min_support.')
                WHEN (SELECT count(*) FROM confident_splits) > max_rules
                THEN error('There are more than max_rules = ' || max_rules || ' rules. Increase '
                           || 'min_confidence or min_support, set max_length, or increase max_rules.')
           END AS failure
    FROM hashed_itemsets
),
rules AS (
    SELECT antecedents.items AS antecedent, consequents.items AS consequent, split.count,
           antecedents.count AS antecedent_count, consequents.count AS consequent_count,
           antecedents.itemset_index AS antecedent_index, consequents.itemset_index AS consequent_index,
           antecedents.basket_count
    FROM checks
    LEFT JOIN confident_splits AS split ON failure IS NULL
    LEFT JOIN hashed_itemsets AS antecedents ON antecedents.itemset_hash = antecedent_hash
    LEFT JOIN hashed_itemsets AS consequents ON consequents.itemset_hash = consequent_hash
)
SELECT antecedent, consequent,
{{ measures() }}
FROM rules
WHERE lift >= coalesce(toivonen_to_double(min_lift), 0)
ORDER BY confidence DESC, lift DESC, count DESC, antecedent_index, consequent_index;

-- The rules of the table `rules` that have one item as their consequent.
-- Output: (rule, rule_rank, segment_hashes). rule is the whole row, and the best has rule_rank 1.
--         segment_hashes identifies the values of the `by` columns, which are those before antecedent.
{{ create_macro }} toivonen_ranked_rules(rules, sort_by) AS TABLE
SELECT rule, column_hashes[:list_position(struct_keys(rule), 'antecedent') - 1] AS segment_hashes,
       row_number() OVER (
           ORDER BY if(sort_by IN ('p_value', 'p_adjusted'), -sort_value, sort_value) DESC NULLS LAST,
                    rule.confidence DESC, rule.lift DESC, rule.count DESC, len(rule.antecedent),
                    [toivonen_encode(member) FOR member IN rule.antecedent], rule.antecedent,
                    toivonen_encode(rule.consequent[1]), rule.consequent
       ) AS rule_rank
FROM (
    SELECT toivonen_rule, COLUMNS([sort_by]), list_value(UNPACK(hash(COLUMNS(*))))
    FROM query_table(rules) AS toivonen_rule
    WHERE len(consequent) = 1
) AS selected_columns(rule, sort_value, column_hashes);

-- The n best items that each basket lacks, each with the best rule whose antecedent the basket contains.
-- Output: (basket, rank, item, antecedent, count, support, confidence, lift, ...), by basket and rank
{{ create_macro }} recommend_items(rules, source, basket, item, n := 5, sort_by := 'confidence') AS TABLE
-- A CTE hides a table of its name from the later CTEs, so this one has a prefix.
WITH toivonen_rules AS MATERIALIZED (
    FROM toivonen_ranked_rules(rules, sort_by)
),
source_rows AS MATERIALIZED (
    FROM toivonen_source_rows(source, basket, item)
),
checks AS (
    SELECT CASE WHEN n IS NULL OR n < 1
                THEN error('n must be at least 1, got ' || coalesce(n::VARCHAR, 'NULL') || '.')
                WHEN count(DISTINCT segment_hashes) > 1
                THEN error(rules || ' has the rules of several segments: the columns before antecedent '
                           || 'vary. Pass a view of the rules of one segment.')
           END AS failure
    FROM toivonen_rules
),
-- Position 1 is the consequent.
rule_members AS MATERIALIZED (
    SELECT rule_rank, position, member, toivonen_encode(member) AS member_bytes,
           dense_rank() OVER (ORDER BY member_bytes, member) AS item_id
    FROM (
        SELECT rule_rank, unnest(rule.consequent || rule.antecedent) AS member,
               unnest(range(1, len(rule.antecedent) + 2)) AS position
        FROM toivonen_rules
    )
),
item_dictionary AS (
    SELECT raw_value, raw_bytes, item_id
    FROM (
        SELECT *, toivonen_normalize(raw_value) AS value
        FROM (SELECT DISTINCT raw_value, raw_bytes FROM source_rows)
    )
    JOIN (SELECT DISTINCT member, member_bytes, item_id FROM rule_members) ON member = value
    -- A number has no bytes to compare, and matches its text.
    WHERE member_bytes = toivonen_encode(value) OR NOT (toivonen_is_text(member) AND toivonen_is_text(value))
),
encoded_baskets AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY basket_bytes, basket_id) AS basket_index, basket_id,
           list_distinct(list(item_id)) AS item_ids
    FROM source_rows JOIN item_dictionary USING (raw_value, raw_bytes)
    GROUP BY basket_id, basket_bytes
),
basket_items AS MATERIALIZED (
    SELECT basket_index, item_ids, unnest(item_ids) AS item_id FROM encoded_baskets
),
encoded_rules AS (
    SELECT rule_rank, any_value(item_id) FILTER (position = 1) AS consequent_id,
           list_sort(list(item_id) FILTER (position > 1)) AS antecedent_ids,
           arg_min(item_id, (coalesce(basket_count, 0), item_id)) FILTER (position > 1)
               AS least_frequent_item_id
    FROM rule_members
    LEFT JOIN (SELECT item_id, count(*) AS basket_count FROM basket_items GROUP BY item_id) USING (item_id)
    GROUP BY rule_rank
),
antecedents AS (
    SELECT antecedent_ids, least_frequent_item_id,
            list(consequent_id) AS consequent_ids, list(rule_rank) AS rule_ranks
    FROM encoded_rules
    GROUP BY antecedent_ids, least_frequent_item_id
),
-- An antecedent is compared only with the baskets that contain its least frequent item.
matching_rules AS (
    SELECT basket_index, unnest(consequent_ids) AS item_id, unnest(rule_ranks) AS rule_rank
    FROM basket_items JOIN antecedents ON least_frequent_item_id = item_id
    WHERE list_has_all(item_ids, antecedent_ids)
),
best_rules AS (
    SELECT basket_index, rule_rank, row_number() OVER (PARTITION BY basket_index ORDER BY rule_rank) AS rank
    FROM (SELECT basket_index, item_id, min(rule_rank) AS rule_rank FROM matching_rules GROUP BY ALL)
    ANTI JOIN basket_items USING (basket_index, item_id)
    QUALIFY rank <= n
)
SELECT basket_id AS basket, best_rules.rank, rule.consequent[1] AS item, rule.* EXCLUDE (consequent)
FROM checks
LEFT JOIN best_rules ON failure IS NULL
LEFT JOIN encoded_baskets USING (basket_index)
LEFT JOIN toivonen_rules USING (rule_rank)
WHERE failure IS NOT NULL OR best_rules.rank IS NOT NULL
ORDER BY basket_index, best_rules.rank;
