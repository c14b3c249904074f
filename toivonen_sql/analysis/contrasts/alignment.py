"""Gives the items, segments and itemsets of two results common ids, by their values."""

from dataclasses import dataclass, replace

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.baskets.normalization import format_as_text
from toivonen_sql.baskets.segments import get_segment_key_names, lookup_segment_ids
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.options import ItemsetConstraints
from toivonen_sql.utilities.arrow_arrays import add_row_index, combine_chunks, map_list_values
from toivonen_sql.utilities.numpy_arrays import to_arrow, to_numpy


@dataclass(frozen=True)
class _MergedValues:
    """The distinct items or segments of two results. A merged id is a row index of `values`."""

    values: pa.Table
    # For each id of that result, its merged id.
    old_ids: pa.Array
    new_ids: pa.Array


@dataclass(frozen=True)
class AlignedResults:
    # These keep their ids, but name items as `merged` does, so that a filter may name an item of either.
    old: ResultData
    new: ResultData
    # The itemsets of both results. Those of `old` keep their indexes.
    merged: ResultData


def align_results(session: Session, old: ResultData, new: ResultData) -> AlignedResults:
    """Merge two results, and create the tables merged_itemsets and merged_segments."""
    items, segments = _merge_items(session, old, new), _merge_segments(session, old, new)
    session.create_table(
        "merged_itemsets",
        "comparison/merged_itemsets",
        old_itemsets=_encode_itemsets(old.itemset_rows, items.old_ids, segments.old_ids),
        new_itemsets=_encode_itemsets(new.itemset_rows, items.new_ids, segments.new_ids),
    )
    session.create_table(
        "merged_segments",
        "comparison/merged_segments",
        old_segments=old.dictionary.segments.append_column("segment", segments.old_ids),
        new_segments=new.dictionary.segments.append_column("segment", segments.new_ids),
    )
    ignore_case = old.dictionary.ignore_case or new.dictionary.ignore_case
    merged = replace(
        old,
        dictionary=ItemDictionary(items.values, segments.values, old.dictionary.hierarchy, ignore_case),
        itemsets=session.export_table("merged_itemsets").select(["segment", "items", "count", "is_output"]),
        constraints=_merge_constraints(old.constraints, new.constraints),
    )
    return AlignedResults(
        _adopt_items(old, merged.dictionary, items.old_ids),
        _adopt_items(new, merged.dictionary, items.new_ids),
        merged,
    )


def _merge_items(session: Session, old: ResultData, new: ResultData) -> _MergedValues:
    old_items, new_items = old.dictionary.items, new.dictionary.items
    items = _merge_values(
        session,
        old_items.select(["value"]),
        new_items.select(["value"]),
        new.dictionary.lookup_item_ids(session, combine_chunks(old_items["value"])),
        old.dictionary.lookup_item_ids(session, combine_chunks(new_items["value"])),
    )
    merged_ids = pa.arange(0, len(items.values)).cast(pa.int32())
    labels = pc.coalesce(
        new_items["label"].take(pc.index_in(merged_ids, items.new_ids)),
        old_items["label"].take(pc.index_in(merged_ids, items.old_ids)),
    )
    return replace(items, values=items.values.append_column("label", labels))


def _merge_segments(session: Session, old: ResultData, new: ResultData) -> _MergedValues:
    old_by, new_by = old.input_options.by, new.input_options.by
    if len(old_by) != len(new_by):
        raise OptionError(
            f"Both results must have the same number of `by` columns, got by={list(old_by)} "
            f"and by={list(new_by)}. Mine them with the same `by`.",
            "by",
        )
    old_segments, new_segments = old.dictionary.segments, new.dictionary.segments
    if not old_by:
        segment_ids = pa.arange(0, 1).cast(pa.int32())
        return _MergedValues(old_segments, segment_ids, segment_ids)
    key_names = get_segment_key_names(old.input_options)
    new_names = [key_names[new_by.index(name)] for name in old_by] if {*old_by} == {*new_by} else key_names
    old_keys, new_keys = old_segments.select(key_names), new_segments.select(new_names)
    new_keys = new_keys.rename_columns(key_names)
    return _merge_values(
        session,
        old_keys,
        new_keys,
        lookup_segment_ids(session, old_keys, new_keys),
        lookup_segment_ids(session, new_keys, old_keys),
    )


def _merge_values(
    session: Session, old_values: pa.Table, new_values: pa.Table, old_matches: pa.Array, new_matches: pa.Array
) -> _MergedValues:
    """`old_matches` has, for each of `old_values`, its row in `new_values` or null, and vice versa."""
    new_ids = session.fetch_table(
        "comparison/merged_ids",
        old_matches=add_row_index(pa.table({"new_id": old_matches}), "old_id"),
        new_matches=add_row_index(pa.table({"old_id": new_matches}), "new_id"),
        old_count=len(old_values),
    )["merged_id"]
    values, order = old_values, np.arange(len(old_values))
    if len(added_values := new_values.filter(to_arrow(to_numpy(new_ids) >= len(old_values)))):
        names = values.column_names
        values = pa.table({name: _concatenate(session, values[name], added_values[name]) for name in names})
        order = to_numpy(pc.sort_indices(values, [(name, "ascending") for name in names]))
    ranks = to_arrow(np.argsort(order).astype(np.int32))
    return _MergedValues(
        values.take(to_arrow(order)), ranks[: len(old_values)], ranks.take(combine_chunks(new_ids))
    )


def _concatenate(session: Session, *columns: pa.ChunkedArray) -> pa.Array:
    """Concatenate `columns`, as text unless they have one type or are all signed integers."""
    arrays, types = list(map(combine_chunks, columns)), {column.type for column in columns}
    if len(types) > 1:
        are_integers = all(map(pa.types.is_signed_integer, types))
        arrays = [
            array.cast(pa.int64()) if are_integers else combine_chunks(format_as_text(session, array))
            for array in arrays
        ]
    return pa.concat_arrays(arrays)


def _encode_itemsets(itemsets: pa.Table, item_ids: pa.Array, segment_ids: pa.Array) -> pa.Table:
    columns = {name: itemsets[name] for name in itemsets.column_names}
    columns["segment"] = segment_ids.take(itemsets["segment"])
    columns["items"] = map_list_values(combine_chunks(itemsets["items"]), item_ids)
    return pa.table(columns)


def _adopt_items(data: ResultData, merged: ItemDictionary, merged_ids: pa.Array) -> ResultData:
    """Return `data` with the values of `merged` for its items, followed by the items that it lacks."""
    own_ids = to_numpy(merged_ids)
    order = np.concatenate([own_ids, np.setdiff1d(np.arange(len(merged.items)), own_ids)])
    items = merged.items.take(to_arrow(order))
    return replace(data, dictionary=replace(data.dictionary, items=items, ignore_case=merged.ignore_case))


def _merge_constraints(old: ItemsetConstraints, new: ItemsetConstraints) -> ItemsetConstraints:
    """Return constraints whose search space contains that of both."""
    return ItemsetConstraints(
        min_length=min(old.min_length, new.min_length),
        max_length=max(old.max_length, new.max_length) if old.max_length and new.max_length else None,
        include=(*old.include, *new.include) if old.include and new.include else (),
        exclude=tuple(name for name in old.exclude if name in new.exclude),
    )
