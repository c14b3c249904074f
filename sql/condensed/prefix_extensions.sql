{% from "condensed/_expressions.sql" import extend_itemset %}
-- The one-item extensions of each prefix that may reach its required count.
-- Input:  prefixes(prefix_id, items, required_count): items are descending ranks
--         pair_counts(item, partner, count): the frequent pairs
-- Output: (prefix_id, added_item, items): items is the extended itemset
WITH symmetric_pairs AS MATERIALIZED (
    SELECT item, partner, count AS pair_count FROM pair_counts WHERE item <> partner
    UNION ALL
    SELECT partner, item, count FROM pair_counts WHERE item <> partner
),
-- No itemset is more frequent than a pair in it. The least frequent items give the tightest bounds.
extensions AS (
    SELECT prefix_id, items, required_count, partner AS added_item
    FROM prefixes JOIN symmetric_pairs ON item = items[1] AND pair_count >= required_count
    WHERE NOT list_contains(items, partner)
)
SELECT prefix_id, added_item, {{ extend_itemset() }} AS items
FROM extensions
SEMI JOIN symmetric_pairs
    ON item = coalesce(items[2], items[1]) AND partner = added_item AND pair_count >= required_count
