"""Finds the frequent items and pairs, which need no candidates: the counter counts all that occur."""

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.counting.counter import Scan, SupportCounter
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.counting.pairs import PairRequest
from toivonen_sql.mining import limits
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.utilities.arrow_arrays import add_row_index
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow, to_arrow_table, to_numpy


def find_frequent_pairs(
    context: MiningContext, encoding: ItemEncoding, counter: SupportCounter, min_counts: Vector
) -> pa.Table:
    """Return (rank, partner_rank, count). An item alone is its own partner. `min_counts` is by rank."""
    return select_valid_pairs(context, encoding, counter.scan_baskets(request_pairs(context, min_counts)))


def request_pairs(context: MiningContext, min_counts: Vector) -> PairRequest:
    return PairRequest(
        min_counts, not context.constraints.allows_length(2), limits.get_candidate_limit(context)
    )


def select_valid_pairs(context: MiningContext, encoding: ItemEncoding, scan: Scan) -> pa.Table:
    """Return the pairs of `scan` as find_frequent_pairs does: without those of an item and its ancestor."""
    pair_counts = scan.pair_counts.rename_columns(["rank", "partner_rank", "count"])
    ranks, partner_ranks, _ = map(to_numpy, pair_counts.columns)
    limits.check_candidate_count(context, encoding, ranks)
    if not (context.has_hierarchy and len(ranks)):
        return pair_counts
    ancestor_pairs, shape = find_ancestor_pairs(context, encoding), (encoding.rank_count,) * 2
    keys, ancestor_keys = (
        np.ravel_multi_index(pairs, shape) for pairs in ((ranks, partner_ranks), ancestor_pairs)
    )
    return pair_counts.filter(to_arrow(~np.isin(keys, ancestor_keys)))


def find_ancestor_pairs(context: MiningContext, encoding: ItemEncoding) -> tuple[Vector, Vector]:
    """Return the rank and the partner rank of each pair of an item and its ancestor."""
    item_ranks = add_row_index(to_arrow_table(segment=encoding.segments, item_id=encoding.items), "rank")
    pairs = context.session.fetch_table(
        "2_mine_sample/ancestor_pairs", ancestors=context.ancestors, item_ranks=item_ranks
    )
    return to_numpy(pairs["rank"]), to_numpy(pairs["partner_rank"])
