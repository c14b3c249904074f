-- Applies the `where` condition. A subquery may reorder the rows, so they are identified by their index.
-- Input:  batch(__row_index, and the columns that the condition reads); expression; time_zone
-- Output: (__row_index), one row per row that satisfies the condition
{% include "input/_set_time_zone.sql" %}

WITH source_rows AS (
    SELECT {% include "input/_expression_rows.sql" %}

    FROM batch
)
SELECT __row_index
FROM source_rows
{% if expression.reads_all_columns %}
-- COLUMNS(*) must not include the index.
WHERE EXISTS (FROM (SELECT source_rows.* EXCLUDE (__row_index)) WHERE {{ expression.sql }})
{% else %}
WHERE {{ expression.sql }}
{% endif %}
