-- A table's rows, with each value in the form that the file format needs.
-- In CSV, a list is a JSON array. With `escape_formulas`, text that looks like a formula gets an apostrophe.
-- In JSON, infinity is null. With `flatten`, a list is its items joined by commas.
-- For a workbook, a temporal value is text, because Python's types lack nanoseconds and infinity.
-- Input:  batch(column_0, ...); columns: the name and the kind (list, text, float, temporal, other) of each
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
    {% if is_csv and escape_formulas and (kind == 'text' or (kind == 'list' and flatten)) %}
    {{ escape_formula(column) }}
    {% elif format == 'xlsx' and kind == 'temporal' %}
    {{ column }}::VARCHAR
    {% elif is_csv and kind == 'list' and not flatten %}
    to_json({{ column }})
    {% elif format in ('json', 'jsonl') and kind == 'float' %}
    if(isfinite({{ column }}), {{ column }}, NULL)
    {% else %}
    {{ column }}
    {% endif %}
    AS {{ (("'" if is_csv and escape_formulas and name[:1] in '-=+@\t\r' else '') ~ name) | identifier }},
{% endfor %}
FROM flattened_rows
