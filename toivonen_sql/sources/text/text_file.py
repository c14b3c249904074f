"""A text file with its resolved dialect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from typing import Any

from toivonen_sql.sources.cell_patterns import find_numbered_names, is_boolean_token, is_numeric
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.text.csv_parser import Chunk, CsvParser, is_blank, read_blocks, read_records
from toivonen_sql.sources.text.header_inference import Header, Rows
from toivonen_sql.sources.text.separator_inference import TextSample


@dataclass(frozen=True)
class TextFile:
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
    def header_names(self) -> list[str]:
        """The cells by which a repeat of the header is known, in lower case. Empty if those may be data."""
        names = self.first_row if self.header.is_present else self.options.column_names
        names = ["" if name.startswith("Unnamed: ") else name.lower() for name in names]
        is_series = self.options.layout == "lines" and len(find_numbered_names(names)[1]) > 2
        if not is_series and all(is_numeric(name) or is_boolean_token(name) for name in names):
            return []
        if self.options.layout == "categorical":
            for row in self.data_rows:
                matches = [cell.lower() == name for cell, name in zip(row, names, strict=False) if name]
                if any(matches) and not all(matches):
                    return []
        return names

    def read_chunks(self) -> Iterator[Chunk]:
        return self.parser.split_chunks(read_blocks(self.parser.file), self.data_line_index)

    def read_rows(self) -> Iterator[list[str]]:
        """Yield every row that is not blank, in a slow pass that only unusual files need."""
        for chunk in self.read_chunks():
            yield from filterfalse(is_blank, read_records(chunk.data.decode(), self.parser.separator))
