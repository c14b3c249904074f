"""Resolves a source's layout and its item columns from the options, the schema and the first rows."""

import math
from dataclasses import replace
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, format_values
from toivonen_sql.options import to_tuple
from toivonen_sql.sources.cell_patterns import (
    ID_NAME,
    ITEM_NAME_PREFIXES,
    MARGIN_LABEL,
    POSITION_NAME_PREFIXES,
    UNNAMED_COLUMN,
    find_numbered_names,
    has_digit,
    is_mark,
)
from toivonen_sql.sources.conditions.expression_columns import (
    list_expression_columns,
    list_input_columns,
    resolve_expressions,
)
from toivonen_sql.sources.input_options import EXPRESSION_OPTIONS, InputOptions
from toivonen_sql.sources.layouts.item_lists import are_list_literals
from toivonen_sql.sources.table_reader import LINES_COLUMN, TableReader, normalize_column_name
from toivonen_sql.utilities.arrow_arrays import is_list, is_text

_ONEHOT_VOCABULARIES = ({"0", "1", "true", "false"}, {"t", "?"})
_NO_HEADER_ADVICE = (
    "If the first row is data, set `header` to false, or name the columns with `column_names`."
)


def resolve_layout(session: Session, reader: TableReader, options: InputOptions) -> InputOptions:
    """Return `options` with the reader's dialect, a layout, and every column as the source spells it."""
    dialect = dict(reader.inferred_options)
    options = replace(options, layout=dialect.pop("layout", None) or options.layout).with_inferred(**dialect)
    options = resolve_columns(session, reader, options)
    if not (options.item or options.items or options.layout):
        options = replace(options, **_infer_layout(session, reader, options))
    if options.layout and not options.columns:
        options = options.with_inferred(columns=_select_item_columns(session, reader, options))
    return options


def find_unnamed_columns(session: Session, reader: TableReader, options: InputOptions) -> list[str]:
    """Return the columns that were left out for lack of a name, apart from an index. They must be blank."""
    if "columns" not in options.inferred or options.layout == "lines":
        return []
    return [
        name for name in _list_non_key_columns(session, reader, options) if UNNAMED_COLUMN.fullmatch(name)
    ]


def resolve_columns(session: Session, reader: TableReader, options: InputOptions) -> InputOptions:
    """Return `options` with every column as the source spells it, and every expression as its name."""
    options = resolve_expressions(session, reader, options)
    names: dict[str, Any] = {}
    try:
        for option in (*EXPRESSION_OPTIONS, "columns", "items", "label"):
            computed_names = options.expressions if option in EXPRESSION_OPTIONS else ()
            value = getattr(options, option)
            columns = dict.fromkeys(
                name if name in computed_names else reader.resolve_column(name) for name in to_tuple(value)
            )
            names[option] = tuple(columns) if isinstance(value, tuple) else next(iter(columns), None)
    except InputError as error:
        if "header" not in options.inferred or any(map(reader.has_column, options.named_columns)):
            raise
        raise InputError(f"{error} {_NO_HEADER_ADVICE}", "header", "column_names") from None
    return replace(options, **names)


def _list_non_key_columns(session: Session, reader: TableReader, options: InputOptions) -> list[str]:
    """Return the columns that are not a key, an input of one, or the index that pandas and R write."""
    computed_keys = list_expression_columns(session, reader, options, options.key_columns)
    # A key such as len(cart) is computed from the items.
    inputs = (name for name in list_input_columns(computed_keys) if not is_list(reader.get_field(name).type))
    keys = {*options.key_columns, *inputs}
    return [
        name
        for index, name in enumerate(reader.column_names)
        if name not in keys and not (UNNAMED_COLUMN.fullmatch(name) and (index == 0 or name.startswith("_")))
    ]


