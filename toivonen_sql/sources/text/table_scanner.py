"""Scans a text file whose cells belong to columns, and skips blank rows and repeats of the header."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, filterfalse

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.errors import InputError, Remedy, format_values
from toivonen_sql.sources.cell_patterns import is_boolean_token, parse_onehot_cell
from toivonen_sql.sources.table_reader import Batches, ScanRequest, TableReader
from toivonen_sql.sources.text.csv_parser import Chunk, read_blocks
from toivonen_sql.sources.text.footer import find_total_label, read_data_blocks
from toivonen_sql.sources.text.header_inference import (
    build_header_error,
    compute_modal_column_count,
    fill_blank_names,
)
from toivonen_sql.sources.text.text_file import TextFile
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    build_string_array,
    build_string_scalar,
    get_text_bytes,
)
from toivonen_sql.utilities.numpy_arrays import to_numpy
from toivonen_sql.utilities.parallel import map_in_parallel


def parse_chunks(
    text_file: TextFile,
    parse_chunk: Callable[[Chunk], pa.RecordBatch],
    column_names: Sequence[str],
    block_scale: float = 1,
) -> Batches:
    """Parse the data rows, without the footer, on several threads."""
    blocks = read_data_blocks(text_file, column_names, read_blocks(text_file.parser.file, block_scale))
    chunks = text_file.parser.split_chunks(blocks, text_file.data_line_index, text_file.thread_count)
    return filter(len, map_in_parallel(parse_chunk, chunks, text_file.thread_count))


def open_table(text_file: TextFile, column_names: list[str]) -> TableReader:
    text_file.inferred_options["column_names"] = tuple(column_names)
    width = len(column_names)
    rows = [row for row in text_file.data_rows if list(map(str.lower, row)) != text_file.header_names]
    if rows and (text_file.options.skip_footer or find_total_label(rows[-1]) is not None):
        rows.pop()
    columns = list(zip(*([*row, *[""] * (width - len(row))][:width] for row in rows), strict=True))
    head = pa.table([build_string_array(cells) for cells in columns or [()] * width], names=column_names)
    return TableReader(
        text_file.rows.file_name,
        head.schema,
        _TableScanner(text_file, column_names).scan_batches,
        untyped=True,
        head=head,
        inferred_options=text_file.inferred_options,
    )


@dataclass(frozen=True)
class _TableScanner:
    text_file: TextFile
    column_names: list[str]

    def scan_batches(self, request: ScanRequest) -> Batches:
        indexes_by_name = {name: index for index, name in enumerate(self.column_names)}
        indexes = [indexes_by_name[name] for name in request.columns]
        # Each column has a fixed cost per batch, so a wide table needs larger blocks. Padding multiplies the
        # size of short rows, so it needs smaller ones.
        width = len(self.column_names)
        scale = min(1, 50 / width) if self.text_file.options.layout == "lines" else min(1 + width / 2000, 4)
        return parse_chunks(self.text_file, partial(self._parse_data_rows, indexes), self.column_names, scale)

    def _parse_data_rows(self, indexes: list[int], chunk: Chunk) -> pa.RecordBatch:
        text_file, all_indexes = self.text_file, range(len(self.column_names))
        columns = self._parse_columns(chunk, indexes)
        batch = pa.record_batch(columns, names=[self.column_names[index] for index in indexes])
        may_be_header = self._find_header_candidates(columns, indexes)
        if may_be_header is not None or _find_blank_cells(columns) is not None:
            # The other columns are converted only for a chunk in which they may tell such a row from data.
            columns = columns if indexes == list(all_indexes) else self._parse_columns(chunk, all_indexes)
            masks = [self._find_blank_rows(columns), self._find_header_rows(columns, may_be_header)]
            if masks := [mask for mask in masks if mask is not None]:
                batch = batch.filter(pc.invert(pc.or_(masks[0], masks[-1])))
        if text_file.header.is_provisional:
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if pc.equal(pc.ascii_trim_whitespace(column), build_string_scalar(name)).true_count:
                    raise build_header_error(text_file.rows, text_file.header.row_index)
        return batch

    def _parse_columns(self, chunk: Chunk, indexes: Sequence[int]) -> list[pa.Array]:
        pad = self.text_file.options.layout == "lines"
        return self.text_file.parser.parse_table(chunk, len(self.column_names), indexes, pad=pad)

    def _find_blank_rows(self, columns: list[pa.Array]) -> pa.BooleanArray | None:
        """Return which rows are blank and no basket. None means no row."""
        options, is_blank = self.text_file.options, _find_blank_cells(columns)
        if is_blank is None or options.basket:
            return is_blank
        if options.layout == "onehot" and self._is_absence_blank:
            return None
        for name, column in zip(self.column_names, columns, strict=True):
            # A quoted empty cell is an empty basket.
            if options.items and name.casefold() == options.items.strip().casefold():
                is_unquoted = pc.or_kleene(column.is_null(), pc.not_equal(column, build_string_scalar("")))
                is_blank = pc.and_(is_blank, is_unquoted)
        return is_blank

    def _find_header_candidates(self, columns: list[pa.Array], indexes: list[int]) -> pa.BooleanArray | None:
        """Return which rows have a name from the header in one of `columns`. None means no row."""
        names = self.text_file.header_names
        if not names:
            return None
        # A name such as x is also a common cell.
        is_distinct = (index < len(names) and not is_boolean_token(names[index]) for index in indexes)
        column = next(compress(columns, is_distinct), None)
        texts = set(names) if column is None else set(filterfalse(is_boolean_token, names))
        return _match_cells(columns[0] if column is None else column, texts)

    def _find_header_rows(
        self, columns: list[pa.Array], is_candidate: pa.BooleanArray | None
    ) -> pa.BooleanArray | None:
        """Return which rows repeat the header, in any case. None means no row."""
        if is_candidate is None:
            return None
        names = list(filter(None, self.text_file.header_names))
        cells = zip(*(column.filter(is_candidate).to_pylist() for column in columns), strict=True)
        rows = [[cell.strip().lower() for cell in row if cell and cell.strip()] for row in cells]
        for row in rows:
            if row != names and sorted(row) == sorted(names):
                raise InputError(
                    f"{self.text_file.rows.file_name} has a second header, with its columns reordered: "
                    f"{format_values(row)}. Pass its parts as separate files, whose columns match by name.",
                    "source",
                )
        is_header = build_integer_array(row == names for row in rows).cast(pa.bool_())
        return pc.replace_with_mask(is_candidate, is_candidate, is_header)

    @cached_property
    def _is_absence_blank(self) -> bool:
        """Whether no cell of a one-hot file says 0 or false. Only a blank row causes this second pass."""
        options = self.text_file.options
        item_names = {name.casefold() for name in options.columns}
        indexes = [
            index
            for index, name in enumerate(self.column_names)
            if not item_names or name.casefold() in item_names
        ]
        return bool(self.text_file.first_row[0]) and not any(
            cell.strip() in options.null_values or parse_onehot_cell(cell, options.decimal_separator) is False
            for chunk in self.text_file.read_chunks()
            for column in self._parse_columns(chunk, indexes)
            for cell in pc.unique(column).drop_null().to_pylist()
            if cell.strip()
        )


def resolve_column_names(text_file: TextFile) -> list[str]:
    """Return one name for each cell of a row, from `column_names`, the header or the position."""
    options, rows, names = text_file.options, text_file.data_rows, list(text_file.first_row)
    is_lines, width = options.layout == "lines", compute_modal_column_count(rows)
    if options.column_names:
        if not is_lines and len(options.column_names) not in (len(names), width):
            raise InputError(
                f"`column_names` has {len(options.column_names)} names, but the first row of "
                f"{text_file.rows.file_name} has {len(names)} cells: {format_values(names)}.",
                "column_names",
            )
        return list(options.column_names)
    if is_lines:
        # A basket may have more items than the header has names.
        is_ragged = not text_file.header.is_present or any(len(row) != len(names) for row in rows)
        width = max(len(names), max(map(len, text_file.read_rows() if is_ragged else ()), default=0))
        names += [""] * (width - len(names))
    if not text_file.header.is_present:
        return generate_column_names(width)
    if rows and not is_lines and all(len(row) == width for row in rows[:-1]):
        if not any(names[width:]) and not any(any(row[len(names) :]) for row in rows):
            # Only the header, or only the data rows, end in a separator.
            names = [*names, *[""] * width][:width]
        elif width == len(names) + 1:
            _check_row_names(text_file)
            names.insert(0, "")
    names = fill_blank_names(names)
    if options.layout == "onehot":
        # Columns of one name are one item, since items are trimmed later.
        name_counts: dict[str, int] = {}
        for index, name in enumerate(names):
            name_counts[name] = name_counts.get(name, -1) + 1
            names[index] += " " * name_counts[name]
    return names


def generate_column_names(count: int) -> list[str]:
    return [f"column{index}" for index in range(count)]


def _check_row_names(text_file: TextFile) -> None:
    """Refuse a header that lacks one name, unless the rows start with R's quoted row numbers."""
    names, sample = text_file.first_row, text_file.sample
    is_quoted = sample.lines[text_file.data_line_index - sample.skipped_line_count].startswith('"')
    if not is_quoted or any(row[0] != str(number) for number, row in enumerate(text_file.data_rows, 1)):
        raise InputError(
            f"The header of {text_file.rows.file_name} has {len(names)} names, but its rows have "
            f"{len(names) + 1} cells.",
            remedies=[
                Remedy(
                    "If they start with row names",
                    {"header": True, "column_names": fill_blank_names(["", *names])},
                ),
                Remedy("If the last name is missing", {"header": True, "column_names": [*names, "other"]}),
            ],
        )


