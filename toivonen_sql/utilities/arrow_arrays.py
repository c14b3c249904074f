"""Utilities for Arrow arrays and types.

Arrays are built from buffers, because pyarrow imports pandas the first time that it converts a
Python value, and that import takes longer than mining a small file.
"""

from array import array
from collections.abc import Iterable
from itertools import accumulate

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

# For dataclass fields. A dataclass evaluates its annotations, which would import pyarrow; aliases are lazy.
type Array = pa.Array
type RecordBatch = pa.RecordBatch
type Schema = pa.Schema
type Table = pa.Table


def build_integer_array(values: Iterable[int]) -> pa.Int64Array:
    buffer = array("q", values)
    return pa.Array.from_buffers(pa.int64(), len(buffer), [None, pa.py_buffer(buffer)])


def build_integer_scalar(value: int) -> pa.Int32Scalar:
    return build_integer_array([value]).cast(pa.int32())[0]


def build_string_array(values: Iterable[str]) -> pa.StringArray:
    encoded = [value.encode() for value in values]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def build_string_scalar(value: str) -> pa.StringScalar:
    return build_string_array([value])[0]


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `column` as one contiguous array, without a copy if it is one already."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)


def to_table(rows: pa.Table | pa.RecordBatch) -> pa.Table:
    return rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows])


def add_row_index(table: pa.Table, name: str) -> pa.Table:
    """Prepend the column `name`, which is each row's index."""
    return table.add_column(0, name, pa.arange(0, len(table)).cast(pa.int32()))


def compute_offsets(lengths: pa.Array) -> pa.Int32Array:
    """Return the offsets of consecutive lists that have `lengths`."""
    zero = pa.repeat(build_integer_scalar(0), 1)
    return pc.cumulative_sum(pa.concat_arrays([zero, lengths.cast(pa.int32())]))


def split_list_array(lists: pa.Array) -> tuple[pa.Int32Array, pa.Array]:
    """Return the offsets and the elements of any type of list array. A null list is empty."""
    if pa.types.is_list(lists.type) and len(lists) and not lists.null_count:
        return pc.subtract(lists.offsets, lists.offsets[0]), lists.flatten()
    return compute_offsets(pc.list_value_length(lists).fill_null(build_integer_scalar(0))), lists.flatten()


def build_list_array(offsets: pa.Array, elements: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(offsets.cast(pa.int32()), elements)


def map_list_values(lists: pa.Array, dictionary: pa.Array) -> pa.ListArray:
    """Replace each element of `lists`, an index into `dictionary`, with that value."""
    offsets, indexes = split_list_array(lists)
    return build_list_array(offsets, dictionary.take(indexes))


def filter_list_values(offsets: pa.Array, elements: pa.Array, mask: pa.BooleanArray) -> pa.ListArray:
    """Build lists of the `elements` for which `mask` is true."""
    if mask.true_count == len(mask):
        return build_list_array(offsets, elements)
    mask = pc.and_kleene(mask, mask.is_valid()) if mask.null_count else mask
    return build_list_array(compute_offsets(mask).take(offsets), elements.filter(mask))


def get_text_bytes(text: pa.StringArray) -> pa.UInt8Array:
    """Return the UTF-8 bytes of `text`, in which one scan can rule out a character."""
    _, offsets, data = text.buffers()
    ends = pa.Array.from_buffers(pa.int32(), len(text) + 1, [None, offsets], offset=text.offset)
    start, stop = ends[0].as_py(), ends[-1].as_py()
    return pa.Array.from_buffers(pa.uint8(), stop - start, [None, data or pa.py_buffer(b"")], offset=start)


def is_text(data_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_string(data_type)
        or pa.types.is_large_string(data_type)
        or pa.types.is_string_view(data_type)
    )


def is_list(data_type: pa.DataType) -> bool:
    return hasattr(data_type, "value_field") and not pa.types.is_map(data_type)


def is_number(data_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type)
    )


def canonicalize_array(column: pa.Array) -> pa.Array:
    """Convert `column` to the one physical representation that its type has here, with NaN as null."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        return canonicalize_array(column.dictionary).take(column.indices)
    if is_text(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), pa.nulls(len(column), column.type), column)
    return column
