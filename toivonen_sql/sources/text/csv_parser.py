"""Splits a text file into chunks of whole records, and parses each chunk into Arrow arrays.

One grammar decides where records end and what is malformed. Arrow parses the regular chunks. The csv module,
which is ten times slower, parses those with padding before a quote or with rows of different widths.
"""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat
from types import ModuleType
from typing import Any
lazy import importlib.util

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import csv as arrow_csv

from toivonen_sql.errors import InputError
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    build_list_array,
    build_string_array,
    combine_chunks,
    compute_offsets,
)
from toivonen_sql.utilities.parallel import map_in_parallel

MAX_LINE_BYTES = 16_000_000
# As the separator of a basket-per-line file, it stands for any run of spaces and tabs.
WHITESPACE = " "
BLOCK_BYTES = 1 << 22
# Each block hashes its distinct items anew. After enough blocks for all threads, their size doubles.
_INITIAL_BLOCK_COUNT = 16


@dataclass(frozen=True)
class Chunk:
    """Whole records, in UTF-8, each of which ends in a line feed."""

    data: bytes
    # The position of `data` in the output of read_blocks.
    offset: int
    has_padded_quotes: bool = False


@dataclass(frozen=True)
class CsvParser:
    file: InputFile
    separator: str
    # Whether an unquoted empty cell is null, which distinguishes it from a quoted one.
    reads_nulls: bool = False

    def split_chunks(
        self, blocks: Iterable[bytes], line_count: int, thread_count: int = 1
    ) -> Iterator[Chunk]:
        """Validate the quotes in `blocks` after `line_count` lines, and yield chunks of whole records."""
        pending, offset = b"", 0

        def skip_lines(block: bytes) -> bytes:
            nonlocal line_count, offset
            start = 0
            while line_count and start < len(block):
                start, line_count = block.index(b"\n", start) + 1, line_count - 1
            offset += start
            return block[start:]

        # Nearly every block starts with a record, so it is validated before the previous one is known to end.
        for block, is_unpadded in map_in_parallel(
            lambda block: (block, self._is_unpadded(block)), map(skip_lines, blocks), thread_count
        ):
            data = pending + block
            chunk = Chunk(data, offset)
            if not (self._is_unpadded(data) if pending else is_unpadded):
                records = re.match(b"(?:%s)*+" % self._build_record_pattern(is_padded=True), data)
                complete = records[0] if records else b""
                chunk = Chunk(complete, offset, not self._is_unpadded(complete))
            pending, offset = data[len(chunk.data) :], offset + len(chunk.data)
            if chunk.data:
                yield chunk
            if len(pending) > MAX_LINE_BYTES:
                break
        if pending:
            raise InputError(
                f"{self._locate_line(offset)}: a quoted cell does not end with a quote. "
                'Close it, and write any quote inside it as "".'
            )

    def parse_table(self, chunk: Chunk, width: int, indexes: Sequence[int], *, pad: bool) -> list[pa.Array]:
        """Return the columns at `indexes`. Rows must have `width` cells or, with `pad`, at most that many."""
        if not chunk.has_padded_quotes:
            try:
                return self._parse_with_arrow(chunk.data, width, indexes, pad=pad)
            except pa.ArrowInvalid:
                pass  # Either a blank row has another width, or the loop below finds the malformed row.
        rows = []
        reader = read_records(chunk.data.decode(), self.separator, reads_nulls=self.reads_nulls)
        for cells in reader:
            if len(cells) == width:
                rows.append(cells)
            elif not is_blank(cells):
                if not (pad and is_blank(cells[width:])):
                    raise InputError(
                        f"{self._locate_line(chunk.offset, reader.line_num - 1)}: expected {width} cells, "
                        f"got {len(cells)}. Correct that line, or quote each cell that contains "
                        f"{self.separator!r}."
                        + " For one basket per line, set `layout` to 'lines'."
                        * (not pad),
                        "layout",
                    )
                rows.append([*cells, *[None] * width][:width])
        return [_build_nullable_array([row[index] for row in rows]) for index in indexes]

    def parse_lines(self, chunk: Chunk) -> pa.ListArray:
        """Return the cells of each row that is not blank."""
        if b'"' in chunk.data:
            text = chunk.data.decode()
            text = text.replace("\t", WHITESPACE) if self.separator == WHITESPACE else text
            rows = [cells for cells in read_records(text, self.separator) if not is_blank(cells)]
            offsets = compute_offsets(build_integer_array(map(len, rows)))
            return build_list_array(offsets, build_string_array(chain.from_iterable(rows)))
        lines = pc.split_pattern(_wrap_bytes(chunk.data).view(pa.string()), "\n").flatten()
        lines = pc.ascii_rtrim(lines, f" \t{self.separator}")
        lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
        if self.separator == WHITESPACE:
            return pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(lines))
        return pc.split_pattern(lines, self.separator)

    def _parse_with_arrow(
        self, data: bytes, width: int, indexes: Sequence[int], *, pad: bool
    ) -> list[pa.Array]:
        names = [str(index) for index in range(width)]
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=b'"' in data and '"',
                newlines_in_values=True,
                pad_short_rows=pad,
            ),
            arrow_csv.ConvertOptions(
                include_columns=[names[index] for index in indexes],
                default_column_type=pa.string(),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=self.reads_nulls,
                quoted_strings_can_be_null=False,
            ),
        )
        return list(map(combine_chunks, table.columns))

    def _is_unpadded(self, data: bytes) -> bool:
        """Match the grammar with Arrow's RE2, which is faster than `re` but cannot say where it fails."""
        if b'"' not in data:
            return True
        pattern = rb"\A(?:%s)*\z" % self._build_record_pattern(is_padded=False)
        return bool(pc.match_substring_regex(_wrap_bytes(data), pattern.decode())[0].as_py())

    def _build_record_pattern(self, *, is_padded: bool) -> bytes:
        """RFC 4180, plus spaces around a quoted cell and quotes inside an unquoted one, as in 32" wide."""
        separator = rf"\x{ord(self.separator):02x}"
        padding = "" if self.separator == WHITESPACE else " *"
        quoted = rf'{padding * is_padded}"[^"]*(?:""[^"]*)*"{padding}'
        cell = rf'(?:{quoted}|{padding}(?:[^" \n{separator}][^\n{separator}]*)?)'
        return rf"{cell}(?:{separator}{cell})*\n".encode()

    def _locate_line(self, offset: int, line_count: int = 0) -> str:
        """Name the line that is `line_count` lines after `offset`. Only an error pays for counting lines."""
        for block in read_blocks(self.file):
            line_count += block.count(b"\n", 0, offset)
            if (offset := offset - len(block)) <= 0:
                break
        return f"{self.file.name}, line {line_count + 1}"


