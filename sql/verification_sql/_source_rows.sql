{% from "verification_sql/_expressions.sql" import text_list %}
{# The rows of a source, from one of DuckDB's readers.
   Input:  `format`; a `table`, or `paths`; the resolved `options`
   Output: the CTE source_rows, with the source's columns #}
source_rows AS (
{% if format == 'table' %}
    FROM {{ table }}
{% elif format == 'baskets' %}
    FROM read_duckdb({{ text_list(paths) }}, table_name = 'baskets')
{% elif format == 'parquet' %}
    FROM read_parquet({{ text_list(paths) }},
                      union_by_name = true, hive_partitioning = {{ is_partitioned | lower }})
{% else %}
    FROM read_csv(
        {{ text_list(paths) }},
        columns = { {%- for name in options.column_names %}{{ name | literal }}: 'VARCHAR', {% endfor -%} },
        auto_detect = false, delim = {{ options.separator | literal }}, quote = '"', escape = '"',
        comment = '', hive_partitioning = {{ is_partitioned | lower }},
        skip = {{ options.skip_rows or 0 }}, header = {{ 'true' if options.header else 'false' }}
    )
{% endif %}
)
