"""Transposes projected baskets into bitmaps, so that one AND tests an itemset in 128 baskets.

A row of the table basket_bitmaps stands for a group of baskets that contain one prefix. Its list `bitmaps`
has an element for each item that extends this prefix in some candidate, with one bit per basket.
Each basket first gets a mask of the extension items that it has, and the masks are then transposed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.counting.lookup_table import LookupTable
from toivonen_sql.counting.projection import FlatBaskets, split_by_size
from toivonen_sql.utilities.numpy_arrays import (
    Matrix,
    Vector,
    concatenate_ranges,
    mark_run_starts,
    sort_pairs,
    split_by_cost,
    sum_preceding,
    take_values,
    to_arrow,
)

WORD_BITS = 128
MASK_BITS = 64
# The arrays of one transposition step stay in the processor's cache.
_BASKETS_PER_STEP = 1 << 16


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

    def count_extensions(self, itemsets: Matrix) -> int:
        """Return the fewest distinct extension items. A single item may be given as a pair with itself."""
        return 1 if len(itemsets) == 2 and not self.is_by_item else len(self.get_extensions(itemsets))


class BitmapLayout:
    """Assigns each (prefix, extension item) of `candidates` a slot in the prefix's list of bitmaps."""

    def __init__(self, projection: Projection, candidates: Sequence[Matrix], word_count: int) -> None:
        self.projection = projection
        # The number of words in one bitmap of one row.
        self.word_count = word_count
        # A basket with fewer extension items contains no candidate, and gets no bit.
        self.min_extension_count = min(map(projection.count_extensions, candidates))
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
        self._prefixes, self._ranks = prefixes, ranks
        self._slots = np.arange(len(ranks)) - prefixes.searchsorted(prefixes)
        self._slot_counts = np.bincount(prefixes, minlength=encoding.rank_count)
        self.is_prefix = self._slot_counts > 0
        self.is_used = self.is_prefix & projection.is_by_item
        self.is_used[ranks] = True

        # The key of a (prefix, rank) is the prefix's offset plus the rank.
        key_counts = self.is_prefix * encoding.partner_counts
        self._key_offsets = (sum_preceding(key_counts)[:-1] - encoding.first_ranks) * projection.is_by_item
        key_count = int(key_counts.sum()) if projection.is_by_item else encoding.rank_count
        self._positions = LookupTable(self._key_offsets.take(prefixes) + ranks, self._slots + 1, key_count)

    def find_positions(self, itemsets: Matrix) -> Matrix | None:
        """Return the slots, from 1, of the extension items of `itemsets`. None if this layout lacks any."""
        projection, prefixes = self.projection, self.projection.get_prefixes(itemsets)
        if projection.count_extensions(itemsets) < self.min_extension_count:
            return None
        if not self.is_prefix.take(prefixes).all():
            return None
        positions = self._positions.get_values(
            self._key_offsets.take(prefixes) + projection.get_extensions(itemsets)
        )
        return positions if positions.all() else None

    def build_bitmaps(self, baskets: FlatBaskets) -> Iterator[pa.RecordBatch]:
        """Yield the rows of basket_bitmaps(prefix, bitmaps) for `baskets`."""
        if self.projection.is_by_item:
            is_needed = take_values(self.is_prefix.view(np.uint8), baskets.prefixes).view(np.bool_)
            if 2 * np.count_nonzero(is_needed) < len(is_needed):
                baskets = baskets.select_elements(is_needed)
        if not len(masks := self._compute_masks(baskets)):
            return
        bit_counts = sum((np.bitwise_count(mask).astype(np.uint16) for mask in masks), np.uint16(0))
        if not len(kept := np.flatnonzero(bit_counts >= self.min_extension_count)):
            return
        row_size = self.word_count * WORD_BITS
        row_prefixes, bit_indexes = _assign_rows(baskets.prefixes.take(kept), row_size)
        padded_masks = np.zeros((len(masks), len(row_prefixes) * row_size), masks[0].dtype)
        for padded_mask, mask in zip(padded_masks, masks, strict=True):
            padded_mask[bit_indexes] = mask.take(kept)
        row_masks = padded_masks.reshape(len(masks), len(row_prefixes), row_size)
        for rows in split_by_cost(np.full(len(row_prefixes), row_size / _BASKETS_PER_STEP)):
            prefixes = row_prefixes[rows]
            bitmaps = _transpose_masks(row_masks[:, rows], self._slot_counts.take(prefixes))
            yield pa.record_batch([to_arrow(prefixes), bitmaps], ["prefix", "bitmaps"])

    def _compute_masks(self, baskets: FlatBaskets) -> list[Vector]:
        """For each 64 slots, return a mask for each basket with the bits of the slots whose items it has."""
        first_prefix = baskets.first_prefix
        entries = slice(*self._prefixes.searchsorted([first_prefix, first_prefix + len(baskets.key_offsets)]))
        keys = baskets.key_offsets.take(self._prefixes[entries] - first_prefix) + self._ranks[entries]
        mask_indexes, bits = np.divmod(self._slots[entries], MASK_BITS)
        bit_values = np.uint64(1) << bits.astype(np.uint64)
        masks = []
        for mask_index in range(mask_indexes.max(initial=-1) + 1):
            is_in_mask = mask_indexes == mask_index
            table = LookupTable(keys[is_in_mask], bit_values[is_in_mask], baskets.key_count)
            mask = np.empty(len(baskets.lengths), np.min_scalar_type(bit_values.max()))
            for elements, positions in split_by_size(baskets.lengths):
                # A basket's bits are distinct, so their sum is their union, even where it wraps around.
                values = table.get_values(baskets.keys[positions])
                ends = np.cumsum(baskets.lengths[elements], dtype=np.int64) - 1
                sums = np.cumsum(values, dtype=values.dtype).take(ends)
                mask[elements.start] = sums[0]
                mask[elements][1:] = sums[1:] - sums[:-1]
            masks.append(mask)
        return masks


