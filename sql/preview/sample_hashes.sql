-- A seeded hash of each basket id. The baskets with the lowest hashes are a uniform sample.
-- Input:  batch(id columns...)
--         $seed, $hash_range
-- Output: (sample_hash), one row per input row, in order
SELECT (hash(xor(hash(*COLUMNS(*)), hash($seed::BIGINT))) % $hash_range::UBIGINT)::BIGINT AS sample_hash
FROM batch
