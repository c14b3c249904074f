-- The rules whose p-value, adjusted or not, is at most $max_p_value.
-- Input:  {{ rules }}({{ p_value_column }}, ...)
-- Output: those rows of {{ rules }}
FROM {{ rules }} WHERE {{ p_value_column }} <= $max_p_value
