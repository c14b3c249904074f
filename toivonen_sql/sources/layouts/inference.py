"""Resolves a source's layout and its item columns from the options, the schema and the first rows."""

from dataclasses import replace
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, emit_warning, format_values
from toivonen_sql.options import to_tuple
from toivonen_sql.sources.cell_patterns import (
    ITEM_NAME_PREFIXES,
    NULL_TOKENS,
    POSITION_NAME_PREFIXES,
    TOTAL_LABEL,
    UNNAMED_COLUMN,
    find_numbered_names,
    is_boolean_token,
    is_numeric,
)
from toivonen_sql.sources.conditions.expression_columns import (
    list_expression_columns,
    list_input_columns,
    resolve_expressions,
)
from toivonen_sql.sources.input_options import EXPRESSION_OPTIONS, InputOptions
from toivonen_sql.sources.layouts.derived_columns import build_column_error, is_derived_column
from toivonen_sql.sources.layouts.item_lists import are_list_literals
from toivonen_sql.sources.table_reader import LINES_COLUMN, TableReader, normalize_column_name
from toivonen_sql.utilities.arrow_arrays import is_list, is_text

_ONEHOT_VOCABULARIES = ({"0", "1", "true", "false"}, {"t", "?"})
# A categorical column with more distinct numbers among its first rows is probably a measurement.
_MAX_NUMERIC_CATEGORIES = 50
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
    if options.layout == "categorical" and not isinstance(options.bins, int):
        _warn_of_continuous_columns(
            reader, [name for name in options.columns if name not in (options.bins or ())]
        )
    return options


def find_omitted_columns(session: Session, reader: TableReader, options: InputOptions) -> list[str]:
    """Return the columns that inference left out, apart from an index. The scan must confirm each."""
    if "columns" not in options.inferred:
        return []
    used_names = {*options.named_columns}
    return [name for name in _list_non_key_columns(session, reader, options) if name not in used_names]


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
        for name in options.named_columns:
            if not reader.has_column(name) and any(
                f"/{name}=" in path.as_posix() for path in reader.input_files
            ):
                advice = f"To read {name!r} from the directory names, pass the directory, or quote the glob."
                raise InputError(f"{error} {advice}", "source") from None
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
        if is_padded and not any(is_boolean_token(str(cell)) for cell in first_cells):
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
    """Leave out the columns that are derived in the first rows."""
    names, head = _list_non_key_columns(session, reader, options), reader.head
    if options.layout != "lines":
        names = [name for name in names if not UNNAMED_COLUMN.fullmatch(name)]
    names = list(map(reader.resolve_column, names))
    prefix, series = find_numbered_names(names) if options.layout == "lines" else (None, [])

    def is_derived(name: str, item_names: list[str]) -> bool:
        has_rows = head is not None and len(head) and {name, *item_names} <= {*head.column_names}
        return bool(has_rows) and is_derived_column(head, name, item_names, options)

    if prefix in POSITION_NAME_PREFIXES:
        # A row that is longer than the header has its other items in unnamed columns.
        item_names = [name for name in names if name in series or UNNAMED_COLUMN.fullmatch(name)]
        for name in names:
            if name not in item_names and _get_head_cells(reader, name) and not is_derived(name, item_names):
                problem = f"may or may not hold items, as {series[0]!r} does"
                raise build_column_error(reader.name, name, problem, item_names, options)
        names = item_names
    elif options.layout == "onehot" and len(names) > 2 and TOTAL_LABEL.fullmatch(names[-1].strip()):
        has_totals = is_derived(names[-1], names[:-1])
        if has_totals and not reader.untyped:
            raise InputError(
                f"Column {names[-1]!r} of {reader.name} has the totals of its rows. Remove it and any row of "
                "totals, or list the item columns in `columns`.",
                "columns",
            )
        names = names[:-1] if has_totals else names
    if not names:
        raise InputError(
            f"{reader.name} has no column left for items among {format_values(reader.column_names)}."
        )
    return tuple(names)


def _warn_of_continuous_columns(reader: TableReader, names: list[str]) -> None:
    def is_continuous(name: str) -> bool:
        cells = {str(cell) for cell in set(_get_head_cells(reader, name)) if cell is not None}
        return len(cells) > _MAX_NUMERIC_CATEGORIES and all(map(is_numeric, cells - NULL_TOKENS - {""}))

    if continuous_names := list(filter(is_continuous, names)):
        emit_warning(
            f"Each distinct number in {format_values(continuous_names)} is an item of its own, so few are "
            "frequent. To cut the numbers into ranges, set `bins`, such as to 4.",
            "bins",
        )


def _get_head_cells(reader: TableReader, name: str) -> list[Any]:
    index = -1 if reader.head is None else reader.head.schema.get_field_index(name)
    if reader.head is None or index < 0 or pa.types.is_nested(reader.head.schema.field(index).type):
        return []
    try:
        return list(reader.head.column(index).to_pylist())
    except ValueError, OverflowError:
        return []  # A value that Python cannot represent is no evidence.
