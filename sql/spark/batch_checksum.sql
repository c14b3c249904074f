-- A checksum that depends on the rows but not on their order, and adds up over batches.
-- Input:  batch(any columns)
-- Output: (checksum), one row
SELECT coalesce(sum(hash(*COLUMNS(*)) >> 32), 0)::BIGINT AS checksum
FROM batch
