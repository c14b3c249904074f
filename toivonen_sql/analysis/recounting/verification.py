"""Checks whether mining a source again would give a result's itemsets and rules, without mining."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.analysis.comparison_dataset import ComparisonDataset, open_comparison_dataset
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError, format_count
from toivonen_sql.mining.context import MiningContext, build_threshold_table, create_context
from toivonen_sql.mining.matching import MATCH_COLUMNS, add_match_columns
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.mining.support_counting import count_itemsets, iter_verification_passes
from toivonen_sql.utilities.arrow_arrays import (
    Table,
    build_integer_array,
    build_list_array,
    build_string_scalar,
    combine_chunks,
)
from toivonen_sql.utilities.numpy_arrays import to_arrow, to_numpy


@dataclass(frozen=True)
class Verification:
    """The differences between a result and a source. Each table starts with the `by` columns."""

    baskets: int = field(doc="The number of baskets in the source.")
    saved_baskets: int = field(doc="The number of baskets that were mined.")
    changed: Table = field(
        doc="items, saved_count, count, is_frequent: the itemsets whose count differs or is below the "
        "threshold. They include the subsets that the result does not list, but that its rules are "
        "computed from."
    )
    missed: Table = field(
        doc="items, count: itemsets that the result lacks. Their supersets are not searched."
    )
    resized: Table = field(
        doc="saved_baskets, baskets: the segments whose size, and therefore whose itemsets' supports, "
        "changed."
    )
    revalued: Table | None = field(
        default=None,
        doc="items, saved_value, value: the items whose total value differs. None if values were not "
        "compared.",
    )
    rematched: Table | None = field(
        default=None,
        doc="items: the itemsets whose customers or matched values differ. None if neither was compared.",
    )

    @property
    def exact(self) -> bool:
        """Whether mining the source again would give the same itemsets and rules, with their measures."""
        return not (
            len(self.changed) or len(self.missed) or len(self.resized) or self.revalued or self.rematched
        )

    @property
    def problems(self) -> pa.Table:
        """The tables as one, with the column `problem`. A size is the count of the empty itemset."""
        changed, size_index = self.changed.drop_columns("is_frequent"), self.resized.num_columns - 2
        offsets = build_integer_array([0] * (len(self.resized) + 1))
        no_items = build_list_array(offsets, pa.nulls(0, changed["items"].type.value_type))
        resized = self.resized.add_column(size_index, "items", no_items).rename_columns(changed.column_names)
        tables = {"changed": changed, "missed": self.missed, "baskets": resized}
        if self.revalued:
            tables["value"] = self.revalued
        if self.rematched:
            tables["matches"] = self.rematched
        if changed.drop_columns("saved_count").schema != self.missed.schema:
            tables = {problem: _cast_keys_to_text(table) for problem, table in tables.items()}
        return pa.concat_tables(
            [
                table.add_column(0, "problem", pa.repeat(build_string_scalar(problem), len(table)))
                for problem, table in tables.items()
            ],
            promote_options="default",
        )

    def __bool__(self) -> bool:
        return self.exact

    def __repr__(self) -> str:
        baskets = format_count(self.baskets, "basket")
        if self.exact:
            return f"Exact and complete in {baskets}: no border set is frequent."
        resized = f" The supports of {format_count(len(self.resized), 'segment')} changed."
        revalued = f" The value of {format_count(len(self.revalued or ()), 'item')} changed."
        rematched = (
            f" The customers or values of {format_count(len(self.rematched or ()), 'itemset')} changed."
        )
        return (
            f"No longer exact: {format_count(len(self.changed), 'itemset')} changed and "
            f"{len(self.missed):,} missed, in {baskets} (there were {self.saved_baskets:,})."
            f"{resized if len(self.resized) and self.resized.num_columns > 2 else ''}"
            f"{revalued if self.revalued else ''}{rematched if self.rematched else ''}"
        )


def verify(data: ResultData, source: Any, options: Mapping[str, Any]) -> Verification:
    """Count the itemsets of `data` and their negative border in `source`."""
    require_negative_border(data, "verify")
    with open_comparison_dataset(data, source, options, keep_ids=False, inherit_value=True) as comparison:
        session, baskets = comparison.session, comparison.dataset.baskets
        saved_segments = summarize_segments(session, data)
        matched = comparison.create_matched_itemsets()
        context = create_context(session, comparison.dictionary, data.constraints)
        min_counts = _compute_min_counts(comparison, context, saved_segments)
        if include := list(context.constraints.include):
            baskets = baskets.filter_by_items(include)

        # A frequent border itemset that `min_length` or `include` rejects may have a superset that passes.
        itemsets = session.fetch_table("verification/source_itemsets", matched_itemsets=matched)
        for candidates in iter_verification_passes(context, baskets, itemsets, min_counts):
            missed = session.fetch_table(
                "verification/missed_itemsets",
                source_counts=candidates,
                min_length=data.constraints.min_length,
            )
            missed = missed.filter(to_arrow(context.mark_included(missed)))
            missed = _select_by_customers(comparison, missed)
            if len(missed):
                break

        session.create_table(
            "recounted_itemsets",
            "verification/recounted_itemsets",
            matched_itemsets=matched,
            checked_itemsets=create_checked_itemsets(session, data),
            source_counts=candidates,
            has_include=bool(include),
        )
        uncounted = session.fetch_table("verification/uncounted_itemsets")
        counts = (
            count_itemsets(context, comparison.dataset.baskets, uncounted)
            if len(uncounted)
            else candidates[:0]
        )
        changed = session.fetch_table(
            "verification/changed_itemsets",
            missing_counts=counts,
            source_thresholds=build_threshold_table(min_counts),
        )

        return Verification(
            baskets=sum(comparison.dataset.baskets.segment_sizes),
            saved_baskets=data.statistics.baskets,
            changed=_decode_itemsets(data, changed),
            missed=_decode_itemsets(replace(data, dictionary=comparison.dictionary), missed),
            resized=_find_resized_segments(comparison, saved_segments),
            revalued=_find_revalued_items(comparison),
            rematched=_find_rematched_itemsets(comparison, itemsets),
        )


def require_negative_border(data: ResultData, operation: str) -> None:
    data.require_all_itemsets(operation)
    if data.statistics.is_score:
        raise OptionError(
            f"`{operation}` requires a mined result, but this one comes from `score` and has no negative "
            f"border. Call `{operation}` on the result that was scored."
        )


def create_checked_itemsets(session: Session, data: ResultData) -> str:
    """Create a table of the output itemsets of `data` and all their subsets, and return its name."""
    table, itemsets = "checked_itemsets", data.itemset_rows
    if session.create_table(table, "verification/output_itemsets", saved_itemsets=itemsets) < len(
        data.itemsets
    ):
        depth = 0
        while session.insert_rows(table, "verification/rule_subsets", saved_itemsets=itemsets, depth=depth):
            depth += 1
    return table


def summarize_segments(session: Session, data: ResultData) -> pa.Table:
    """Return segment, basket_count, has_output and top_k_count for each segment of `data`, in order."""
    return session.fetch_table(
        "verification/segment_summaries",
        saved_segments=data.dictionary.segment_rows,
        saved_itemsets=data.itemsets,
        top_k=data.constraints.top_k,
    )


def _compute_min_counts(
    comparison: ComparisonDataset, context: MiningContext, saved_segments: pa.Table
) -> list[int]:
    """Return the count at which an itemset enters the output, for each segment of the source."""
    segment_ids, top_k_counts = comparison.source_segment_ids, saved_segments["top_k_count"]
    by_segment = dict(zip(segment_ids.to_pylist(), top_k_counts.to_pylist(), strict=True))
    return [max(count, by_segment.get(segment, 0)) for segment, count in enumerate(context.min_counts)]


def _find_resized_segments(comparison: ComparisonDataset, saved_segments: pa.Table) -> pa.Table:
    segments = saved_segments.append_column(
        "source_size", build_integer_array(comparison.source_segment_sizes)
    )
    resized = comparison.session.fetch_table("verification/resized_segments", segments=segments)
    return comparison.data.prepend_segment_keys(resized)


def _find_revalued_items(comparison: ComparisonDataset) -> pa.Table | None:
    saved_values, source_values = comparison.data.dictionary.item_values, comparison.dictionary.item_values
    if saved_values is None or (source_values is None and "value" in comparison.given_options):
        return None
    if source_values is None:
        raise OptionError(
            f"The result was mined with `value` {list(comparison.data.input_options.value)}, but the source "
            "has no values. To check only the counts, pass value=None.",
            "value",
        )
    items = comparison.session.fetch_table(
        "verification/revalued_items", saved_values=saved_values, source_values=source_values
    )
    return _decode_itemsets(comparison.data, items)


def _select_by_customers(comparison: ComparisonDataset, itemsets: pa.Table) -> pa.Table:
    if not (min_customer_count := comparison.data.constraints.min_customer_count):
        return itemsets
    if not comparison.dataset.metadata.input_options.customer:
        raise OptionError(
            f"The result was mined with `min_customer_count` ({min_customer_count}), which needs `customer`.",
            "customer",
        )
    customer_counts = to_numpy(add_match_columns(comparison.dataset, itemsets)["customer_count"])
    return itemsets.filter(to_arrow(customer_counts >= min_customer_count))


def _find_rematched_itemsets(comparison: ComparisonDataset, source_itemsets: pa.Table) -> pa.Table | None:
    saved = comparison.data.itemsets
    if not (names := [name for name in MATCH_COLUMNS if name in saved.column_names]):
        return None
    matches = comparison.measure_matches(source_itemsets)
    if (
        "customer_count" in names
        and "customer_count" not in matches.column_names
        and "customer" not in comparison.given_options
    ):
        raise OptionError(
            "The result was mined with `customer`, but the source has none. To check only the counts, "
            "pass customer=None.",
            "customer",
        )
    is_changed = np.zeros(len(saved), np.bool_)
    for name in filter(matches.column_names.__contains__, names):
        old, new = combine_chunks(saved[name]), combine_chunks(matches[name])
        if name == "customer_count":
            is_changed |= to_numpy(old) != to_numpy(new)
        else:
            # A sum depends on the order of its terms in its last digits.
            differs = ~np.isclose(to_numpy(old.flatten()), to_numpy(new.flatten()), rtol=1e-9, atol=1e-9)
            is_changed[to_numpy(old.value_parent_indices())[differs]] = True
    changed = saved.filter(pc.and_(saved["is_output"], to_arrow(is_changed)))
    return _decode_itemsets(comparison.data, changed.select(["segment", "items"]))


def _decode_itemsets(data: ResultData, itemsets: pa.Table) -> pa.Table:
    return data.prepend_segment_keys(itemsets.set_column(1, "items", data.decode_items(itemsets["items"])))


def _cast_keys_to_text(table: pa.Table) -> pa.Table:
    """The items and segments of the result may have another type than those of the source."""
    key_names = table.column_names[: table.column_names.index("items")]
    types = dict.fromkeys(key_names, pa.string()) | {"items": pa.list_(pa.string())}
    return table.cast(pa.schema({field.name: types.get(field.name, field.type) for field in table.schema}))
