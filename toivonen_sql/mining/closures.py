"""Derives the closed or maximal itemsets from the counts of the frequent generators and their border.

The closure of a generator is that generator with the items that it implies: those in all of its baskets.
"""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.mining.hashed_itemsets import create_hashed_itemsets
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import add_row_index

# The joins of the generators to their subsets must not spill under the default memory limit.
_BYTES_PER_CANDIDATE = 4_000


def find_closures(context: MiningContext, encoding: ItemEncoding, candidates: pa.Table) -> pa.Table:
    """Return (segment, items, count) for the itemsets of the kind `only`.

    `candidates` has the frequent rows of the candidate table, of which the accepted ones are the generators.
    """
    session, constraints = context.session, context.constraints
    is_generator, itemsets = candidates["is_accepted"], candidates.select(["segment", "items", "count"])
    if not len(itemsets):
        return itemsets

    with progress.time_step("closures", f"Finding the {constraints.only} itemsets"):
        session.reserve_memory(_BYTES_PER_CANDIDATE * len(itemsets))
        itemsets = itemsets.set_column(1, "items", encoding.encode_itemsets(itemsets))
        generators = add_row_index(itemsets.filter(is_generator), "itemset_index")
        table = create_hashed_itemsets(session, generators)
        with session.override_settings(preserve_insertion_order=False, **WRITTEN_JOIN_ORDER):
            session.create_table("generator_subsets", "condensed/generator_subsets", generators=table)
            session.create_table(
                "closures",
                "condensed/counted_closures",
                generators=table,
                non_generators=itemsets.filter(pc.invert(is_generator)),
            )
            for length in range(2, pc.max(pc.list_value_length(generators["items"])).as_py() + 1):
                session.insert_rows("closures", "condensed/inherited_closures", length=length)
            closures = session.fetch_table(
                "condensed/condensed_closures",
                generators=table,
                is_maximal=constraints.only == "maximal",
                max_length=constraints.max_length,
            )
    return encoding.decode_itemsets(closures)
