"""Decides whether the last row of a text file is a row of totals, and removes it if so."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from toivonen_sql.errors import InputError, emit_warning, format_values
from toivonen_sql.sources.cell_patterns import MARGIN_LABEL, TOTALS_LABEL, is_numeric
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import normalize_column_name
from toivonen_sql.sources.text.csv_parser import CsvParser, read_blocks, read_records


@dataclass(frozen=True)
class FooterFilter:
    parser: CsvParser
    options: InputOptions
    # Empty for a file whose rows have no fixed columns.
    column_names: Sequence[str]
    sample_rows: Sequence[Sequence[str]]
    # The number of lines above the first data row.
    line_count: int
    on_totals_row: Callable[[], object]

    def filter_blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield `blocks` without the footer. The last one that has a row is buffered until the end."""
        blank_bytes = f' \t\n"{self.parser.separator}'.encode()
        buffered: list[bytes] = []
        for block in blocks:
            if block.lstrip(blank_bytes):
                yield from buffered
                buffered = []
            buffered.append(block)
        data = b"".join(buffered)
        start = data.rfind(b"\n", 0, len(data.rstrip(blank_bytes))) + 1
        line = data[start:].partition(b"\n")[0].decode()
        cells = [cell.strip() for cell in next(read_records(line, self.parser.separator), [])]
        if self.options.skip_footer is None and self._is_totals_row(cells):
            message = f"The last row of {self.parser.file.name} was skipped as a totals row: {line[:80]}"
            emit_warning(f"{message}. To keep it, set `skip_footer` to 0.", "skip_footer")
            self.on_totals_row()
        elif not self.options.skip_footer:
            start = len(data)
        yield data[:start]

    def _is_totals_row(self, cells: list[str]) -> bool:
        """A label such as Total beside numbers is not enough: it is also a brand of yoghurt and of fuel."""
        labels = [cell for cell in cells if cell and not is_numeric(cell)]
        pattern = MARGIN_LABEL if self.options.layout == "onehot" else TOTALS_LABEL
        if len(labels) != 1 or not pattern.fullmatch(labels[0]) or not self.sample_rows:
            return False
        options, index = self.options, cells.index(labels[0])
        if self.column_names and len(cells) != len(self.column_names) and options.layout != "lines":
            return True
        row = dict(zip(map(normalize_column_name, self.column_names), cells, strict=False))
        ids = [row.get(normalize_column_name(name)) for name in options.basket]
        items = [row.get(normalize_column_name(name)) for name in (options.item, options.items) if name]
        if labels[0] in ids or "" in ids or options.layout == "onehot":
            return True
        if labels[0] in items:
            return False
        column = [row[index] for row in self.sample_rows[:-1] if index < len(row) and row[index]]
        if len(column) > 1 and all(map(is_numeric, column)):
            return True
        if self._count_occurrences(labels[0]) > 1:
            return False
        full_columns = map(all, zip(*self.sample_rows[:-1], strict=False))
        has_unusual_blank = any(
            is_full and not cell for is_full, cell in zip(full_columns, cells, strict=False)
        )
        if "" in items or (
            options.layout == "categorical" and has_unusual_blank and any(map(is_numeric, cells))
        ):
            return True
        raise InputError(
            f"The last row of {self.parser.file.name} may be totals or data: {format_values(cells[:8])}. "
            "Set `skip_footer` to 1 to skip it, or to 0 to keep it.",
            "skip_footer",
        )

    def _count_occurrences(self, text: str) -> int:
        """Count the data cells that equal `text`, in a second pass that only such a last row causes."""
        boundary = rf"[^\n{re.escape(self.parser.separator)}]"
        pattern = re.compile(rf'(?<!{boundary})[ "]*{re.escape(text)}[ "]*(?!{boundary})'.encode())
        chunks = self.parser.split_chunks(read_blocks(self.parser.file), self.line_count)
        return sum(len(pattern.findall(chunk.data)) for chunk in chunks if text.encode() in chunk.data)
