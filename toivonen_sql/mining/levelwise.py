"""Step 2: mines a sample level by level. Each level's candidates are a self-join of the previous level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.counting.counter import LocalSupportCounter
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.database.session import Session
from toivonen_sql.mining import limits
from toivonen_sql.mining.apriori_gen import join_siblings
from toivonen_sql.mining.context import MiningContext, expand_to_ranks
from toivonen_sql.mining.frequent_pairs import find_frequent_pairs
from toivonen_sql.utilities.arrow_arrays import add_row_index
from toivonen_sql.utilities.numpy_arrays import (
    Matrix,
    Vector,
    get_first_elements,
    to_arrow,
    to_arrow_table,
    to_list_array,
    to_numpy,
)

# From this many joined rows in one level, it pays to first search for a proof that the limit is exceeded.
_MIN_JOIN_SIZE_FOR_PROOF_SEARCH = 1_000_000
# The hash tables of a level must not spill under the default memory limit.
_BYTES_PER_ITEMSET = 400
# Counting takes about 100 bytes per candidate, so a larger level is counted in slices.
_CANDIDATES_PER_SCAN = 1 << 20

# Takes the itemsets of a level, as (ranks, count), and returns new thresholds for the segments.
type ThresholdUpdate = Callable[[pa.Table], Sequence[int]]


@dataclass(frozen=True)
class _Level:
    """Itemsets of one length. Those with the same prefix id differ only in their last item."""

    ranks: Matrix
    prefix_ids: Vector
    counts: Vector
    # By prefix id.
    prefix_counts: Vector

    def select_itemsets(self, is_selected: Vector) -> _Level:
        indexes = np.flatnonzero(is_selected)
        ranks = self.ranks.take(indexes, axis=1)
        return _Level(ranks, self.prefix_ids.take(indexes), self.counts.take(indexes), self.prefix_counts)

    def keep_itemsets(self, is_kept: Vector, rejected: list[pa.Table] | None) -> _Level:
        """Like `select_itemsets`, but append the others to `rejected`, unless they are pairs."""
        if rejected is not None and len(self.ranks) > 2:
            rejected.append(self.select_itemsets(~is_kept).to_table())
        return self.select_itemsets(is_kept)

    def mark_frequent(self, min_counts: Vector) -> Vector:
        return np.asarray(self.counts >= min_counts.take(self.ranks[0]))

    def to_table(self) -> pa.Table:
        return pa.table({"ranks": to_list_array(self.ranks), "count": to_arrow(self.counts)})


def mine_levels(
    context: MiningContext,
    sample: LocalBasketStore,
    encoding: ItemEncoding,
    segment_min_counts: Sequence[int],
    update_thresholds: ThresholdUpdate | None = None,
    rejected: list[pa.Table] | None = None,
    non_generators: list[pa.Table] | None = None,
) -> pa.Table:
    """Return (ranks, count) for the frequent itemsets of `sample`, or its generators.

    The other candidates of three or more items are appended to `rejected`. They include the negative border.
    Under `only`, the frequent candidates that are not generators are appended to `non_generators`.
    """
    session, counter = context.session, sample.create_counter(encoding)
    min_counts = expand_to_ranks(encoding, segment_min_counts)
    ranks, partner_ranks, counts = map(
        to_numpy, find_frequent_pairs(context, encoding, counter, min_counts).columns
    )
    is_item, item_counts = ranks == partner_ranks, np.zeros(encoding.rank_count, np.int64)
    item_counts[ranks[is_item]] = counts[is_item]
    levels = [_Level(ranks[None], ranks, counts, item_counts).select_itemsets(is_item)]
    level = _Level(np.stack([ranks, partner_ranks]), ranks, counts, item_counts).select_itemsets(~is_item)
    # Under `only`, subsets of a frequent itemset need not be generators, so a long one proves nothing.
    may_search_proof = not (context.constraints.only or update_thresholds)

    while True:
        session.reserve_memory(_BYTES_PER_ITEMSET * len(level.counts))
        if context.constraints.only:
            is_generator = _mark_generators(session, level, levels[-1])
            if non_generators is not None:
                non_generators.append(level.select_itemsets(~is_generator).to_table())
            level = level.keep_itemsets(is_generator, rejected)
        levels.append(level)
        if rejected and sum(map(len, rejected)) > limits.get_candidate_limit(context):
            limits.check_candidate_count(
                context, encoding, get_first_elements(pa.concat_tables(rejected)["ranks"])
            )
        if update_thresholds:
            itemsets = pa.concat_tables(map(_Level.to_table, levels))
            min_counts = expand_to_ranks(encoding, update_thresholds(itemsets))
            levels = [level.select_itemsets(level.mark_frequent(min_counts)) for level in levels]
        limits.check_itemset_count(context, encoding, np.concatenate([level.ranks[0] for level in levels]))

        sibling_counts = np.bincount(levels[-1].prefix_ids)
        join_size = sibling_counts @ (sibling_counts - 1) // 2
        if not (join_size and context.constraints.allows_length(len(levels) + 1)):
            return pa.concat_tables(map(_Level.to_table, levels))
        if join_size > _MIN_JOIN_SIZE_FOR_PROOF_SEARCH and may_search_proof:
            siblings = levels[-1].select_itemsets(levels[-1].prefix_ids == sibling_counts.argmax()).ranks
            limits.search_long_itemset(context, encoding, counter, siblings, min_counts[siblings[0, 0]])
        level = _count_next_level(context, encoding, counter, levels[-1], levels[1], min_counts, rejected)


def _count_next_level(
    context: MiningContext,
    encoding: ItemEncoding,
    counter: LocalSupportCounter,
    level: _Level,
    pairs: _Level,
    min_counts: Vector,
    rejected: list[pa.Table] | None,
) -> _Level:
    """Return the frequent itemsets that are one item longer than those of `level`."""
    frequent_itemsets = to_arrow_table(
        prefix_id=level.prefix_ids,
        last_rank=level.ranks[-1],
        count=level.counts,
        prefix_count=level.prefix_counts.take(level.prefix_ids),
    )
    joined = join_siblings(context, encoding, frequent_itemsets, pairs.ranks)
    parts = []
    for start in range(0, max(1, len(joined)), _CANDIDATES_PER_SCAN):
        prefix_ids, last_ranks, counts = map(to_numpy, joined.slice(start, _CANDIDATES_PER_SCAN).columns)
        candidates, counts = np.vstack([level.ranks.take(prefix_ids, axis=1), last_ranks]), counts.copy()
        if len(unknown := np.flatnonzero(counts == 0)):
            [counts[unknown]] = counter.count_matrices([candidates.take(unknown, axis=1)])
        counted = _Level(candidates, prefix_ids, counts, level.counts)
        frequent = counted.keep_itemsets(counted.mark_frequent(min_counts), rejected)
        parts.append((frequent.ranks, frequent.prefix_ids, frequent.counts))
    ranks, prefix_ids, counts = map(np.hstack, zip(*parts, strict=True))
    return _Level(ranks, prefix_ids, counts, level.counts)


def _mark_generators(session: Session, level: _Level, previous_level: _Level) -> Vector:
    non_generators = session.fetch_table(
        "condensed/non_generators",
        checked_itemsets=add_row_index(level.to_table(), "itemset_id"),
        known_itemsets=previous_level.to_table(),
    )
    is_generator = np.ones(len(level.counts), np.bool_)
    is_generator[to_numpy(non_generators["itemset_id"])] = False
    return is_generator
