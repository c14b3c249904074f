"""Dictionary encoding: gives distinct values consecutive ids, in order of first occurrence."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import accumulate

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.errors import InputError
from toivonen_sql.sources.column_types import find_common_type
from toivonen_sql.utilities.arrow_arrays import build_integer_array, is_number


class DictionaryEncoder:
    """Merges the dictionaries of many batches into one, `values`."""

    def __init__(self) -> None:
        self.values: pa.Array = pa.nulls(0, pa.string())

    def has_values_at(self, dictionary: pa.Array, first_id: int) -> bool:
        """Test whether the values of `dictionary` already have consecutive ids from `first_id`."""
        return bool(self.values.slice(first_id, len(dictionary)).equals(dictionary))

    def encode(self, dictionaries: Sequence[pa.Array]) -> list[pa.Int32Array]:
        """Return the ids of the values of each of `dictionaries`. Each call rehashes all known values."""
        arrays = _cast_to_common_type([self.values, *dictionaries])
        encoded = pa.concat_arrays(arrays).dictionary_encode()
        self.values = encoded.dictionary
        starts = accumulate(map(len, arrays[:-1]))
        return [
            encoded.indices.slice(start, len(array)) for start, array in zip(starts, arrays[1:], strict=True)
        ]


def encode_keys(columns: Iterable[pa.Array]) -> pa.Int32Array:
    """Return an id for each row of `columns`. Equal rows have the same id, and null equals null."""

    def encode_column(column: pa.Array) -> pa.Int32Array:
        return column.dictionary_encode(null_encoding="encode").indices

    def encode_pair(left_ids: pa.Array, right_ids: pa.Array) -> pa.Int32Array:
        radix = build_integer_array([len(right_ids)])[0]
        return encode_column(pc.add(pc.multiply(left_ids, radix), right_ids))

    return reduce(encode_pair, map(encode_column, columns))


def has_unique_rows(columns: Sequence[pa.Array]) -> bool:
    row_count = len(columns[0])
    return not row_count or encode_keys(columns)[-1].as_py() == row_count - 1


def _cast_to_common_type(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """Widen numbers without loss, so that known values keep their ids. An array of nulls takes any type."""
    data_types = list({array.type for array in arrays if array.null_count < len(array)} or {arrays[-1].type})
    can_widen = len(data_types) == 1 or all(map(is_number, data_types))
    if can_widen and (common_type := find_common_type(data_types)):
        with suppress(pa.ArrowInvalid):
            return [
                array.cast(common_type)
                if array.null_count < len(array)
                else pa.nulls(len(array), common_type)
                for array in arrays
            ]
    raise InputError(
        f"The items must have one type, got {' and '.join(sorted(map(str, data_types)))}, which cannot be "
        "combined without loss. Convert all of them to text."
    )
