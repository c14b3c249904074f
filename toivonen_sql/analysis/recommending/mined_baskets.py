"""Recognizes the baskets that a result was mined from. A result stores no basket, so counts identify them."""

lazy import pyarrow.compute as pc

from toivonen_sql.analysis.comparison_dataset import ComparisonDataset
from toivonen_sql.mining.context import create_context
from toivonen_sql.mining.support_counting import count_itemsets


def has_mined_baskets(comparison: ComparisonDataset) -> bool:
    """Return whether each segment that the source shares with the result has its size, items and counts."""
    session, data, baskets = comparison.session, comparison.data, comparison.dataset.baskets
    mined_sizes = data.dictionary.segments["basket_count"].to_pylist()
    sizes = zip(comparison.source_segment_sizes, mined_sizes, strict=True)
    if any(size not in (0, mined_size) for size, mined_size in sizes):
        return False

    is_in_shared_segment = comparison.result_segment_ids.take(baskets.item_counts["segment"]).is_valid()
    if comparison.result_item_ids.take(baskets.item_counts["item"].filter(is_in_shared_segment)).null_count:
        return False

    matched_itemsets = comparison.create_matched_itemsets()
    itemsets = session.fetch_table("verification/source_itemsets", matched_itemsets=matched_itemsets)
    session.drop_tables(matched_itemsets)
    shared_itemset_count = len(comparison.source_segment_ids.take(data.itemsets["segment"]).drop_null())
    if not 0 < len(itemsets) == shared_itemset_count:
        return False
    context = create_context(session, comparison.dictionary, data.constraints)
    counts = count_itemsets(context, baskets, itemsets)["count"]
    return bool(pc.all(pc.equal(counts, data.itemsets["count"].take(itemsets["itemset_index"]))).as_py())
