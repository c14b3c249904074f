{% from "_expressions.sql" import omit_element %}
-- The itemsets that are not generators. A generator is less frequent than each of its non-empty subsets,
-- and all of those are generators too, so checking the subsets that lack one item is enough.
-- Input:  checked_itemsets(itemset_id, ranks, count)
--         known_itemsets(ranks, count): contains every generator among those subsets
-- Output: (itemset_id), one row per itemset that is not a generator
WITH omitted_ranks AS (
    SELECT *, unnest(ranks) AS omitted_rank FROM checked_itemsets WHERE len(ranks) > 1
),
subsets AS (
    SELECT itemset_id, count, {{ omit_element('ranks', 'omitted_rank') }} AS ranks
    FROM omitted_ranks
)
SELECT DISTINCT itemset_id
FROM subsets ANTI JOIN known_itemsets
    ON known_itemsets.ranks = subsets.ranks AND known_itemsets.count > subsets.count
