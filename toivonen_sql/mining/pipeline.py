"""Mines a dataset under its constraints, and assembles the result data."""

from collections.abc import Sequence
from dataclasses import replace

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.mining.closures import find_closures
from toivonen_sql.mining.condensed import select_condensed_result
from toivonen_sql.mining.context import MiningContext, create_context
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.mining.statistics import Report
from toivonen_sql.mining.support_counting import count_itemsets
from toivonen_sql.mining.threshold_suggestion import suggest_threshold
from toivonen_sql.mining.toivonen import ToivonenMiner
from toivonen_sql.mining.top_k import mine_top_k
from toivonen_sql.options import ItemsetConstraints, SamplingOptions
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    combine_chunks,
    filter_list_values,
    split_list_array,
)
from toivonen_sql.utilities.numpy_arrays import sort_lexically, split_by_length, to_arrow, to_numpy
from toivonen_sql.utilities.parallel import map_in_parallel

_ITEMSET_COLUMNS = ["segment", "items", "count"]


def mine_dataset(
    session: Session,
    dataset: Dataset[BasketStore],
    constraints: ItemsetConstraints,
    sampling: SamplingOptions,
) -> ResultData:
    metadata = dataset.metadata
    if constraints.only and not _can_mine_generators(
        constraints, has_hierarchy=metadata.dictionary.hierarchy is not None
    ):
        data = mine_dataset(session, dataset, replace(constraints, only=None), sampling)
        return select_condensed_result(session, data, constraints.only)

    context = create_context(session, metadata.dictionary, constraints, warns=True)
    statistics = Report(
        baskets=sum(dataset.baskets.segment_sizes),
        items=len(metadata.dictionary.items),
        rows_without_id=metadata.rows_without_id,
        inference=metadata.inference,
        rows_without_item=metadata.rows_without_item,
        long_baskets=metadata.long_baskets,
        seed=sampling.seed,
    )
    # A basket without an included item contains no requested itemset.
    included_items = context.constraints.include
    baskets = dataset.baskets.filter_by_items(included_items) if included_items else dataset.baskets
    miner = ToivonenMiner(_extend_max_length(context), baskets, sampling, statistics)
    if constraints.top_k:
        candidates, min_counts = mine_top_k(miner)
    else:
        min_counts = context.min_counts
        candidates = miner.mine_candidates(min_counts)

    if constraints.only:
        itemsets = _select_condensed_itemsets(context, baskets, candidates, min_counts)
        other_candidates = candidates.drop_columns("is_accepted")[:0]
    else:
        itemsets, other_candidates = _split_candidates(context, dataset.baskets, candidates, min_counts)
    with progress.time_step("results", "Sorting the itemsets"):
        itemsets = _sort_itemsets(itemsets, session.thread_count)
    if not pc.any(itemsets["is_output"]).as_py():
        statistics.suggested_count, statistics.suggested_support = suggest_threshold(context, dataset.baskets)

    statistics.min_count, statistics.seconds = min(min_counts, default=1), progress.get_step_durations()
    segments = metadata.dictionary.segments.append_column("min_count", build_integer_array(min_counts))
    dictionary = replace(metadata.dictionary, segments=segments)
    return ResultData(
        dictionary=dictionary,
        itemsets=itemsets,
        other_candidates=other_candidates,
        input_options=metadata.input_options,
        constraints=replace(
            constraints,
            include=dictionary.resolve_names(session, constraints.include),
            exclude=dictionary.resolve_names(session, constraints.exclude),
        ),
        statistics=statistics,
        input_files=metadata.input_files,
        product_files=metadata.product_files,
        resources=session.resources,
    )


def _can_mine_generators(constraints: ItemsetConstraints, *, has_hierarchy: bool) -> bool:
    """Return whether the itemsets of the kind `only` follow from the generators of the mined baskets."""
    if constraints.top_k:
        # The threshold is that of the top k among all itemsets.
        return False
    if constraints.only == "generators":
        # Filtering the baskets changes the counts of the subsets without an included item.
        return not constraints.include
    # A closure would contain items together with their ancestors.
    return not has_hierarchy


