-- Hash partitioning: rows with equal keys get the same partition.
-- Input:  batch(key columns...)
--         $partition_count
--         $salt: differs between levels of partitioning, so that a partition can be split again
-- Output: (partition_index), one row per input row, in order
SELECT (hash(xor(hash(*COLUMNS(*)), hash($salt::INTEGER))) % $partition_count::UBIGINT)::SMALLINT
           AS partition_index
FROM batch
