"""The itemsets as users see them: decoded, labelled or condensed."""

from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import open_session
from toivonen_sql.errors import OptionError, import_optional_module
from toivonen_sql.mining.condensed import find_condensed_indexes
from toivonen_sql.mining.result_data import ITEM_COLUMNS, LABEL_COLUMNS, ItemDecoder, ResultData
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_scalar,
    build_list_array,
    combine_chunks,
    is_list,
    split_list_array,
)


def list_itemsets(data: ResultData, indexes: pa.Array | None = None) -> pa.Table:
    """Return the rows of `data.itemsets` at `indexes`, by default its output rows, with their supports."""
    itemsets = data.itemsets.set_column(1, "items", data.itemset_values)
    if indexes is not None:
        itemsets = itemsets.take(indexes)
    elif pc.all(itemsets["is_output"]).as_py() is False:
        itemsets = itemsets.filter(itemsets["is_output"])
    basket_counts = data.dictionary.segments["basket_count"]
    is_empty = pc.equal(basket_counts, build_integer_scalar(0))
    basket_counts = pc.if_else(is_empty, pa.nulls(len(basket_counts), basket_counts.type), basket_counts)
    columns = {
        "segment": itemsets["segment"],
        "items": itemsets["items"],
        "length": pc.list_value_length(itemsets["items"]).cast(pa.int64()),
        "count": itemsets["count"],
        "support": pc.divide(itemsets["count"].cast(pa.float64()), basket_counts.take(itemsets["segment"])),
    }
    if "customer_count" in itemsets.column_names:
        columns["customer_count"] = itemsets["customer_count"]
    return data.prepend_segment_keys(pa.table(columns))


def list_condensed_itemsets(data: ResultData, kind: str) -> pa.Table:
    """Return the itemsets of this `kind`: closed, maximal or generators."""
    if data.constraints.only == kind:
        return list_itemsets(data)
    data.require_all_itemsets(kind)
    with open_session(data.resources) as session:
        return list_itemsets(data, find_condensed_indexes(session, data, kind))


def list_segments(data: ResultData) -> pa.Table:
    segments = data.dictionary.segments
    columns = {"baskets": segments["basket_count"], "min_count": segments["min_count"]}
    return data.prepend_segment_keys(pa.table(columns | {"segment": pa.arange(0, len(segments))}))


def get_labels(decoder: ItemDecoder) -> dict[Any, str]:
    items = decoder.dictionary.items.drop_null()
    return dict(zip(items["value"].to_pylist(), items["label"].to_pylist(), strict=True))


def add_label_columns(decoder: ItemDecoder, table: pa.Table) -> pa.Table:
    """Insert a column of labels after each column of items. An item without a label is its own label."""
    values, labels = (combine_chunks(decoder.dictionary.items[name]) for name in ("value", "label"))
    if not decoder.input_options.label and labels.null_count == len(labels):
        return table
    for name in filter(table.column_names.__contains__, ITEM_COLUMNS):
        column = combine_chunks(table[name])
        offsets, items = split_list_array(column) if is_list(column.type) else (None, column)
        # A verification lists items of another source, which may have another type or be new.
        keys = values if items.type == values.type else values.cast(pa.string())
        item_labels = pc.coalesce(
            labels.take(pc.index_in(items.cast(keys.type), keys)), items.cast(pa.string())
        )
        table = table.add_column(
            table.column_names.index(name) + 1,
            LABEL_COLUMNS[name],
            item_labels if offsets is None else build_list_array(offsets, item_labels),
        )
    return table


def build_mlxtend_frame(data: ResultData) -> Any:
    pandas = import_optional_module("pandas", extra="pandas")
    data.require_all_itemsets("to_mlxtend")
    if by := data.input_options.by:
        raise OptionError(
            f"mlxtend has no segments, but the result was mined with by={list(by)}. "
            "Mine one segment with `where`.",
            "by",
            "where",
        )
    table = list_itemsets(data, pa.arange(0, len(data.itemsets)))
    itemsets = list(map(frozenset, table["items"].to_pylist()))
    return pandas.DataFrame({"support": table["support"].to_numpy(), "itemsets": itemsets})
