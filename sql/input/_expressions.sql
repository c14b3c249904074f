{# Expressions that read values from a source. They call no macro of the private session, so that the query
   of verify_sql can use them too.
   Input:  an expression of type VARCHAR, unless the macro says otherwise
   Output: an expression, as each macro describes #}

{# `column`, of any type, with NULL for NaN, which SQL takes for the largest number. The test of the type is a
   constant, so other columns cost nothing. Parquet statistics omit NaN, and DuckDB would conclude from them
   that isnan is false. It derives no statistics through nextafter. #}
{% macro replace_nan(column) -%}
CASE WHEN typeof({{ column }}) IN ('FLOAT', 'DOUBLE')
          AND isnan(nextafter(TRY_CAST({{ column }} AS DOUBLE), 0))
     THEN NULL ELSE {{ column }} END
{%- endmacro %}

{# `text` with a decimal point and no digit grouping. Grouping is accepted only with an explicit
   `decimal_separator`, because 1,234 is otherwise ambiguous. Misplaced grouping stays, and fails a cast. #}
{% macro normalize_number(text, decimal_separator) -%}
{% set grouping = '.' if decimal_separator == ',' else ',' %}
{% set grouped = '[-+]?\\d{1,3}([' ~ grouping ~ ']\\d{3})+([' ~ (decimal_separator or '.') ~ ']\\d*)?' %}
{% if decimal_separator %}
if(contains({{ text }}, '{{ grouping }}') AND NOT regexp_full_match({{ text }}, '{{ grouped }}'),
   '(' || {{ text }} || ')', replace(replace({{ text }}, '{{ grouping }}', ''), ',', '.'))
{%- else %}
{{ text }}
{%- endif %}
{%- endmacro %}

{# `text` with a time such as 2:30 PM as 14:30. A cast would take PM for a time zone, and ignore it.
   `raw_text` is the same cell before normalization, which is faster to test. #}
{% macro to_24_hours(text, raw_text) -%}
{% set time = '(?i)(\\d\\d?)(:\\d\\d[\\d:.]*) ?[ap]\\.?m\\b\\.?' | literal %}
if(regexp_matches({{ raw_text }}, '(?i):\d\d[\d.]*\W{0,2}[ap]\.?m\b'), regexp_replace(
    {{ text }}, {{ time }},
    (regexp_extract({{ text }}, {{ time }}, 1)::INTEGER % 12
        + if(regexp_matches({{ text }}, '(?i)\d ?p\.?m\b'), 12, 0)) || '\2'
), {{ text }})
{%- endmacro %}

{# The elements of a list as JSON, Python, NumPy, pandas, DuckDB or PostgreSQL write it. Other text in
   brackets is an error, and text outside brackets, such as NULL, is a missing list. #}
{% macro parse_list_literal(cell) -%}
{% set quoted = "\"(?:[^\"\\\\]|\\\\.)*\"|'(?:[^'\\\\]|\\\\.)*'" %}
{% set scalar = quoted ~ "|np\\.\\w+\\((?:" ~ quoted ~ "|[^()]*)\\)" %}
{% set unquoted = "[^\\s,\"'()\\[\\]{}][^,\"\\[\\]{}]*" %}
{% set element = scalar ~ "|" ~ unquoted %}
{% set comma_list = "(?s)\\s*(?:(?:" ~ element ~ ")\\s*(?:,\\s*|$))*" %}
{% set spaced = quoted ~ "|[-+.\\d][-+.\\de]*|nan|None" %}
{% set simple = "\"[^\"\\\\]*\"|'[^'\\\\]*'|\\d+|\\pL[^,\"'\\\\()\\[\\]{}]*" %}
{% set simple_list = "\\[(?:" ~ simple ~ ")(?:, ?(?:" ~ simple ~ "))*\\]" %}
{% set pandas_array = "<\\w+Array>\\s*\\[(.*)\\]\\s*Length: [^\\n]*" %}
{% set brackets = "(?s)^\\s*(?:(?:frozen)?set\\(\\{?(.*?)\\}?\\)|\\[(.*)\\]|\\{(.*)\\}|\\((.*)\\)|"
                  ~ pandas_array ~ ")\\s*$" %}
{% set body = "regexp_replace(" ~ cell ~ ", " ~ brackets | literal ~ ", '\\1\\2\\3\\4\\5')" %}
CASE
    -- A cast is several times faster, and is right for a list with no escapes and no missing values.
    WHEN regexp_full_match({{ cell }}, {{ simple_list | literal }})
        AND NOT regexp_matches({{ cell }}, '(?i)[\[ ,](none|nan|null)\b')
        THEN {{ cell }}::VARCHAR[]
    WHEN {{ cell }} IS NULL OR NOT regexp_matches({{ cell }}, '[\[{(]') THEN []
    ELSE list_transform(
        CASE
            -- NumPy and pandas abbreviate a long array with an ellipsis.
            WHEN NOT regexp_matches({{ cell }}, {{ brackets | literal }})
                OR regexp_matches({{ cell }}, '[\d''],?\s+\.\.\.\s+[\d'']')
                THEN {{ _raise_list_error(cell) }}
            WHEN regexp_full_match({{ body }}, {{ ("(?s)\\s*(?:(?:" ~ spaced ~ ")(?:\\s+|$))*") | literal }})
                THEN regexp_extract_all({{ body }}, {{ ("(?s)" ~ spaced) | literal }})
            WHEN regexp_full_match({{ body }}, {{ comma_list | literal }})
                THEN regexp_extract_all({{ body }}, {{ ("(?s)" ~ element) | literal }})
            ELSE {{ _raise_list_error(cell) }}
        END.list_transform(lambda token: regexp_replace(trim(token), '(?s)^np\.\w+\((.*)\)$', '\1')),
        lambda token: CASE
            WHEN token IN ('NULL', 'null', 'None', 'nan', 'NaN', '<NA>') THEN NULL
            WHEN token[1] NOT IN ('"', '''') THEN token
            WHEN NOT contains(token, '\') THEN token[2:-2]
            -- Rewrite the escapes of Python and PostgreSQL as those of JSON.
            ELSE concat(
                '"',
                token[2:-2].replace('\\', '\u005c').replace('\''', '''').replace('\"', '"').replace('"', '\"')
                    .replace('\x', '\u00').replace(chr(10), '\n').replace(chr(9), '\t'),
                '"'
            ).json_extract_string('$')
        END
    )
END
{%- endmacro %}

{% macro _raise_list_error(cell) -%}
error(left({{ cell }}, 80) || ' is not a complete list of single values')
{%- endmacro %}
