{% from "_expressions.sql" import normalize_text %}
{% from "input/_expressions.sql" import parse_list_literal %}
{% from "verification_sql/_expressions.sql" import item_key, text_list, to_text, type_kind %}
{# The baskets of a source in any layout.
   Input:  those of _source_rows.sql, the SQL `condition` of `where`, and the `column_sql` of each name
   Output: the CTEs up to source_baskets(segment, basket, item), as text. Each basket also has a NULL item.
           With `by`, source_types(kinds) has the kind of type of each of its columns #}
{% macro key_list(names) -%}
[{% for name in names %}{{ to_text(column_sql[name], column_sql[name]) }}, {% endfor %}]::VARCHAR[]
{%- endmacro %}
{% macro cell_list(column) -%}
CASE WHEN typeof({{ column }}) LIKE '%]'
           THEN [{{ to_text('element', column) }}
                 FOR element IN TRY_CAST({{ column }} AS VARCHAR[])]
{% if options.items and not options.item_separator %}
           ELSE {{ parse_list_literal(column ~ '::VARCHAR') }} END
{%- else %}
           ELSE [{{ to_text(column, column) }}] END
{%- endif %}
{%- endmacro %}
{% set has_named_cells = options.layout in ('onehot', 'categorical') %}
{% set columns = 'COLUMNS(* EXCLUDE (_segment, _basket))' %}
{% set cells = 'flatten([split(cell, ' ~ options.item_separator | literal ~ ') FOR cell IN cells])'
               if options.item_separator else 'cells' %}
{% include "verification_sql/_source_rows.sql" %},
{% if options.by %}
source_types AS (
    SELECT [
{% for name in options.by %}
        {{ type_kind('any_value(' ~ column_sql[name] ~ ')') }},
{% endfor %}
    ] AS kinds
    FROM (FROM source_rows LIMIT 0)
),
{% endif %}
keyed_rows AS (
    SELECT {{ key_list(options.by) }} AS _segment,
           {{ key_list(options.basket) if options.basket else '[row_number() OVER ()::VARCHAR]' }} AS _basket,
{% if options.item or options.items %}
           {{ column_sql[options.item or options.items] }} AS cell
{% elif options.columns %}
           COLUMNS({{ text_list(options.columns) }})
{% else %}
           COLUMNS(lambda name: lower(name) NOT IN {{ text_list(key_columns | map('lower')) }}
                                AND NOT regexp_full_match(name, {{ index_name_pattern | literal }}))
{% endif %}
    FROM source_rows
{% if condition %}
    WHERE {{ condition }}
{% endif %}
),
-- The cells of each row that name its items.
basket_rows AS (
    SELECT _segment, _basket,
{% if has_named_cells %}
           [UNPACK(alias({{ columns }}))] AS column_names,
           [UNPACK({{ to_text(columns, columns, 'FLOAT|DOUBLE') }})]
{% elif options.layout %}
           flatten([UNPACK({{ cell_list(columns) }})])
{% else %}
           {{ cell_list('cell') if options.items else '[' ~ to_text('cell', 'cell') ~ ']' }}
{% endif %}
           AS cells
    FROM keyed_rows
),
-- Keys and cells are compared without surrounding white space, and are NULL if blank.
normalized_rows AS (
    SELECT *, [
{% if options.null_values %}
        if(trim(text) IN {{ text_list(options.null_values) }}, NULL, {{ normalize_text('text') }})
{% else %}
        {{ normalize_text('text') }}
{% endif %}
        FOR text IN _segment || _basket || coalesce({{ cells }}, [])
    ] AS texts
    FROM basket_rows
),
basket_cells AS (
    SELECT texts[1:len(_segment)] AS segment, texts[len(_segment) + 1:len(_segment || _basket)] AS basket,
{% if has_named_cells %}
           unnest(column_names) AS column_name,
{% endif %}
           unnest(texts[len(_segment || _basket) + 1:] || [NULL]) AS cell
    FROM normalized_rows
),
source_baskets AS MATERIALIZED (
{% if options.layout == 'onehot' %}
{% set number = "nullif(TRY_CAST(replace(cell, ',', '.') AS DOUBLE), 'NaN')" %}
{% set is_present = 'lower(cell) IN ' ~ text_list(present_marks) ~ ' OR ' ~ number ~ ' > 0' %}
{% set item = 'if(' ~ is_present ~ ', ' ~ normalize_text('column_name') ~ ', NULL)' %}
{% elif options.layout == 'categorical' %}
{% set item = normalize_text("column_name || '=' || cell") %}
{% else %}
{% set item = 'cell' %}
{% endif %}
    SELECT DISTINCT segment, basket,
           {{ item_key(item, options.ignore_case, options.layout == 'categorical') }} AS item
    FROM basket_cells
    WHERE list_count(basket) = len(basket)  -- A row without a basket id is in no basket.
)
