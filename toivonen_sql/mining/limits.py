"""Raises ExplosionError as early as it can be known that a result exceeds `max_itemsets`."""

import math

lazy import numpy as np
lazy import pyarrow.compute as pc

from toivonen_sql.counting.counter import LocalSupportCounter
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.errors import ExplosionError
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.utilities.numpy_arrays import Matrix, Vector

# Most candidates prove infrequent, so several are allowed for each itemset.
_CANDIDATES_PER_ITEMSET = 4
_MIN_CANDIDATE_LIMIT = 1_000_000
# The greedy search counts once per item, so it is not attempted if a proof needs a longer itemset.
_MAX_PROOF_LENGTH = 80


def get_candidate_limit(context: MiningContext) -> int:
    return min(2**60, max(_MIN_CANDIDATE_LIMIT, _CANDIDATES_PER_ITEMSET * context.constraints.max_itemsets))


def check_candidate_count(context: MiningContext, encoding: ItemEncoding, ranks: Vector) -> None:
    """`ranks` has one item of each candidate."""
    if len(ranks) > (limit := get_candidate_limit(context)):
        raise _build_error(
            context, encoding, ranks, f"More than {limit:,} candidate itemsets would have to be counted"
        )


def check_itemset_count(context: MiningContext, encoding: ItemEncoding, ranks: Vector) -> None:
    """`ranks` has one item of each frequent itemset."""
    if len(ranks) > context.constraints.max_itemsets:
        raise _build_itemset_error(context, encoding, ranks)


def search_long_itemset(
    context: MiningContext,
    encoding: ItemEncoding,
    counter: LocalSupportCounter,
    siblings: Matrix,
    min_count: int,
) -> None:
    """Greedily merge `siblings`, frequent itemsets that differ only in their last item.

    All subsets of a frequent itemset are frequent, so one long itemset proves that the limit is exceeded.
    """
    proof_length = _find_proof_length(context)
    counts = None
    while proof_length and siblings.shape[1] > 1 and len(siblings) - 1 + siblings.shape[1] >= proof_length:
        best = 0 if counts is None else int(counts.argmax())
        other_ranks = np.delete(siblings[-1], best)
        candidates = np.vstack([np.repeat(siblings[:, [best]], len(other_ranks), axis=1), other_ranks])
        [counts] = counter.count_matrices([candidates])
        siblings, counts = candidates[:, counts >= min_count], counts[counts >= min_count]
        if len(counts) and len(siblings) >= proof_length:
            raise _build_itemset_error(context, encoding, siblings[0])


def _find_proof_length(context: MiningContext) -> int | None:
    """Return the length from which the subsets of a single itemset exceed `max_itemsets`."""
    constraints, hierarchy = context.constraints, context.dictionary.hierarchy
    # An itemset may contain items with their ancestors. Its items of one level are a valid itemset.
    level_count = 1 if hierarchy is None else pc.max(hierarchy["level"]).as_py() + 1
    for length in range(1, _MAX_PROOF_LENGTH // level_count):
        sizes = filter(constraints.allows_length, range(1, length + 1))
        if sum(math.comb(length, size) for size in sizes) > constraints.max_itemsets:
            return length * level_count
    return None


def _build_itemset_error(context: MiningContext, encoding: ItemEncoding, ranks: Vector) -> ExplosionError:
    kind = "generators" if context.constraints.only else "itemsets"
    return _build_error(
        context, encoding, ranks, f"More than {context.constraints.max_itemsets:,} {kind} are frequent"
    )


def _build_error(context: MiningContext, encoding: ItemEncoding, ranks: Vector, cause: str) -> ExplosionError:
    segment = int(np.bincount(encoding.segments.take(ranks)).argmax())
    row = context.dictionary.segments.slice(segment, 1).to_pylist()[0]
    basket_count = row.pop("basket_count")
    remedies = {"min_support": "increase `min_support`", "max_length": "set a lower `max_length`"}
    if row:
        cause += (
            f", most of them in the segment {', '.join(map(repr, row.values()))} (baskets: {basket_count:,})"
        )
        remedies = {"min_count": "set `min_count`, which protects small segments"} | remedies
    if not (context.constraints.only or context.constraints.top_k or context.has_hierarchy):
        remedies["only"] = "for closed or maximal itemsets, set `only`"
    return ExplosionError(
        f"{cause}. To reduce them, {'; or '.join(remedies.values())}. "
        f"To allow more, increase `max_itemsets` from {context.constraints.max_itemsets:,}.",
        *remedies,
        "max_itemsets",
    )
