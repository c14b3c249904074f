"""The column types that can be mined, and the lossless conversion of every scanned column to one of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any
lazy import json

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.errors import InputError, import_optional_module
from toivonen_sql.sources.table_reader import (
    MAX_BATCH_BYTES,
    MIN_BATCH_BYTES,
    Batches,
    ScanRequest,
    TableReader,
    translate_read_errors,
)
from toivonen_sql.utilities.arrow_arrays import (
    build_list_array,
    build_string_array,
    is_list,
    is_number,
    is_text,
    split_list_array,
    to_table,
)
from toivonen_sql.utilities.batches import coalesce_batches

# Extension types whose storage is not their value: bytes, an ordinal, a pair of bounds.
_TEXT_EXTENSIONS = ("arrow.uuid", "pandas.period", "pandas.interval")
_SMALL_BATCH_BYTES = 1 << 18
_INTERVAL_FORMATS = frozendict(left="[{}, {})", right="({}, {}]", both="[{}, {}]", neither="({}, {})")


def get_supported_type(field: pa.Field) -> pa.DataType | None:
    """Return the type that represents every value of `field` without loss, or None if it cannot be mined."""
    data_type, types = field.type, pa.types
    if extension_name := _get_extension_name(field):
        if extension_name == "arrow.bool8":
            return pa.bool_()
        return pa.string() if extension_name in (*_TEXT_EXTENSIONS, "arrow.json") else None
    if types.is_dictionary(data_type) or types.is_run_end_encoded(data_type):
        return get_supported_type(field.with_type(data_type.value_type))
    if is_list(data_type):
        element_type = get_supported_type(data_type.value_field)
        return None if element_type is None or is_list(element_type) else pa.list_(element_type)
    if is_text(data_type):
        return pa.string()
    if types.is_decimal(data_type):
        is_representable = 0 <= data_type.scale <= data_type.precision <= 38
        return pa.decimal128(data_type.precision, data_type.scale) if is_representable else pa.string()
    if types.is_float16(data_type):
        return pa.float32()
    if types.is_date(data_type):
        return pa.date32()
    if data_type in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(
        data_type
    ):
        return pa.binary()
    is_instant = types.is_timestamp(data_type) or types.is_time(data_type)
    return data_type if is_number(data_type) or is_instant or data_type in (pa.bool_(), pa.null()) else None


def convert_columns(reader: TableReader) -> TableReader:
    """Return a reader whose batches have supported types and a bounded size in bytes.

    Only the scanned columns are converted. Dictionary encoding is kept, though the schema omits it.
    """

    def scan_batches(request: ScanRequest) -> Batches:
        predicate_columns = set(request.predicate_columns)

        def convert_scanned_column(field: pa.Field, column: pa.Array) -> pa.Array:
            if field.name in predicate_columns:
                return column if get_supported_type(field) is None else _convert_array(field, column)
            return convert_column(reader.name, field, column)

        for batch in reader.scan(request):
            for part in _split_batch(batch):
                with translate_read_errors(reader.name):
                    columns = list(map(convert_scanned_column, part.schema, part.columns, strict=True))
                yield pa.RecordBatch.from_arrays(columns, names=part.schema.names)

    data_types = [get_supported_type(field) or field.type for field in reader.schema]
    schema = pa.schema(zip(reader.column_names, data_types, strict=True))
    return replace(reader, schema=schema, scan=scan_batches, head=reader.head and _convert_head(reader.head))


def convert_column(source_name: str, field: pa.Field, column: pa.Array) -> pa.Array:
    """Return `column` in its supported type."""
    if get_supported_type(field) is None:
        raise InputError(
            f"{source_name} has a column {field.name!r} of type {field.type!s:.80}, which cannot "
            "be mined. Convert it to text, numbers or a list of those, or omit it with `columns`.",
            "columns",
        )
    return _validate_years(field.name, _convert_array(field, column))


def get_scalar_column(batch: pa.RecordBatch, name: str) -> pa.Array:
    if pa.types.is_nested((column := batch[name]).type):
        raise InputError(
            f"Column {name!r} has type {column.type}, not single values. To mine it, name it in `items`. "
            "To mine only other columns of a wide table, list them in `columns`.",
            "items",
            "columns",
        )
    return column


def coalesce_small_batches(reader: TableReader) -> TableReader:
    """Concatenate the small batches of a converted `reader`, and decode their differing dictionaries."""

    def scan_batches(request: ScanRequest) -> Batches:
        schema = pa.schema(map(reader.schema.field, request.columns))
        runs = groupby(reader.scan(request), lambda batch: batch.nbytes < _SMALL_BATCH_BYTES)
        for is_small, batches in runs:
            if not is_small:
                yield from batches
                continue
            for batch in coalesce_batches((batch.cast(schema) for batch in batches), MIN_BATCH_BYTES):
                yield from to_table(batch).to_batches(request.batch_rows)

    return replace(reader, scan=scan_batches)


def find_common_type(data_types: Sequence[pa.DataType]) -> pa.DataType | None:
    """Return the type of a column that has the supported `data_types` in different parts of a source."""
    distinct_types = set(data_types) - {pa.null()}
    if len(distinct_types) <= 1:
        return next(iter(distinct_types), pa.null())
    if all(map(is_list, distinct_types)):
        element_type = find_common_type([data_type.value_type for data_type in distinct_types])
        return element_type and pa.list_(element_type)
    if pa.string() in distinct_types and not any(map(pa.types.is_nested, distinct_types)):
        return pa.string()
    if any(map(pa.types.is_decimal, distinct_types)) and any(map(pa.types.is_floating, distinct_types)):
        return None
    try:
        schemas = [pa.schema({"column": data_type}) for data_type in distinct_types]
        return get_supported_type(pa.unify_schemas(schemas, promote_options="permissive").field(0))
    except pa.ArrowException:
        return None


def cast_column(source_name: str, field: pa.Field, column: pa.Array) -> pa.Array:
    """Cast a converted `column` to the type of `field`, which it has in the rest of the source."""
    column_type = get_supported_type(field.with_type(column.type)) or column.type
    if column_type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    try:
        is_numeric = is_number(column_type) and is_number(field.type)
        if is_numeric or find_common_type([column_type, field.type]) == field.type:
            return column.cast(field.type)  # A cast that would change a value fails.
    except pa.ArrowException:
        pass
    raise InputError(
        f"Column {field.name!r} has the type {column_type} in {source_name} and {field.type} elsewhere in "
        "the source, and its values cannot be converted without loss. Give it one type throughout."
    )


def _get_extension_name(field: pa.Field) -> str:
    """Arrow leaves an extension type that is not registered in the field's metadata."""
    if isinstance(field.type, pa.BaseExtensionType):
        return str(field.type.extension_name)
    return str((field.metadata or {}).get(b"ARROW:extension:name", b"").decode())


