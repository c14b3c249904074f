"""Mines with the measures of the matching baskets, and applies `min_customer_count`.

A subset has at least the customers of an itemset, so the itemsets that pass are still downward closed.
"""

from dataclasses import replace

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.condensed import select_condensed_result
from toivonen_sql.mining.context import create_context
from toivonen_sql.mining.matching import add_match_columns
from toivonen_sql.mining.pipeline import mine_dataset
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.mining.top_k import fetch_kth_counts
from toivonen_sql.options import ItemsetConstraints, SamplingOptions
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow, to_numpy

_TOP_K_GROWTH = 4


def mine_with_matches(
    session: Session,
    dataset: Dataset[BasketStore],
    constraints: ItemsetConstraints,
    sampling: SamplingOptions,
) -> ResultData:
    min_customer_count, only = constraints.min_customer_count, constraints.only
    if min_customer_count and not dataset.metadata.input_options.customer:
        raise OptionError(
            f"`min_customer_count` ({min_customer_count}) requires `customer`, the column that says whose "
            "basket it is.",
            "min_customer_count",
            "customer",
        )
    if min_customer_count and only and (only == "maximal" or constraints.top_k):
        # Which itemsets those are depends on the others that pass.
        return select_condensed_result(
            session, mine_with_matches(session, dataset, replace(constraints, only=None), sampling), only
        )
    if min_customer_count and constraints.top_k:
        return _mine_top_k(session, dataset, constraints, sampling)
    return _apply_matches(dataset, mine_dataset(session, dataset, constraints, sampling))


def _apply_matches(dataset: Dataset[BasketStore], data: ResultData) -> ResultData:
    itemsets = add_match_columns(dataset, data.itemsets)
    data = replace(
        data, itemsets=itemsets, statistics=replace(data.statistics, seconds=progress.get_step_durations())
    )
    if min_customer_count := data.constraints.min_customer_count:
        return _keep_itemsets(data, to_numpy(itemsets["customer_count"]) >= min_customer_count)
    return data


def _mine_top_k(
    session: Session,
    dataset: Dataset[BasketStore],
    constraints: ItemsetConstraints,
    sampling: SamplingOptions,
) -> ResultData:
    """Mine more and more itemsets, until each segment has `top_k` with enough customers, or no more."""
    context, top_k = create_context(session, dataset.metadata.dictionary, constraints), constraints.top_k or 1
    while True:
        data = _apply_matches(
            dataset, mine_dataset(session, dataset, replace(constraints, top_k=top_k), sampling)
        )
        min_counts = data.dictionary.segments["min_count"].to_pylist()
        kth_counts = fetch_kth_counts(context, data.itemsets, min_counts)
        if all(
            segment in kth_counts or min_counts[segment] <= bound
            for segment, bound in enumerate(context.min_counts)
        ):
            break
        top_k *= _TOP_K_GROWTH
    thresholds = np.array(
        [kth_counts.get(segment, count) for segment, count in enumerate(min_counts)], np.int64
    )
    data = _keep_itemsets(
        data, to_numpy(data.itemsets["count"]) >= thresholds.take(to_numpy(data.itemsets["segment"]))
    )
    segments = data.dictionary.segments.drop_columns("min_count").append_column(
        "min_count", to_arrow(thresholds)
    )
    return replace(
        data,
        dictionary=replace(data.dictionary, segments=segments),
        constraints=replace(data.constraints, top_k=constraints.top_k),
        statistics=replace(data.statistics, min_count=min(thresholds.tolist(), default=1)),
    )


def _keep_itemsets(data: ResultData, is_kept: Vector) -> ResultData:
    """The other itemsets were candidates, and are listed as such."""
    others = data.itemsets.filter(to_arrow(~is_kept)).select(["segment", "items", "count"])
    others = others.append_column("is_border", to_arrow(np.zeros(len(others), np.bool_)))
    other_candidates = pa.concat_tables([data.other_candidates, others.cast(data.other_candidates.schema)])
    return replace(data, itemsets=data.itemsets.filter(to_arrow(is_kept)), other_candidates=other_candidates)
