{% from "verification_sql/_expressions.sql" import type_kind %}
-- The kind of type that each `by` column has in a result.
-- Input:  saved_segments(by_0...)
-- Output: (kinds), one row
SELECT [
{% for index in range(key_count) %}
    {{ type_kind('any_value(by_' ~ index ~ ')') }},
{% endfor %}
] AS kinds
FROM saved_segments
