"""Run-length encodes one batch of rows: consecutive rows of a basket become one list of integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.columns import ITEM_VALUES, RAW_VALUE_IDS
from toivonen_sql.baskets.normalization import normalize_column
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError
from toivonen_sql.sources.table_reader import ROW_NUMBER_COLUMN
from toivonen_sql.utilities.arrow_arrays import (
    Array,
    RecordBatch,
    Table,
    build_integer_array,
    build_integer_scalar,
    build_list_array,
    canonicalize_array,
    is_list,
    split_list_array,
)
from toivonen_sql.utilities.numpy_arrays import mark_run_starts, to_arrow, to_numpy


@dataclass(frozen=True)
class BasketRuns:
    """The runs of one batch. A raw value id is final if it is below `known_count`.

    Any other id is `known_count` plus an index into the batch's own `raw_values`.
    """

    # basket_0... or ROW_NUMBER_COLUMN, by_0..., attribute_0..., raw_value_ids, item_values: one row per run.
    rows: RecordBatch
    known_count: int
    raw_values: Array
    # raw_value_id, label, row_count
    label_counts: Table | None
    rows_without_id: int
    rows_without_item: int


def encode_runs(session: Session, batch: pa.RecordBatch, known_values: pa.Array) -> BasketRuns:
    """Encode `batch`, which has the columns of a BasketRowStream. Rows without a basket id are dropped.

    `known_values` are the first raw values of the source, whose ids are final.
    """
    names = batch.schema.names
    key_prefixes = ("basket_", "by_", "attribute_", ROW_NUMBER_COLUMN)
    keys = {name: batch[name] for name in names if name.startswith(key_prefixes)}
    is_long_layout = "item" in names
    if is_long_layout:
        offsets, elements = find_run_offsets(list(keys.values())), batch["item"]
        if len(offsets) <= len(batch):
            keys = {name: column.take(offsets[:-1]) for name, column in keys.items()}
    else:
        offsets, elements = split_list_array(batch["items"])
    keys = {name: normalize_column(session, column) for name, column in keys.items()}
    raw_value_ids, known_count, raw_values = _encode_values(elements, known_values)

    lists = {RAW_VALUE_IDS: build_list_array(offsets, raw_value_ids)}
    if "value" in names:
        values = batch["value"] if is_long_layout else batch["value"].flatten()
        lists[ITEM_VALUES] = build_list_array(offsets, values.fill_null(build_integer_scalar(0)))
    runs = pa.record_batch(keys | lists)
    for name in keys:
        if name.startswith("basket_") and runs[name].null_count:
            runs = runs.filter(runs[name].is_valid())

    kept_ids = runs[RAW_VALUE_IDS].values
    null_item_count = (raw_values.take(kept_ids) if raw_values.null_count else kept_ids).null_count
    return BasketRuns(
        rows=runs,
        known_count=known_count,
        raw_values=raw_values,
        label_counts=_count_labels(session, raw_value_ids, batch["label"]) if "label" in names else None,
        rows_without_id=len(batch) - len(kept_ids if is_long_layout else runs),
        rows_without_item=null_item_count if is_long_layout else 0,
    )


def find_run_offsets(columns: Sequence[pa.Array]) -> pa.Int64Array:
    """Return the index of each row that differs from the one before it, and then the row count."""
    if len(columns) == 1 and pa.types.is_integer(columns[0].type) and not columns[0].null_count:
        # NumPy takes a third of the time.
        return to_arrow(np.append(np.flatnonzero(mark_run_starts(to_numpy(columns[0]))), len(columns[0])))

    def find_changes(column: pa.Array) -> pa.BooleanArray:
        previous, current = column[:-1], column[1:]
        is_change = pc.not_equal(previous, current)
        if column.null_count:
            return pc.coalesce(is_change, pc.xor(previous.is_null(), current.is_null()))
        return is_change

    true = build_integer_array([1]).cast(pa.bool_())
    is_boundary = pa.concat_arrays([true, reduce(pc.or_, map(find_changes, columns)), true])
    return pc.indices_nonzero(is_boundary).view(pa.int64())


def _encode_values(elements: pa.Array, known_values: pa.Array) -> tuple[pa.Int32Array, int, pa.Array]:
    """Return the ids of `elements`, and the `known_count` and `raw_values` of BasketRuns.

    Some of those values may be unused.
    """
    is_encoded = pa.types.is_dictionary(elements.type)
    data_type = elements.type.value_type if is_encoded else elements.type
    if pa.types.is_boolean(data_type):
        raise InputError(
            "The items are booleans. For a table with a column for each item, set `layout` to 'onehot'.",
            "layout",
        )
    if pa.types.is_nested(data_type):
        raise InputError(f"An item must be a single value, such as a name or a number, got {data_type}.")
    if pa.types.is_integer(elements.type) and elements.null_count < len(elements):
        # A narrow range of integers is its own dictionary, which saves hashing each row.
        minimum, maximum = pc.min_max(elements).values()
        start, stop = minimum.as_py(), maximum.as_py() + 1
        if start >= 0 and stop <= len(elements):
            return elements.cast(pa.int32()), 0, pa.arange(0, stop).cast(data_type)
        if start >= 0 and stop - start < len(elements) // 8 and stop < 2**63:
            return pc.subtract(elements, minimum).cast(pa.int32()), 0, pa.arange(start, stop).cast(data_type)
    if is_encoded:
        return elements.indices.cast(pa.int32()), 0, canonicalize_array(elements.dictionary)
    values = canonicalize_array(elements)
    # Encoding the known values first saves merging and translating the batch, which only one thread can do.
    if known_values.type == values.type and 0 < len(known_values) <= len(values) // 2:
        encoded = pa.chunked_array([known_values, values]).dictionary_encode().chunks[-1]
        return encoded.indices, len(known_values), encoded.dictionary[len(known_values) :]
    encoded = values.dictionary_encode()
    return encoded.indices, 0, encoded.dictionary


def _count_labels(session: Session, raw_value_ids: pa.Array, labels: pa.Array) -> pa.Table:
    rows = {"raw_value_id": raw_value_ids, "label": labels.flatten() if is_list(labels.type) else labels}
    return session.fetch_table("0_baskets/label_counts", batch=pa.table(rows))
