"""Scans a text file whose cells belong to columns, and skips the rows that are not data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.errors import InputError, format_values
from toivonen_sql.sources.cell_patterns import (
    ABSENT_MARKS,
    TOTALS_LABEL,
)
from toivonen_sql.sources.table_reader import Batches, ScanRequest, TableReader
from toivonen_sql.sources.text.csv_parser import Chunk
from toivonen_sql.sources.text.header_inference import (
    find_usual_width,
)
from toivonen_sql.sources.text.text_file import CsvFile
from toivonen_sql.utilities.arrow_arrays import (
    build_string_array,
    build_string_scalar,
    get_text_bytes,
)
from toivonen_sql.utilities.numpy_arrays import to_numpy


@dataclass(frozen=True)
class TableScanner:
    csv_file: CsvFile
    column_names: list[str]

    def open_reader(self) -> TableReader:
        csv_file, width = self.csv_file, len(self.column_names)
        csv_file.inferred_options["column_names"] = tuple(self.column_names)
        rows = [
            row
            for row in csv_file.data_rows
            if not (
                TOTALS_LABEL.fullmatch(row[0]) or (row == csv_file.first_row and csv_file.may_repeat_header)
            )
        ]
        columns = list(zip(*([*row, *[""] * (width - len(row))][:width] for row in rows), strict=True))
        head = pa.table(
            [build_string_array(cells) for cells in columns or [()] * width], names=self.column_names
        )
        return csv_file.build_reader(head.schema, self._scan_batches, head)

    def _scan_batches(self, request: ScanRequest) -> Batches:
        indexes_by_name = {name: index for index, name in enumerate(self.column_names)}
        indexes = [indexes_by_name[name] for name in request.columns]
        # Each column has a fixed cost per batch, so a wide table needs larger blocks. Padding multiplies the
        # size of short rows, so it needs smaller ones.
        width = len(self.column_names)
        scale = min(1, 50 / width) if self.csv_file.options.layout == "lines" else min(1 + width / 2000, 4)
        return self.csv_file.parse_chunks(partial(self._parse_data_rows, indexes), self.column_names, scale)

    def _parse_data_rows(self, indexes: list[int], chunk: Chunk) -> pa.RecordBatch:
        columns = self._parse_columns(chunk, indexes)
        is_skipped = self._find_skipped_rows(columns, indexes)
        if is_skipped is not None and len(indexes) < len(self.column_names):
            # The other columns are converted only for a chunk in which they may tell data from a blank row.
            all_indexes = range(len(self.column_names))
            is_skipped = self._find_skipped_rows(self._parse_columns(chunk, all_indexes), all_indexes)
        batch = pa.record_batch(columns, names=[self.column_names[index] for index in indexes])
        batch = batch if is_skipped is None else batch.filter(pc.invert(is_skipped))
        if self.csv_file.header.is_provisional:
            self._check_header_is_absent(batch, indexes)
        return batch

    def _parse_columns(self, chunk: Chunk, indexes: Sequence[int]) -> list[pa.Array]:
        pad = self.csv_file.options.layout == "lines"
        return self.csv_file.parser.parse_table(chunk, len(self.column_names), indexes, pad=pad)

    def _find_skipped_rows(self, columns: list[pa.Array], indexes: Sequence[int]) -> pa.BooleanArray | None:
        """Return which rows are blank and no basket, or repeat the header. None means no row."""
        options = self.csv_file.options
        is_blank = _match_rows(columns, [""] * len(columns))
        if is_blank is not None and not options.basket:
            if options.layout == "onehot" and self._marks_absence_by_blank:
                is_blank = None
            for index, column in zip(indexes, columns, strict=True):
                # A quoted empty cell is an empty basket.
                if options.items and self.column_names[index].casefold() == options.items.strip().casefold():
                    is_blank = pc.and_(
                        is_blank,
                        pc.or_kleene(column.is_null(), pc.not_equal(column, build_string_scalar(""))),
                    )
        is_repeat = None
        if self.csv_file.may_repeat_header and len(self.csv_file.first_row) == len(self.column_names):
            is_repeat = _match_rows(columns, [self.csv_file.first_row[index] for index in indexes])
        if is_blank is None or is_repeat is None:
            return is_repeat if is_blank is None else is_blank
        return pc.or_(is_blank, is_repeat)

    @cached_property
    def _marks_absence_by_blank(self) -> bool:
        """Whether no cell of a one-hot file says 0 or false. Only a blank row causes this second pass."""
        options = self.csv_file.options
        item_names = {name.casefold() for name in options.columns}
        indexes = [
            i for i, name in enumerate(self.column_names) if not item_names or name.casefold() in item_names
        ]
        marks = (ABSENT_MARKS | {"0.0"} | set(map(str.lower, options.null_values))) - {""}
        return bool(self.csv_file.first_row[0]) and not any(
            cell.strip().lower() in marks
            for chunk in self.csv_file.read_chunks()
            for column in self._parse_columns(chunk, indexes)
            for cell in pc.unique(column).drop_null().to_pylist()
        )

    def _check_header_is_absent(self, batch: pa.RecordBatch, indexes: Sequence[int]) -> None:
        for index, column in zip(indexes, batch.columns, strict=True):
            name = self.column_names[index]
            if _match_rows([column], [name]) is not None:
                raise InputError(
                    f"The first row of {self.csv_file.parser.file.name} may be a header or data: {name!r} "
                    "also occurs further down its column. Set `header` to true or false.",
                    "header",
                )


def resolve_column_names(csv_file: CsvFile) -> list[str]:
    """Return one name for each cell of a row, from `column_names`, the header or the position."""
    options, rows = csv_file.options, csv_file.data_rows
    is_lines = options.layout == "lines"
    if options.column_names:
        if not is_lines and len(options.column_names) != len(csv_file.first_row):
            raise InputError(
                f"`column_names` has {len(options.column_names)} names, but the first row of "
                f"{csv_file.rows.file_name} has {len(csv_file.first_row)} cells: "
                f"{format_values(csv_file.first_row)}.",
                "column_names",
            )
        return list(options.column_names)
    names = list(csv_file.first_row)
    width = find_usual_width(rows)
    if is_lines:
        # A basket may have more items than the header has names.
        is_ragged = not csv_file.header.is_present or any(len(row) != len(names) for row in rows)
        width = max(len(names), max(map(len, csv_file.read_rows() if is_ragged else ()), default=0))
        names += [""] * (width - len(names))
    if not csv_file.header.is_present:
        return generate_column_names(width)
    if rows and not is_lines and all(len(row) == width for row in rows[:-1]):
        first_line = csv_file.sample.lines[csv_file.data_line_index - csv_file.sample.skipped_line_count]
        if not any(names[width:]) and not any(any(row[len(names) :]) for row in rows):
            # Only the header, or only the data rows, end in a separator.
            names = [*names, *[""] * width][:width]
        elif width == len(names) + 1 and first_line.startswith('"1"'):
            # R's write.table leaves out the header cell of its quoted row names.
            names.insert(0, "")
    names = [name or f"Unnamed: {index}" for index, name in enumerate(names)]
    if options.layout == "onehot":
        # Columns of one name are one item, since items are trimmed later.
        name_counts: dict[str, int] = {}
        for index, name in enumerate(names):
            name_counts[name] = name_counts.get(name, -1) + 1
            names[index] += " " * name_counts[name]
    return names


def generate_column_names(count: int) -> list[str]:
    return [f"column{index}" for index in range(count)]


def _match_rows(columns: Sequence[pa.Array], texts: Sequence[str]) -> pa.BooleanArray | None:
    """Return which rows have `texts` as their trimmed cells. None means no row."""
    matches = None
    for column, text in zip(columns, texts, strict=True):
        cells = column.fill_null(build_string_scalar("")) if column.null_count else column
        # The range of a column's bytes rules out most matches, several times faster than a comparison.
        content = to_numpy(get_text_bytes(cells))
        if max(text.encode(), default=0) > content.max(initial=0):
            return None
        if content.min(initial=255) <= ord(" "):
            cells = pc.ascii_trim_whitespace(cells)
        elif not text and to_numpy(pc.binary_length(cells)).all():
            return None
        is_equal = pc.equal(cells, build_string_scalar(text))
        matches = is_equal if matches is None else pc.and_(matches, is_equal)
        if not matches.true_count:
            return None
    return matches
