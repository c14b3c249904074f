"""Derives from the counts of single items at which threshold an empty result would have an itemset."""

lazy import pyarrow as pa

from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.mining.support_counting import count_itemsets
from toivonen_sql.utilities.numpy_arrays import to_list_array, to_numpy

# Counting a million items would take longer than mining did.
_MAX_COUNTED_ITEMS = 1000


def suggest_threshold(context: MiningContext, baskets: BasketStore) -> tuple[int, float]:
    """Return the values of Report.suggested_count and Report.suggested_support."""
    session, constraints, occurrences = context.session, context.constraints, baskets.item_counts
    item_ids = to_list_array(to_numpy(occurrences["item"])[None])
    tables = {
        "item_counts": pa.table(
            {"segment": occurrences["segment"], "items": item_ids, "count": occurrences["occurrence_count"]}
        ),
        "segments": context.dictionary.segment_rows,
    }
    arguments = {
        "included_items": list(constraints.include),
        "excluded_items": list(constraints.exclude),
        "by_support": bool(constraints.min_support),
    }
    if constraints.allows_any_item:
        # Occurrences are only upper bounds, since a basket may repeat an item.
        candidates = session.fetch_table(
            "results/top_item_candidates", row_limit=_MAX_COUNTED_ITEMS, **tables, **arguments
        )
        tables["item_counts"] = count_itemsets(context, baskets, candidates)
    bounds = session.fetch_table(
        "results/count_bound", min_length=constraints.min_length, **tables, **arguments
    )
    return (bounds["count"][0].as_py(), bounds["support"][0].as_py()) if len(bounds) else (0, 0.0)
