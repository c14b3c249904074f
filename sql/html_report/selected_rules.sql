-- The rules that a report contains, when it cannot contain all.
-- Input:  {{ rules }}(segment, antecedent, consequent, count, measures), whose sides are itemset indexes
--         itemsets(itemset_index, items)
--         $segments: the segments of the report
--         $max_rules_per_segment, $max_rules_per_report
--         ranking_measures: a rule is selected by its best rank in any of these columns
-- Output: the selected rows of {{ rules }}, highest lift first
WITH ranked AS MATERIALIZED (
    SELECT rowid AS rule_id, segment, antecedent, consequent,
           row_number() OVER (PARTITION BY segment ORDER BY lift DESC, count DESC, rowid) AS lift_rank,
           least(
               {% for measure in ranking_measures %}
               row_number() OVER (PARTITION BY segment ORDER BY {{ measure }} DESC, count DESC, rowid),
               {% endfor %}
               lift_rank
           ) AS best_rank
    FROM {{ rules }}
    WHERE segment IN (SELECT unnest($segments::INTEGER[]))
),
-- Sides are far fewer than rules, so they are aggregated before their items are unnested.
rule_sides AS (
    SELECT segment, unnest([antecedent, consequent]) AS itemset_index, lift_rank
    FROM ranked
),
sides AS (
    SELECT segment, itemset_index, min(lift_rank) AS lift_rank FROM rule_sides GROUP BY ALL
),
best_by_item AS (
    SELECT sides.segment, min(lift_rank) AS lift_rank
    FROM sides JOIN itemsets USING (itemset_index), unnest(items) AS side_items(item)
    GROUP BY sides.segment, item
),
-- Each item's best rule goes first, so that every item with rules can be found.
prioritized AS (
    SELECT rule_id, ranked.segment, lift_rank, best.segment IS NOT NULL AS is_best_of_item,
           row_number() OVER (
               PARTITION BY ranked.segment ORDER BY is_best_of_item DESC, best_rank, lift_rank
           ) AS priority
    FROM ranked LEFT JOIN (SELECT DISTINCT * FROM best_by_item) AS best USING (segment, lift_rank)
),
-- Ordering by priority takes one rule from each segment in turn, so small segments waste none of the limit.
selected AS (
    SELECT rule_id, lift_rank
    FROM prioritized
    WHERE is_best_of_item OR priority <= $max_rules_per_segment
    ORDER BY is_best_of_item DESC, priority, segment
    LIMIT $max_rules_per_report
)
SELECT rules.*
FROM {{ rules }} AS rules JOIN selected ON rule_id = rules.rowid
ORDER BY segment, lift_rank
