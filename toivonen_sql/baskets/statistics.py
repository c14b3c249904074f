"""What one scan of a source finds out about its baskets, before the item dictionary exists."""

from collections.abc import Iterable
from dataclasses import dataclass

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.partial_sums import PartialSums
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import Array, Table
from toivonen_sql.utilities.batches import group_batches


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
    counter = OccurrenceCounter(session, column)
    for group in group_batches(batches):
        counter.add_baskets(group, item_count)
    return counter.compute_totals()


class OccurrenceCounter:
    """The incremental form of count_occurrences."""

    def __init__(self, session: Session, column: str) -> None:
        self._session, self._column, self._sums = session, column, PartialSums(session)
        empty_columns = dict.fromkeys(["segment", "item"], pa.nulls(0, pa.int32()))
        self._sums.add_rows(pa.table(empty_columns | {"occurrence_count": pa.nulls(0, pa.int64())}))

    def add_baskets(self, baskets: pa.Table, item_count: int | None = None) -> None:
        if not len(baskets):
            return
        rows = pa.Table.from_batches(unnest_baskets(batch, self._column) for batch in baskets.to_batches())
        counts = self._session.fetch_table(
            "0_baskets/item_counts",
            basket_items=rows,
            has_segments="segment" in rows.column_names,
            item_bound=(item_count or pc.max(rows["item"]).as_py() or 0) + 1,
        )
        self._sums.add_rows(counts.filter(counts["item"].is_valid()))

    def compute_totals(self) -> pa.Table:
        return self._sums.compute_totals()


def unnest_baskets(baskets: pa.RecordBatch, column: str) -> pa.RecordBatch:
    """Return item, and segment if `baskets` has it: one row per element of the lists in `column`."""
    # An unsigned modulus is faster, and has half the range.
    columns = {"item": baskets[column].flatten().view(pa.uint32())}
    if "segment" in baskets.schema.names:
        columns["segment"] = baskets["segment"].take(pc.list_parent_indices(baskets[column]))
    return pa.record_batch(columns)
