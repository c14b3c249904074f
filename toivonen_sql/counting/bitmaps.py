"""Transposes projected baskets into bitmaps, so that one AND tests an itemset in 128 baskets.

A row of the table basket_bitmaps stands for a group of baskets that contain one prefix. Its list `bitmaps`
has an element for each item that extends this prefix in some candidate, with one bit per basket.
"""

from collections.abc import Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.counting.lookup_table import LookupTable
from toivonen_sql.counting.projection import (
    ProjectedBaskets,
    RankedBaskets,
    project_on_items,
    project_on_segments,
)
from toivonen_sql.utilities.numpy_arrays import (
    Matrix,
    Vector,
    expand_ranges,
    mark_run_starts,
    sort_pairs,
    split_by_cost,
    sum_preceding,
    to_arrow,
)

WORD_BITS = 128
# The arrays of one transposition step stay in the processor's cache.
_BITS_PER_STEP = 1 << 21
_OCCURRENCES_PER_STEP = 1 << 15


@dataclass(frozen=True)
class Projection:
    """Splits each itemset into a prefix, which selects baskets, and the items to test in them."""

    encoding: ItemEncoding
    # If false, the prefix is the segment's empty itemset, and bitmaps cover all of its baskets.
    is_by_item: bool

    def get_prefixes(self, itemsets: Matrix) -> Vector:
        return np.asarray(itemsets[0] if self.is_by_item else self.encoding.first_ranks.take(itemsets[0]))

    def get_extensions(self, itemsets: Matrix) -> Matrix:
        return itemsets[1:] if self.is_by_item and len(itemsets) > 1 else itemsets


class BitmapLayout:
    """Assigns each (prefix, extension item) of `candidates` a slot in the prefix's list of bitmaps."""

    def __init__(self, projection: Projection, candidates: Sequence[Matrix], word_count: int) -> None:
        self.projection = projection
        # The number of words in one bitmap of one row.
        self.word_count = word_count
        self._min_length = min(map(len, candidates))
        encoding = projection.encoding
        extensions = [projection.get_extensions(itemsets) for itemsets in candidates]
        all_prefixes = [
            np.tile(projection.get_prefixes(itemsets), len(items))
            for itemsets, items in zip(candidates, extensions, strict=True)
        ]
        prefixes, ranks = sort_pairs(
            np.concatenate(all_prefixes),
            np.concatenate([items.ravel() for items in extensions]),
            deduplicate=True,
        )
        self._slot_counts = np.bincount(prefixes, minlength=encoding.rank_count)
        self._is_prefix = self._slot_counts > 0
        self._is_used = self._is_prefix & projection.is_by_item
        self._is_used[ranks] = True

        # The key of a (prefix, rank) is the prefix's offset plus the rank.
        key_counts = self._is_prefix * encoding.partner_counts
        self._key_offsets = (sum_preceding(key_counts)[:-1] - encoding.first_ranks) * projection.is_by_item
        # Slot 0 receives the items that no candidate needs.
        slots = np.arange(1, len(ranks) + 1) - prefixes.searchsorted(prefixes)
        key_count = int(key_counts.sum()) if projection.is_by_item else encoding.rank_count
        self._slots = LookupTable(self._key_offsets.take(prefixes) + ranks, slots, key_count)

    def find_slots(self, itemsets: Matrix) -> Matrix | None:
        """Return the slots of the extension items of `itemsets`, or None if this layout lacks any."""
        prefixes = self.projection.get_prefixes(itemsets)
        if len(itemsets) < self._min_length or not self._is_prefix.take(prefixes).all():
            return None
        slots = self._slots.get_values(
            self._key_offsets.take(prefixes) + self.projection.get_extensions(itemsets)
        )
        return slots if slots.all() else None

    def build_bitmaps(self, baskets: RankedBaskets) -> pa.RecordBatch:
        """Return the rows of basket_bitmaps(prefix, bitmaps) for one batch of `baskets`."""
        baskets = baskets.select_ranks(self._is_used)
        if self.projection.is_by_item:
            return self._transpose_baskets(project_on_items(baskets, self._is_prefix, self._min_length))
        return self._transpose_baskets(project_on_segments(baskets, self.projection.encoding.first_ranks))

    def _transpose_baskets(self, baskets: ProjectedBaskets) -> pa.RecordBatch:
        bit_count = self.word_count * WORD_BITS
        prefix_starts = np.flatnonzero(mark_run_starts(baskets.prefixes))
        prefix_sizes = np.diff(prefix_starts, append=len(baskets.prefixes))
        row_counts = -(-prefix_sizes // bit_count)
        row_starts = np.repeat(prefix_starts, row_counts) + expand_ranges(0, row_counts) * bit_count
        row_prefixes = baskets.prefixes.take(row_starts)
        row_starts = np.concatenate([row_starts, [len(baskets.prefixes)]])
        list_offsets = sum_preceding(self._slot_counts.take(row_prefixes) + 1)
        # Each basket's bit in slot 0 of its row, counted from the start of the first row.
        bit_indexes = expand_ranges(list_offsets[:-1] * bit_count, np.diff(row_starts))
        key_offsets = self._key_offsets.take(row_prefixes)

        words = np.empty((self.word_count, list_offsets[-1]), f"V{WORD_BITS // 8}")
        occurrence_counts = np.add.reduceat(baskets.lengths, row_starts[:-1], dtype=np.int64)
        costs = (
            np.diff(list_offsets) * (bit_count / _BITS_PER_STEP) + occurrence_counts / _OCCURRENCES_PER_STEP
        )
        for rows in split_by_cost(costs):
            step = slice(row_starts[rows.start], row_starts[rows.stop])
            first_slot, end_slot = list_offsets[rows.start], list_offsets[rows.stop]
            # One expansion yields each occurrence's position in the low half, and its bit in the high half.
            packed = (bit_indexes[step] - first_slot * bit_count) << 32 | baskets.starts[step]
            set_bits = expand_ranges(packed, baskets.lengths[step])
            keys = np.repeat(key_offsets[rows], occurrence_counts[rows])
            keys += baskets.ranks.take(set_bits & 0xFFFFFFFF)
            set_bits >>= 32
            set_bits += np.multiply(self._slots.get_values(keys), bit_count, dtype=np.int64)
            bits = np.zeros((end_slot - first_slot) * bit_count, np.bool_)
            bits[set_bits] = True
            words[:, first_slot:end_slot] = np.packbits(bits).view(words.dtype).reshape(-1, self.word_count).T

        bitmaps = pa.StructArray.from_arrays(
            list(map(_to_hugeint_array, words)), [f"word_{index}" for index in range(self.word_count)]
        )
        lists = pa.ListArray.from_arrays(to_arrow(list_offsets.astype(np.int32)), bitmaps)
        return pa.record_batch({"prefix": to_arrow(row_prefixes), "bitmaps": lists})


def _to_hugeint_array(words: Vector) -> pa.Array:
    storage = pa.Array.from_buffers(pa.binary(WORD_BITS // 8), len(words), [None, pa.py_buffer(words)])
    return pa.ExtensionArray.from_storage(pa.opaque(storage.type, "hugeint", "DuckDB"), storage)
