"""Each item's number of baskets and, under the `value` option, its total and mean value."""

from collections.abc import Iterator

lazy import pyarrow as pa

from toivonen_sql.baskets.columns import ITEM_IDS, ITEM_VALUES
from toivonen_sql.baskets.distinct_items import select_distinct_items
from toivonen_sql.baskets.statistics import count_occurrences, unnest_baskets
from toivonen_sql.baskets.store import BasketStore, LocalBasketStore
from toivonen_sql.database.session import Session


def count_item_baskets(baskets: BasketStore) -> pa.Table:
    """Return segment, item, occurrence_count, where an item that a basket repeats counts once."""
    return baskets.sum_partitions(
        _count_baskets, "segment int, item int, occurrence_count long", is_by_item=True
    )


def compute_item_values(session: Session, baskets: BasketStore) -> pa.Table:
    """Return segment, item, total_value, mean_value."""
    totals = baskets.sum_partitions(_sum_values, "segment int, item int, total_value double", is_by_item=True)
    return session.fetch_table(
        "0_baskets/item_values", item_counts=count_item_baskets(baskets), value_totals=totals
    )


def _count_baskets(session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    batches = baskets.map_batches(
        lambda batch: batch.drop_columns(ITEM_IDS).append_column(
            ITEM_IDS, select_distinct_items(batch[ITEM_IDS])
        )
    )
    yield count_occurrences(session, batches, ITEM_IDS, baskets.item_count)


def _sum_values(session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    def sum_batch(batch: pa.RecordBatch) -> pa.Table:
        rows = unnest_baskets(batch, ITEM_IDS).append_column("value", batch[ITEM_VALUES].flatten())
        segment = "segment" if "segment" in rows.schema.names else "0"
        return session.fetch_table("0_baskets/value_totals", basket_items=rows, segment=segment)

    return baskets.map_batches(sum_batch)
