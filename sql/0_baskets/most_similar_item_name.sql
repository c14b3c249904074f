-- Spelling advice: the value or label that is most similar to an unknown name.
-- Input:  known_items(value, label)
--         $name
-- Output: (name), one row. It is NULL if nothing is similar.
WITH similarities AS (
    SELECT name, jaro_similarity(fold_case(name), fold_case($name)) AS similarity
    FROM (SELECT unnest([value::VARCHAR, label]) AS name FROM known_items)
)
SELECT first(name ORDER BY similarity DESC, name) AS name
FROM similarities
WHERE similarity > 0.85
