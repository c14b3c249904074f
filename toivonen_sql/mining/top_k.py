"""Finds the threshold of the k most frequent itemsets. A sample estimates it, and mining proves it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

lazy import pyarrow as pa

from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.errors import ExplosionError
from toivonen_sql.mining.context import MiningContext, build_threshold_table
from toivonen_sql.mining.levelwise import mine_levels
from toivonen_sql.mining.sampling import Sample, draw_samples
from toivonen_sql.mining.toivonen import ToivonenMiner
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.numpy_arrays import to_arrow

_PROBE_SAMPLE_SIZE = 50_000
# A lower sample count is too imprecise an estimate of the count in all the baskets.
_MIN_RELIABLE_COUNT = 40
_MAX_INITIAL_ITEM_RANK = 200


@dataclass
class _ThresholdSearch:
    """The search for one segment's threshold."""

    min_count: int
    lower_bound: int
    basket_count: int
    # A threshold known to exceed `max_itemsets`, and one known to give fewer than k itemsets.
    too_low: int = 0
    too_high: int | None = None

    def increase_threshold(self) -> bool:
        """Move towards `too_high` after the limit was exceeded. Return False if there is no room."""
        if self.too_high is None or self.too_high - self.min_count <= 1:
            return False
        self.too_low, self.min_count = self.min_count, _bisect_counts(self.min_count, self.too_high)
        return True

    def update_threshold(self, kth_count: int | None) -> bool:
        """Adopt `kth_count` or, if there were fewer than k itemsets, go lower. Return whether it is final."""
        if kth_count or self.min_count <= self.lower_bound:
            self.min_count, self.too_high = kth_count or self.min_count, None
            return True
        self.too_high = count = self.min_count
        # Halve the odds, not the count: in dense data, a few points of support multiply the itemsets.
        halved_odds = count * self.basket_count // max(1, 2 * self.basket_count - count)
        self.min_count = max(
            self.lower_bound, min(count - 1, max(halved_odds, _bisect_counts(self.too_low, count)))
        )
        return False


def mine_top_k(miner: ToivonenMiner) -> tuple[pa.Table, list[int]]:
    """Return the final candidate table and each segment's threshold."""
    context, sizes, lower_bounds = miner.context, miner.baskets.segment_sizes, miner.context.min_counts
    fractions = [_PROBE_SAMPLE_SIZE / max(size, 1) for size in sizes]
    for sample in draw_samples(miner.baskets, fractions, miner.options, miner.statistics):
        try:
            with progress.time_step("mine_sample", "Searching for the threshold"):
                encoding, itemsets, counts = _search_sample(
                    context, sample.baskets, sample.lower_thresholds(lower_bounds)
                )
            if sample.is_full:
                break
            if all(
                count >= _MIN_RELIABLE_COUNT or size == total
                for count, total, size in sample.zip_sizes(counts)
            ):
                return _mine_below_estimates(miner, sample, counts)
        except ExplosionError:
            # The cause may be an estimate that is too low, which a larger sample narrows.
            if sample.is_full:
                raise
    miner.statistics.sample_min_count = min(counts, default=1)
    miner.statistics.sample_itemsets = len(itemsets)
    return miner.accept_full_sample(encoding, itemsets), counts


def _mine_below_estimates(
    miner: ToivonenMiner, sample: Sample, sample_counts: Sequence[int]
) -> tuple[pa.Table, list[int]]:
    """Mine all the baskets from just below the thresholds that `sample_counts` estimate."""
    searches = [
        _ThresholdSearch(max(lower_bound, _underestimate_count(count, total, size)), lower_bound, total)
        for lower_bound, (count, total, size) in zip(
            miner.context.min_counts, sample.zip_sizes(sample_counts), strict=True
        )
    ]
    while True:
        candidates = miner.mine_candidates(_get_min_counts(searches))
        if _update_searches(miner.context, searches, candidates):
            return candidates, _get_min_counts(searches)


