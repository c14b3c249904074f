"""Run-length encodes one batch of rows: consecutive rows of a basket become one list of integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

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


@dataclass(frozen=True)
class BasketRuns:
    """The runs of one batch. Here a raw value id is an index into the batch's own `raw_values`."""

    # basket_0... or ROW_NUMBER_COLUMN, by_0..., attribute_0..., raw_value_ids, item_values: one row per run.
    rows: RecordBatch
    raw_values: Array
    # raw_value_id, label, row_count
    label_counts: Table | None
    rows_without_id: int
    rows_without_item: int


def encode_runs(session: Session, batch: pa.RecordBatch) -> BasketRuns:
    """Encode `batch`, which has the columns of a BasketRowStream. Rows without a basket id are dropped."""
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
    raw_value_ids, raw_values = _encode_values(elements)

    lists = {RAW_VALUE_IDS: build_list_array(offsets, raw_value_ids)}
    if "value" in names:
        values = batch["value"] if is_long_layout else batch["value"].flatten()
        lists[ITEM_VALUES] = build_list_array(offsets, values.fill_null(build_integer_scalar(0)))
    runs = pa.record_batch(keys | lists)
    for name in keys:
        if name.startswith("basket_") and runs[name].null_count:
            runs = runs.filter(runs[name].is_valid())

    kept_ids = runs[RAW_VALUE_IDS].values
    has_null_items = is_long_layout and (raw_value_ids.null_count or raw_values.null_count)
    return BasketRuns(
        rows=runs,
        raw_values=raw_values,
        label_counts=_count_labels(session, raw_value_ids, batch["label"]) if "label" in names else None,
        rows_without_id=len(batch) - len(kept_ids if is_long_layout else runs),
        rows_without_item=raw_values.take(kept_ids).null_count if has_null_items else 0,
    )


def find_run_offsets(columns: Sequence[pa.Array]) -> pa.Int64Array:
    """Return the index of each row that differs from the one before it, and then the row count."""

    def find_changes(column: pa.Array) -> pa.BooleanArray:
        previous, current = column[:-1], column[1:]
        is_change = pc.not_equal(previous, current)
        if column.null_count:
            return pc.coalesce(is_change, pc.xor(previous.is_null(), current.is_null()))
        return is_change

    true = build_integer_array([1]).cast(pa.bool_())
    is_boundary = pa.concat_arrays([true, reduce(pc.or_, map(find_changes, columns)), true])
    return pc.indices_nonzero(is_boundary).view(pa.int64())


def _encode_values(elements: pa.Array) -> tuple[pa.Int32Array, pa.Array]:
    """Return `elements` as indexes into a dictionary, which may have unused values."""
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
            return elements.cast(pa.int32()), pa.arange(0, stop).cast(data_type)
        if start >= 0 and stop - start < len(elements) // 8 and stop < 2**63:
            return pc.subtract(elements, minimum).cast(pa.int32()), pa.arange(start, stop).cast(data_type)
    encoded = elements if is_encoded else canonicalize_array(elements).dictionary_encode()
    return encoded.indices.cast(pa.int32()), canonicalize_array(encoded.dictionary)


def _count_labels(session: Session, raw_value_ids: pa.Array, labels: pa.Array) -> pa.Table:
    rows = {"raw_value_id": raw_value_ids, "label": labels.flatten() if is_list(labels.type) else labels}
    return session.fetch_table("0_baskets/label_counts", batch=pa.table(rows))
