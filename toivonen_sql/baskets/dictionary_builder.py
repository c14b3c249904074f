"""Derives the items from the raw values, and gives them ids in sorted order.

Trimming, case folding and hierarchies apply to the distinct values, so their cost does not grow with the
number of rows.
"""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.item_dictionary import ItemDictionary, RawValueMapping
from toivonen_sql.baskets.normalization import normalize_column
from toivonen_sql.baskets.statistics import SourceStatistics
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, emit_warning, format_count, format_values
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_scalar,
    build_list_array,
    combine_chunks,
    is_number,
    is_text,
)


def build_dictionary(
    session: Session, statistics: SourceStatistics, hierarchy: pa.Table | None, *, ignore_case: bool
) -> tuple[ItemDictionary, RawValueMapping]:
    raw_value_ids = pc.unique(statistics.occurrence_counts["raw_value_id"])
    values = normalize_column(session, statistics.raw_values.take(raw_value_ids))
    # One row for each item that a raw value stands for.
    raw_values = pa.table({"raw_value_id": raw_value_ids, "value": values}).filter(values.is_valid())
    if hierarchy is not None:
        if is_number(values.type):
            hierarchy = session.fetch_table("0_baskets/hierarchy_with_numeric_products", hierarchy=hierarchy)
        raw_values = _add_ancestors(session, raw_values, hierarchy, ignore_case=ignore_case)
    if ignore_case and is_text(raw_values["value"].type):
        raw_values = session.fetch_table(
            "0_baskets/most_frequent_case_variants",
            raw_values=raw_values,
            occurrence_counts=statistics.occurrence_counts,
        )

    values = combine_chunks(raw_values["value"])
    item_ids = pc.subtract(pc.rank(values, tiebreaker="dense").cast(pa.int32()), build_integer_scalar(1))
    distinct_values = _scatter_values(values, item_ids, pc.count_distinct(item_ids).as_py())
    raw_values = raw_values.append_column("item", item_ids)
    if is_text(values.type) and not ignore_case:
        _warn_of_case_variants(session, distinct_values)
    if is_text(values.type):
        _warn_of_float_variants(distinct_values)

    labels = _select_labels(session, raw_values, statistics.label_counts, len(distinct_values))
    items = pa.table({"value": distinct_values, "label": labels})
    mapping = _build_mapping(raw_values, len(statistics.raw_values), has_hierarchy=hierarchy is not None)
    return ItemDictionary(items, statistics.segments, hierarchy, ignore_case), mapping


def _add_ancestors(
    session: Session, raw_values: pa.Table, hierarchy: pa.Table, *, ignore_case: bool
) -> pa.Table:
    """Return `raw_values` as text, with a row for each ancestor and the column is_ancestor."""
    is_numeric = is_number(raw_values["value"].type)
    raw_values = session.fetch_table(
        "0_baskets/raw_values_with_ancestors",
        raw_values=raw_values,
        hierarchy=hierarchy,
        ignore_case=ignore_case,
        is_numeric=is_numeric,
    )
    [(missing_count, example, first_item, has_ancestors)] = session.fetch_rows(
        "0_baskets/items_without_ancestors",
        raw_values=raw_values,
        hierarchy=hierarchy,
        ignore_case=ignore_case,
    )
    if has_ancestors is False:
        raise InputError(
            "`hierarchy` has no parent for any item. "
            f"Its first column must contain the items, such as {first_item!r}.",
            "hierarchy",
        )
    if missing_count:
        emit_warning(
            f"`hierarchy` lacks {missing_count:,} of the items, such as {example!r}. They have no ancestors.",
            "hierarchy",
        )
    return raw_values


def _select_labels(
    session: Session, raw_values: pa.Table, label_counts: pa.Table | None, item_count: int
) -> pa.Array:
    if label_counts is None:
        return pa.nulls(item_count, pa.string())
    if "is_ancestor" in raw_values.column_names:
        raw_values = raw_values.filter(pc.invert(raw_values["is_ancestor"]))
    labels = session.fetch_table("0_baskets/item_labels", raw_values=raw_values, label_counts=label_counts)
    return _scatter_values(labels["label"], labels["item"], item_count)


def _build_mapping(raw_values: pa.Table, raw_value_count: int, *, has_hierarchy: bool) -> RawValueMapping:
    if not has_hierarchy:
        return RawValueMapping(
            _scatter_values(raw_values["item"], raw_values["raw_value_id"], raw_value_count)
        )
    pairs = raw_values.sort_by([("raw_value_id", "ascending"), ("item", "ascending")])
    boundaries = pa.arange(0, raw_value_count + 1).cast(pa.int32())
    offsets = pc.search_sorted(combine_chunks(pairs["raw_value_id"]), boundaries)
    return RawValueMapping(build_list_array(offsets, combine_chunks(pairs["item"])))


def _scatter_values(values: pa.ChunkedArray, indexes: pa.ChunkedArray, length: int) -> pa.Array:
    """Return an array of `length` that has `values` at `indexes`, and null elsewhere."""
    sources = pc.inverse_permutation(combine_chunks(indexes), max_index=length, output_type=pa.int32())
    return combine_chunks(values).take(sources[:length])


def _warn_of_float_variants(distinct_values: pa.StringArray) -> None:
    floats = distinct_values.filter(pc.match_substring_regex(distinct_values, r"^\d+\.0$"))
    # The few floats are the hashed side, not all the items.
    integers = distinct_values.filter(pc.is_in(distinct_values, pc.utf8_slice_codeunits(floats, 0, -2)))
    if len(integers):
        text = integers[0].as_py()
        emit_warning(
            f"The items {text!r} and '{text}.0' are different texts, and are counted separately. pandas "
            "writes integers as floats in a column with missing values. To prevent that, call "
            "convert_dtypes() before saving."
        )


def _warn_of_case_variants(session: Session, distinct_values: pa.StringArray) -> None:
    # This test in Arrow saves a statement on most data.
    if pc.count_distinct(pc.utf8_upper(distinct_values)).as_py() == len(distinct_values):
        return
    items = pa.table({"value": distinct_values})
    for row in session.fetch_table("0_baskets/case_variants", known_items=items).to_pylist():
        other_count = row["group_count"] - 1
        others = f", as do those of {format_count(other_count, 'other group')}" if other_count else ""
        emit_warning(
            f"The items {format_values(row['variants'])} differ only in case{others}. "
            "They are counted separately. To merge them, set `ignore_case`.",
            "ignore_case",
        )
