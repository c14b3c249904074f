"""Reduces baskets to their distinct items. A source may repeat an item, or spell it in several ways."""

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.utilities.arrow_arrays import build_list_array, filter_list_values, split_list_array
from toivonen_sql.utilities.numpy_arrays import (
    get_list_indexes,
    mark_run_starts,
    sort_pairs,
    sum_preceding,
    to_arrow,
    to_numpy,
)


def select_distinct_items(lists: pa.ListArray) -> pa.ListArray:
    """Return each list of ids in ascending order, without nulls and repeats."""
    offsets, ids = split_list_array(lists)
    if ids.null_count:
        offsets, ids = split_list_array(filter_list_values(offsets, ids, ids.is_valid()))
    list_indexes, distinct_ids = sort_pairs(
        get_list_indexes(to_numpy(offsets)), to_numpy(ids), deduplicate=True
    )
    lengths = np.bincount(list_indexes, minlength=len(lists))
    return build_list_array(to_arrow(sum_preceding(lengths)), to_arrow(distinct_ids))


def sum_item_values(lists: pa.ListArray, value_lists: pa.ListArray) -> pa.ListArray:
    """Return the total of `value_lists` for each element of select_distinct_items(`lists`)."""
    is_valid = lists.flatten().is_valid()
    list_indexes, ids, values = (
        to_numpy(column.filter(is_valid))
        for column in (lists.value_parent_indices(), lists.flatten(), value_lists.flatten())
    )
    keys = list_indexes << 32 | ids
    order = keys.argsort()
    starts = np.flatnonzero(mark_run_starts(keys.take(order)))
    lengths = np.bincount(list_indexes.take(starts), minlength=len(lists))
    sums = np.add.reduceat(values.take(order), starts)
    return build_list_array(to_arrow(sum_preceding(lengths)), to_arrow(sums))
