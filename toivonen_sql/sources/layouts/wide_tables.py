"""Makes baskets from tables with a column for each item, attribute or position."""

from collections.abc import Mapping, Sequence

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, Remedy, format_values
from toivonen_sql.sources.cell_patterns import is_numeric, list_number_remedies, parse_onehot_cell
from toivonen_sql.sources.column_types import get_scalar_column
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.discretization import format_ranges, parse_numbers
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    build_integer_scalar,
    build_list_array,
    build_string_array,
    build_string_scalar,
    canonicalize_array,
    is_list,
    is_number,
    is_text,
)
from toivonen_sql.utilities.numpy_arrays import sort_pairs, sum_preceding, to_arrow, to_numpy


def build_onehot_baskets(options: InputOptions, cells: pa.RecordBatch) -> pa.ListArray:
    names, row_count = cells.schema.names, cells.num_rows
    flags = _compute_presence(cells, options)
    # A filter skips 64 absent cells at a time, which indices_nonzero does not.
    row_indexes = pa.arange(0, row_count).cast(pa.int32())
    rows_by_item = [row_indexes.filter(is_present) for is_present in flags]
    items = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, rows_by_item)))
    rows, items = sort_pairs(to_numpy(pa.concat_arrays(rows_by_item)), items)
    offsets = to_arrow(np.searchsorted(rows, np.arange(row_count + 1, dtype=rows.dtype)))
    return build_list_array(
        offsets, pa.DictionaryArray.from_arrays(to_arrow(items), build_string_array(names))
    )


def build_categorical_baskets(session: Session, options: InputOptions, cells: pa.RecordBatch) -> pa.ListArray:
    bin_edges = options.bins if isinstance(options.bins, Mapping) else {}
    columns = []
    for name in cells.schema.names:
        encoded = canonicalize_array(get_scalar_column(cells, name)).dictionary_encode("encode")
        values = encoded.dictionary
        if isinstance(edges := bin_edges.get(name), list):
            values = format_ranges(parse_numbers(session, name, values, options), edges)
        text = pc.utf8_trim_whitespace(_cast_to_text(name, values))
        text = pc.if_else(pc.equal(text, build_string_scalar("")), pa.nulls(len(text), pa.string()), text)
        items = pc.binary_join_element_wise(build_string_scalar(name.strip()), text, build_string_scalar("="))
        columns.append((encoded.indices, items))
    return _transpose_columns(columns)


def build_cell_baskets(cells: pa.RecordBatch) -> pa.ListArray:
    """Make one item of each cell. Nulls pad the short rows, and may have turned integers into floats."""
    if cells.num_columns == 1 and is_list(cells.column(0).type):
        return cells.column(0)
    names = cells.schema.names
    columns = [canonicalize_array(get_scalar_column(cells, name)) for name in names]
    types = {column.type for column in columns if column.null_count < len(column)}
    if len(types) > 1 and all(map(is_number, types)):
        types = {
            pa.int64() if any(map(pa.types.is_integer, types)) and _are_integral(columns) else pa.float64()
        }
    item_type = types.pop() if len(types) == 1 else pa.string()
    try:
        columns = [
            column.cast(item_type) if column.null_count < len(column) else pa.nulls(len(column), item_type)
            for column in columns
        ]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        message = (
            f"The columns {format_values(names)} have no common type ({error}). Select some with `columns`."
        )
        raise InputError(message, "columns") from error
    encoded = [column.dictionary_encode("encode") for column in columns]
    return _transpose_columns([(column.indices, column.dictionary) for column in encoded])


def _compute_presence(batch: pa.RecordBatch, options: InputOptions) -> list[pa.BooleanArray]:
    names, row_count = batch.schema.names, len(batch)
    flags, texts = {}, {}
    for name, column in zip(names, batch.columns, strict=True):
        if pa.types.is_boolean(column.type):
            flags[name] = column
        elif is_number((values := canonicalize_array(get_scalar_column(batch, name))).type):
            numbers = (
                values if pa.types.is_signed_integer(values.type) else values.cast(pa.float64(), safe=False)
            )
            flags[name] = pc.greater(numbers, build_integer_scalar(0))
        else:
            texts[name] = _cast_to_text(name, values)
    if texts:
        # All text columns share one dictionary, so that each distinct cell is interpreted once.
        encoded = pa.concat_arrays(list(texts.values())).dictionary_encode()
        cells = encoded.dictionary.to_pylist()
        cell_flags = [parse_onehot_cell(cell, options.decimal_separator) for cell in cells]
        if None in cell_flags:
            cell = cells[cell_flags.index(None)]
            name = next(name for name, text in texts.items() if cell in text.to_pylist())
            remedies = list_number_remedies(cell, options.null_values)
            if not is_numeric(cell):
                remedies += [
                    Remedy("If the column is an id", {"basket": [*options.basket, name]}),
                    Remedy(
                        "If each cell names an item", {"layout": "lines", "header": True, "columns": names}
                    ),
                ]
            raise InputError(
                f"Column {name!r} has {cell[:80]!r}, but a one-hot cell must be a number, true, false or "
                "blank. To leave out a column, list the others in `columns`.",
                "columns",
                remedies=remedies,
            )
        is_present = build_integer_array(map(bool, cell_flags)).cast(pa.bool_()).take(encoded.indices)
        flags |= {name: is_present.slice(index * row_count, row_count) for index, name in enumerate(texts)}
    return [flags[name] for name in names]


def _are_integral(columns: Sequence[pa.Array]) -> bool:
    floats = (column for column in columns if pa.types.is_floating(column.type))
    return all(pc.all(pc.equal(column, pc.floor(column))).as_py() is not False for column in floats)


def _cast_to_text(name: str, column: pa.Array) -> pa.StringArray:
    try:
        return column if is_text(column.type) else column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        message = f"Column {name!r} cannot be read as text ({error}). List the other columns in `columns`."
        raise InputError(message, "columns") from error


def _transpose_columns(columns: Sequence[tuple[pa.Array, pa.Array]]) -> pa.ListArray:
    """Return each row's cells as a list. Each of `columns` is indexes into a dictionary of its own."""
    dictionaries = [dictionary for _, dictionary in columns]
    matrix = np.stack([to_numpy(indexes) for indexes, _ in columns], axis=1)
    matrix += sum_preceding(np.array(list(map(len, dictionaries))))[:-1].astype(np.int32)
    items = pa.DictionaryArray.from_arrays(to_arrow(matrix.ravel()), pa.concat_arrays(dictionaries))
    return build_list_array(pa.arange(0, matrix.size + 1, len(columns)), items)
