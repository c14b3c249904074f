"""Formats numbers, items and the first rows of a table for a terminal or a notebook."""

import math
import re
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any
lazy import html
lazy import io

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import rich.box
lazy import rich.console
lazy import rich.table
lazy import rich.text

from toivonen_sql.errors import OptionError, import_optional_module
from toivonen_sql.export.column_roles import Role, get_role, list_minor_measures, list_roles
from toivonen_sql.export.exact_values import convert_nanoseconds, widen_floats
from toivonen_sql.mining.result_data import DISPLAY_NAME_KEY, ITEM_COLUMNS, LABEL_COLUMNS
from toivonen_sql.options import validate_integer
from toivonen_sql.utilities.arrow_arrays import (
    build_string_array,
    combine_chunks,
    is_list,
    is_number,
    split_list_array,
)

SHOWN_ROWS = 25

_REPR_ROWS = 10
_PIPE_WIDTH = 200
# The columns that identify a table of `Result.compare`, and those of it that are printed only on request.
_COMPARISON_COLUMNS = frozenset({"status", "count", "new_count", "confidence_change", "max_unknown_count"})
_MINOR_COMPARISON_COLUMNS = (
    "support", "confidence_change", "change_p_value", "matched_value", "max_unknown_count"
)  # fmt: skip
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")

type Labels = Mapping[Any, str]


def format_number(column_name: str, value: float | None) -> str:
    """Round `value` for display. The command and the HTML report both use this rule."""
    if value is None:
        return ""
    role = get_role(column_name)
    if role == "key" or not math.isfinite(value):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}" if role == "count" else str(value)
    if role == "percentage":
        decimal_count = max(1, 2 - math.floor(math.log10(100 * abs(value)))) if value else 0
        return f"{value:.{decimal_count}%}"
    return f"{value:,.2f}" if abs(value) >= 1 or role == "money" else f"{value:.3g}"


def build_display_names(labels: Labels) -> dict[Any, str]:
    """Return each item's label, followed by the item itself if another item has the same label."""
    item_counts = Counter(labels.values())
    return {item: f"{label} ({item})" if item_counts[label] > 1 else label for item, label in labels.items()}


def validate_table(table: object) -> None:
    if not isinstance(table, pa.Table):
        raise OptionError(
            f"`table` must be an Arrow table, such as result.rules(), got {type(table).__name__}.", "table"
        )


def show_table(
    table: pa.Table, labels: Labels, row_limit: int | None = SHOWN_ROWS, measures: Collection[str] = ()
) -> None:
    """Print the first rows of `table`. Of the minor measures of rules, only `measures` are printed."""
    validate_table(table)
    validate_integer("rows", row_limit, minimum=0)
    row_limit = len(table) if row_limit is None else row_limit
    table, table_labels = extract_labels(table)
    labels = {**table_labels, **labels}
    table = table.drop_columns(
        [name for name in list_minor_measures(table.column_names) if name not in measures]
    )
    if _COMPARISON_COLUMNS.issubset(table.column_names):
        table = _condense_comparison(table, row_limit, measures)
    console = rich.console.Console(width=None if sys.stdout and sys.stdout.isatty() else _PIPE_WIDTH)
    if console.is_jupyter:
        display = import_optional_module("IPython.display", extra="all")
        display.display_html(format_html(table, labels, "", row_limit), raw=True)
        return
    text = _render_text(console, table, labels, row_limit)
    print(text.encode(console.encoding, "backslashreplace").decode(console.encoding), end="", flush=True)


def format_text(table: pa.Table, labels: Labels, row_limit: int = _REPR_ROWS) -> str:
    console = rich.console.Console(file=io.StringIO(), color_system=None, force_jupyter=False)
    return _render_text(console, table, labels, row_limit)


def format_html(table: pa.Table, labels: Labels, caption: str, row_limit: int = _REPR_ROWS) -> str:
    def format_row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(format_row("td", cells) for cells in _format_rows(table, labels, row_limit))
    if len(table) > row_limit:
        caption += f" The first {row_limit:,} of {len(table):,} rows are shown."
    # The classes stop Jupyter from typesetting the text between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(caption.strip())}</p>'
        f"<table>{format_row('th', list(map(_get_header, table.schema)))}{body}</table></div>"
    )


