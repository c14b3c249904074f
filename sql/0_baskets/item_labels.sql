-- Each item's most frequent label.
-- Input:  label_counts(raw_value_id, label, row_count), raw_values(raw_value_id, item)
-- Output: (item, label), one row per item that has a label
WITH normalized_labels AS (
    SELECT item, normalize_text(label) AS label, sum(row_count) AS row_count
    FROM label_counts JOIN raw_values USING (raw_value_id)
    GROUP BY ALL
)
SELECT item, first(label ORDER BY row_count DESC, label) AS label
FROM normalized_labels
WHERE label IS NOT NULL
GROUP BY item
