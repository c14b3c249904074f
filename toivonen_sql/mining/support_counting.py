"""Counts given itemsets with the counter that mining uses. All tables have item ids, not ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.counting.pairs import PairRequest
from toivonen_sql.mining.candidates import CandidateTable
from toivonen_sql.mining.context import UNREACHABLE, MiningContext
from toivonen_sql.mining.statistics import Report
from toivonen_sql.mining.toivonen import ToivonenMiner
from toivonen_sql.options import SamplingOptions
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow, to_arrow_table, to_numpy


def count_itemsets(context: MiningContext, baskets: BasketStore, itemsets: pa.Table) -> pa.Table:
    """Return (segment, items, count) for each row of `itemsets`, frequent or not, in the same order."""
    encoding = context.rank_items(baskets, None, itemsets)
    counts = baskets.create_counter(encoding).count_itemsets(encoding.encode_itemsets(itemsets))
    return itemsets.select(["segment", "items"]).append_column("count", to_arrow(counts))


def iter_verification_passes(
    context: MiningContext, baskets: BasketStore, itemsets: pa.Table, min_counts: Sequence[int]
) -> Iterator[pa.Table]:
    """Run steps 3 and 4 of Toivonen's algorithm with the downward-closed `itemsets` as the sample's.

    Yield (segment, items, count, is_border, is_accepted) after each pass, until no border itemset reaches
    `min_counts`. `count` is null where an upper bound is below that threshold.
    """
    encoding = context.rank_items(baskets, min_counts, itemsets)
    candidates = CandidateTable.from_item_ids(context, encoding, itemsets)
    for _ in candidates.iter_verification_passes(baskets.create_counter(encoding), min_counts):
        yield candidates.fetch_candidates()


def mine_segments(
    context: MiningContext, baskets: BasketStore, segments: Sequence[int], sampling: SamplingOptions
) -> pa.Table:
    """Return (segment, items, count) for the candidates of `segments`: all frequent itemsets, and more."""
    min_counts = [
        count if segment in segments else UNREACHABLE for segment, count in enumerate(context.min_counts)
    ]
    unused_statistics = Report(baskets=0, items=0, rows_without_id=0, rows_without_item=0)
    return ToivonenMiner(context, baskets, sampling, unused_statistics).mine_candidates(min_counts)


def count_expected_pairs(
    context: MiningContext, baskets: BasketStore, item_counts: pa.Table, min_expected_count: float
) -> pa.Table:
    """Return (segment, left_item, right_item, count) for the occurring pairs of the items of `item_counts`.

    `left_item` <= `right_item`. The pair of an item with itself has the item's count. A pair may be
    missing if independence would put it in fewer than `min_expected_count` baskets.
    """
    sizes = baskets.segment_sizes
    encoding = context.rank_counted_items(item_counts, sizes, [1] * len(sizes), None)
    encoding = replace(encoding, partner_limits=_compute_partner_limits(encoding, min_expected_count))
    with progress.time_step("verify_pairs", "Counting pairs"):
        request = PairRequest(np.ones(encoding.rank_count, np.int64))
        pairs = baskets.create_counter(encoding).scan_baskets(request).pair_counts
    ranks = to_numpy(pairs["item"])
    item_ids, partner_ids = encoding.items.take(ranks), encoding.items.take(to_numpy(pairs["partner"]))
    return to_arrow_table(
        segment=encoding.segments.take(ranks),
        left_item=np.minimum(item_ids, partner_ids),
        right_item=np.maximum(item_ids, partner_ids),
        count=to_numpy(pairs["count"]),
    )


def _compute_partner_limits(encoding: ItemEncoding, min_expected_count: float) -> Vector:
    """Return, for each rank, the first rank of its segment that is too rare to reach the expected count."""
    counts = encoding.occurrence_counts
    min_partner_counts = min_expected_count * encoding.segment_sizes.take(encoding.segments) // counts
    # Counts descend within each segment, so these keys ascend over all ranks.
    stride = int(counts.max(initial=0)) + 1
    segment_keys = encoding.segments.astype(np.int64) * stride
    bounds = segment_keys - np.minimum(min_partner_counts, stride).astype(np.int64)
    return np.asarray((segment_keys - counts).searchsorted(bounds, side="right"))
