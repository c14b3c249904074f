"""The lengths of the baskets, in distinct items."""

from collections.abc import Iterator

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.columns import ITEM_IDS
from toivonen_sql.baskets.distinct_items import select_distinct_items
from toivonen_sql.baskets.selection import number_baskets
from toivonen_sql.baskets.store import BasketStore, LocalBasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.arrow_arrays import build_string_scalar
from toivonen_sql.utilities.numpy_arrays import to_arrow, to_numpy

LONGEST_BASKET_COUNT = 5


def measure_lengths(baskets: BasketStore) -> tuple[pa.Table, pa.Table]:
    """Return (length, basket_count) by ascending length, and the longest baskets as (basket, length)."""
    rows = baskets.sum_partitions(_list_lengths, "basket string, length long, basket_count long")
    length_counts = rows.filter(rows["basket"].is_null()).drop_columns("basket").sort_by("length")
    longest = rows.drop_null().sort_by([("length", "descending"), ("basket", "ascending")])
    return length_counts, longest.select(["basket", "length"])[:LONGEST_BASKET_COUNT]


def _list_lengths(session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    """Yield the number of baskets of each length with a null id, and each batch's longest with their ids."""
    batches = baskets.map_batches(
        lambda batch: batch.append_column("length", select_distinct_items(batch[ITEM_IDS]).value_lengths())
    )
    for batch in number_baskets(batches):
        longest = batch.take(
            to_arrow(np.argsort(-to_numpy(batch["length"]), stable=True)[:LONGEST_BASKET_COUNT])
        )
        ids = (longest[name].cast(pa.string()) for name in batch.schema.names if name.startswith("basket_"))
        names = pc.binary_join_element_wise(*ids, build_string_scalar(", "))
        yield session.fetch_table(
            "0_baskets/length_counts",
            basket_lengths=batch.select(["length"]),
            longest_baskets=pa.table({"basket": names, "length": longest["length"]}),
        )
