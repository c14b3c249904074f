"""Counts a result's itemsets in another source, and lists the baskets that contain an itemset."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.analysis.comparison_dataset import ComparisonDataset, open_comparison_dataset
from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.context import create_context
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.mining.support_counting import count_itemsets
from toivonen_sql.options import to_tuple
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array
from toivonen_sql.utilities.numpy_arrays import to_arrow, to_numpy


def score(data: ResultData, source: Any, options: Mapping[str, Any]) -> ResultData:
    """Return `data` with the counts, values and input options of `source`."""
    data.require_all_itemsets("score")
    with open_comparison_dataset(data, source, options, keep_ids=False, inherit_value=True) as comparison:
        comparison.require_baskets()
        comparison.warn_of_unknown_segments()
        session, metadata = comparison.session, comparison.dataset.metadata
        matched = comparison.create_matched_itemsets()
        context = create_context(session, comparison.dictionary, data.constraints)
        itemsets = session.fetch_table("verification/source_itemsets", matched_itemsets=matched)
        counts = np.zeros(len(data.itemsets), np.int64)
        source_counts = count_itemsets(context, comparison.dataset.baskets, itemsets)["count"]
        counts[to_numpy(itemsets["itemset_index"])] = to_numpy(source_counts)
        scored = data.itemsets.select(["segment", "items", "count", "is_output"]).set_column(
            2, "count", to_arrow(counts)
        )
        for field, column in zip(
            (matches := comparison.measure_matches(itemsets)).schema, matches.columns, strict=True
        ):
            scored = scored.append_column(field, column)
        return replace(
            data,
            dictionary=_build_scored_dictionary(comparison),
            itemsets=scored,
            other_candidates=data.other_candidates[:0],
            input_options=metadata.input_options,
            statistics=replace(
                data.statistics,
                baskets=sum(comparison.dataset.baskets.segment_sizes),
                rows_without_id=metadata.rows_without_id,
                inference=metadata.inference,
                rows_without_item=metadata.rows_without_item,
                long_baskets=metadata.long_baskets,
                is_score=True,
                seconds=progress.get_step_durations(),
            ),
            input_files=(*data.input_files, *metadata.input_files),
            resources=session.resources,
        )


def find_baskets(data: ResultData, items: Iterable[Any], source: Any, options: Mapping[str, Any]) -> pa.Table:
    """Return the sorted keys of the baskets of `source` that contain all `items`."""
    if not (names := to_tuple(items)):
        raise OptionError(f"`items` must name at least one item, got {items!r}.", "items")
    with open_comparison_dataset(data, source, options) as comparison:
        session = comparison.session
        # The labels are in the result, and the ids to look for are in the source.
        item_ids = [
            comparison.dictionary.find_items(session, data.dictionary.resolve_names(session, [name]), "items")
            for name in names
        ]
        name_indexes = build_integer_array(index for index, ids in enumerate(item_ids) for _ in ids)
        named_items = pa.table(
            {"name_index": name_indexes, "item": build_integer_array([*ids for ids in item_ids])}
        )
        matches = []
        for keys, batch in comparison.iter_basket_batches():
            baskets = add_row_index(pa.table({"item_ids": batch["item_ids"]}), "basket_index")
            indexes = session.fetch_table(
                "verification/matching_baskets",
                baskets=baskets,
                named_items=named_items,
                name_count=len(names),
            )
            matches.append(keys.take(indexes["basket_index"]))
        keys = pa.concat_tables(matches)
        return comparison.rename_key_columns(
            keys.sort_by([(name, "ascending") for name in keys.column_names])
        )


def _build_scored_dictionary(comparison: ComparisonDataset) -> ItemDictionary:
    """Return the result's dictionary with the segment sizes and item values of the source."""
    dictionary, item_values = comparison.data.dictionary, comparison.dictionary.item_values
    if item_values is not None:
        item_values = comparison.session.fetch_table(
            "verification/scored_item_values",
            source_item_values=item_values,
            segment_ids=add_row_index(pa.table({"source_segment": comparison.source_segment_ids}), "segment"),
            item_ids=add_row_index(pa.table({"source_item": comparison.source_item_ids}), "item"),
        ).cast(item_values.schema)
    sizes = build_integer_array(comparison.source_segment_sizes)
    segments = dictionary.segments
    segments = segments.set_column(segments.column_names.index("basket_count"), "basket_count", sizes)
    return replace(dictionary, segments=segments, item_values=item_values)
