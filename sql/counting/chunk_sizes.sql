-- The size of each chunk of consecutive baskets, from which batches of equal size are formed.
-- Input:  {{ baskets }}(raw_value_ids); the number of rows in a chunk
-- Output: (occurrence_count), one row per chunk, in order. An empty basket counts as one occurrence
SELECT sum(greatest(len(raw_value_ids), 1))::BIGINT AS occurrence_count
FROM {{ baskets }}
GROUP BY rowid // {{ chunk_rows }}
ORDER BY rowid // {{ chunk_rows }}
