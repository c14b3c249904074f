"""Lists the baskets that match each itemset, where the counter only says how many they are.

The itemsets form a trie. The matches of a node are those of its parent that have its item, which one bit of
that item's bitmap tells. So the work is proportional to the counts, however many baskets there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.utilities.numpy_arrays import (
    Matrix,
    Vector,
    concatenate_ranges,
    mark_run_starts,
    sort_pairs,
    sort_with_indexes,
    split_by_cost,
    split_by_length,
    sum_preceding,
    to_numpy,
)

_TESTS_PER_STEP = 1 << 20
_MAX_BITMAP_WORDS = 1 << 22


class ItemsetTrie:
    """Nodes are numbered by depth, then by parent. A path has an itemset's items, least frequent first."""

    def __init__(self, itemsets: pa.Table, item_counts: Vector) -> None:
        """`itemsets` has segment and items. `item_counts` is indexed by item id."""
        segments, item_count = to_numpy(itemsets["segment"]), len(item_counts)
        order_keys = item_counts.argsort(stable=True).argsort()
        groups = []
        for indexes, item_ids in split_by_length(itemsets["items"]):
            positions = order_keys.take(item_ids).argsort(axis=0)
            groups.append((indexes, positions, np.take_along_axis(item_ids, positions, axis=0)))
        # For each length: the indexes of its itemsets, and the position in them of each item of their paths.
        self.positions = [(indexes, positions) for indexes, positions, _ in groups]
        # By itemset. The parent of a root is its segment.
        self.nodes = segments.astype(np.int64)
        self.depth_offsets, node_keys = [0], []
        for depth in range(max((len(paths) for _, _, paths in groups), default=0)):
            indexes = np.concatenate([indexes for indexes, _, paths in groups if len(paths) > depth])
            item_ids = np.concatenate([paths[depth] for _, _, paths in groups if len(paths) > depth])
            keys, inverse = np.unique(self.nodes.take(indexes) * item_count + item_ids, return_inverse=True)
            self.nodes[indexes] = self.depth_offsets[-1] + inverse
            self.depth_offsets.append(self.depth_offsets[-1] + len(keys))
            node_keys.append(keys)
        # By node.
        self.parents, self.item_ids = np.divmod(np.concatenate(node_keys), item_count)
        self.root_count = self.depth_offsets[1]
        # By item id: whether any node has it, and its bitmap. A root needs none.
        self.is_used = np.bincount(self.item_ids, minlength=item_count) > 0
        has_bitmap = np.bincount(self.item_ids[self.root_count :], minlength=item_count) > 0
        self.bitmap_indexes = np.where(has_bitmap, has_bitmap.cumsum() - 1, -1)
        self.bitmap_count = int(has_bitmap.sum())

    @property
    def max_basket_count(self) -> int:
        """The most baskets to pass to `iter_matches` at once."""
        return 64 * max(1, _MAX_BITMAP_WORDS // max(1, self.bitmap_count))


@dataclass(frozen=True)
class Matches:
    """The baskets that match some nodes of one depth. Node i has the next lengths[i], in ascending order."""

    nodes: Vector
    lengths: Vector
    basket_rows: Vector
    # For each item of a node's path, its value in each of those baskets. It has no rows without values.
    values: Matrix


class BasketMatcher:
    """One batch of baskets, by ascending `segments`. The other arguments list its occurrences, by basket."""

    def __init__(
        self,
        trie: ItemsetTrie,
        segments: Vector,
        basket_rows: Vector,
        item_ids: Vector,
        values: Vector | None,
    ) -> None:
        self._trie, self._segments = trie, segments
        self._stride = -(-len(segments) // 64) * 64
        if values is None:
            item_ids, basket_rows = sort_pairs(item_ids, basket_rows)
        else:
            item_ids, order = sort_with_indexes(item_ids)
            basket_rows, values = basket_rows.take(order), values.take(order)
        keys = item_ids.astype(np.int64) * self._stride + basket_rows
        # An item that a basket repeats is one occurrence, with the sum of its values.
        if not (is_first := mark_run_starts(keys)).all():
            starts = np.flatnonzero(is_first)
            keys, item_ids, basket_rows = keys.take(starts), item_ids.take(starts), basket_rows.take(starts)
            values = None if values is None else np.add.reduceat(values, starts)
        self._keys, self._basket_rows, self._values = keys, basket_rows, values

        occurrences = np.flatnonzero(trie.bitmap_indexes.take(item_ids) >= 0)
        bits = trie.bitmap_indexes.take(item_ids.take(occurrences)) * self._stride + basket_rows.take(
            occurrences
        )
        word_starts = np.flatnonzero(mark_run_starts(bits >> 6))
        word_indexes = bits.take(word_starts) >> 6
        self._words = np.zeros(trie.bitmap_count * self._stride // 64, np.int64)
        self._words[word_indexes] = np.bitwise_or.reduceat(1 << (bits & 63), word_starts)
        # For each word, the occurrence of its first bit.
        self._first_occurrences = np.zeros(len(self._words), np.int32)
        self._first_occurrences[word_indexes] = occurrences.take(word_starts)

    def iter_matches(self) -> Iterator[Matches]:
        """Yield the matches of all nodes, in parts of bounded size. A node without any is left out."""
        trie = self._trie
        segments, first_keys = (
            trie.parents[: trie.root_count],
            trie.item_ids[: trie.root_count] * self._stride,
        )
        starts, stops = (
            self._keys.searchsorted(first_keys + self._segments.searchsorted(segments + step))
            for step in (0, 1)
        )
        if len(nodes := np.flatnonzero(stops > starts)):
            lengths = (stops - starts).take(nodes)
            occurrences = concatenate_ranges(starts.take(nodes), lengths)
            values = (
                np.empty((0, len(occurrences)))
                if self._values is None
                else self._values.take(occurrences)[None]
            )
            yield from self._iter_subtrees(
                Matches(nodes, lengths, self._basket_rows.take(occurrences), values)
            )

    def _iter_subtrees(self, matches: Matches) -> Iterator[Matches]:
        yield matches
        trie = self._trie
        parents = trie.parents[trie.root_count :]
        first, stop = parents.searchsorted([matches.nodes[0], matches.nodes[-1] + 1])
        parent_indexes = matches.nodes.searchsorted(parents[first:stop])
        has_parent = np.flatnonzero(matches.nodes.take(parent_indexes) == parents[first:stop])
        nodes, parent_indexes = trie.root_count + first + has_parent, parent_indexes.take(has_parent)
        starts, lengths = (
            sum_preceding(matches.lengths).take(parent_indexes),
            matches.lengths.take(parent_indexes),
        )
        for step in split_by_cost(lengths / _TESTS_PER_STEP):
            if children := self._extend_matches(matches, nodes[step], starts[step], lengths[step]):
                yield from self._iter_subtrees(children)

    def _extend_matches(
        self, matches: Matches, nodes: Vector, starts: Vector, lengths: Vector
    ) -> Matches | None:
        """Return the matches of `nodes`, whose parents' are `starts` and `lengths` of `matches`."""
        indexes = concatenate_ranges(starts, lengths)
        basket_rows = matches.basket_rows.take(indexes)
        first_bits = self._trie.bitmap_indexes.take(self._trie.item_ids.take(nodes)) * self._stride
        bits = np.repeat(first_bits, lengths)
        bits += basket_rows
        # The shift makes the basket's bit the sign, and drops the bits of later baskets.
        words = self._words.take(bits >> 6) << (~bits & 63)
        if not len(hits := np.flatnonzero(words < 0)):
            return None
        hit_counts = np.diff(hits.searchsorted(sum_preceding(lengths)))
        values = np.empty((0, len(hits)))
        if self._values is not None:
            preceding_counts = np.bitwise_count(words.take(hits).view(np.uint64)) - 1
            occurrences = self._first_occurrences.take(bits.take(hits) >> 6) + preceding_counts
            values = np.vstack(
                [matches.values.take(indexes.take(hits), axis=1), self._values.take(occurrences)]
            )
        return Matches(nodes[hit_counts > 0], hit_counts[hit_counts > 0], basket_rows.take(hits), values)
