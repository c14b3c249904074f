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
    totals = baskets.sum_partitions(
        _sum_values, "segment int, item int, is_value boolean, total double", is_by_item=True
    )
    return session.fetch_table("0_baskets/item_values", totals=totals)


def _count_baskets(session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    yield count_occurrences(session, baskets.map_batches(_drop_repeats), ITEM_IDS, baskets.item_count)


def _sum_values(session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    def sum_batch(batch: pa.RecordBatch) -> pa.Table:
        return session.fetch_table(
            "0_baskets/value_totals",
            basket_items=unnest_baskets(batch, ITEM_IDS).append_column("value", batch[ITEM_VALUES].flatten()),
            item_counts=count_occurrences(session, [_drop_repeats(batch)], ITEM_IDS, baskets.item_count),
            has_segments="segment" in batch.schema.names,
            item_bound=baskets.item_count + 1,
        )

    return baskets.map_batches(sum_batch)


def _drop_repeats(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.drop_columns(ITEM_IDS).append_column(ITEM_IDS, select_distinct_items(batch[ITEM_IDS]))