def read_blocks(file: InputFile, scale: float = 1) -> Iterator[bytes]:
    """Yield blocks of whole lines, of about `scale` times BLOCK_BYTES.

    They are valid UTF-8, with line feeds as line ends and no byte-order marks.
    """
    is_utf8 = codecs.lookup(file.encoding).name == "utf-8"
    with file.open_binary() if is_utf8 else file.open_text(newline="") as stream:
        pending = b""
        scales = chain(repeat(scale, _INITIAL_BLOCK_COUNT), repeat(2 * scale if scale <= 2 else scale))
        while content := stream.read(math.ceil(next(scales) * BLOCK_BYTES)):
            data = content.encode() if isinstance(content, str) else content
            # A final carriage return may be half of a line end.
            stop = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if stop:
                yield _normalize_block(b"".join([pending, memoryview(data)[:stop]]))
            pending = data[stop:] if stop else pending + data
            if len(pending) > MAX_LINE_BYTES:
                raise InputError(
                    f"{file.name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Check that it is a text file with one row per line."
                )
        if pending:
            yield _normalize_block(pending + b"\n")


def read_records(text: str, separator: str, *, reads_nulls: bool = False) -> Any:
    """Return a csv reader of `text`. It accepts anything, so split_chunks must validate the data."""
    module = _load_csv_module()
    quoting = module.QUOTE_NOTNULL if reads_nulls else module.QUOTE_MINIMAL
    lines = io.StringIO(text, newline="\n")
    return module.reader(
        lines, delimiter=separator, skipinitialspace=separator != WHITESPACE, quoting=quoting
    )


def is_blank(cells: Iterable[str | None]) -> bool:
    return not "".join(filter(None, cells)).strip()


def _normalize_block(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not block.isascii():
        block.decode()
        # Concatenated files have a byte-order mark each.
        block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    return block


def _wrap_bytes(data: bytes) -> pa.BinaryArray:
    offsets = build_integer_array([0, len(data)]).cast(pa.int32()).buffers()[1]
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])


def _build_nullable_array(cells: list[str | None]) -> pa.StringArray:
    text = build_string_array(cell or "" for cell in cells)
    if None not in cells:
        return text
    is_valid = build_integer_array(cell is not None for cell in cells).cast(pa.bool_())
    return pc.if_else(is_valid, text, pa.nulls(len(cells), pa.string()))


@cache
def _load_csv_module() -> ModuleType:
    """Load a private instance of the csv module's core, because its limit on a cell's size is global."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module
