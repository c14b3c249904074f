"""Adds to itemsets what only their matching baskets tell: distinct customers, and actual values."""

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.match_totals import MATCH_TOTAL_SCHEMA, MatchTotals
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.counting.matches import ItemsetTrie
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import build_list_array, combine_chunks, split_list_array
from toivonen_sql.utilities.numpy_arrays import to_arrow, to_numpy

MATCH_COLUMNS = ("customer_count", "matched_values")


def add_match_columns(dataset: Dataset[BasketStore], itemsets: pa.Table) -> pa.Table:
    """Append to `itemsets` its customer_count, under `customer`, and matched_values, under `value`.

    `matched_values` has each item's total value in the baskets that contain the whole itemset.
    """
    options, item_counts = dataset.metadata.input_options, dataset.baskets.item_counts
    if not (options.customer or options.value):
        return itemsets
    offsets, item_ids = split_list_array(combine_chunks(itemsets["items"]))
    customer_counts, values = np.zeros(len(itemsets), np.int64), np.zeros(len(item_ids))
    if len(itemsets):
        with progress.time_step("matches", "Finding the matching baskets"):
            item_count = len(dataset.metadata.dictionary.items)
            weights = np.bincount(
                to_numpy(item_counts["item"]), to_numpy(item_counts["occurrence_count"]), item_count
            )
            trie = ItemsetTrie(itemsets, weights)
            request = MatchTotals(trie, bool(options.customer), bool(options.value))
            rows = dataset.baskets.sum_partitions(
                request.sum_baskets, MATCH_TOTAL_SCHEMA, is_by_customer=request.has_customers
            )
        totals = np.zeros(request.offsets[-1])
        totals[to_numpy(rows["total_index"])] = to_numpy(rows["total"])
        first_totals = request.offsets.take(trie.nodes)
        customer_counts = totals.take(first_totals).astype(np.int64)
        for indexes, positions in trie.positions if options.value else ():
            total_indexes = first_totals.take(indexes) + np.arange(1, len(positions) + 1)[:, None]
            values[to_numpy(offsets).take(indexes) + positions] = totals.take(total_indexes)
    if options.customer:
        itemsets = itemsets.append_column("customer_count", to_arrow(customer_counts))
    if options.value:
        itemsets = itemsets.append_column("matched_values", build_list_array(offsets, to_arrow(values)))
    return itemsets
