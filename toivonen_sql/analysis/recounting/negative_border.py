"""Rebuilds a result's candidate table. Its negative border follows from the stored candidates."""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import ExplosionError
from toivonen_sql.mining.candidates import CandidateTable
from toivonen_sql.mining.context import MiningContext, create_context
from toivonen_sql.mining.limits import get_candidate_limit
from toivonen_sql.mining.result_data import ResultData


def list_candidates(data: ResultData) -> pa.Table:
    """Return the stored candidates, and the rest of their negative border, which has no counts."""
    data.require_all_itemsets("candidates")
    with open_session(data.resources) as session:
        context = create_context(session, data.dictionary, data.constraints)
        stored_candidates = fetch_stored_candidates(session, data)
        long_border = find_long_border(context, stored_candidates)
        limit = get_candidate_limit(context)
        border_size = session.create_table(
            "unstored_border",
            "results/unstored_border",
            stored_candidates=stored_candidates,
            long_border=long_border,
            items=data.dictionary.item_rows,
            segments=data.dictionary.segment_rows,
            ancestors=context.ancestors,
            has_pairs=context.constraints.allows_length(2),
            excluded_items=list(context.constraints.exclude),
            row_limit=limit + 1,
        )
        if border_size > limit:
            raise ExplosionError(
                f"The negative border has more than {limit:,} itemsets, which is too many to list. "
                "Mine again with a higher `min_support` or a higher `max_itemsets`.",
                "min_support",
                "max_itemsets",
            )
        table = session.fetch_table("results/all_candidates", stored_candidates=stored_candidates)
    return data.prepend_segment_keys(table.set_column(1, "items", data.decode_items(table["items"])))


def fetch_stored_candidates(session: Session, data: ResultData) -> pa.Table:
    """Return (segment, items, count, is_border, is_in_result)."""
    return session.fetch_table(
        "results/stored_candidates", itemsets=data.itemsets, other_candidates=data.other_candidates
    )


def find_long_border(context: MiningContext, stored_candidates: pa.Table) -> pa.Table:
    """Return (segment, items) for the negative border of `stored_candidates`, from three items up."""
    itemsets = stored_candidates.filter(pc.invert(stored_candidates["is_border"]))
    item_counts = context.session.fetch_table("results/singleton_counts", itemsets=itemsets)
    segment_sizes = context.dictionary.segments["basket_count"].to_pylist()
    encoding = context.rank_counted_items(item_counts, segment_sizes, None, itemsets)
    rows = CandidateTable.from_item_ids(context, encoding, itemsets).fetch_candidates()
    return rows.filter(rows["is_border"]).select(["segment", "items"])
