"""What one scan of a source finds out about its baskets, before the item dictionary exists."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.partial_sums import PartialSums
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import Array, Table
from toivonen_sql.utilities.batches import group_batches

_DEFAULT_PERFECT_HASH_BITS, _MAX_PERFECT_HASH_BITS = 12, 20
_ROWS_PER_SCAN_TASK = 1 << 17


@dataclass(frozen=True)
class SourceStatistics:
    """A raw value id is an index into `raw_values`. All counts add up over disjoint sets of baskets."""

    # Items as the source spells them. Some may occur in no basket.
    raw_values: Array
    # by_0..., basket_count
    segments: Table
    # segment, raw_value_id, occurrence_count
    occurrence_counts: Table
    # raw_value_id, label, row_count
    label_counts: Table | None
    # segment, raw_value_id, total_value
    value_totals: Table | None
    rows_without_id: int
    rows_without_item: int


def count_occurrences(session: Session, batches: Iterable[pa.RecordBatch], item_count: int) -> pa.Table:
    """Return segment, item, occurrence_count for `batches` of baskets whose ids are below `item_count`.

    An item that a basket repeats counts each time, so this is an upper bound on the item's support.
    """
    counts = PartialSums(session)
    empty_columns = dict.fromkeys(["segment", "item"], pa.nulls(0, pa.int32()))
    counts.add_rows(pa.table(empty_columns | {"occurrence_count": pa.nulls(0, pa.int64())}))
    bit_count = min(_MAX_PERFECT_HASH_BITS, (item_count + 2).bit_length())
    needs_setting = bit_count > _DEFAULT_PERFECT_HASH_BITS
    with session.override_settings(perfect_ht_threshold=bit_count) if needs_setting else nullcontext():
        for rows in group_batches(map(_unnest_baskets, batches)):
            session.register_tables(_ROWS_PER_SCAN_TASK, basket_items=rows)
            has_segments = "segment" in rows.column_names
            partial_counts = session.fetch_table(
                "0_baskets/item_counts", has_segments=has_segments, item_bound=item_count + 1
            )
            counts.add_rows(partial_counts.filter(partial_counts["item"].is_valid()))
            session.connection.unregister("basket_items")
    return counts.compute_totals()


def _unnest_baskets(baskets: pa.RecordBatch) -> pa.RecordBatch:
    # An unsigned modulus is faster, and has half the range.
    columns = {"item": baskets["items"].flatten().view(pa.uint32())}
    if "segment" in baskets.schema.names:
        columns["segment"] = baskets["segment"].take(pc.list_parent_indices(baskets["items"]))
    return pa.record_batch(columns)
