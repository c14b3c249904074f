{% from "input/_expressions.sql" import normalize_number %}
-- Parses numbers that are written as text.
-- Input:  batch(cell), and the decimal separator if one was given
-- Output: (text, number), in the order of the input. text is NULL for a blank cell, and number for any
--         cell that is not a number
SELECT normalize_text(cell) AS text,
       TRY_CAST({{ normalize_number('text', decimal_separator) }} AS DOUBLE) AS number
FROM batch
