-- Step 4, under `only`: a frequent candidate is accepted only if it is a generator in all the baskets.
-- Input:  {{ candidates }}(is_accepted), non_generators(itemset_id): row ids of the candidate table
-- Output: the candidate table
UPDATE {{ candidates }} SET is_accepted = false WHERE rowid IN (FROM non_generators)
