"""Finds the frequent items and pairs, which need no candidates: the counter counts all that occur."""

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.counting.counter import SupportCounter
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.mining import limits
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow_table, to_numpy


def find_frequent_pairs(
    context: MiningContext, encoding: ItemEncoding, counter: SupportCounter, min_counts: Vector
) -> pa.Table:
    """Return (item, partner, count) as ranks. An item alone is its own partner. `min_counts` is by rank."""
    pair_counts = counter.count_pairs(
        min_counts,
        items_only=not context.constraints.allows_length(2),
        row_limit=limits.get_candidate_limit(context),
    )
    limits.check_candidate_count(context, encoding, to_numpy(pair_counts["item"]))
    if not context.has_hierarchy:
        return pair_counts
    item_ranks = to_arrow_table(rank=np.arange(encoding.rank_count, dtype=np.int32), item_id=encoding.items)
    context.session.register_tables(pair_counts=pair_counts, item_ranks=item_ranks)
    return context.session.fetch_table("2_mine_sample/pairs_without_ancestors", ancestors="ancestors")
