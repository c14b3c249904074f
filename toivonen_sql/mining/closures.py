"""Derives the closed or maximal itemsets from the frequent generators.

A generator inherits most of its closure from its subsets, so only a few of its extensions are counted.
"""

from collections.abc import Sequence
from dataclasses import replace

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.counting.counter import SupportCounter
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER, Session
from toivonen_sql.mining.context import MiningContext, expand_to_ranks
from toivonen_sql.mining.frequent_pairs import find_frequent_pairs
from toivonen_sql.mining.hashed_itemsets import create_hashed_itemsets
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import add_row_index
from toivonen_sql.utilities.numpy_arrays import Vector, get_first_elements, split_by_cost, to_arrow, to_numpy

_EXTENSIONS_PER_BATCH = 1 << 23
# The joins of the generators to their subsets must not spill under the default memory limit.
_BYTES_PER_GENERATOR = 4_000


def find_closures(
    context: MiningContext, baskets: BasketStore, generators: pa.Table, min_counts: Sequence[int]
) -> pa.Table:
    """Return (segment, items, count) for the itemsets of the kind `only`, from all frequent `generators`."""
    if not len(generators):
        return generators
    session, constraints = context.session, context.constraints
    encoding = context.rank_items(baskets, min_counts)
    counter = baskets.create_counter(encoding)
    rank_lists = encoding.encode_itemsets(generators)
    lengths = to_numpy(pc.list_value_length(rank_lists))

    with progress.time_step("closures", f"Finding the {constraints.only} itemsets"):
        # An extension may be longer than `max_length`, so all pairs are needed.
        unlimited = replace(context, constraints=replace(constraints, max_length=None))
        pair_counts = find_frequent_pairs(unlimited, encoding, counter, expand_to_ranks(encoding, min_counts))
        session.reserve_memory(_BYTES_PER_GENERATOR * len(generators))
        table = create_hashed_itemsets(
            session, add_row_index(generators.set_column(1, "items", rank_lists), "itemset_index")
        )
        session.create_table("generator_subsets", "condensed/generator_subsets", generators=table)
        session.create_table("closures", "condensed/item_closures", generators=table, pair_counts=pair_counts)

        # A generator has at most as many extensions as its first item has partners.
        partner_counts = np.bincount(
            np.concatenate([to_numpy(pair_counts[name]) for name in ("rank", "partner_rank")])
        )
        implied_items = _find_implied_items(
            session, counter, table, partner_counts.take(get_first_elements(rank_lists))
        )
        implying_lengths = lengths.take(to_numpy(implied_items["generator_id"]))
        for length in range(2, lengths.max() + 1):
            session.insert_rows(
                "closures",
                "condensed/closures",
                implied_items=implied_items.filter(to_arrow(implying_lengths == length)),
                length=length,
            )
        with session.override_settings(**WRITTEN_JOIN_ORDER):
            closures = session.fetch_table(
                "condensed/condensed_closures",
                generators=table,
                is_maximal=constraints.only == "maximal",
                max_length=constraints.max_length,
            )
    return encoding.decode_itemsets(closures)


def _find_implied_items(
    session: Session, counter: SupportCounter, generators: str, max_extension_counts: Vector
) -> pa.Table:
    """Return (generator_id, added_rank) for the extensions that have the count of their generator."""
    parts = []
    for batch in split_by_cost(max_extension_counts / _EXTENSIONS_PER_BATCH):
        with session.override_settings(**WRITTEN_JOIN_ORDER):
            extensions = session.fetch_table(
                "condensed/generator_extensions",
                generators=generators,
                first_id=batch.start,
                last_id=batch.stop - 1,
            )
        is_implied = counter.count_itemsets(extensions["ranks"]) == to_numpy(extensions["count"])
        parts.append(extensions.select(["generator_id", "added_rank"]).filter(to_arrow(is_implied)))
    return pa.concat_tables(parts)
