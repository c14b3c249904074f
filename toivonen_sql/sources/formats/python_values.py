"""Converts Python values and iterables of baskets to Arrow, or raises an error where a value would change."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, count, islice
from typing import Any
lazy import datetime

lazy import pyarrow as pa

from toivonen_sql.errors import InputError, summarize_error
from toivonen_sql.sources.table_reader import LINES_COLUMN, WIDE_BATCH_ROWS, Batches
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    build_list_array,
    build_string_array,
    combine_chunks,
)

_MAX_BATCH_ITEMS = 1 << 20
# How many baskets are taken between checks of the batch's size.
_BASKETS_PER_STEP = 128


def stream_baskets(baskets: Iterable[Any]) -> Batches:
    lists: list[list[Any]] = []
    item_count = 0
    remaining = iter(baskets)
    # Each basket is consumed before the next is taken, which invalidates a group of itertools.groupby.
    while step_lists := [
        basket if type(basket) is list else _to_list(basket)
        for basket in islice(remaining, _BASKETS_PER_STEP)
    ]:
        lists += step_lists
        item_count += sum(map(len, step_lists))
        if item_count >= _MAX_BATCH_ITEMS or len(lists) >= WIDE_BATCH_ROWS:
            yield pa.record_batch({LINES_COLUMN: _encode_baskets("The items", lists)})
            lists, item_count = [], 0
    if lists:
        yield pa.record_batch({LINES_COLUMN: _encode_baskets("The items", lists)})


def convert_objects(column_name: str, values: Any) -> pa.Array:
    """Convert a column of Python objects, which are all single values or all collections."""
    description = f"The values of column {column_name!r}"
    if _is_collection(next((value for value in values if not _is_missing(value)), None)):
        return _encode_baskets(description, list(map(_to_list, values)))
    return _build_array(description, values)


def _encode_baskets(description: str, baskets: Sequence[list[Any]]) -> pa.ListArray:
    """Only the distinct items are converted, and the miner need not hash the items again."""
    indexes_by_item: dict[Any, int] = defaultdict(count().__next__)
    try:
        indexes = array("i", list(map(indexes_by_item.__getitem__, chain.from_iterable(baskets))))
    except TypeError as error:
        raise InputError(
            f"{description} must be single values, such as names or numbers ({error})."
        ) from error
    indices = pa.Array.from_buffers(pa.int32(), len(indexes), [None, pa.py_buffer(indexes)])
    items = pa.DictionaryArray.from_arrays(
        indices, _build_array(description, list(indexes_by_item)), safe=False
    )
    return build_list_array(build_integer_array(accumulate(map(len, baskets), initial=0)), items)


def _build_array(description: str, values: Any) -> pa.Array:
    try:
        # pa.array imports pandas, which takes longer than mining a small source.
        value_types = set(map(type, values)) if isinstance(values, list) else None
        if value_types in ({str}, {int}):
            return build_string_array(values) if value_types == {str} else build_integer_array(values)
        converted = combine_chunks(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"{description} cannot be converted to one column type ({summarize_error(error)}). "
            "Convert them all to text or all to numbers."
        ) from error
    if pa.types.is_temporal(converted.type) or converted.type == pa.binary():
        # Arrow would truncate a datetime that follows a date, and take a naive datetime for UTC.
        kinds = {_describe_kind(value) for value in values if not _is_missing(value)}
        if len(kinds) > 1:
            raise InputError(f"{description} mix {' and '.join(sorted(kinds))}. Convert them to one type.")
    return converted


def _describe_kind(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return "datetime with a time zone" if value.tzinfo else "datetime"
    return type(value).__name__


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _is_collection(value: Any) -> bool:
    is_scalar_array = getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not (isinstance(value, str | bytes | Mapping) or is_scalar_array)


def _to_list(basket: Any) -> list[Any]:
    if isinstance(basket, tuple | set | frozenset | list) or _is_collection(basket):
        return list(basket)
    if _is_missing(basket):
        return []
    advice = " To read several files, pass their paths as a list." if isinstance(basket, os.PathLike) else ""
    raise InputError(
        f"Each basket must be a collection of items, such as ['milk', 'tea'], got {basket!r:.60}.{advice}"
    )
