"""Checks the scanned rows for evidence that the layout is not the one that the options state."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.errors import InputError, Remedy
from toivonen_sql.sources.cell_patterns import ITEM_SEPARATORS, NULL_TOKENS, find_item_separator, may_be_ids
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.derived_columns import build_column_error, is_derived_column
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


def check_no_id_column(source_name: str, batches: Batches, options: InputOptions) -> Batches:
    """Refuse a one-hot column whose first rows look like ids: as a quantity it would be in every basket."""
    for batch_index, batch in enumerate(batches):
        for name in () if batch_index else options.columns:
            if _may_have_ids(name, batch[name][:_EXAMINED_ROW_COUNT]):
                raise build_column_error(
                    source_name, name, "may be an id or an item", options.columns, options
                )
        yield batch


def check_derived_columns(
    source_name: str, batches: Batches, names: Sequence[str], options: InputOptions
) -> Batches:
    """Confirm on every row that the columns which inference left out hold no data."""
    for batch in batches:
        for name in names:
            if not is_derived_column(batch, name, options.columns, options):
                raise build_column_error(source_name, name, "may hold items", options.columns, options)
        yield batch


def check_no_missing_padding(source_name: str, batches: Batches) -> Batches:
    """Refuse rows of equal length that end in a text such as NA, which R writes to pad short rows."""
    null_tokens = build_string_array(NULL_TOKENS)
    for batch in batches:
        offsets, cells = split_list_array(batch["items"])
        min_length, max_length = pc.min_max(pc.list_value_length(batch["items"])).as_py().values()
        if min_length == max_length and (max_length or 0) > 1:
            last_cells = canonicalize_array(
                cells.take(pa.arange(max_length - 1, offsets[-1].as_py(), max_length))
            )
            if is_text(last_cells.type) and len(
                matches := last_cells.filter(pc.is_in(pc.utf8_trim_whitespace(last_cells), null_tokens))
            ):
                token = matches[0].as_py().strip()
                raise InputError(
                    f"Rows of {source_name} end in {token!r}.",
                    remedies=[
                        Remedy("If it pads short rows", {"null_values": token}),
                        Remedy("If it is an item", {"null_values": ""}),
                    ],
                )
        yield batch


def check_no_delimited_items(source_name: str, batches: Batches, options: InputOptions) -> Batches:
    """Refuse a source in which every basket has one item, and those items split like baskets."""
    cells: set[str] | None = set()
    for batch in batches:
        if cells is not None:
            items = _get_single_items(batch)
            cells = None if items is None else cells
            if cells is not None and len(cells) < _EXAMINED_ROW_COUNT:
                cells.update(pc.unique(items).drop_null()[:_EXAMINED_ROW_COUNT].to_pylist())
        yield batch
    if not cells:
        return
    counts = Counter(character for cell in cells for character in cell if not character.isalnum())
    # A space often follows a separator, so it is the last candidate.
    others = sorted(counts, key=lambda character: (character.isspace(), -counts[character], character))
    # In a file of lines, one other cell may be a header.
    other_cells = [
        cell for cell in cells if cell.strip() and cell not in NULL_TOKENS and not are_list_literals([cell])
    ]
    is_literal = len(other_cells) <= bool(options.layout) and are_list_literals(cells.difference(other_cells))
    separator = find_item_separator(cells, [*ITEM_SEPARATORS, *(() if options.item else others)])
    if is_literal or separator:
        layout: dict[str, Any] = {"item": None, "items": options.item} if options.item else {}
        if options.layout:
            layout = {"layout": options.layout}
        if is_literal and options.layout:
            remedy = {"layout": None, "header": bool(other_cells), "items": [*other_cells, "column0"][0]}
        else:
            remedy = layout | ({} if is_literal else {"item_separator": separator})
        unused_separator = next(text for text in ("|", ";", "\t", "\x1f") if text not in counts)
        raise InputError(
            f"Every basket of {source_name} has one item, such as {max(sorted(cells), key=len)[:80]!r}.",
            remedies=[
                Remedy("If that is a whole basket", remedy),
                Remedy("If it is one item", layout | {"item_separator": unused_separator}),
            ],
        )


def _may_have_ids(name: str, column: pa.Array) -> bool:
    if not (is_number((column := canonicalize_array(column)).type) or is_text(column.type)):
        return False
    # Most columns have only 0 and 1, and are ruled out without converting their rows.
    if {str(value) for value in pc.unique(column).drop_null().to_pylist()} <= {"", "0", "1", "0.0", "1.0"}:
        return False
    cells = column.cast(pa.string()).to_pylist()
    return may_be_ids(name, [(cell or "").strip().removesuffix(".0") for cell in cells])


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
