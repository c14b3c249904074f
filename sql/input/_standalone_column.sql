{# A typed column as an expression reads it, for a query that cannot set the time zone.
   Input:  column; is_float; time_zone, if the column is used as a local time
   Output: an expression #}
{% from "input/_expressions.sql" import replace_nan %}
{% if time_zone %}
timezone({{ time_zone | literal }}, {{ column | identifier }})
{% elif is_float %}
{{ replace_nan(column | identifier) }}
{% else %}
{{ column | identifier }}
{% endif %}
