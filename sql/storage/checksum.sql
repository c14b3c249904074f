-- The checksum of a saved result. It uses MD5, because DuckDB's hash() may change between releases.
-- Input:  the tables of `saved`
-- Output: one number, as text
WITH saved_rows (row_text) AS (
    SELECT concat_ws('|', settings, report, hex(arrow_types)) FROM saved.toivonen
    UNION ALL SELECT concat_ws('|', 'item', *COLUMNS(*)) FROM saved.items
    UNION ALL SELECT concat_ws('|', 'segment', *COLUMNS(*)) FROM saved.segments
    UNION ALL SELECT concat_ws('|', 'hierarchy', *COLUMNS(*)) FROM saved.hierarchy
    UNION ALL SELECT concat_ws('|', 'value', *COLUMNS(*)) FROM saved.item_values
    UNION ALL SELECT concat_ws('|', *COLUMNS(*))
              FROM (SELECT COLUMNS(* EXCLUDE (items))::VARCHAR FROM saved.itemsets)
    UNION ALL SELECT concat_ws('|', segment_id, item_ids::VARCHAR, count, is_border)
              FROM saved.other_candidates
)
SELECT sum(md5_number_lower(row_text))::VARCHAR AS checksum
FROM saved_rows
