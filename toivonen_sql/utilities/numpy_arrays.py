"""Integer arrays in NumPy, and their conversion to and from Arrow without a copy.

The conversions use buffers, because pyarrow's own import pandas, which takes longer than mining a small file.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.utilities.arrow_arrays import combine_chunks, split_list_array

type DataType = np.dtype[Any]
type Vector = np.ndarray[Any, Any]
# Lists of equal length, one per column, so that each list position is contiguous.
type Matrix = np.ndarray[Any, Any]


def to_numpy(column: pa.Array | pa.ChunkedArray) -> Vector:
    """Return a read-only view of an integer `column` that has no nulls."""
    array = combine_chunks(column)
    dtype = np.dtype(str(array.type))
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)


def to_arrow(values: Vector) -> pa.Array:
    if values.dtype == np.bool_:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_arrow_table(**columns: Vector) -> pa.Table:
    return pa.table({name: to_arrow(values) for name, values in columns.items()})


def to_list_array(matrix: Matrix) -> pa.ListArray:
    length, list_count = matrix.shape
    offsets = np.arange(list_count + 1, dtype=np.int32) * length
    return pa.ListArray.from_arrays(to_arrow(offsets), to_arrow(matrix.T.ravel()))


def get_first_elements(lists: pa.Array | pa.ChunkedArray) -> Vector:
    offsets, values = map(to_numpy, split_list_array(combine_chunks(lists)))
    return np.asarray(values.take(offsets[:-1]))


def split_by_length(lists: pa.Array | pa.ChunkedArray) -> list[tuple[Vector, Matrix]]:
    """Return, by ascending length, the indexes of the `lists` of each length and their matrix."""
    offsets, values = map(to_numpy, split_list_array(combine_chunks(lists)))
    lengths = np.diff(offsets)
    groups = []
    for length in np.flatnonzero(np.bincount(lengths)):
        indexes = np.flatnonzero(lengths == length)
        groups.append((indexes, values.take(offsets.take(indexes) + np.arange(length)[:, None])))
    return groups


def sum_preceding(lengths: Vector) -> Vector:
    """Return the start offset of each of the consecutive ranges that have `lengths`, and then their end."""
    return np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)


def expand_ranges(starts: Vector | int, lengths: Vector) -> Vector:
    """Concatenate range(start, start + length) over `starts` and `lengths`."""
    offsets = sum_preceding(lengths)
    indexes = np.repeat(starts - offsets[:-1], lengths)
    indexes += np.arange(offsets[-1])
    return indexes


def concatenate_ranges(starts: Vector, lengths: Vector, data_type: Any = "int64") -> Vector:
    """Like expand_ranges, but faster where the ranges are short. No length may be 0."""
    ends = np.cumsum(lengths, dtype=np.int64)
    increments = np.full(ends[-1] if len(ends) else 0, 1, data_type)
    increments[:1] = starts[:1]
    increments[ends[:-1]] = starts[1:] - starts[:-1] - (lengths[:-1] - 1)
    return np.cumsum(increments, dtype=data_type, out=increments)


def take_values(values: Vector, indexes: Vector) -> Vector:
    """Return values[indexes], unchecked and read-only. NumPy would first widen `indexes` to 64 bits."""
    return to_numpy(pc.take(to_arrow(values), to_arrow(indexes.ravel()), boundscheck=False)).reshape(
        indexes.shape
    )


def get_list_indexes(offsets: Vector) -> Vector:
    """Return, for each element of the consecutive lists that have `offsets`, the index of its list."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def mark_run_starts(values: Vector) -> Vector:
    """Return whether each of `values` differs from the previous one."""
    is_start = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def sort_pairs(major: Vector, minor: Vector, *, deduplicate: bool = False) -> tuple[Vector, Vector]:
    """Sort pairs of non-negative int32 values. Packed into one integer, they sort with SIMD instructions."""
    major_bits, minor_bits = (int(values.max(initial=0)).bit_length() for values in (major, minor))
    keys: Vector = major.astype(np.int32 if major_bits + minor_bits < 32 else np.int64)
    keys <<= minor_bits
    keys |= minor
    keys.sort()
    if deduplicate and not (is_first := mark_run_starts(keys)).all():
        keys = keys[is_first]
    sorted_major = (keys >> minor_bits).astype(np.int32, copy=False)
    keys &= (1 << minor_bits) - 1
    return sorted_major, keys.astype(np.int32, copy=False)


def sort_with_indexes(values: Vector) -> tuple[Vector, Vector]:
    """Return `values` in stable ascending order, and their original indexes."""
    return sort_pairs(values, np.arange(len(values), dtype=np.int32))


def sort_lexically(columns: Sequence[Vector] | Matrix) -> Vector:
    """Return the stable order of rows of non-negative integers, by the first of `columns` first.

    This is a radix sort whose digits are as many columns as fit into 64 bits beside the row's position.
    """
    positions = order = np.arange(len(columns[0]), dtype=np.int32)
    position_bits = len(positions).bit_length()
    remaining = [(column, bits) for column in columns if (bits := int(column.max(initial=0)).bit_length())]
    while remaining:
        digit = [remaining.pop()]
        while remaining and position_bits + sum(bits for _, bits in [*digit, remaining[-1]]) < 64:
            digit.append(remaining.pop())
        # New memory costs more than arithmetic, so the keys are built in place.
        keys: Vector = digit.pop()[0].astype(np.int64)
        for column, bits in reversed(digit):
            keys <<= bits
            keys |= column
        keys = keys if order is positions else keys.take(order)
        keys <<= position_bits
        keys |= positions
        keys.sort()
        keys &= (1 << position_bits) - 1
        order = keys if order is positions else order.take(keys)
    return order


def split_by_cost(costs: Vector) -> Iterator[slice]:
    """Split a sequence into consecutive slices whose `costs` sum to about 1 each."""
    slice_indexes = (np.cumsum(costs) - costs).astype(np.int64)
    boundaries = [*np.flatnonzero(mark_run_starts(slice_indexes)).tolist(), len(costs)]
    return (slice(start, stop) for start, stop in pairwise(boundaries))
