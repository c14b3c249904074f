-- A table's rows, with each value in the form that the file format needs.
-- In CSV, a list is a JSON array, and text that a spreadsheet would run as a formula gets an apostrophe.
-- In JSON, infinity is null. With `flatten`, a list is its items joined by commas.
-- Input:  batch(column_0, ...); columns: the name and the kind (list, text, float, other) of each
-- Output: the same rows, under the columns' names
{% macro join_items(list) -%}
array_to_string([if(contains(item, ','), '"' || item || '"', item) FOR item IN {{ list }}::VARCHAR[]], ', ')
{%- endmacro %}
{% macro escape_formula(text) -%}
if(regexp_matches({{ text }}, '^[-=+@\t\r]') AND TRY_CAST({{ text }} AS DOUBLE) IS NULL, '''', '')
    || {{ text }}
{%- endmacro %}
{% set is_csv = format in ('csv', 'tsv') %}
WITH flattened_rows AS (
    SELECT
    {% for name, kind in columns %}
        {% set column = 'column_' ~ loop.index0 %}
        {{ join_items(column) if flatten and kind == 'list' else column }} AS {{ column }},
    {% endfor %}
    FROM batch
)
SELECT
{% for name, kind in columns %}
    {% set column = 'column_' ~ loop.index0 %}
    {% if is_csv and (kind == 'text' or (kind == 'list' and flatten)) %}
    {{ escape_formula(column) }}
    {% elif is_csv and kind == 'list' %}
    to_json({{ column }})
    {% elif format in ('json', 'jsonl') and kind == 'float' %}
    if(isfinite({{ column }}), {{ column }}, NULL)
    {% else %}
    {{ column }}
    {% endif %}
    AS {{ (("'" if is_csv and name[:1] in '-=+@' else '') ~ name) | identifier }},
{% endfor %}
FROM flattened_rows
