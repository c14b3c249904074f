-- Hashes of basket keys, which take less space than the keys in the test for duplicates.
-- Input:  batch(basket_0..., by_0...): one row per run of rows
-- Output: (key_hash), one row per input row
SELECT hash(*COLUMNS(*)) AS key_hash
FROM batch