def _search_sample(
    context: MiningContext, sample: LocalBasketStore, lower_bounds: Sequence[int]
) -> tuple[ItemEncoding, pa.Table, list[int]]:
    """Mine the top k of each segment, but nothing below `lower_bounds`. Also return the thresholds."""
    constraints = context.constraints
    assert constraints.top_k
    initial_counts = context.session.fetch_table(
        "top_k/initial_min_count",
        item_counts=sample.item_counts,
        item_rank=constraints.top_k
        if constraints.min_length == 1
        else min(constraints.top_k, _MAX_INITIAL_ITEM_RANK),
        allow_fewer_items=constraints.min_length > 2,
    )
    estimates = _to_dict(initial_counts)
    searches = []
    for segment, (lower_bound, size) in enumerate(zip(lower_bounds, sample.segment_sizes, strict=True)):
        min_count = max(lower_bound, min(estimates.get(segment, 1), size))
        searches.append(_ThresholdSearch(min_count, lower_bound, size, too_high=max(size, min_count) + 1))

    while True:
        try:
            encoding, itemsets = _mine_with_rising_thresholds(context, sample, _get_min_counts(searches))
        except ExplosionError:
            has_increased = [search.increase_threshold() for search in searches]
            if not any(has_increased):
                raise
            continue
        if _update_searches(context, searches, encoding.decode_itemsets(itemsets)):
            return encoding, itemsets, _get_min_counts(searches)


def _mine_with_rising_thresholds(
    context: MiningContext, sample: LocalBasketStore, min_counts: Sequence[int]
) -> tuple[ItemEncoding, pa.Table]:
    """A threshold rises as soon as k itemsets are known, so one that starts too low costs little."""
    encoding = context.rank_items(sample, min_counts)

    def raise_thresholds(itemsets: pa.Table) -> list[int]:
        kth_counts = fetch_kth_counts(context, encoding.decode_itemsets(itemsets), min_counts)
        return [kth_counts.get(segment, min_count) for segment, min_count in enumerate(min_counts)]

    return encoding, mine_levels(context, sample, encoding, min_counts, raise_thresholds)


def _update_searches(
    context: MiningContext, searches: Sequence[_ThresholdSearch], itemsets: pa.Table
) -> bool:
    """Update each search from the `itemsets` that its threshold gave, and return whether all are final."""
    kth_counts = fetch_kth_counts(context, itemsets, _get_min_counts(searches))
    are_final = [search.update_threshold(kth_counts.get(segment)) for segment, search in enumerate(searches)]
    return all(are_final)


def fetch_kth_counts(context: MiningContext, itemsets: pa.Table, min_counts: Sequence[int]) -> dict[int, int]:
    constraints = context.constraints
    kth_counts = context.session.fetch_table(
        "top_k/kth_count",
        counted_itemsets=itemsets.filter(to_arrow(context.mark_included(itemsets))),
        min_counts=build_threshold_table(min_counts),
        top_k=constraints.top_k,
        min_length=constraints.min_length,
    )
    return _to_dict(kth_counts)


def _get_min_counts(searches: Sequence[_ThresholdSearch]) -> list[int]:
    return [search.min_count for search in searches]


def _to_dict(table: pa.Table) -> dict[int, int]:
    return dict(zip(*table.to_pydict().values(), strict=True))


def _bisect_counts(low: int, high: int) -> int:
    return max(low + 1, math.isqrt(low * high))


def _underestimate_count(sample_count: int, basket_count: int, sample_size: int) -> int:
    """Return a count in all the baskets that is likely just below the one that `sample_count` estimates."""
    if sample_size == basket_count:
        return sample_count
    deviation = math.sqrt(sample_count * max(0, 1 - sample_count / max(1, sample_size)))
    return math.floor((sample_count - 2 * deviation) * basket_count / max(1, sample_size)) - 1
