"""Ranks the items that may be frequent: by segment, then by descending count.

A rank identifies both a segment and an item, so the counter needs no separate segment column.
An itemset is a list of ranks that starts with its highest rank, which is its least frequent item.
"""

from dataclasses import dataclass
from functools import cached_property

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.counting.lookup_table import LookupTable
from toivonen_sql.utilities.arrow_arrays import build_list_array, combine_chunks, split_list_array
from toivonen_sql.utilities.numpy_arrays import (
    DataType,
    Vector,
    get_first_elements,
    sort_pairs,
    to_arrow,
    to_numpy,
)

# The temporary arrays of one decoding step stay in the processor's cache.
_ITEMSETS_PER_STEP = 1 << 14


@dataclass(frozen=True)
class ItemEncoding:
    # These three are indexed by rank.
    segments: Vector
    items: Vector
    occurrence_counts: Vector
    # The number of baskets in each segment of the data that `occurrence_counts` describes.
    segment_sizes: Vector
    item_count: int
    # By rank: `count_pairs` may omit an item's partners from this rank up, apart from the item itself.
    partner_limits: Vector | None = None

    @property
    def rank_count(self) -> int:
        return len(self.items)

    @cached_property
    def first_ranks(self) -> Vector:
        """For each rank, the lowest rank of its segment."""
        return self.segments.searchsorted(self.segments).astype(np.int32)

    @cached_property
    def partner_counts(self) -> Vector:
        """For each rank, the number of ranks of its segment up to and including it."""
        return np.arange(1, self.rank_count + 1) - self.first_ranks

    @cached_property
    def expected_pair_counts(self) -> Vector:
        """For each rank, its co-occurrences with those partners if items were independent."""
        cumulative_counts = np.cumsum(self.occurrence_counts)
        preceding_counts = cumulative_counts - self.occurrence_counts
        preceding_counts -= preceding_counts[self.first_ranks]
        basket_counts = np.maximum(1, self.segment_sizes[self.segments])
        return np.asarray(self.occurrence_counts * (1 + preceding_counts / basket_counts))

    @property
    def rank_type(self) -> DataType:
        """The narrowest type, of at least 16 bits, that holds `rank_count`."""
        return np.min_scalar_type(self.rank_count | 0xFFFF)

    def get_ranks(self, segments: Vector | int, items: Vector) -> Vector:
        """Return each item's rank in its segment, or `rank_count` if it has none. `item_count` is a null."""
        inverted_ranks = self._inverted_ranks.get_values(self._build_keys(segments, items))
        return self.rank_count - inverted_ranks.astype(self.rank_type)

    def encode_itemsets(self, itemsets: pa.Table) -> pa.ListArray:
        """Convert the columns `segment` and `items` to lists of ranks. Every item must have a rank."""
        lists = combine_chunks(itemsets["items"])
        offsets, items = split_list_array(lists)
        list_indexes = to_numpy(pc.list_parent_indices(lists))
        ranks = self.get_ranks(to_numpy(itemsets["segment"]).take(list_indexes), to_numpy(items))
        _, inverted_ranks = sort_pairs(list_indexes, self.rank_count - ranks)
        return build_list_array(offsets, to_arrow(self.rank_count - inverted_ranks))

    def decode_itemsets(self, itemsets: pa.Table) -> pa.Table:
        """Replace the column `ranks` with `segment` and `items`, which are ascending item ids, in front."""
        lists = combine_chunks(itemsets["ranks"])
        starts = range(0, max(1, len(lists)), _ITEMSETS_PER_STEP)
        steps = [self._decode_lists(lists.slice(start, _ITEMSETS_PER_STEP)) for start in starts]
        segments, items = map(pa.concat_arrays, zip(*steps, strict=True))
        return itemsets.drop_columns("ranks").add_column(0, "segment", segments).add_column(1, "items", items)

    def _decode_lists(self, lists: pa.ListArray) -> tuple[pa.Array, pa.ListArray]:
        offsets, ranks = split_list_array(lists)
        segments = self.segments.take(get_first_elements(lists))
        _, items = sort_pairs(to_numpy(pc.list_parent_indices(lists)), self.items.take(to_numpy(ranks)))
        return to_arrow(segments), build_list_array(offsets, to_arrow(items))

    @cached_property
    def _inverted_ranks(self) -> LookupTable:
        keys = self._build_keys(self.segments, self.items)
        ranks = keys.argsort()
        return LookupTable(
            keys[ranks], self.rank_count - ranks, len(self.segment_sizes) * (self.item_count + 1)
        )

    def _build_keys(self, segments: Vector | int, items: Vector) -> Vector:
        return np.asarray(segments * np.int64(self.item_count + 1) + items)
