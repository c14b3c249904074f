-- The resources that DuckDB may use.
-- Input:  none
-- Output: (thread_count, memory_limit), one row; the limit is in bytes
SELECT current_setting('threads') AS thread_count,
       -- No limit is shown in PiB, a unit that the parser lacks.
       coalesce(try(parse_formatted_bytes(current_setting('memory_limit'))), 1::UBIGINT << 48) AS memory_limit
