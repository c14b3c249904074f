-- Computes a column from an expression.
-- Input:  batch(__row_index, and the columns that the expression reads); expression; time_zone
-- Output: (value), one row per row of batch, in its order
{% include "input/_set_time_zone.sql" %}

WITH source_rows AS (
    SELECT {% include "input/_expression_rows.sql" %}

    FROM batch
)
SELECT {{ expression.sql }} AS value
FROM source_rows
-- Always true. DuckDB refuses here an aggregate or an unnest, which would change the number of rows.
WHERE typeof({{ expression.sql }}) IS NOT NULL