def _extend_max_length(context: MiningContext) -> MiningContext:
    """Whether an itemset of `max_length` items is closed or maximal depends on those with one more item."""
    constraints = context.constraints
    if constraints.only not in ("closed", "maximal") or constraints.max_length is None:
        return context
    return replace(context, constraints=replace(constraints, max_length=constraints.max_length + 1))


def _select_condensed_itemsets(
    context: MiningContext, baskets: BasketStore, candidates: pa.Table, min_counts: Sequence[int]
) -> pa.Table:
    if context.constraints.only == "generators":
        generators = candidates.filter(candidates["is_accepted"]).select(_ITEMSET_COLUMNS)
        # The search keeps an item that is in every basket, although the empty itemset has the same count.
        basket_counts = context.dictionary.segments["basket_count"].take(generators["segment"])
        itemsets = generators.filter(pc.less(generators["count"], basket_counts))
    else:
        thresholds = build_integer_array(min_counts).take(candidates["segment"])
        frequent_candidates = candidates.filter(pc.greater_equal(candidates["count"], thresholds))
        itemsets = find_closures(context, context.rank_items(baskets, min_counts), frequent_candidates)
    itemsets = _mark_output(
        itemsets.filter(to_arrow(context.mark_included(itemsets))), context.constraints.min_length
    )
    return itemsets.filter(itemsets["is_output"])


def _split_candidates(
    context: MiningContext, all_baskets: BasketStore, candidates: pa.Table, min_counts: Sequence[int]
) -> tuple[pa.Table, pa.Table]:
    """Return the tables `itemsets` and `other_candidates` of ResultData."""
    is_included = to_arrow(context.mark_included(candidates))
    thresholds = build_integer_array(min_counts).take(candidates["segment"])
    is_frequent = pc.and_kleene(candidates["is_accepted"], pc.greater_equal(candidates["count"], thresholds))
    is_requested = pc.and_(is_frequent, is_included)
    itemsets = candidates.select(_ITEMSET_COLUMNS)
    if pc.all(is_requested).as_py() is False:
        itemsets = itemsets.filter(is_requested)
    itemsets = _mark_output(itemsets, context.constraints.min_length)

    # A candidate without an included item was counted in only some of the baskets.
    counts = pc.if_else(is_included, candidates["count"], pa.nulls(len(candidates), pa.int64()))
    other_candidates = (
        candidates.drop_columns("is_accepted").set_column(2, "count", counts).filter(pc.invert(is_requested))
    )
    if included_items := context.constraints.include:
        # Rules need the counts of those subsets in all the baskets.
        offsets, item_ids = split_list_array(combine_chunks(itemsets["items"]))
        remainders = filter_list_values(
            offsets, item_ids, to_arrow(~np.isin(to_numpy(item_ids), included_items))
        )
        subsets = context.session.fetch_table(
            "results/subsets_without_included_items", remainders=itemsets.set_column(1, "items", remainders)
        )
        subsets = count_itemsets(context, all_baskets, subsets).append_column(
            "is_output", to_arrow(np.zeros(len(subsets), np.bool_))
        )
        itemsets = pa.concat_tables([itemsets, subsets.cast(itemsets.schema)])
    return itemsets, other_candidates


def _mark_output(itemsets: pa.Table, min_length: int) -> pa.Table:
    return itemsets.append_column(
        "is_output", to_arrow(to_numpy(pc.list_value_length(itemsets["items"])) >= min_length)
    )


def _sort_itemsets(itemsets: pa.Table, thread_count: int) -> pa.Table:
    """Order by segment, then by descending count, then by length, then by items."""
    segments, counts = to_numpy(itemsets["segment"]), to_numpy(itemsets["count"])
    groups = split_by_length(itemsets["items"])
    orders = map_in_parallel(lambda group: group[0].take(sort_lexically(group[1])), groups, thread_count)
    order = np.concatenate([np.empty(0, np.int64), *orders])
    inverted_counts = counts.take(order)
    np.subtract(counts.max(initial=0), inverted_counts, out=inverted_counts)
    order = order.take(sort_lexically([segments.take(order), inverted_counts]))
    # Copying the lists takes as long as sorting them.
    parts = map(to_arrow, np.array_split(order, thread_count))
    return pa.concat_tables(
        map_in_parallel(itemsets.combine_chunks().take, parts, thread_count)
    ).combine_chunks()
