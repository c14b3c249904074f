"""Derives the closed or maximal itemsets from the frequent generators, by counting their extensions."""

from collections.abc import Sequence
from dataclasses import replace

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.counting.counter import SupportCounter
from toivonen_sql.database.session import Session
from toivonen_sql.mining.context import MiningContext, expand_to_ranks
from toivonen_sql.mining.frequent_pairs import find_frequent_pairs
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array
from toivonen_sql.utilities.numpy_arrays import get_first_elements, split_by_cost, to_arrow, to_numpy

_EXTENSIONS_PER_BATCH = 1 << 22
_PREFIX_LENGTH = 3


def find_closures(
    context: MiningContext, baskets: BasketStore, generators: pa.Table, min_counts: Sequence[int]
) -> pa.Table:
    """Return (segment, items, count) for the itemsets of the kind `only`, from all frequent `generators`."""
    if not len(generators):
        return generators
    session, constraints = context.session, context.constraints
    encoding = context.rank_items(baskets, min_counts)
    counter = baskets.create_counter(encoding)
    counts = generators["count"]
    all_generators = pa.table({"ranks": encoding.encode_itemsets(generators), "count": counts})
    if constraints.only == "maximal":
        thresholds = build_integer_array(min_counts).take(generators["segment"])
        generators = session.fetch_table(
            "condensed/maximal_generators",
            generators=all_generators.append_column("required_count", thresholds),
        )
    else:
        generators = all_generators.append_column("required_count", counts)

    with progress.time_step("closures", f"Finding the {constraints.only} itemsets"):
        # An extension may be longer than `max_length`, so all pairs are needed.
        unlimited = replace(context, constraints=replace(constraints, max_length=None))
        pair_counts = find_frequent_pairs(unlimited, encoding, counter, expand_to_ranks(encoding, min_counts))
        # A generator has at most as many extensions as its first item has partners.
        partner_counts = np.bincount(
            np.concatenate([to_numpy(pair_counts[name]) for name in ("rank", "partner_rank")])
        )
        extension_counts = partner_counts.take(get_first_elements(generators["ranks"]))
        batches = split_by_cost(extension_counts / _EXTENSIONS_PER_BATCH)
        closures = pa.concat_tables(
            _close_generators(session, counter, generators[batch], all_generators, pair_counts)
            for batch in batches
        )
        closures = session.fetch_table(
            "condensed/distinct_itemsets", closures=closures, max_length=constraints.max_length
        )
    return encoding.decode_itemsets(closures)


def _close_generators(
    session: Session,
    counter: SupportCounter,
    generators: pa.Table,
    all_generators: pa.Table,
    pair_counts: pa.Table,
) -> pa.Table:
    generators = add_row_index(generators, "generator_id")
    prefixes = session.fetch_table(
        "condensed/generator_prefixes",
        generators=generators,
        all_generators=all_generators,
        prefix_length=_PREFIX_LENGTH,
    )
    prefixes = add_row_index(prefixes, "prefix_id")
    bounds = session.fetch_table("condensed/prefix_extensions", prefixes=prefixes, pair_counts=pair_counts)
    bounds = bounds.drop_columns("ranks").append_column(
        "count", to_arrow(counter.count_itemsets(bounds["ranks"]))
    )

    extensions = session.fetch_table(
        "condensed/generator_extensions", generators=generators, prefixes=prefixes, prefix_extensions=bounds
    )
    counts = to_numpy(extensions["count"]).copy()
    counts[counts == 0] = counter.count_itemsets(extensions["ranks"].drop_null())
    required_counts = to_numpy(generators["required_count"]).take(to_numpy(extensions["generator_id"]))
    extension_counts = extensions.select(["generator_id", "added_rank"]).append_column(
        "count", to_arrow(counts)
    )
    extension_counts = extension_counts.filter(to_arrow(counts >= required_counts))
    return session.fetch_table("condensed/closures", generators=generators, extension_counts=extension_counts)
