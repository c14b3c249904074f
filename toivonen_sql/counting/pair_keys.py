"""Lists each occurrence of a pair as one integer, for one range of items at a time.

A range is short enough that a table with an entry for each of its keys stays in the processor's cache.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

lazy import numpy as np

from toivonen_sql.counting.projection import FlatBaskets, ProjectedBaskets
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.numpy_arrays import Vector, sum_preceding
from toivonen_sql.utilities.parallel import map_in_parallel

# DuckDB aggregates a 16-bit key without hashing it, at twice the speed of any wider key.
_SHORT_KEY_COUNT = 1 << 16
# Below the first, planning a statement and clearing its table cost more than its pairs.
_MIN_PAIRS_PER_RANGE, _MAX_PAIRS_PER_RANGE = 1 << 19, 1 << 23
_MAX_GROUPS_PER_RANGE = 1 << 19
_MAX_FLAT_PAIRS_PER_ITEM = 16


@dataclass(frozen=True)
class Occurrences:
    """One batch of baskets, projected on their items."""

    baskets: ProjectedBaskets
    # For each rank, its first element and the number of pairs before that.
    offsets: Vector
    pair_offsets: Vector
    # Whether the ranks of `baskets` are already flattened, so that its starts are not needed.
    is_flat: bool

    @classmethod
    def from_projection(cls, baskets: ProjectedBaskets, rank_count: int) -> Self:
        offsets = baskets.prefixes.searchsorted(np.arange(rank_count + 1, dtype=baskets.prefixes.dtype))
        pair_offsets = sum_preceding(baskets.lengths).take(offsets)
        # Flattening is fastest now, while the ranks are in the cache. Long baskets would fill memory.
        if is_flat := bool(pair_offsets[-1] <= _MAX_FLAT_PAIRS_PER_ITEM * len(baskets.ranks)):
            baskets.flatten_ranks(ranks := np.empty(pair_offsets[-1], baskets.ranks.dtype))
            baskets = replace(baskets, starts=baskets.starts[:0].copy(), ranks=ranks)
        return cls(baskets, offsets, pair_offsets, is_flat)

    def select_items(self, items: slice) -> ProjectedBaskets:
        return self.baskets[self.offsets[items.start] : self.offsets[items.stop]]

    def write_keys(self, items: slice, key_offsets: Vector, keys: Vector) -> None:
        pair_offsets = self.pair_offsets[items.start : items.stop + 1]
        if self.is_flat:
            keys[:] = self.baskets.ranks[pair_offsets[0] : pair_offsets[-1]]
        else:
            self.select_items(items).flatten_ranks(keys)
        # A negative offset wraps around, and so does its sum with a rank.
        keys += np.repeat(key_offsets.astype(keys.dtype), np.diff(pair_offsets))


type Block = Sequence[Occurrences]


@dataclass(frozen=True)
class KeySpace:
    """Each rank's partners are `partner_counts` consecutive ranks, from `first_partners`."""

    first_partners: Vector
    partner_counts: Vector

    def map_ranges[T](
        self, session: Session, function: Callable[[FlatBaskets], T], block: Block
    ) -> Iterator[T]:
        """Apply `function` to the pairs of each range of items, on several threads."""
        ranges = self._split_items(session, np.diff(sum(batch.pair_offsets for batch in block)))
        return map_in_parallel(
            lambda items: function(self._list_keys(block, items)), ranges, session.thread_count
        )

    def _split_items(self, session: Session, pair_counts: Vector) -> Iterator[slice]:
        """Yield ranges of ranks that have short keys or, where those would have few pairs, are longer."""
        # A statement takes about 64 bytes for each group, and every thread runs one.
        memory_groups = session.memory_limit // (64 * session.thread_count)
        max_groups = min(_MAX_GROUPS_PER_RANGE, memory_groups if session.resources.memory_limit else math.inf)
        pair_offsets = sum_preceding(pair_counts)
        group_offsets = sum_preceding(np.minimum(pair_counts, self.partner_counts))
        pairs_per_task = pair_offsets[-1] // (2 * session.thread_count)
        max_pairs = np.clip(pairs_per_task, 2 * _MIN_PAIRS_PER_RANGE, _MAX_PAIRS_PER_RANGE)

        def find_stop(offsets: Vector, size: float) -> int:
            return int(offsets.searchsorted(offsets[start] + size, side="right")) - 1

        start = 0
        while start < len(pair_counts):
            partner_counts = self.partner_counts[start:]
            widths = np.maximum.accumulate(partner_counts[: _SHORT_KEY_COUNT // partner_counts[0]])
            stop = start + int(np.count_nonzero(widths * np.arange(1, len(widths) + 1) <= _SHORT_KEY_COUNT))
            if pair_offsets[stop] - pair_offsets[start] < _MIN_PAIRS_PER_RANGE:
                stop = find_stop(group_offsets, max_groups)
            stop = max(start + 1, min(stop, find_stop(pair_offsets, max_pairs)))
            yield slice(start, stop)
            start = stop

    def _list_keys(self, block: Block, items: slice) -> FlatBaskets:
        width = int(self.partner_counts[items].max())
        key_count = (items.stop - items.start) * width
        key_offsets = np.arange(0, key_count, width) - self.first_partners[items]
        sizes = [batch.pair_offsets[items.stop] - batch.pair_offsets[items.start] for batch in block]
        keys = np.empty(sum(sizes), np.min_scalar_type(key_count - 1 | _SHORT_KEY_COUNT - 1))
        for batch, batch_keys in zip(
            block, np.split(keys, np.cumsum(sizes[:-1], dtype=np.int64)), strict=True
        ):
            batch.write_keys(items, key_offsets, batch_keys)
        parts = [batch.select_items(items) for batch in block]
        prefixes, lengths = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("prefixes", "lengths")
        )
        return FlatBaskets(prefixes, lengths, keys, items.start, key_offsets, key_count)


def group_blocks(batches: Iterator[Occurrences], max_bytes: int) -> Iterator[list[Occurrences]]:
    """Yield `batches` in blocks of about `max_bytes`. Each block is cleared before the next."""
    block, block_bytes = list[Occurrences](), 0
    for batch in batches:
        if block and block_bytes >= max_bytes:
            yield block
            block.clear()
            block_bytes = 0
        block.append(batch)
        block_bytes += batch.baskets.byte_count
    if block:
        yield block
