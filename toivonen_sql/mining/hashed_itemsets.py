"""Gives each itemset a hash, by which SQL finds its subsets with a join on one integer."""

from toivonen_sql.database.session import Session
from toivonen_sql.errors import ToivonenError
from toivonen_sql.mining.result_data import ResultData


def create_hashed_itemsets(session: Session, data: ResultData) -> str:
    """Create a table of the itemsets of `data` with hashes, and return its name."""
    session.create_table("hashed_itemsets", "rules/hashed_itemsets", itemsets=data.itemset_rows)
    if not session.fetch_scalar("rules/has_unique_hashes"):
        raise ToivonenError(
            "Two itemsets have the same 64-bit hash. Mine again with any item in `exclude`, "
            "or with a higher `min_support`.",
            "exclude",
            "min_support",
        )
    return "hashed_itemsets"
