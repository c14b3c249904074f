"""Selects and splits stored baskets by their attributes, with the code that does so for a source's rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

lazy import pyarrow as pa

from toivonen_sql.baskets.columns import ITEM_VALUES, RAW_VALUE_IDS, get_source_names
from toivonen_sql.database.session import Session
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.basket_rows import scan_columns
from toivonen_sql.sources.table_reader import ROW_NUMBER_COLUMN, Batches, ScanRequest, TableReader
from toivonen_sql.utilities.arrow_arrays import build_list_array, split_list_array

# Keeps the table's own columns apart from those that the user named.
_PREFIX = "__"


def select_basket_rows(
    session: Session, rows: Batches, raw_values: pa.Array, stored: InputOptions, options: InputOptions
) -> tuple[Batches, InputOptions]:
    """Return the `rows` of a table `baskets` as a BasketRowStream under `options`, and those resolved.

    `stored` are the options that the table was read with. The two differ in `where`, `by` and `value`.
    """
    rows = number_baskets(rows)
    if (first_batch := next(rows, None)) is None:
        return iter(()), options
    # A column that has several roles is listed once.
    stored_columns = {name: column for column, name in reversed(get_source_names(stored).items())}
    stored_columns = dict(reversed(stored_columns.items()))
    visible_schema = first_batch.select([*stored_columns.values()]).rename_columns([*stored_columns]).schema
    # A stored column of segments stays an attribute if `by` no longer names it.
    passed_columns = {f"basket_{index}": f"basket_{index}" for index in range(len(stored.basket))}
    passed_columns = passed_columns or {"basket_0": ROW_NUMBER_COLUMN}
    attributes = tuple(dict.fromkeys([*stored.attributes, *stored.by]))
    passed_columns |= {stored_columns[name]: f"attribute_{index}" for index, name in enumerate(attributes)}
    passed_columns |= {RAW_VALUE_IDS: "items"} | ({ITEM_VALUES: "value"} if options.value else {})

    def scan_batches(request: ScanRequest) -> Batches:
        columns = [stored_columns.get(name, name.removeprefix(_PREFIX)) for name in request.columns]
        return (batch.select(columns).rename_columns(request.columns) for batch in chain([first_batch], rows))

    def convert_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = {role: batch[_PREFIX + column] for column, role in passed_columns.items()}
        columns |= {name: batch[name] for name in batch.schema.names if name.startswith("by_")}
        offsets, raw_value_ids = split_list_array(columns["items"])
        items = build_list_array(offsets, pa.DictionaryArray.from_arrays(raw_value_ids, raw_values))
        return pa.record_batch(columns | {"items": items})

    reader = TableReader("The Baskets", visible_schema, scan_batches, untyped=stored.is_untyped)
    # An expression that was evaluated when the baskets were read is now a column.
    expressions = {name: sql for name, sql in options.expressions.items() if name not in stored_columns}
    batches, resolved = scan_columns(
        session,
        reader,
        InputOptions(
            where=options.where,
            by=options.by,
            expressions=expressions,
            null_values=stored.null_values,
            decimal_separator=stored.decimal_separator,
        ),
        [_PREFIX + column for column in passed_columns],
    )
    return map(convert_batch, batches), replace(
        options,
        by=resolved.by,
        attributes=attributes,
        where=join_conditions(stored.where, options.where),
        expressions={**stored.expressions, **resolved.expressions},
    )


def number_baskets(batches: Batches) -> Iterator[pa.RecordBatch]:
    """Give baskets that have no id their number, from 1, as basket_0."""
    first_number = 1
    for batch in filter(len, batches):
        numbers = pa.arange(first_number, first_number + len(batch))
        yield batch if "basket_0" in batch.schema.names else batch.add_column(0, "basket_0", numbers)
        first_number += len(batch)


def join_conditions(first: str | None, second: str | None) -> str | None:
    if not (first and second):
        return first or second
    # A line break ends a comment.
    return " AND ".join(f"({text}\n)" if "--" in text else f"({text})" for text in (first, second))


def remove_condition(joined: str | None, first: str | None) -> str | None:
    """Undo join_conditions. Return `joined` if it does not start with `first`."""
    if not (joined and first) or joined == first:
        return None if joined == first else joined
    prefix = str(join_conditions(first, "x")).removesuffix("x)")
    return (
        joined.removeprefix(prefix).removesuffix(")").removesuffix("\n")
        if joined.startswith(prefix)
        else joined
    )
