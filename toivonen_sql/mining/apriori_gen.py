"""Candidate generation: the self-join of itemsets that differ only in their last item."""

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER
from toivonen_sql.mining import limits
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.utilities.arrow_arrays import (
    add_row_index,
    build_list_array,
    combine_chunks,
    split_list_array,
)
from toivonen_sql.utilities.numpy_arrays import (
    Matrix,
    sort_lexically,
    split_by_length,
    to_arrow,
    to_arrow_table,
    to_numpy,
)


def join_siblings(
    context: MiningContext, encoding: ItemEncoding, itemsets: pa.Table, pairs: Matrix, known_count: int = 0
) -> pa.Table:
    """Run next_level_candidates.sql. The candidate limit exempts `known_count` of its rows."""
    # In the written order the join streams, and so stops as soon as it reaches the limit.
    with context.session.override_settings(**WRITTEN_JOIN_ORDER):
        joined = context.session.fetch_table(
            "2_mine_sample/next_level_candidates",
            frequent_itemsets=add_row_index(itemsets, "itemset_id"),
            frequent_pairs=to_arrow_table(rank=pairs[0], partner_rank=pairs[1]),
            row_limit=limits.get_candidate_limit(context) + known_count + 1,
        )
    limits.check_candidate_count(context, encoding, to_numpy(joined["last_rank"])[known_count:])
    return joined


def join_all_levels(
    context: MiningContext, encoding: ItemEncoding, rank_lists: pa.ChunkedArray, known_count: int
) -> pa.ListArray:
    """Return the itemsets of three or more items that the downward-closed `rank_lists` generate."""
    levels = [
        (indexes, ranks)
        for indexes, ranks in split_by_length(rank_lists)
        if len(ranks) > 1 and context.constraints.allows_length(len(ranks) + 1)
    ]
    if not levels:
        return combine_chunks(rank_lists[:0])
    parts = []
    for indexes, ranks in levels:
        order = sort_lexically(ranks[:-1])
        indexes, ranks = indexes.take(order), ranks.take(order, axis=1)
        parts.append((indexes, ranks[-1], np.diff(ranks[:-1], prepend=-1).any(axis=0)))
    indexes, last_ranks, is_new_prefix = map(np.concatenate, zip(*parts, strict=True))
    no_counts = np.zeros_like(indexes)
    itemsets = to_arrow_table(
        prefix_id=is_new_prefix.cumsum(), last_rank=last_ranks, count=no_counts, prefix_count=no_counts
    )
    joined = join_siblings(context, encoding, itemsets, levels[0][1], known_count)
    prefixes = combine_chunks(rank_lists).take(to_arrow(indexes).take(combine_chunks(joined["prefix_id"])))
    offsets, prefix_ranks = map(to_numpy, split_list_array(prefixes))
    joined_ranks = np.insert(prefix_ranks, offsets[1:], to_numpy(joined["last_rank"]))
    return build_list_array(
        to_arrow(offsets + np.arange(len(offsets), dtype=np.int32)), to_arrow(joined_ranks)
    )
