-- How often the source gives each raw value each label.
-- Input:  batch(raw_value_id, label): rows of the source
-- Output: (raw_value_id, label, row_count)
SELECT raw_value_id, label::VARCHAR AS label, count(*) AS row_count
FROM batch
GROUP BY ALL
