-- Step 4, under `only`: a frequent candidate is accepted only if it is a generator in all the baskets.
-- Input:  candidates(ranks, count, is_accepted)
-- Output: the candidate table
WITH checked_itemsets AS (
    SELECT rowid AS itemset_id, ranks, count FROM candidates WHERE is_accepted
),
known_itemsets AS (
    FROM checked_itemsets
),
non_generators AS (
{% include "condensed/non_generators.sql" %}

)
UPDATE candidates SET is_accepted = false WHERE rowid IN (FROM non_generators)
