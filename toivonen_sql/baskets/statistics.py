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
    rows_without_id: int
    rows_without_item: int
    # The baskets that `max_basket_length` left out.
    long_baskets: int


def count_occurrences(
    session: Session, batches: Iterable[pa.RecordBatch], column: str, item_count: int
) -> pa.Table:
    """Return segment, item, occurrence_count for the lists in `column`, whose ids are below `item_count`.

    An item that a basket repeats counts each time, so this is an upper bound on the item's support.
    """
    counts = PartialSums(session)
    empty_columns = dict.fromkeys(["segment", "item"], pa.nulls(0, pa.int32()))
    counts.add_rows(pa.table(empty_columns | {"occurrence_count": pa.nulls(0, pa.int64())}))
    bit_count = min(_MAX_PERFECT_HASH_BITS, (item_count + 2).bit_length())
    needs_setting = bit_count > _DEFAULT_PERFECT_HASH_BITS
    with session.override_settings(perfect_ht_threshold=bit_count) if needs_setting else nullcontext():
        for rows in group_batches(unnest_baskets(batch, column) for batch in batches):
            partial_counts = session.fetch_table(
                "0_baskets/item_counts",
                basket_items=rows,
                has_segments="segment" in rows.column_names,
                item_bound=item_count + 1,
            )
            counts.add_rows(partial_counts.filter(partial_counts["item"].is_valid()))
    return counts.compute_totals()


def unnest_baskets(baskets: pa.RecordBatch, column: str) -> pa.RecordBatch:
    """Return item, and segment if `baskets` has it: one row per element of the lists in `column`."""
    # An unsigned modulus is faster, and has half the range.
    columns = {"item": baskets[column].flatten().view(pa.uint32())}
    if "segment" in baskets.schema.names:
        columns["segment"] = baskets["segment"].take(pc.list_parent_indices(baskets[column]))
    return pa.record_batch(columns)
