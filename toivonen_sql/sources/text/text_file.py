"""A text file with its resolved dialect, and the passes over its data rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import filterfalse
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.sources.cell_patterns import (
    is_mark,
    is_numeric,
)
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import Batches, ScanRequest, TableReader
from toivonen_sql.sources.text.csv_parser import Chunk, CsvParser, is_blank, read_blocks, read_records
from toivonen_sql.sources.text.header_inference import (
    Header,
    Rows,
)
from toivonen_sql.sources.text.separator_inference import TextSample
from toivonen_sql.sources.text.totals_row import FooterFilter
from toivonen_sql.utilities.parallel import map_in_parallel


@dataclass(frozen=True)
class CsvFile:
    parser: CsvParser
    options: InputOptions
    sample: TextSample
    rows: Rows
    header: Header
    inferred_options: dict[str, Any]
    thread_count: int

    @property
    def first_row(self) -> list[str]:
        return self.rows.cells[self.header.row_index]

    @cached_property
    def data_rows(self) -> list[list[str]]:
        return [row for row in self.rows.cells[self.header.row_index + self.header.is_present :] if any(row)]

    @property
    def data_line_index(self) -> int:
        return self.rows.line_indexes[self.header.row_index + self.header.is_present]

    @cached_property
    def may_repeat_header(self) -> bool:
        """Whether a row that equals the header is a repeat, as in concatenated files, rather than data."""
        names = self.first_row
        if not self.header.is_present or len(names) < 2 or all(is_numeric(c) or is_mark(c) for c in names):
            return False
        other_rows = (row for row in self.data_rows if row != names)
        return self.options.layout != "categorical" or not any(
            any(map(str.__eq__, row, names, strict=False)) for row in other_rows
        )

    def read_chunks(self) -> Iterator[Chunk]:
        return self.parser.split_chunks(read_blocks(self.parser.file), self.data_line_index)

    def read_rows(self) -> Iterator[list[str]]:
        """Yield every row that is not blank, in a slow pass that only unusual files need."""
        for chunk in self.read_chunks():
            yield from filterfalse(is_blank, read_records(chunk.data.decode(), self.parser.separator))

    def parse_chunks(
        self,
        parse_chunk: Callable[[Chunk], pa.RecordBatch],
        column_names: Sequence[str],
        block_scale: float = 1,
    ) -> Batches:
        """Parse the data rows, without the footer, on several threads."""
        record_footer = partial(self.inferred_options.update, skip_footer=1)
        footer = FooterFilter(
            self.parser, self.options, column_names, self.data_rows, self.data_line_index, record_footer
        )
        blocks = read_blocks(self.parser.file, block_scale)
        chunks = self.parser.split_chunks(footer.filter_blocks(blocks), self.data_line_index)
        return filter(len, map_in_parallel(parse_chunk, chunks, self.thread_count))

    def build_reader(
        self, schema: pa.Schema, scan: Callable[[ScanRequest], Batches], head: pa.Table = None
    ) -> TableReader:
        name = self.parser.file.name
        return TableReader(
            name, schema, scan, untyped=True, head=head, inferred_options=self.inferred_options
        )
