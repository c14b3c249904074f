{% from "_expressions.sql" import match_key, trim_zeros %}
{# Expressions for the verification query. It runs on any connection, so it has no macros or parameters.
   Input: SQL expressions and Python values. Output: SQL expressions. #}

{% macro text_list(values) -%}
[{% for value in values %}{{ 'NULL' if value is none else value | literal }}{{ ', ' if not loop.last }}
{%- endfor %}]
{%- endmacro %}

{# The text of an instant in UTC, whatever the connection's time zone is. #}
{% macro to_utc(text) -%}
make_timestamp(epoch_us(TRY_CAST({{ text }} AS TIMESTAMPTZ))) || '+00'
{%- endmacro %}

{# A value as text. If its `column` is numeric, 7.0 is '7' and NaN is missing. #}
{% macro to_text(value, column, types='FLOAT|DOUBLE|DECIMAL') -%}
CASE WHEN regexp_matches(typeof({{ column }}), '^({{ types }})')
                THEN nullif(nullif({{ trim_zeros(value ~ '::VARCHAR') }}, 'nan'), '-nan')
                WHEN typeof({{ column }}) LIKE 'TIMESTAMP WITH%'
                THEN {{ to_utc(value ~ '::VARCHAR') }}
                ELSE {{ value }}::VARCHAR END
{%- endmacro %}

{# The text by which items are matched. Mining names a categorical item by Arrow's text of its cell, which
   differs from DuckDB's for times, as in 03:04:05.500000, and for floats, as in 1e+10. #}
{% macro item_key(item, ignore_case, is_categorical) -%}
{% set converted_item -%}
[left(name, len(name) - len(value)) || coalesce(CASE
        WHEN regexp_full_match(value, '[-\d]{10} [:\d]{8}(\.\d+)?(Z|[-+]\d{4})') THEN {{ to_utc('value') }}
        WHEN regexp_full_match(value, '([-\d]{10} )?\d\d:\d\d:\d\d\.\d+') THEN rtrim(rtrim(value, '0'), '.')
        WHEN regexp_full_match(value, '-?(\d(\.\d+)?e[-+]\d+|0\.0000\d+)')
        THEN {{ trim_zeros('TRY_CAST(value AS DOUBLE)::VARCHAR') }}
    END, value) FOR value IN [regexp_extract(name, '[^=]*$')]][1]
{%- endset %}
{% set text = '[' ~ converted_item ~ ' FOR name IN [' ~ item ~ ']][1]' if is_categorical else item %}
{{ match_key(text, ignore_case) }}
{%- endmacro %}

{# The kind of a segment column's type, which selects the comparison in segment_key. #}
{% macro type_kind(column) -%}
CASE WHEN regexp_matches(typeof({{ column }}), '^(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?$|FLOAT|DOUBLE|DECIMAL)')
                THEN 'number'
                WHEN typeof({{ column }}) = 'BOOLEAN' THEN 'boolean'
                WHEN regexp_matches(typeof({{ column }}), '^(DATE|TIME)') THEN 'temporal' ELSE 'text' END
{%- endmacro %}

{# The text by which segments are matched, as in 0_baskets/segment_id_lookup.sql. `kinds` has both sides'. #}
{% macro segment_key(text, kinds) -%}
CASE WHEN 'number' IN ({{ kinds }}) THEN {{ trim_zeros(text) }}
             WHEN 'boolean' IN ({{ kinds }}) THEN lower({{ text }})
             WHEN 'temporal' IN ({{ kinds }})
             THEN regexp_replace(replace({{ text }}, 'T', ' '), ' 00:00:00$', '')
             ELSE {{ text }} END
{%- endmacro %}

{# The source's items that are in `names.keys`, or start with one of `names.prefixes`, as for "income=*". #}
{% macro select_named_items(names) -%}
SELECT item FROM (SELECT DISTINCT item FROM source_items)
    WHERE item IN (SELECT unnest({{ text_list(names.keys) }}::VARCHAR[]))
{%- for prefix in names.prefixes %} OR starts_with(item, {{ prefix | literal }}){% endfor %}
{%- endmacro %}
