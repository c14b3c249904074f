"""Reads the objects that Python holds: Arrow, pandas and Polars data, matrices, and iterables of baskets.

Classes are recognized by name, so that no library is imported that the user does not use.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

lazy import polars
lazy import pyarrow as pa

from toivonen_sql.errors import InputError, OptionError, format_count
from toivonen_sql.sources.column_types import cast_column, coalesce_small_batches, convert_columns
from toivonen_sql.sources.formats.python_values import convert_objects, stream_baskets
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import (
    HEAD_ROW_COUNT,
    LINES_COLUMN,
    Batches,
    ScanRequest,
    TableReader,
    normalize_column_name,
    open_arrow_table,
    translate_read_errors,
)
from toivonen_sql.utilities.arrow_arrays import build_list_array, build_string_array, to_table


def open_object(source: Any, input_options: InputOptions) -> TableReader:
    with translate_read_errors("The source"):
        if reader := _open_table(source, input_options):
            return reader
    if isinstance(source, Mapping):
        raise InputError("A dict is ambiguous. Pass its values() as baskets, or pyarrow.table(...) of it.")
    if len(getattr(source, "shape", ())) == 2 and (
        input_options.layout != "lines" or hasattr(source, "tocsr")
    ):
        return _open_matrix(source, input_options)
    if not isinstance(source, Iterable) or getattr(source, "ndim", 1) == 0:
        raise InputError(
            f"The source must be a path, a table, a frame or an iterable of baskets, got {source!r:.60}."
        )
    elements = iter(source)
    first_elements = list(islice(elements, 1))
    elements = chain(first_elements, elements)
    if first_elements and _is_instance(first_elements[0], "DataFrame", "Table", "RecordBatch"):
        return _open_chunks(elements, input_options)
    schema = pa.schema({LINES_COLUMN: pa.list_(pa.string())})
    return TableReader("The list of baskets", schema, lambda _: stream_baskets(elements))


def _open_table(source: Any, input_options: InputOptions) -> TableReader | None:
    if _is_instance(source, "pandas.DataFrame"):
        return _open_pandas_frame(source, input_options)
    if _is_instance(source, "polars.DataFrame", "polars.Series"):
        columns = (
            source.get_columns()
            if hasattr(source, "columns")
            else [source.alias(source.name or LINES_COLUMN)]
        )
        return _open_columns(
            "The frame", [(column.name, column) for column in columns], _convert_polars_column
        )
    if _is_instance(source, "polars.LazyFrame"):
        return _open_lazy_frame(source, input_options)
    if _is_instance(source, "pyarrow.Dataset"):
        return _open_stream("The dataset", source.schema, lambda columns: source.to_batches(columns=columns))
    if isinstance(source, pa.Table | pa.RecordBatch):
        return open_arrow_table("The table", to_table(source))
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return open_arrow_table("The array", pa.table({LINES_COLUMN: source}))
    if hasattr(source, "__arrow_c_stream__") and not _is_instance(source, "pandas.Series"):
        stream = pa.RecordBatchReader.from_stream(source)
        return _open_stream("The stream", stream.schema, lambda _: stream)
    return None


def _is_instance(source: Any, *class_names: str) -> bool:
    """Each of `class_names` is a class, optionally with its top-level package: polars.Series."""
    names = {(base.__module__.partition(".")[0], base.__name__) for base in type(source).__mro__}
    return any(name in class_names or f"{package}.{name}" in class_names for package, name in names)


def _open_stream(name: str, schema: pa.Schema, read_batches: Callable[[list[str]], Any]) -> TableReader:
    def scan_batches(request: ScanRequest) -> Batches:
        with translate_read_errors(name):
            for batch in read_batches(request.columns):
                yield from to_table(batch.select(request.columns)).to_batches(request.batch_rows)

    return coalesce_small_batches(convert_columns(TableReader(name, schema, scan_batches)))


def _open_chunks(chunks: Iterator[Any], input_options: InputOptions) -> TableReader:
    """Read consecutive frames as one table, with the columns and types of the first."""

    def open_chunk(number: int, chunk: Any) -> TableReader:
        if not (reader := _open_table(chunk, input_options)):
            raise InputError(f"The source starts with a frame, but its element {number} is {chunk!r:.60}.")
        return convert_columns(replace(reader, name=f"Frame {number}"))

    readers = (open_chunk(number, chunk) for number, chunk in enumerate(chunks, start=1))
    first_reader = next(readers)

    def scan_batches(request: ScanRequest) -> Batches:
        fields = list(map(first_reader.get_field, request.columns))
        for reader in chain([first_reader], readers):
            if len(reader.schema) > len(first_reader.schema) and not (
                input_options.item or input_options.items
            ):
                raise InputError(f"{reader.name} has more columns than the first. Give all the same columns.")
            for batch in reader.scan(
                replace(request, columns=list(map(reader.resolve_column, request.columns)))
            ):
                columns = [
                    cast_column(reader.name, *pair) for pair in zip(fields, batch.columns, strict=True)
                ]
                yield pa.RecordBatch.from_arrays(columns, names=request.columns)

    return coalesce_small_batches(replace(first_reader, name="The frames", scan=scan_batches))


def _open_columns(
    name: str, columns: Sequence[tuple[str, Any]], convert_column: Callable[[str, Any], pa.Array]
) -> TableReader:
    """Read sliceable `columns`. One that `convert_column` rejects is an error only if it is scanned."""

    def convert_prefix(column_name: str, column: Any, row_count: int) -> pa.Array:
        try:
            with translate_read_errors(name):
                return convert_column(column_name, getattr(column, "iloc", column)[:row_count])
        except InputError:
            return pa.nulls(min(len(column), row_count))

    def scan_batches(request: ScanRequest) -> Batches:
        columns_by_name, arrays = dict(columns), []
        for column_name in request.columns:
            with translate_read_errors(f"Column {column_name!r}"):
                arrays.append(convert_column(column_name, columns_by_name[column_name]))
        yield from pa.table(arrays, names=request.columns).to_batches(request.batch_rows)

    head = pa.table(
        [convert_prefix(*column, HEAD_ROW_COUNT) for column in columns], [name for name, _ in columns]
    )
    # Objects have no declared type, and the first may all be missing.
    schema = pa.schema(
        field.with_type(convert_prefix(*column, len(column[1])).type) if field.type == pa.null() else field
        for field, column in zip(head.schema, columns, strict=True)
    )
    return TableReader(name, schema, scan_batches, head=head)


def _open_pandas_frame(frame: Any, input_options: InputOptions) -> TableReader:
    named_keys = set(
        map(normalize_column_name, input_options.list_mentioned_columns(map(str, frame.columns)))
    )
    columns = [(str(name), column) for name, column in frame.items()]
    for index, level in enumerate(frame.index.names):
        if (
            level is not None
            and normalize_column_name(str(level)) in named_keys
            and level not in frame.columns
        ):
            columns.append((str(level), frame.index.get_level_values(index).to_series()))

    def convert_column(name: str, column: Any) -> pa.Array:
        if hasattr(column, "sparse"):
            column = column.sparse.to_dense()
            is_flag = input_options.layout == "onehot" and normalize_column_name(name) not in named_keys
            if is_flag and column.dtype.kind in "iuf":
                column = column > 0
        return _convert_numpy_column(name, column)

    return _open_columns("The frame", columns, convert_column)


def _convert_numpy_column(name: str, column: Any) -> pa.Array:
    return convert_objects(name, column) if column.dtype == object else pa.array(column, from_pandas=True)


def _convert_polars_column(name: str, column: Any) -> pa.Array:
    # Polars exports an object as its address, and a 128-bit integer in a format that Arrow rejects.
    if column.dtype.is_object():
        return convert_objects(name, column.to_list())
    return (column.cast(str) if str(column.dtype) in ("Int128", "UInt128") else column).to_arrow()


def _open_lazy_frame(frame: Any, input_options: InputOptions) -> TableReader:
    errors = (polars.exceptions.PolarsError, polars.exceptions.PanicException)
    with translate_read_errors("The frame", *errors):
        empty_reader = open_object(polars.DataFrame(schema=frame.collect_schema()), input_options)

    def scan_batches(request: ScanRequest) -> Batches:
        with translate_read_errors("The frame", *errors):
            for chunk in frame.select(request.columns).collect_batches(chunk_size=request.batch_rows):
                yield from open_object(chunk, input_options).scan(request)

    return replace(empty_reader, scan=scan_batches, head=None)


def _open_matrix(matrix: Any, input_options: InputOptions) -> TableReader:
    names, column_count = input_options.column_names, matrix.shape[1]
    if len(set(names)) != column_count or len(names) != column_count:
        raise OptionError(
            f"`column_names` must have a distinct name for each of the matrix's {column_count:,} columns, "
            f"got {format_count(len(set(names)), 'name')}. If its cells are items, set `layout` to 'lines'.",
            "column_names",
            "layout",
        )
    if not hasattr(matrix, "tocsr"):
        columns = getattr(matrix, "A", matrix).T  # A row of numpy.matrix would be two-dimensional.
        return _open_columns("The matrix", list(zip(names, columns, strict=True)), _convert_numpy_column)
    rows, items = matrix.tocsr(), build_string_array(names)
    # Unless an option refers to columns, the rows are baskets, and the time is linear in the nonzero cells.
    has_columns = input_options.named_columns or input_options.where or input_options.layout == "categorical"

    def scan_batches(request: ScanRequest) -> Batches:
        indexes_by_name = {name: index for index, name in enumerate(names)}
        for start in range(0, rows.shape[0], request.batch_rows):
            block = rows[start : start + request.batch_rows]
            if has_columns:
                cells = block[:, [indexes_by_name[name] for name in request.columns]].toarray(order="F")
                yield pa.record_batch(list(cells.T), names=request.columns)
            else:
                present = block > 0
                elements = pa.DictionaryArray.from_arrays(present.indices, items)
                yield pa.record_batch({LINES_COLUMN: build_list_array(pa.array(present.indptr), elements)})

    with translate_read_errors("The matrix"):
        cell_type = pa.from_numpy_dtype(matrix.dtype)
    types = dict.fromkeys(names, cell_type) if has_columns else {LINES_COLUMN: pa.list_(pa.string())}
    return TableReader("The matrix", pa.schema(types), scan_batches)
