"""Estimates the CPU time of each way to count, in nanoseconds. Only the ratios matter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

lazy import numpy as np

from toivonen_sql.counting.bitmaps import MASK_BITS, WORD_BITS, Projection
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.utilities.numpy_arrays import Matrix, Vector

# Sorting one occurrence into item order.
_SORT_COST = 20
# Listing and counting one pair, and setting its bit instead.
_PAIR_COST = 9
_BIT_COST = 6
# Testing one item in one word. Counting the bits costs as much as two more items.
_WORD_COST = 2.5
_CANDIDATE_COST = 200
_BATCHES_PER_BLOCK = 25
_MAX_WORDS_PER_ROW = 8
_MAX_SAMPLED_CANDIDATES = 1 << 14
# On bitmaps, every possible pair is held in memory as a candidate.
_MAX_DENSE_PAIR_COUNT = 1 << 21


@dataclass(frozen=True)
class CostModel:
    encoding: ItemEncoding
    basket_count: int
    batch_count: int

    def should_use_bitmaps_for_pairs(self) -> bool:
        encoding = self.encoding
        if encoding.partner_counts.sum() > _MAX_DENSE_PAIR_COUNT:
            return False
        word_counts = self._estimate_basket_counts(is_by_item=False) / WORD_BITS + self.batch_count
        bitmap_cost = encoding.partner_counts @ (_CANDIDATE_COST + word_counts * 4 * _WORD_COST)
        is_used = np.ones(encoding.rank_count, np.bool_)
        bitmap_cost += self._estimate_build_cost(is_used, is_by_item=False)
        join_cost = (
            encoding.occurrence_counts.sum() * _SORT_COST + encoding.expected_pair_counts.sum() * _PAIR_COST
        )
        return bool(bitmap_cost < self._fraction * join_cost)

    def estimate_cost(self, projection: Projection, candidates: Sequence[Matrix], *, is_built: bool) -> float:
        """Estimate the cost of counting `candidates`, with that of building the bitmaps unless `is_built`."""
        word_counts = self._estimate_basket_counts(projection.is_by_item) / WORD_BITS + self._count_parts(
            projection
        )
        cost = 0.0
        for itemsets in candidates:
            item_count = len(projection.get_extensions(itemsets))
            cost += word_counts.take(itemsets[0]).sum() * (item_count + 2) * _WORD_COST
        if is_built:
            return cost
        is_used = np.zeros(self.encoding.rank_count, np.bool_)
        for itemsets in candidates:
            # A sample of the candidates is enough to find the frequently used ranks.
            is_used[itemsets[:, :: 1 + itemsets.shape[1] // _MAX_SAMPLED_CANDIDATES]] = True
        return cost + self._estimate_build_cost(is_used, projection.is_by_item)

    def choose_word_count(self, projection: Projection, candidates: Sequence[Matrix]) -> int:
        """Return a row width that the baskets of a typical candidate's prefix fill in one batch."""
        basket_counts = self._estimate_basket_counts(projection.is_by_item) / self._count_parts(projection)
        typical_count = np.mean(np.concatenate([basket_counts.take(itemsets[0]) for itemsets in candidates]))
        return max(1, min(_MAX_WORDS_PER_ROW, math.ceil(typical_count / WORD_BITS / 2)))

    def _count_parts(self, projection: Projection) -> int:
        """The number of times that a prefix's last row is padded: once for each block, or for each batch."""
        return math.ceil(self.batch_count / _BATCHES_PER_BLOCK) if projection.is_by_item else self.batch_count

    @property
    def _fraction(self) -> float:
        """The baskets to count in, as a fraction of those that the encoding describes."""
        return self.basket_count / max(1, int(self.encoding.segment_sizes.sum()))

    def _estimate_basket_counts(self, is_by_item: bool) -> Vector:
        """For each rank, the number of baskets in the bitmaps of an itemset that starts with it."""
        encoding = self.encoding
        return self._fraction * (
            encoding.occurrence_counts if is_by_item else encoding.segment_sizes[encoding.segments]
        )

    def _estimate_build_cost(self, is_used: Vector, is_by_item: bool) -> float:
        occurrence_count = self.encoding.occurrence_counts[is_used].sum()
        if not is_by_item:
            # Each mask of a basket takes a pass over its items.
            mask_count = math.ceil(np.count_nonzero(is_used) / len(self.encoding.segment_sizes) / MASK_BITS)
            return float(self._fraction * occurrence_count * (_SORT_COST / 2 + mask_count * _BIT_COST / 2))
        pair_count = self.encoding.expected_pair_counts[is_used].sum()
        return float(self._fraction * (occurrence_count * _SORT_COST + pair_count * _BIT_COST))
