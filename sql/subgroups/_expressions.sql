{# The predicates of subgroups, over the table subgroup_rows.
   Input:  a condition is a column and a range of its codes, and a subgroup is a list of conditions
   Output: expressions #}
{% macro meets_condition(condition) -%}
{% if condition.column == 'item_codes' -%}
list_contains(item_codes, {{ condition.low_code }})
{%- else -%}
{{ condition.column }} BETWEEN {{ condition.low_code }} AND {{ condition.high_code }}
{%- endif %}
{%- endmacro %}

{% macro is_in_subgroup(subgroup) -%}
(true{% for condition in subgroup %} AND {{ meets_condition(condition) }}{% endfor %})
{%- endmacro %}

{% macro is_uncovered(covering) -%}
(true{% for subgroup in covering %} AND NOT {{ is_in_subgroup(subgroup) }}{% endfor %})
{%- endmacro %}