def _infer_layout(session: Session, reader: TableReader, options: InputOptions) -> dict[str, Any]:
    """Return the options of the only layout that fits."""
    names = [
        name for name in _list_non_key_columns(session, reader, options) if not UNNAMED_COLUMN.fullmatch(name)
    ]
    list_names = [name for name in names if is_list(reader.get_field(name).type)]
    if reader.column_names == list_names == [LINES_COLUMN]:
        return {"layout": "lines"}
    if len(list_names) == 1:
        return {"items": list_names[0]}
    if names and all(_is_onehot_column(reader, name) for name in names):
        return {"layout": "onehot"}
    text_names = (name for name in names if is_text(reader.get_field(name).type))
    if (
        len(list_names := [name for name in text_names if are_list_literals(_get_head_cells(reader, name))])
        == 1
    ):
        return {"items": list_names[0]}
    if options.basket and len(names) == 1:
        return {"item": names[0]}
    if not options.basket and sorted(map(normalize_column_name, names)) == ["basket", "item"]:
        return {"basket": (reader.resolve_column("basket"),), "item": reader.resolve_column("item")}
    prefix, item_names = find_numbered_names(names)
    # Columns named Item 1, Item 2, ... could also hold quantities, or the answers to a questionnaire.
    if prefix in ITEM_NAME_PREFIXES and (cells := _get_head_cells(reader, item_names[-1])):
        first_cells = _get_head_cells(reader, item_names[0])
        is_padded = all(first_cells) and not all(cells)
        if is_padded and not any(is_mark(str(cell)) for cell in first_cells):
            return {"layout": "lines"}
    raise InputError(
        f"{reader.name} has more than one possible layout. Its columns are "
        f"{format_values(reader.column_names)}.\n"
        "  One row per item of a basket: name the columns with `basket` and `item`.\n"
        "  One row per basket, with its items in one column: name it with `items`.\n"
        "  One row per basket, with an item in each cell: set `layout` to 'lines'.\n"
        "  One column per item: set `layout` to 'onehot'.\n"
        "  One column per attribute: set `layout` to 'categorical'."
        + (f"\n{_NO_HEADER_ADVICE}" if "header" in options.inferred else ""),
        *("basket", "item", "items", "layout", "header", "column_names"),
    )


def _is_onehot_column(reader: TableReader, name: str) -> bool:
    if pa.types.is_boolean(reader.get_field(name).type):
        return True
    cells = {str(cell).strip().lower() for cell in _get_head_cells(reader, name)}
    is_data_cell = reader.untyped and (name.isdigit() or name.lower() in cells)
    return (
        bool(cells) and not is_data_cell and any(cells <= vocabulary for vocabulary in _ONEHOT_VOCABULARIES)
    )


def _select_item_columns(session: Session, reader: TableReader, options: InputOptions) -> tuple[str, ...]:
    names = _list_non_key_columns(session, reader, options)
    prefix, item_names = find_numbered_names(names) if options.layout == "lines" else (None, [])
    if prefix in POSITION_NAME_PREFIXES:
        other_names = set(names).difference(item_names)
        for name in filter(other_names.__contains__, names):
            cells = [str(cell) for cell in _get_head_cells(reader, name) if cell not in (None, "")]
            if not (
                ID_NAME.fullmatch(name)
                or UNNAMED_COLUMN.fullmatch(name)
                or (cells and all(map(has_digit, cells)))
            ):
                raise InputError(
                    f"Column {name!r} of {reader.name} may or may not hold items, as {item_names[0]!r} does. "
                    "Name it in `basket` if it is an id, or list the item columns in `columns`.",
                    "basket",
                    "columns",
                )
        # A row that is longer than the header has its other items in unnamed columns.
        names = [name for name in names if name not in other_names or UNNAMED_COLUMN.fullmatch(name)]
    elif options.layout != "lines":
        names = [name for name in names if not UNNAMED_COLUMN.fullmatch(name)]
    if options.layout == "onehot" and _has_totals_column(reader, names):
        if not reader.untyped:
            raise InputError(
                f"Column {names[-1]!r} of {reader.name} has the totals of its rows. Remove it and any row of "
                "totals, or list the item columns in `columns`.",
                "columns",
            )
        names.pop()
    if not names:
        raise InputError(
            f"{reader.name} has no column left for items among {format_values(reader.column_names)}."
        )
    return tuple(map(reader.resolve_column, names))


def _has_totals_column(reader: TableReader, names: list[str]) -> bool:
    """Return whether the last of `names` is the margin of a pivot table, by its name and its values."""
    if len(names) < 3 or not MARGIN_LABEL.fullmatch(names[-1].strip()):
        return False
    try:
        columns = [[float(cell or 0) for cell in _get_head_cells(reader, name)] for name in names]
    except ValueError, TypeError:
        return False
    rows = list(zip(*columns, strict=False))
    return any(map(max, rows)) and all(math.isclose(sum(cells), total) for *cells, total in rows)


def _get_head_cells(reader: TableReader, name: str) -> list[Any]:
    index = -1 if reader.head is None else reader.head.schema.get_field_index(name)
    if reader.head is None or index < 0 or pa.types.is_nested(reader.head.schema.field(index).type):
        return []
    try:
        return list(reader.head.column(index).to_pylist())
    except ValueError, OverflowError:
        return []  # A value that Python cannot represent is no evidence.
