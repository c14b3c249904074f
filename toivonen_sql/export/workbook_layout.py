"""Arranges a table for the reader of a workbook: names first, related rows together, minor measures last."""

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.analysis.association_rules.options import SIDES
from toivonen_sql.analysis.association_rules.ranking import get_ranking_option
from toivonen_sql.export.column_roles import count_key_columns, list_minor_measures
from toivonen_sql.export.formatting import Labels, build_display_names, extract_labels
from toivonen_sql.mining.result_data import LABEL_COLUMNS
from toivonen_sql.utilities.arrow_arrays import (
    build_list_array,
    combine_chunks,
    is_list,
    split_list_array,
)


def disambiguate_labels(table: pa.Table, labels: Labels) -> pa.Table:
    """Append the item to each label of `table` that another item has too, there or in `labels`."""
    other_columns, table_labels = extract_labels(table)
    names = build_display_names({**labels, **table_labels})
    if all(names[item] == label for item, label in table_labels.items()):
        return table
    for item_column, label_column in LABEL_COLUMNS.items():
        if label_column in table.column_names and label_column not in other_columns.column_names:
            column = combine_chunks(table[item_column])
            offsets, items = split_list_array(column) if is_list(column.type) else (None, column)
            distinct_items = pc.unique(items)
            item_names = pa.array(map(names.get, distinct_items.to_pylist()), pa.large_string())
            item_names = item_names.take(pc.index_in(items, distinct_items))
            table = table.set_column(
                table.column_names.index(label_column),
                label_column,
                item_names if offsets is None else build_list_array(offsets, item_names),
            )
    return table


def group_rows(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """If `top_per` is a side of the rules, move each rule up to the first one with that side and segment."""
    side = get_ranking_option(schema, "top_per")
    if side not in SIDES or side not in schema.names:
        return table
    key_columns = [*table.columns[: count_key_columns(schema.names)], table[schema.names.index(side)]]
    groups: dict[str, list[int]] = {}
    for row_index, key in enumerate(zip(*(column.to_pylist() for column in key_columns), strict=True)):
        groups.setdefault(repr(key), []).append(row_index)
    return table.take(pa.array([*row_indexes for row_indexes in groups.values()], pa.int64()))


def order_columns(schema: pa.Schema) -> tuple[list[int], list[int]]:
    """Return the indexes of the visible columns, in their order, and those of the collapsed columns.

    The labels follow the segment keys. The items that they name follow the measures.
    """
    names, key_count = schema.names, count_key_columns(schema.names)
    labelled_columns = {name for name, label_column in LABEL_COLUMNS.items() if label_column in names}
    minor_measures = set(list_minor_measures(names)) - {get_ranking_option(schema, "sort_by")}
    collapsed = [index for index in range(key_count, len(names)) if names[index] in minor_measures]
    visible = [index for index in range(len(names)) if index not in collapsed]
    return sorted(visible, key=lambda index: names[index] in labelled_columns), collapsed
