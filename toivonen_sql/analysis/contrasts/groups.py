"""Compares the frequent itemsets of two segments."""

from dataclasses import dataclass, field, replace
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.itemsets import add_label_columns
from toivonen_sql.analysis.statistics.search_space import build_itemset_space
from toivonen_sql.analysis.statistics.significance import (
    ContingencyColumns,
    add_adjusted_p_values,
    add_p_values,
)
from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.segments import find_segment_id, get_segment_key_names
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.context import MiningContext, create_context
from toivonen_sql.mining.result_data import DISPLAY_NAME_KEY, ItemDecoder
from toivonen_sql.mining.support_counting import count_itemsets, mine_segments
from toivonen_sql.options import ItemsetConstraints, SamplingOptions, to_tuple, validate_boolean
from toivonen_sql.utilities.numpy_arrays import to_arrow

# The baskets of both groups, by group and by whether they contain the itemset.
_TEST_COLUMNS = ContingencyColumns(
    joint_count="count_a", row_total="size_a", column_total="pooled_count", total="pooled_size"
)
# For the test of whether a subset explains a difference, over all itemsets.
_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True)
class GroupOptions:
    """Which itemsets of two groups are returned."""

    level: str | None = field(default=None, doc="Compare only the items of this level of the hierarchy.")
    non_redundant: bool = field(
        default=False, doc="Drop an itemset whose difference between the groups a subset of it explains."
    )

    def __post_init__(self) -> None:
        validate_boolean("non_redundant", self.non_redundant)


def compare_groups(
    session: Session,
    dataset: Dataset[BasketStore],
    constraints: ItemsetConstraints,
    sampling: SamplingOptions,
    groups: Any,
    options: GroupOptions,
) -> pa.Table:
    """Return each itemset that is frequent in either of the segments `groups`, counted and tested in both."""
    decoder = ItemDecoder(
        dictionary=dataset.metadata.dictionary, input_options=dataset.metadata.input_options
    )
    segment_a, segment_b = _find_segments(session, decoder, groups)
    context = create_context(session, decoder.dictionary, constraints, warns=True)
    if options.level is not None:
        context = _exclude_other_levels(context, options.level)
    include, baskets = list(context.constraints.include), dataset.baskets
    arguments = {
        "segment_a": segment_a,
        "segment_b": segment_b,
        "size_a": baskets.segment_sizes[segment_a],
        "size_b": baskets.segment_sizes[segment_b],
        "min_count_a": context.min_counts[segment_a],
        "min_count_b": context.min_counts[segment_b],
    }
    if include:
        baskets = baskets.filter_by_items(include)

    candidates = mine_segments(context, baskets, [segment_a, segment_b], sampling)
    itemsets = session.fetch_table(
        "comparison/group_itemsets", group_counts=candidates, min_length=constraints.min_length, **arguments
    )
    itemsets = itemsets.filter(to_arrow(context.mark_included(itemsets)))
    uncounted = session.fetch_table(
        "comparison/uncounted_itemsets",
        itemsets=itemsets,
        occurrences=dataset.baskets.item_counts,
        exclude=list(context.constraints.exclude),
        **arguments,
    )
    counts = count_itemsets(context, dataset.baskets, uncounted)
    [item_counts] = session.fetch_rows(
        "comparison/searched_item_counts", group_counts=counts, include=include, **arguments
    )
    search_space = build_itemset_space(
        *item_counts, min_length=constraints.min_length, max_length=constraints.max_length
    )

    session.create_table(
        "group_itemsets", "comparison/pooled_counts", itemsets=itemsets, group_counts=counts, **arguments
    )
    add_p_values(session, "group_itemsets", "two-sided", _TEST_COLUMNS)
    add_adjusted_p_values(session, "group_itemsets", "bh", search_space)
    if options.non_redundant:
        _drop_redundant_itemsets(context, dataset.baskets, segment_a=segment_a, segment_b=segment_b)
    table = session.fetch_table("comparison/compared_groups")
    table = add_label_columns(decoder, table.set_column(0, "items", decoder.decode_items(table["items"])))
    return _add_group_names(decoder, table, a=segment_a, b=segment_b)


def _exclude_other_levels(context: MiningContext, level: str) -> MiningContext:
    level_items = context.dictionary.find_level_items(context.session, level, "level")
    excluded_items = {*range(len(context.dictionary.items))} - {*level_items} | {*context.constraints.exclude}
    return replace(context, constraints=replace(context.constraints, exclude=tuple(excluded_items)))


def _drop_redundant_itemsets(context: MiningContext, baskets: BasketStore, **segments: int) -> None:
    """Remove from the table group_itemsets those whose difference an immediate subset explains."""
    session = context.session
    session.create_table("immediate_subsets", "comparison/immediate_subsets")
    counts = count_itemsets(context, baskets, session.fetch_table("comparison/uncounted_subsets", **segments))
    session.create_table("subset_tests", "comparison/subset_tests", group_counts=counts, **segments)
    add_p_values(session, "subset_tests", "two-sided", _TEST_COLUMNS)
    session.create_table(
        "group_itemsets", "comparison/non_redundant_itemsets", significance_level=_SIGNIFICANCE_LEVEL
    )


def _add_group_names(decoder: ItemDecoder, table: pa.Table, **segments: int) -> pa.Table:
    """Give the count and the support of each of `segments` a display name with its values of `by`."""
    keys = decoder.dictionary.segments.select(get_segment_key_names(decoder.input_options))
    for suffix, segment in segments.items():
        [key] = keys.slice(segment, 1).to_pylist()
        # A bare number in a header would read as a count.
        group_name = ", ".join(
            value if isinstance(value, str) else f"{column}={'NULL' if value is None else value}"
            for column, value in zip(decoder.input_options.by, key.values(), strict=True)
        )
        for name in (f"count_{suffix}", f"support_{suffix}"):
            named_field = table.field(name).with_metadata({DISPLAY_NAME_KEY: f"{name} ({group_name})"})
            table = table.set_column(table.column_names.index(name), named_field, table[name])
    return table


def _find_segments(session: Session, decoder: ItemDecoder, groups: Any) -> list[int]:
    by, keys = decoder.input_options.by, to_tuple(groups)
    if not by or len(keys) != 2:
        raise OptionError(
            f"`groups` must be two values of the column `by`, got groups={groups!r} and by={list(by)}.",
            "groups",
            "by",
        )
    keys = tuple((None,) if key is None else key for key in keys)
    segments = [find_segment_id(session, decoder.dictionary.segments, by, key, "groups") for key in keys]
    if segments[0] == segments[1]:
        raise OptionError(f"`groups` must name two different groups, got {groups!r}.", "groups")
    return segments
