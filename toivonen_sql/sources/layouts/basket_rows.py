"""Applies a layout: whatever the source's columns are, its rows leave as basket ids, segments and items."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.errors import InputError, format_values
from toivonen_sql.sources.column_types import get_scalar_column
from toivonen_sql.sources.conditions.expression_columns import list_expression_columns, list_input_columns
from toivonen_sql.sources.conditions.predicate import scan_matching_rows
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts import checks, wide_tables
from toivonen_sql.sources.layouts.discretization import parse_numbers, resolve_bin_edges
from toivonen_sql.sources.layouts.inference import find_omitted_columns, resolve_columns, resolve_layout
from toivonen_sql.sources.layouts.item_lists import ItemListParser, merge_item_separators, split_list_elements
from toivonen_sql.sources.table_reader import (
    LINES_COLUMN,
    LONG_BATCH_ROWS,
    ROW_NUMBER_COLUMN,
    WIDE_BATCH_ROWS,
    Batches,
    ScanRequest,
    TableReader,
)
from toivonen_sql.utilities.arrow_arrays import (
    build_list_array,
    build_string_array,
    build_string_scalar,
    canonicalize_array,
    is_list,
    is_text,
    split_list_array,
)
from toivonen_sql.utilities.parallel import map_in_parallel

_WIDE_BATCH_CELLS = 1 << 24
_BOOLEANS_PER_CELL = 8


class BasketRowStream:
    """Batches with basket_0..., by_0..., attribute_0..., and either item (label, value) or items (label).

    With `numbers_rows`, baskets that have no id and are filtered by `where` have ROW_NUMBER_COLUMN too.
    """

    def __init__(
        self, session: Session, reader: TableReader, options: InputOptions, *, numbers_rows: bool = True
    ) -> None:
        self._session = session
        self._reader = reader
        self._options = options = resolve_layout(session, reader, options)
        self._list_parser = ItemListParser(
            session, options.items or "", options.item_separator, options.null_values
        )
        columns = list_source_columns(session, reader, options)
        batches = scan_rows(
            session, reader, columns, options, numbers_rows=numbers_rows and not options.basket
        )
        if options.bins:
            spill_file = SpillFile(session, batches)
            self._options = replace(
                options, bins=resolve_bin_edges(session, reader, spill_file, options) or None
            )
            batches = spill_file.read_and_delete()
        self.batches = self._apply_layout(batches)

    @property
    def input_options(self) -> InputOptions:
        """The resolved options. `item_separator` and `skip_footer` are final once `batches` is exhausted."""
        options = replace(self._options, is_untyped=self._reader.untyped)
        if "skip_footer" in options.inferred:
            options = replace(options, skip_footer=self._reader.inferred_options["skip_footer"])
        if self._list_parser.has_text:
            options = options.with_inferred(item_separator=self._list_parser.item_separator)
        return options

    def _apply_layout(self, batches: Batches) -> Batches:
        options, name = self._options, self._reader.name
        if options.items:
            batches = map(self._check_item_lists, batches)
        if omitted_columns := find_omitted_columns(self._session, self._reader, options):
            batches = checks.check_derived_columns(name, batches, omitted_columns, options)
        if options.layout == "onehot" and "columns" in options.inferred:
            batches = checks.check_no_id_column(name, batches, options)
        if options.item and not options.value:
            batches = map(self._convert_batch, batches)
        else:
            batches = map_in_parallel(self._convert_batch, batches, self._session.thread_count)
        is_text_lines = options.layout == "lines" and self._reader.untyped
        if is_text_lines and not options.null_values:
            batches = checks.check_no_missing_padding(name, batches)
        has_given_separator = options.item_separator or (
            options.separator and "separator" not in options.inferred
        )
        has_text_items = options.items and not is_list(self._reader.get_field(options.items).type)
        if (
            options.item
            or (has_text_items and not options.item_separator)
            or (is_text_lines and not has_given_separator)
        ):
            batches = checks.check_no_delimited_items(name, batches, options)
        return batches

    def _check_item_lists(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        column = batch[self._options.items]
        if is_list(column.type):
            return batch
        if not is_text((cells := canonicalize_array(column)).type):
            raise InputError(
                f"`items` must be a column of lists or of text, but {self._options.items!r} has type "
                f"{cells.type}. For one row per item of a basket, use `basket` and `item`.",
                "items",
                "basket",
                "item",
            )
        self._list_parser.check_cells(cells)
        return batch

    def _convert_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        options = self._options
        names = {f"basket_{index}": name for index, name in enumerate(options.basket)}
        if ROW_NUMBER_COLUMN in batch.schema.names:
            names[ROW_NUMBER_COLUMN] = ROW_NUMBER_COLUMN
        names |= {f"by_{index}": name for index, name in enumerate(options.by)}
        names |= {f"attribute_{index}": name for index, name in enumerate(options.attributes)}
        columns = {role: canonicalize_array(get_scalar_column(batch, name)) for role, name in names.items()}
        if options.item:
            columns["item"] = get_scalar_column(batch, options.item)
        else:
            columns["items"] = self._build_baskets(batch)
        if options.label and options.item:
            columns["label"] = join_labels(batch, options.label_columns)
        elif options.label:
            columns["label"] = batch[options.label]
        if options.value:
            factors = (parse_numbers(self._session, name, batch[name], options) for name in options.value)
            columns["value"] = reduce(pc.multiply, factors)
            if pc.is_inf(columns["value"]).true_count:
                raise InputError(
                    f"`value` must be finite, but {format_values(options.value)} has infinity.", "value"
                )
        return pa.record_batch(columns)

    def _build_baskets(self, batch: pa.RecordBatch) -> pa.Array:
        options = self._options
        if options.items:
            if is_list((column := batch[options.items]).type):
                return column
            return _replace_null_values(self._list_parser.parse_cells(canonicalize_array(column)), options)
        cells = batch.select(list(options.columns))
        # A sparse matrix arrives as lists of the items that are present.
        if options.layout == "onehot" and not (options.columns == (LINES_COLUMN,) and is_list(cells[0].type)):
            return wide_tables.build_onehot_baskets(options, cells)
        if options.layout == "categorical":
            return wide_tables.build_categorical_baskets(self._session, options, cells)
        baskets = wide_tables.build_cell_baskets(cells)
        if options.item_separator:
            return _replace_null_values(split_list_elements(baskets, options.item_separator), options)
        return baskets


def scan_columns(
    session: Session, reader: TableReader, options: InputOptions, extra_columns: Sequence[str]
) -> tuple[Batches, InputOptions]:
    """Return by_0... and `extra_columns` of the rows that satisfy `where`, and the resolved `options`."""
    options = resolve_columns(session, reader, options)

    def convert_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        keys = (canonicalize_array(get_scalar_column(batch, name)) for name in options.by)
        columns = {f"by_{index}": key for index, key in enumerate(keys)}
        return pa.record_batch(columns | {name: batch[name] for name in extra_columns})

    batches = scan_rows(session, reader, list(dict.fromkeys([*options.by, *extra_columns])), options)
    return map(convert_batch, batches), options


def join_labels(batch: pa.RecordBatch, names: Sequence[str]) -> pa.Array:
    """Return the one column of `names` or, of several, their text that is not blank, joined with spaces."""
    columns = [canonicalize_array(get_scalar_column(batch, name)) for name in names]
    if len(columns) == 1:
        return columns[0]
    space, blank = build_string_scalar(" "), build_string_scalar("")
    labels, *texts = (
        pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null(blank) for column in columns
    )
    for text in texts:
        labels = pc.utf8_trim_whitespace(pc.binary_join_element_wise(labels, text, space))
    return pc.if_else(pc.equal(labels, blank), pa.nulls(len(labels), pa.string()), labels)


def list_source_columns(session: Session, reader: TableReader, options: InputOptions) -> list[str]:
    """Return the columns that the resolved `options` read or compute, but not those inside expressions."""
    return list(dict.fromkeys([*options.named_columns, *find_omitted_columns(session, reader, options)]))


def scan_rows(
    session: Session,
    reader: TableReader,
    columns: list[str],
    options: InputOptions,
    *,
    numbers_rows: bool = False,
) -> Batches:
    """Yield `columns` of the rows that satisfy `where`, with `null_values` as null, in non-empty batches."""
    computed_columns = list_expression_columns(session, reader, options, columns)
    stored_names = [name for name in columns if name not in options.expressions]
    input_names = [name for name in list_input_columns(computed_columns) if name not in stored_names]
    # A batch without columns would have no length.
    columns = stored_names + input_names or reader.column_names[:1]
    boolean_count = len(
        {field.name for field in reader.schema if pa.types.is_boolean(field.type)} & {*columns}
    )
    cells_per_row = max(1, len(columns) - boolean_count + boolean_count // _BOOLEANS_PER_CELL)
    batch_rows = LONG_BATCH_ROWS if options.item else min(WIDE_BATCH_ROWS, _WIDE_BATCH_CELLS // cells_per_row)
    request = ScanRequest(columns, batch_rows, predicate_columns=tuple(input_names))
    if options.where:
        batches = scan_matching_rows(session, reader, replace(request, numbers_rows=numbers_rows), options)
    else:
        batches = reader.scan(request)

    def compute_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
        stored = {name: batch[name] for name in batch.schema.names if name not in input_names}
        return pa.record_batch(
            stored | {column.name: column.compute_values(batch) for column in computed_columns}
        )

    def replace_null_values(batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [_replace_null_values(column, options) for column in batch.columns]
        return pa.record_batch(arrays, names=batch.schema.names)

    if computed_columns:
        batches = map_in_parallel(compute_columns, filter(len, batches), session.thread_count)
    if any(options.null_values):
        batches = map(replace_null_values, batches)
    return filter(len, batches)


def merge_resolved_options(partition_options: Sequence[InputOptions]) -> InputOptions:
    """Return the options of a source that was read in partitions, which must agree on the item separator."""
    scanned = [options for options in partition_options if "item_separator" in options.inferred]
    if not scanned:
        return partition_options[0]
    separator = merge_item_separators(scanned[0].items or "", (options.item_separator for options in scanned))
    return replace(scanned[0], item_separator=separator)


def _replace_null_values(column: pa.Array, options: InputOptions) -> pa.Array:
    if not any(options.null_values):
        return column
    if is_list(column.type):
        offsets, elements = split_list_array(column)
        return build_list_array(offsets, _replace_null_values(elements, options))
    if not is_text((cells := canonicalize_array(column)).type):
        return column
    is_null = pc.is_in(
        pc.utf8_trim_whitespace(cells), build_string_array(map(str.strip, options.null_values))
    )
    return pc.if_else(is_null, pa.nulls(len(cells), pa.string()), cells)
