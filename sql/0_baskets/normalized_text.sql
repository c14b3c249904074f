-- Values as text, in the form in which text is compared.
-- Input:  batch(value)
-- Output: (text), one row per input row, in order. A blank value is NULL.
SELECT normalize_text(value::VARCHAR) AS text
FROM batch
