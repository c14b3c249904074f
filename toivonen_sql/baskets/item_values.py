"""The `value` option: each item's total value, and its mean per basket that contains the item."""

from collections.abc import Iterable
from dataclasses import replace

lazy import pyarrow as pa

from toivonen_sql.baskets.metadata import DatasetMetadata
from toivonen_sql.baskets.segments import get_segment_ids
from toivonen_sql.baskets.statistics import count_occurrences
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import filter_list_values, split_list_array
from toivonen_sql.utilities.numpy_arrays import (
    get_list_indexes,
    mark_run_starts,
    sort_pairs,
    to_arrow,
    to_list_array,
    to_numpy,
)
from toivonen_sql.utilities.parallel import map_in_parallel

# This many baskets are sorted within the processor's cache.
_SLICE_ROWS = 1 << 13


def count_repeats(session: Session, batches: Iterable[pa.RecordBatch], item_count: int) -> pa.Table:
    """Return segment, item, occurrence_count for the occurrences of an item after its first in a basket."""
    slices = (
        batch.slice(start, _SLICE_ROWS) for batch in batches for start in range(0, len(batch), _SLICE_ROWS)
    )
    repeats = map_in_parallel(_find_repeats, slices, session.thread_count)
    return count_occurrences(session, filter(len, repeats), item_count)


def add_item_values(session: Session, metadata: DatasetMetadata, repeats: pa.Table) -> DatasetMetadata:
    """Return `metadata` with the dictionary's item_values. `repeats` comes from count_repeats."""
    session.register_tables(
        item_counts=metadata.item_counts, repeats=repeats, value_totals=metadata.value_totals
    )
    item_values = session.fetch_table("0_baskets/item_values")
    return replace(metadata, dictionary=replace(metadata.dictionary, item_values=item_values))


def _find_repeats(baskets: pa.RecordBatch) -> pa.RecordBatch:
    """Return each repeat as a basket of one item."""
    offsets, items = split_list_array(baskets["items"])
    if items.null_count:
        offsets, items = split_list_array(filter_list_values(offsets, items, items.is_valid()))
    basket_indexes = get_list_indexes(to_numpy(offsets))
    basket_indexes, item_ids = sort_pairs(basket_indexes, to_numpy(items))
    is_repeat = ~(mark_run_starts(item_ids) | mark_run_starts(basket_indexes))
    repeats = to_list_array(item_ids[is_repeat].reshape(1, -1))
    segment_ids = get_segment_ids(baskets).take(to_arrow(basket_indexes[is_repeat]))
    return pa.record_batch({"segment": segment_ids, "items": repeats})