def extract_labels(table: pa.Table) -> tuple[pa.Table, Labels]:
    """Return `table` without its label columns, and the label of each of their items."""
    labels: dict[Any, str] = {}
    for item_column, label_column in LABEL_COLUMNS.items():
        if item_column in table.column_names and label_column in table.column_names:
            items, names = combine_chunks(table[item_column]), combine_chunks(table[label_column])
            if is_list(items.type) != is_list(names.type):
                continue
            if is_list(items.type):
                items, names = items.flatten(), names.flatten()
            distinct_items = pc.unique(items)
            names = names.take(pc.index_in(distinct_items, items))
            labels |= zip(distinct_items.to_pylist(), names.to_pylist(), strict=True)
            table = table.drop_columns(label_column)
    return table, {item: str(label) for item, label in labels.items() if label is not None}


def _condense_comparison(table: pa.Table, row_limit: int, measures: Collection[str]) -> pa.Table:
    """Put the status first, and both values of a measure in one cell, so that a terminal fits the items."""

    def format_cell(row: Mapping[str, Any], name: str) -> str:
        is_bounded = name == "count" and row["max_unknown_count"] is not None
        unknown = f"<={row['max_unknown_count']:,}" if is_bounded else "?"
        return " -> ".join(format_number(name, row[key]) or unknown for key in (name, f"new_{name}"))

    names = [name for name in table.column_names if f"new_{name}" in table.column_names]
    names = [name for name in names if get_role(name) != "key"]
    rows = table.slice(0, row_limit).to_pylist()
    for name in names:
        cells = [format_cell(row, name) for row in rows] + [""] * (len(table) - len(rows))
        table = table.set_column(table.column_names.index(name), name, build_string_array(cells))
    hidden_names = {f"new_{name}" for name in names} | {"status"}
    hidden_names |= {name for name in _MINOR_COMPARISON_COLUMNS if {name, f"new_{name}"}.isdisjoint(measures)}
    shown_names = [name for name in table.column_names if name not in hidden_names]
    return table.select(["status", *shown_names])


def _get_header(field: pa.Field) -> str:
    return str((field.metadata or {}).get(DISPLAY_NAME_KEY, b"").decode() or field.name)


def _render_text(console: rich.console.Console, table: pa.Table, labels: Labels, row_limit: int) -> str:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for field in table.schema:
        is_numeric = is_number(field.type) and field.name not in ITEM_COLUMNS
        header = rich.text.Text(escape_control_characters(_get_header(field)))
        grid.add_column(
            header, justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold"
        )
    for cells in _format_rows(table, labels, row_limit):
        grid.add_row(*map(rich.text.Text, cells))
    with console.capture() as capture:
        console.print(grid)
    omitted_count = len(table) - row_limit
    return capture.get() + (f"... and {omitted_count:,} more\n" if omitted_count > 0 else "")


def _format_rows(table: pa.Table, labels: Labels, row_limit: int) -> list[list[str]]:
    names, table = build_display_names(labels), table.slice(0, row_limit)
    columns = [
        _format_items(column, names) if name in ITEM_COLUMNS else _format_values(column, name, role)
        for name, role, column in zip(
            table.column_names,
            list_roles(table.column_names),
            map(combine_chunks, table.columns),
            strict=True,
        )
    ]
    return [list(map(escape_control_characters, cells)) for cells in zip(*columns, strict=True)]


def _format_values(column: pa.Array, column_name: str = "", role: Role = "key") -> list[str]:
    return [
        format_number(column_name, value)
        if role != "key" and isinstance(value, int | float)
        else ""
        if value is None
        else str(value)
        for value in convert_nanoseconds(widen_floats(column)).to_pylist()
    ]


def _format_items(column: pa.Array, names: Labels) -> list[str]:
    """Format a column of items, or of lists of items."""
    offsets, items = (
        split_list_array(column) if is_list(column.type) else (pa.arange(0, len(column) + 1), column)
    )
    texts = _format_values(items)
    if names:
        texts = [str(names.get(item, text)) for item, text in zip(items.to_pylist(), texts, strict=True)]
    texts = [f'"{text}"' if "," in text else text for text in texts]
    return [", ".join(texts[start:stop]) for start, stop in pairwise(offsets.to_pylist())]


def escape_control_characters(text: str) -> str:
    """An escape sequence in an item must not control the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)
