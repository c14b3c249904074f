"""Gives each itemset a hash, by which SQL finds its subsets with a join on one integer."""

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import ToivonenError
from toivonen_sql.utilities.numpy_arrays import mark_run_starts, to_numpy


def create_hashed_itemsets(session: Session, itemsets: pa.Table) -> str:
    """Create a table of `itemsets`(itemset_index, segment, items, ...) with hashes, and return its name."""
    session.create_table("hashed_itemsets", "rules/hashed_itemsets", itemsets=itemsets)
    # Every subset of an itemset is stored, so a join on unique hashes is exact.
    hashes = session.fetch_table("rules/itemset_hashes")
    if not mark_run_starts(np.sort(to_numpy(hashes[0]))).all():
        raise ToivonenError(
            "Two itemsets have the same 64-bit hash. Mine again with any item in `exclude`, "
            "or with a higher `min_support`.",
            "exclude",
            "min_support",
        )
    return "hashed_itemsets"