def _convert_array(field: pa.Field, array: pa.Array) -> pa.Array:
    supported_type = get_supported_type(field)
    if array.type == supported_type:
        return array
    if pa.types.is_dictionary(array.type):
        values = _convert_array(field.with_type(array.type.value_type), array.dictionary)
        if is_list(values.type):
            return values.take(array.indices)
        return pa.DictionaryArray.from_arrays(array.indices, values, safe=False)
    if pa.types.is_run_end_encoded(array.type):
        return _convert_array(field.with_type(array.type.value_type), pc.run_end_decode(array))
    if is_list(array.type):
        offsets, elements = split_list_array(array)
        lists = build_list_array(offsets, _convert_array(array.type.value_field, elements))
        return (
            pc.if_else(array.is_valid(), lists, pa.nulls(len(lists), lists.type))
            if array.null_count
            else lists
        )
    if _get_extension_name(field) in _TEXT_EXTENSIONS:
        return _format_values(field, array)
    if array.type in (pa.large_string(), pa.large_binary()) and array.get_total_buffer_size() >= 2**31:
        array = pa.concat_arrays([array])  # The copy's offsets start at 0, so they fit in 32 bits.
    return getattr(array, "storage", array).cast(supported_type)


def _format_values(field: pa.Field, array: pa.Array) -> pa.StringArray:
    """Return the text that Python or pandas prints for each value."""
    extension_name, storage = _get_extension_name(field), getattr(array, "storage", array)
    if extension_name == "pandas.interval":
        template = _INTERVAL_FORMATS[_get_extension_parameter(field, "closed")]
        texts = [template.format(row["left"], row["right"]) for row in storage.drop_null().to_pylist()]
        indices = pc.rank(storage.is_null(), tiebreaker="first")
        return build_string_array(["", *texts]).take(
            pc.if_else(storage.is_valid(), indices, pa.nulls(len(array)))
        )
    encoded = storage.dictionary_encode()
    if extension_name == "pandas.period":
        period_index = import_optional_module("pandas", extra="pandas").PeriodIndex
        frequency = _get_extension_parameter(field, "freq")
        values = period_index.from_ordinals(encoded.dictionary.to_pylist(), freq=frequency)
    else:
        values = pa.ExtensionArray.from_storage(pa.uuid(), encoded.dictionary).to_pylist()
    return build_string_array(map(str, values)).take(encoded.indices)


def _get_extension_parameter(field: pa.Field, name: str) -> Any:
    if isinstance(field.type, pa.BaseExtensionType):
        return getattr(field.type, name)
    return json.loads(field.metadata[b"ARROW:extension:metadata"])[name]


def _validate_years(name: str, column: pa.Array) -> pa.Array:
    """A result's values become Python objects, which cannot represent a date such as 'infinity'."""
    values = column.flatten() if is_list(column.type) else column
    values = getattr(values, "dictionary", values)
    if pa.types.is_date(values.type) or (pa.types.is_timestamp(values.type) and values.type.unit != "ns"):
        try:
            pc.min_max(values).as_py()
        except OverflowError as error:
            raise InputError(
                f"Column {name!r} has a date outside the years 1 to 9999. Convert the column to text."
            ) from error
        except (ValueError, KeyError) as error:
            raise InputError(
                f"Column {name!r} has the type {values.type}, whose time zone is not in the time zone "
                "database. Install or upgrade the package tzdata, or convert the column to UTC."
            ) from error
    return column


def _split_batch(batch: pa.RecordBatch) -> Batches:
    if batch.get_total_buffer_size() <= MAX_BATCH_BYTES:
        yield batch
        return
    # Every slice would share the whole dictionary.
    byte_count = sum(getattr(column, "indices", column).nbytes for column in batch.columns)
    row_count = max(1, math.ceil(len(batch) / max(1, math.ceil(byte_count / MAX_BATCH_BYTES))))
    for start in range(0, len(batch), row_count):
        yield batch.slice(start, row_count)


def _convert_head(head: pa.Table) -> pa.Table:
    """Inference looks for flags and ids, so a column that needs more than a cast becomes nulls."""

    def convert_head_column(field: pa.Field, column: pa.ChunkedArray) -> Any:
        supported_type = get_supported_type(field)
        if supported_type is None or _get_extension_name(field) in _TEXT_EXTENSIONS:
            return pa.nulls(len(column))
        if supported_type == field.type:
            return column
        try:
            return _convert_array(field, pa.concat_arrays(column.chunks)).cast(supported_type)
        except pa.ArrowException:
            return pa.nulls(len(column))

    return pa.table(list(map(convert_head_column, head.schema, head.columns, strict=True)), head.column_names)
