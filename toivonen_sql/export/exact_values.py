"""Converts the Arrow types that Python, a file format or an old DuckDB client would alter or lack."""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.utilities.arrow_arrays import build_string_scalar, combine_chunks, is_list, split_list_array

type Column = pa.Array | pa.ChunkedArray


def widen_floats(column: Column) -> Column:
    """Convert float32 values, also in lists, to the doubles that print alike, so that 0.1 stays 0.1."""
    if pa.types.is_float32(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    if is_list(column.type) and pa.types.is_float32(column.type.value_type):
        lists = combine_chunks(column)
        offsets, values = split_list_array(lists)
        return pa.ListArray.from_arrays(offsets, widen_floats(values), mask=lists.is_null())
    return column


def convert_nanoseconds(column: Column) -> Column:
    """Convert times and timestamps in nanoseconds to microseconds or, if that would round one, to text."""
    if getattr(column.type, "unit", None) != "ns" or pa.types.is_duration(column.type):
        return column
    is_time = pa.types.is_time(column.type)
    try:
        return column.cast(pa.time64("us") if is_time else pa.timestamp("us", column.type.tz))
    except pa.ArrowInvalid:
        # The text of a local time would lose the seconds of its UTC offset.
        has_time_zone = not is_time and column.type.tz
        return (column.cast(pa.timestamp("ns", "UTC")) if has_time_zone else column).cast(pa.string())


def convert_for_duckdb_1(column: Column) -> Column:
    """DuckDB 1.0 cannot open a file with TIME_NS or TIMESTAMPTZ_NS. It does have TIMESTAMP_NS."""
    return column if column.type == pa.timestamp("ns") else convert_nanoseconds(column)


def restore_type(column: Column, data_type: pa.DataType) -> Column:
    """Convert `column`, which may have come from `convert_for_duckdb_1`, back to `data_type`."""
    if pa.types.is_time(data_type) and pa.types.is_string(column.type):
        # Arrow parses a time only as part of a timestamp.
        date, separator = build_string_scalar("1970-01-01"), build_string_scalar(" ")
        column = pc.binary_join_element_wise(date, column, separator).cast(pa.timestamp("ns"))
    return column.cast(data_type)
