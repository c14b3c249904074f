-- What a report says about each segment, whichever rules it contains.
-- Input:  {{ rules }}(segment, antecedent, consequent), whose sides are itemset indexes
--         itemsets(itemset_index, segment, items, count, is_output)
--         $segments: the segments of the report
-- Output: (segment, itemset_count, max_length, rule_count, rule_items, item_counts), one row per segment
--         with an itemset. item_counts is a list of (item, count), most frequent first
WITH itemset_summaries AS (
    SELECT segment, count(*) FILTER (is_output) AS itemset_count,
           coalesce(max(len(items)) FILTER (is_output), 0) AS max_length,
           list((items[1], count) ORDER BY count DESC, items[1]) FILTER (len(items) = 1) AS item_counts
    FROM itemsets
    WHERE segment IN (SELECT unnest($segments::INTEGER[]))
    GROUP BY segment
),
rule_counts AS (
    SELECT segment, count(*) AS rule_count FROM {{ rules }} GROUP BY segment
),
sides AS (
    SELECT DISTINCT unnest([antecedent, consequent]) AS itemset_index FROM {{ rules }}
),
items_in_rules AS (
    SELECT segment, list(DISTINCT item) AS rule_items
    FROM itemsets SEMI JOIN sides USING (itemset_index), unnest(items) AS side_items(item)
    GROUP BY segment
)
SELECT segment, itemset_count, max_length, coalesce(rule_count, 0) AS rule_count,
       coalesce(rule_items, []) AS rule_items, coalesce(item_counts, []) AS item_counts
FROM itemset_summaries LEFT JOIN rule_counts USING (segment) LEFT JOIN items_in_rules USING (segment)
