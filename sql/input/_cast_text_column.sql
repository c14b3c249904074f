{# Converts a text column to the type that an expression uses it as.
   A blank cell, or one of `null_values`, is NULL, and so is NaN for a number. Any other cell that does not
   convert is an error, because dropping it would lose rows.
   So is a date that would be compared or ordered as text.
   Input:  column, usage, is_untyped, null_values, decimal_separator, date_pattern
   Output: an expression #}
{% from "_expressions.sql" import normalize_text %}
{% from "input/_expressions.sql" import normalize_number, to_24_hours %}
{% set text = normalize_text(column | identifier) if is_untyped else column | identifier %}
{% set null_list = null_values | map('literal') | join(', ') %}
{% set cell = 'if(trim(' ~ text ~ ') IN (' ~ null_list ~ '), NULL, ' ~ text ~ ')' if null_values else text %}
{% if usage in ('number', 'number text', 'integer', 'long integer', 'exact number', 'ordered', 'null test') %}
{% set cell = "if(" ~ column | identifier ~ " IN ('NaN', 'nan'), NULL, " ~ cell ~ ")" %}
{% endif %}
{% set number = normalize_number(cell, decimal_separator) %}
{% set double = "nullif(TRY_CAST(" ~ number ~ " AS DOUBLE), 'NaN')" %}
{# Most cells are plain numbers, which need no normalization. #}
{% set plain = "nullif(TRY_CAST(" ~ column | identifier ~ " AS DOUBLE), 'NaN'), " %}
{% set double = double if null_values or decimal_separator else 'coalesce(' ~ plain ~ double ~ ')' %}
{# Two columns are equal if they have the same number, such as 2 and 2.0, or the same text. #}
{% set decimal_pattern = '^(-?\\d+)(?:\\.0*|(\\.\\d*[1-9])0*)$' | literal %}
{% set without_trailing_zeros = 'regexp_replace(' ~ number ~ ', ' ~ decimal_pattern ~ ", '\\1\\2')" %}
{% set clock = to_24_hours(cell, column | identifier) %}
{% set year_first = "CASE WHEN regexp_matches(" ~ cell ~ ", '^\\d{4}\\D') THEN " ~ clock ~ " END" %}
{% set timestamp = 'TRY_CAST(' ~ year_first ~ ' AS TIMESTAMP)' %}
{% set time_of_day = 'TRY_CAST(' ~ clock ~ ' AS TIME)' %}
{% set instant = 'TRY_CAST(' ~ year_first ~ ' AS TIMESTAMPTZ)' %}
{% macro exclude_pattern(pattern) -%}
CASE WHEN NOT regexp_matches({{ cell }}, {{ pattern | literal }}) THEN {{ cell }} END
{%- endmacro %}
{% set number_advice = 'List missing values in `null_values`, or set `decimal_separator`' %}
{% set date_advice = "Write dates with the year first, or read them with strptime(column, '%d/%m/%Y')" %}
{% set value, expected, advice = {
    'text': [cell, none, none],
    'null test': [cell, none, none],
    'number text': [number, none, none],
    'number': [double, 'a number', number_advice],
    'integer': [
        'CASE WHEN ' ~ double ~ ' % 1 = 0 THEN TRY_CAST(' ~ number ~ ' AS BIGINT) END', 'an integer',
        number_advice ~ '. To divide other numbers, write floor(a / b) in place of a // b'
    ],
    'long integer': ['TRY_CAST(' ~ number ~ ' AS HUGEINT)', 'an integer', number_advice],
    'exact number': ['TRY_CAST(' ~ number ~ ' AS DECIMAL(38, 12))', 'a number', number_advice],
    'number or text': [without_trailing_zeros, none, none],
    'time text': [clock, none, none],
    'time': [timestamp, 'a date such as 2024-01-31', date_advice],
    'elapsed time': [timestamp, 'a date such as 2024-01-31', date_advice],
    'time of day': [time_of_day, 'a time such as 14:30', 'To compare text, write column::VARCHAR'],
    'clock': [
        'coalesce(' ~ timestamp ~ ", DATE '1970-01-01' + " ~ time_of_day ~ ')', 'a time', date_advice
    ],
    'instant': [instant, 'a date such as 2024-01-31', date_advice],
    'ordered': [
        'coalesce(' ~ double ~ ', epoch(' ~ instant ~ '))', 'a number or a date',
        number_advice ~ '. To compare text, write column::VARCHAR'
    ],
    'ordered text': [exclude_pattern(date_pattern), 'to be ordered as text', date_advice],
    'local date': [exclude_pattern('^\\d{4}-\\d\\d-\\d\\d'), 'in the format of the condition', date_advice],
}[usage] %}
{% if expected %}
coalesce({{ value }}, CASE WHEN {{ cell }} IS NOT NULL THEN error(
    {{ ('column ' ~ column ~ ' has "') | literal }} || {{ cell }}
    || {{ ('", which is not ' ~ expected ~ '. ' ~ advice ~ '.') | literal }}
) END)
{% else %}
{{ value }}
{% endif %}
