"""Checks the scanned rows for evidence that the layout is not the one that the options state."""

from collections.abc import Iterable

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.errors import InputError
from toivonen_sql.sources.cell_patterns import (
    ID_NAME,
    MISSING_MARKS,
    find_item_separator,
    is_mark,
    parse_onehot_cell,
)
from toivonen_sql.sources.layouts.item_lists import are_list_literals
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.utilities.arrow_arrays import (
    build_string_array,
    build_string_scalar,
    canonicalize_array,
    is_list,
    is_number,
    is_text,
    split_list_array,
)

_EXAMINED_ROW_COUNT = 1000
_EXAMINED_ID_COUNT = 1 << 16
_MIN_DISTINCT_ID_COUNT = 10


def check_no_id_column(source_name: str, batches: Batches, names: Iterable[str]) -> Batches:
    """Refuse a one-hot column whose first rows look like ids: as a quantity it would be in every basket."""
    for batch_index, batch in enumerate(batches):
        for name in () if batch_index else names:
            if not pa.types.is_boolean((column := batch[name]).type) and _has_ids(
                name, column[:_EXAMINED_ROW_COUNT]
            ):
                raise InputError(
                    f"Column {name!r} of {source_name} looks like an id, not an item. "
                    "Name it in `basket`, or list the item columns in `columns`.",
                    "basket",
                    "columns",
                )
        yield batch


def check_blank_columns(source_name: str, batches: Batches, names: Iterable[str]) -> Batches:
    for batch in batches:
        for name in names:
            if any(cell is not None and str(cell).strip() for cell in pc.unique(batch[name]).to_pylist()):
                raise InputError(
                    f"A column of {source_name} has values but no name ({name!r}). "
                    "Name it in the header, or list the columns to mine in `columns`.",
                    "columns",
                )
        yield batch


def check_no_missing_padding(source_name: str, batches: Batches) -> Batches:
    """Refuse rows of equal length that end in a text such as NA, which R writes to pad short rows."""
    marks = build_string_array(MISSING_MARKS)
    for batch in batches:
        offsets, cells = split_list_array(batch["items"])
        min_length, max_length = pc.min_max(pc.list_value_length(batch["items"])).as_py().values()
        if min_length == max_length and (max_length or 0) > 1:
            last_cells = canonicalize_array(
                cells.take(pa.arange(max_length - 1, offsets[-1].as_py(), max_length))
            )
            if is_text(last_cells.type) and len(
                matches := last_cells.filter(pc.is_in(pc.utf8_trim_whitespace(last_cells), marks))
            ):
                raise InputError(
                    f"Rows of {source_name} end in {(mark := matches[0].as_py().strip())!r}, which may be "
                    f"padding or an item. Set `null_values` to {mark!r} to ignore it, or to '' to keep it.",
                    "null_values",
                )
        yield batch


def check_no_delimited_items(source_name: str, batches: Batches, item_column: str | None) -> Batches:
    """Refuse a source in which every basket has one item, and those items split like baskets."""
    cells: set[str] | None = set()
    for batch in batches:
        if cells is not None:
            items = _get_single_items(batch)
            cells = None if items is None else cells
            if cells is not None and len(cells) < _EXAMINED_ROW_COUNT:
                cells.update(pc.unique(items).drop_null()[:_EXAMINED_ROW_COUNT].to_pylist())
        yield batch
    if cells and (are_list_literals(cells) or find_item_separator(list(cells))):
        advice = (
            f"Pass {item_column!r} as `items` instead of `item`" if item_column else "Set `item_separator`"
        )
        raise InputError(
            f"Every basket of {source_name} has one item, such as {max(sorted(cells), key=len)[:80]!r}, "
            f"which looks like a whole basket. {advice}. To keep each cell whole, use an `item_separator` "
            "that none contains.",
            "item",
            "items",
            "item_separator",
        )


def _has_ids(name: str, column: pa.Array) -> bool:
    column = canonicalize_array(column)
    if not (is_number(column.type) or is_text(column.type)):
        return False
    values = pc.unique(column).to_pylist()
    if len(values) < min(len(column), 5) and not ID_NAME.fullmatch(name):
        return False
    cells = ["" if cell is None else str(cell) for cell in column.to_pylist()]
    flags = [parse_onehot_cell(cell) for cell in cells]
    cells = [cell.strip().removesuffix(".0") for cell in cells]
    if all(map(is_mark, cells)):
        return False
    is_counter = len(cells) > 4 and set(cells) in (
        {str(start + i) for i in range(len(cells))} for start in (0, 1)
    )
    is_named_id = ID_NAME.fullmatch(name) and flags.count(False) <= 1 + len(cells) // 10
    return bool(is_counter or is_named_id or len(values) == len(cells) >= _MIN_DISTINCT_ID_COUNT)


def _get_single_items(batch: pa.RecordBatch) -> pa.StringArray | None:
    """Return the text items of `batch`, or None if a basket is seen to have several."""
    column = batch["item" if "item" in batch.schema.names else "items"]
    if is_list(column.type):
        if (pc.max(pc.list_value_length(column)).as_py() or 0) > 1:
            return None
        column = column.flatten()
    if not is_text((items := canonicalize_array(column)).type):
        return None
    if keys := [
        batch[name][:_EXAMINED_ID_COUNT] for name in batch.schema.names if name.startswith("basket_")
    ]:
        codes = [key.dictionary_encode().indices.cast(pa.string()) for key in keys]
        ids = pc.binary_join_element_wise(*codes, build_string_scalar(",")).drop_null()
        if len(pc.unique(ids)) < len(ids):
            return None
    return items
