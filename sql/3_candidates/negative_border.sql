-- Step 3: the negative border from three items up: the itemsets that are not candidates, although all
-- their subsets are. Any itemset that the sample missed contains a border itemset.
-- The border's items and pairs are not stored, because step 4 counts all items and pairs.
-- Input:  {{ candidates }}(items), of which the rows that satisfy `{{ is_member }}` are the subsets
--         prefix_joined_candidates(items, min_count)
-- Output: the rows to add to the candidate table
WITH omitted_positions AS (
    -- The join already established the two subsets that omit one of the last two items.
    SELECT rowid AS itemset_id, items, unnest(range(1, len(items) - 1)) AS position
    FROM prefix_joined_candidates
    WHERE len(items) > 3
),
subsets AS (
    SELECT itemset_id, list_concat(items[:position - 1], items[position + 1:]) AS items FROM omitted_positions
),
members AS (
    SELECT items FROM {{ candidates }} WHERE {{ is_member }}
),
missing_subsets AS (
    SELECT itemset_id FROM subsets ANTI JOIN members USING (items)
)
SELECT items, min_count, true AS is_border, true AS is_pending, false AS is_accepted
FROM prefix_joined_candidates ANTI JOIN missing_subsets ON itemset_id = prefix_joined_candidates.rowid
