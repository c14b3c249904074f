"""Selects the closed, maximal or generator itemsets of a result that has all frequent itemsets."""

from dataclasses import replace

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.hashed_itemsets import create_hashed_itemsets
from toivonen_sql.mining.result_data import ResultData


def select_condensed_result(session: Session, data: ResultData, kind: str) -> ResultData:
    return replace(
        data,
        itemsets=data.itemsets.take(find_condensed_indexes(session, data, kind)),
        other_candidates=data.other_candidates[:0],
        constraints=replace(data.constraints, only=kind),
    )


def find_condensed_indexes(session: Session, data: ResultData, kind: str) -> pa.ChunkedArray:
    """Return the ascending indexes of the output rows of `data.itemsets` that are of this `kind`."""
    itemsets = create_hashed_itemsets(session, data.itemset_rows)
    if kind == "generators":
        segments = data.dictionary.segment_rows
        return session.fetch_table("condensed/generator_indexes", itemsets=itemsets, segments=segments)[0]
    _check_supersets_known(session, data, itemsets, kind)
    rows = session.fetch_table("condensed/closed_indexes", itemsets=itemsets, is_maximal=kind == "maximal")
    return rows["itemset_index"]


def _check_supersets_known(session: Session, data: ResultData, itemsets: str, kind: str) -> None:
    if data.statistics.is_score:
        raise OptionError(f"After `score`, it is unknown which itemsets are {kind}. Mine that data instead.")
    constraints = data.constraints
    if not (max_length := constraints.max_length):
        return
    # A longer frequent itemset would have at least this many subsets of that length in the result.
    subset_count = max_length + (not constraints.include)
    if (
        session.fetch_scalar("condensed/max_itemset_count_at_length", itemsets=itemsets, length=max_length)
        >= subset_count
    ):
        is_direct = data.dictionary.hierarchy is None and not constraints.top_k
        advice = (
            f"with only={kind!r}" if is_direct else "without `max_length`, at a higher threshold if necessary"
        )
        raise OptionError(
            f"It is unknown which itemsets are {kind}: max_length={max_length} may hide their supersets. "
            f"Mine again {advice}.",
            "only" if is_direct else "max_length",
        )
