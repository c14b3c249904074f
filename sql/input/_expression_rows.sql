{# The columns of a source as an expression reads them.
   Input:  none
   Output: a select list with every column, under its own name #}
{% from "input/_expressions.sql" import replace_nan %}
{{ replace_nan('COLUMNS(*)') }}