def _find_blank_cells(columns: Sequence[pa.Array]) -> pa.BooleanArray | None:
    """Return which rows are blank in all of `columns`. None means no row."""
    matches = None
    for column in columns:
        is_blank = pc.invert(pc.binary_length(_trim_cells(column)).cast(pa.bool_()))
        matches = is_blank if matches is None else pc.and_(matches, is_blank)
        if not matches.true_count:
            return None
    return matches


def _match_cells(column: pa.Array, texts: Collection[str]) -> pa.BooleanArray | None:
    """Return which cells, trimmed and in lower case, are among `texts`. None means no cell."""
    is_ascii = all(map(str.isascii, texts))
    # The range of a column's bytes rules out numeric ids, several times faster than a comparison.
    min_byte = min(max(text.upper().encode(), default=0) for text in texts) if is_ascii else 0
    if to_numpy(get_text_bytes(column)).max(initial=0) < min_byte:
        return None
    cells = (pc.ascii_lower if is_ascii else pc.utf8_lower)(_trim_cells(column))
    matches = pc.is_in(cells, build_string_array(texts))
    return matches if matches.true_count else None


def _trim_cells(column: pa.Array) -> pa.StringArray:
    cells = column.fill_null(build_string_scalar("")) if column.null_count else column
    has_whitespace = to_numpy(get_text_bytes(cells)).min(initial=255) <= ord(" ")
    return pc.ascii_trim_whitespace(cells) if has_whitespace else cells
