{% from "_expressions.sql" import omit_element %}
-- Step 3: the negative border from three items up: the itemsets that are not candidates, although all
-- their subsets are members. Any itemset that the sample missed contains a border itemset.
-- The border's items and pairs are not stored, because step 4 counts all items and pairs.
-- Input:  candidates(ranks), members(ranks)
--         joined_itemsets(itemset_id, ranks, count): from 2_mine_sample/next_level_candidates.sql
-- Output: the rows to add to the candidate table
WITH new_itemsets AS MATERIALIZED (
    FROM joined_itemsets ANTI JOIN (FROM candidates WHERE len(ranks) > 2) USING (ranks)
),
omitted_ranks AS (
    -- The join already established the two subsets that omit one of the last two items.
    SELECT itemset_id, ranks, unnest(ranks[:-3]) AS omitted_rank
    FROM new_itemsets
    WHERE len(ranks) > 3
),
subsets AS (
    SELECT itemset_id, {{ omit_element('ranks', 'omitted_rank') }} AS ranks FROM omitted_ranks
),
missing_subsets AS (
    SELECT itemset_id FROM subsets ANTI JOIN members USING (ranks)
)
SELECT ranks, count AS sample_count, true AS is_border, true AS is_pending, false AS is_accepted
FROM new_itemsets ANTI JOIN missing_subsets USING (itemset_id)
