{% from "verification_sql/_expressions.sql" import text_list %}
{# The data rows of a source.
   Input:  a table, a query or files, and the resolved `options`
   Output: the CTE source_rows, with the source's columns #}
{% set key_count = key_columns | length %}
{% if format == 'table' %}
source_rows AS (
    FROM {{ table }}
{% elif format == 'parquet' %}
source_rows AS (
    FROM read_parquet({{ text_list(paths) }},
                      union_by_name = true, hive_partitioning = {{ is_partitioned | lower }})
{% elif format == 'json' %}
source_rows AS (
    FROM read_json({{ text_list(paths) }},
                   union_by_name = true, sample_size = -1, hive_partitioning = {{ is_partitioned | lower }})
{% else %}
file_rows AS MATERIALIZED (
{% if options.column_names %}
    FROM read_csv(
        {{ text_list(paths) }},
        columns = { {%- for name in options.column_names %}{{ name | literal }}: 'VARCHAR', {% endfor -%} },
        delim = {{ options.separator | literal }}, quote = '"', escape = '"', allow_quoted_nulls = false,
{% if options.layout == 'lines' or options.skip_footer %}
        null_padding = true, parallel = false,
{% endif %}
{% else %}
    -- Each line is one basket. A cell is quoted, or ends at the next separator.
    SELECT {% for index in range(key_count) %}cells[{{ index + 1 }}] AS column{{ index }}, {% endfor -%}
           cells[{{ key_count + 1 }}:] AS {{ options.columns[0] | identifier }}
    FROM (SELECT [if(trim(cell) LIKE '"%"', replace(trim(cell)[2:-2], '""', '"'), cell)
                  FOR cell IN regexp_extract_all(line, {{ cell_pattern | literal }})] AS cells
    FROM read_csv(
        {{ text_list(paths) }},
        columns = {'line': 'VARCHAR'}, delim = E'\x01', quote = '',
{% endif %}
        auto_detect = false, comment = '', hive_partitioning = {{ is_partitioned | lower }},
        skip = {{ options.skip_rows or 0 }}, header = {{ 'true' if options.header else 'false' }}
    ){{ '' if options.column_names else ')' }}
),
source_rows AS (
    -- A blank row is no basket, and neither is a repeat of the header.
    FROM file_rows
{% if not options.column_names %}
    WHERE trim(array_to_string({{ options.columns[0] | identifier }}, '')) <> ''
       {{- ' OR column0 IS NOT NULL' if key_count }}
{% else %}
{% set names = options.column_names | map('identifier') | join(', ') %}
{% set row_cells = '[trim(cell) FOR cell IN [' ~ names ~ ']]' %}
{% set is_filled = "array_to_string(" ~ row_cells ~ ", '') <> ''" %}
{% if options.items %}
    -- A quoted empty cell is an empty basket, though.
    WHERE ({{ is_filled }} OR {{ options.items | identifier }} = '')
{% elif options.layout == 'onehot' %}
    -- If no cell marks absence, though, a blank one does, and a blank row is an empty basket.
    WHERE ({{ is_filled }} OR NOT EXISTS (
        FROM file_rows
        WHERE list_has_any([lower(trim(cell)) FOR cell IN [{{ names }}]], {{ text_list(absent_marks) }})
    ))
{% else %}
    WHERE {{ is_filled }}
{% endif %}
{% if options.header and options.column_names | length > 1 %}
      AND {{ row_cells }} IS DISTINCT FROM {{ text_list(options.column_names) }}
{% endif %}
{% endif %}
{% if options.skip_footer %}
    QUALIFY row_number() OVER () < count(*) OVER ()  -- The last row has totals.
{% endif %}
{% endif %}
)
