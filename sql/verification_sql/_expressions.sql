{% from "_expressions.sql" import trim_zeros %}
{# Expressions for the verification query. It runs on any connection, so it has no macros or parameters.
   Input: SQL expressions and Python values. Output: SQL expressions. #}

{% macro text_list(values) -%}
[{% for value in values %}{{ 'NULL' if value is none else value | literal }}{{ ', ' if not loop.last }}
{%- endfor %}]
{%- endmacro %}

{# A value as text. If its `column` is numeric, 7.0 is '7' and NaN is missing. #}
{% macro to_text(value, column, types='FLOAT|DOUBLE|DECIMAL') -%}
if(regexp_matches(typeof({{ column }}), '^({{ types }})'),
              nullif(nullif({{ trim_zeros(value ~ '::VARCHAR') }}, 'nan'), '-nan'),
              {{ value }}::VARCHAR)
{%- endmacro %}

{# Whether an item is one of `names.keys`, or starts with one of `names.prefixes`, as for "income=*". #}
{% macro matches_names(item, names) -%}
(list_contains({{ text_list(names.keys) }}::VARCHAR[], {{ item }})
{%- for prefix in names.prefixes %} OR starts_with({{ item }}, {{ prefix | literal }}){% endfor %})
{%- endmacro %}