def _assign_rows(prefixes: Vector, row_size: int) -> tuple[Vector, Vector]:
    """Put baskets of equal `prefixes` in rows. Return the prefix of each row, and each basket's bit."""
    run_starts = np.flatnonzero(mark_run_starts(prefixes))
    run_prefixes, run_sizes = prefixes.take(run_starts), np.diff(run_starts, append=len(prefixes))
    order = run_prefixes.argsort(stable=True)
    sorted_prefixes, basket_offsets = run_prefixes.take(order), sum_preceding(run_sizes.take(order))
    is_first_run = mark_run_starts(sorted_prefixes)
    prefix_offsets = basket_offsets[:-1][is_first_run]
    row_counts = -(-np.diff(prefix_offsets, append=len(prefixes)) // row_size)
    paddings = sum_preceding(row_counts)[:-1] * row_size - prefix_offsets
    first_bits = np.empty_like(run_starts)
    first_bits[order] = basket_offsets[:-1] + paddings.take(is_first_run.cumsum() - 1)
    row_prefixes = np.repeat(sorted_prefixes[is_first_run].astype(np.int32), row_counts)
    return row_prefixes, concatenate_ranges(first_bits, run_sizes)


def _transpose_masks(masks: Vector, slot_counts: Vector) -> pa.ListArray:
    """Convert `masks`, indexed by mask, row and basket, to a list of `slot_counts` bitmaps for each row."""
    _, row_count, row_size = masks.shape
    mask_bytes = masks.view(np.uint8).reshape(len(masks), -1, masks.itemsize)
    bit_values = np.left_shift(1, np.arange(8), dtype=np.uint8, casting="unsafe")[:, None]
    planes = [
        np.packbits(mask_bytes[index // 8, :, index % 8].copy() & bit_values, axis=1)
        for index in range(-(-int(slot_counts.max()) // 8))
    ]
    # By word of a bitmap, row and slot.
    words = np.concatenate(planes).view(f"V{WORD_BITS // 8}").reshape(-1, row_count, row_size // WORD_BITS).T
    is_slot = np.arange(words.shape[2]) < slot_counts[:, None]
    word_type = pa.opaque(pa.binary(WORD_BITS // 8), "hugeint", "DuckDB")
    fields = [
        pa.Array.from_buffers(word_type, len(word), [None, pa.py_buffer(word)])
        for word in (each[is_slot] for each in words)
    ]
    bitmaps = pa.StructArray.from_arrays(fields, [f"word_{index}" for index in range(len(fields))])
    return pa.ListArray.from_arrays(to_arrow(sum_preceding(slot_counts).astype(np.int32)), bitmaps)
