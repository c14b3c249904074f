"""Samples a text file, recognizes its format, and resolves its separator."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from toivonen_sql.errors import InputError, Remedy
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import EmptyFileError
from toivonen_sql.sources.text.csv_parser import WHITESPACE, read_blocks, read_records
from toivonen_sql.sources.text.header_inference import (
    Rows,
    compute_modal_column_count,
    count_named_columns,
    find_header_index,
    is_ragged,
)

_SEPARATORS = ",\t;|"
_SAMPLE_LINE_COUNT = 200
_MIN_SAMPLE_LINE_COUNT = 40
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_BLOCK_SCALE = 1 / 64
_LINES_EXTENSIONS = (".dat", ".basket")

_SEPARATOR_DECLARATION = re.compile(r'"?sep=([\t !#-~])"?[\s,;]*', re.IGNORECASE)
_SPMF_DECLARATION = re.compile(r"@(CONVERTED_FROM_\w+|[A-Z_]+=.*)\s*")
_QUOTED_CELL = re.compile(rb'(?<![^\s,;|])"(?:[^"]|"")*+"')
_OTHER_BYTES = bytes(set(range(256)) - set(f"{_SEPARATORS}\n".encode()))
_UNSUPPORTED_FORMATS = frozendict(
    {
        r"\A```": "starts with a Markdown code fence (```). Remove both fences",
        r"(?i)\A(\s*%.*\n)*\s*@relation\s": "is an ARFF file, which is not supported. Save it as CSV",
        r"\A[\d ]+ -1 (-?\d+ )*-2 *\n": "is an SPMF file of sequences, not of baskets",
        r"\A\d+( \d+)+:[\d.]+:[\d.]+( [\d.]+)+ *\n": "is an SPMF file with utilities. Keep only the items",
    }
)


@dataclass(frozen=True)
class TextSample:
    """The first lines of a file, after `skip_rows` and any declarations."""

    file: InputFile
    skipped_line_count: int
    lines: list[str]
    # From the `separator` option or from Excel's sep= line.
    separator: str | None
    # The name of each item id, if the file has SPMF's declarations.
    spmf_labels: dict[str, str] | None

    def parse_rows(self, separator: str) -> Rows:
        text = "".join(self.lines)
        reader = read_records(text, separator)
        rows = Rows(self.file.name, separator, [], [self.skipped_line_count])
        for cells in reader:
            rows.cells.append([cell.strip() for cell in cells])
            rows.line_indexes.append(self.skipped_line_count + reader.line_num)
        # The sample may end inside a quoted cell.
        if '"' in text and len(rows.cells) > 1 and len(self.lines) >= _MIN_SAMPLE_LINE_COUNT:
            del rows.cells[-1], rows.line_indexes[-1]
        return rows


def read_sample(file: InputFile, options: InputOptions) -> TextSample:
    skipped_line_count = options.skip_rows or 0
    separator = options.separator
    spmf_labels: dict[str, str] | None = None
    lines: list[str] = []
    character_count = 0
    for line in islice(_read_lines(file), skipped_line_count, None):
        if not lines and (declaration := _SEPARATOR_DECLARATION.fullmatch(line)):
            separator = separator or declaration[1]
        elif not lines and _SPMF_DECLARATION.fullmatch(line):
            spmf_labels = spmf_labels or {}
            spmf_labels.update(re.findall(r"^@ITEM=(\d+)=(.+)", line))
        elif lines or line.strip():
            lines.append(line)
            character_count += len(line)
        skipped_line_count += not lines
        if len(lines) >= (
            _SAMPLE_LINE_COUNT if character_count < _SAMPLE_CHARACTERS else _MIN_SAMPLE_LINE_COUNT
        ):
            break
    if not lines and options.skip_rows:
        raise InputError(f"{file.name} has no rows after `skip_rows` ({options.skip_rows}).", "skip_rows")
    if not lines:
        raise EmptyFileError(f"{file.name} is empty. Check the export that created it.")
    if lines[0].count("\0") > len(lines[0]) // 4:
        raise file.build_encoding_error()
    text = "".join(lines)
    for pattern, description in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, text):
            raise InputError(f"{file.name} {description}.")
    return TextSample(file, skipped_line_count, lines, separator, spmf_labels)


def resolve_separator(sample: TextSample, options: InputOptions) -> tuple[str, bool]:
    """Return the separator of cells, and whether the layout is one basket per line."""
    has_names = bool(options.named_columns or options.column_names)
    is_unspecified = not (options.layout or has_names or options.header)
    if options.layout == "lines" or (
        is_unspecified and (sample.spmf_labels is not None or sample.file.extension in _LINES_EXTENSIONS)
    ):
        return _detect_line_separator(sample, options), True
    text = "".join(sample.lines)
    candidates = [",", *(candidate for candidate in _SEPARATORS[1:] if candidate in text)]
    if has_names and WHITESPACE in text:
        candidates.append(WHITESPACE)
    separator = sample.separator or max(candidates, key=partial(_score_table_separator, sample, options))
    if is_unspecified:
        cells = sample.parse_rows(separator).cells
        if is_ragged(cells) or compute_modal_column_count(cells) == 1:
            line_separator = _detect_line_separator(sample, options)
            if is_ragged(sample.parse_rows(line_separator).cells):
                return line_separator, True
    return separator, False


def _read_lines(file: InputFile) -> Iterator[str]:
    blocks = read_blocks(file, _SAMPLE_BLOCK_SCALE)
    return map(bytes.decode, chain.from_iterable(block.splitlines(keepends=True) for block in blocks))


def _score_table_separator(sample: TextSample, options: InputOptions, separator: str) -> tuple[int, ...]:
    """Prefer the separator that yields the named columns, and then the most regular table."""
    cells = sample.parse_rows(separator).cells
    first_row = cells[find_header_index(cells, options)]
    named_count = count_named_columns(first_row, options)
    if options.column_names:
        named_count = len(options.column_names) in (len(first_row), compute_modal_column_count(cells))
    is_table = len(first_row) > 1 and compute_modal_column_count(cells) > 1 and separator != WHITESPACE
    return named_count, is_table, sum(len(row) == len(first_row) for row in cells), len(first_row)


def _detect_line_separator(sample: TextSample, options: InputOptions) -> str:
    """Choose from the whole file, because any number of baskets with one item may come first."""
    if sample.separator:
        return sample.separator
    file = sample.file
    if sample.spmf_labels is not None:
        return WHITESPACE
    line_counts, line_count = _count_separators(sample)
    if options.item_separator:
        del line_counts[options.item_separator]
    (best, best_count), (second, second_count) = line_counts.most_common(2)
    if options.item_separator and not best_count:
        return "\t" if options.item_separator == "," else ","
    numeric_lines = [line for line in sample.lines if re.fullmatch(r"[\d\s]*", line)]
    if len(numeric_lines) >= 0.9 * len(sample.lines) and WHITESPACE in "".join(numeric_lines).strip():
        return WHITESPACE
    if not best_count:
        return "," if file.extension in (".csv", ".tsv") else WHITESPACE
    # A .dat file is usually separated by spaces.
    if file.extension == ".dat" and (best == "\t" or best_count <= line_count // 2):
        second, second_count = WHITESPACE, sum(WHITESPACE in line.strip() for line in sample.lines)
        best_count = min(best_count, second_count)
    # Names often have commas, but rarely tabs.
    elif line_counts["\t"] >= (1 if file.extension == ".tsv" else best_count):
        return "\t"
    if second_count and second_count >= 0.2 * best_count:
        raise InputError(
            f"{file.name} has both {best!r} and {second!r} on many lines.",
            remedies=[
                Remedy(f"If only {best!r} separates items", {"layout": "lines", "separator": best}),
                Remedy(f"If only {second!r} does", {"layout": "lines", "separator": second}),
                Remedy("If both do", {"layout": "lines", "separator": best, "item_separator": second}),
            ],
        )
    return best


def _count_separators(sample: TextSample) -> tuple[Counter[str], int]:
    """Return the number of lines that have each separator outside quotes, and that of all lines."""
    line_counts = Counter(dict.fromkeys(_SEPARATORS, 0))
    line_count, skipped_count = 0, sample.skipped_line_count
    for block in read_blocks(sample.file):
        *skipped_lines, data = block.split(b"\n", skipped_count)
        skipped_count -= len(skipped_lines)
        found = (_QUOTED_CELL.sub(b"", data) if b'"' in data else data).translate(None, _OTHER_BYTES)
        line_count += found.count(b"\n")
        for separator in _SEPARATORS:
            if separator.encode() in found:
                others = _SEPARATORS.replace(separator, "").encode()
                line_counts[separator] += found.translate(None, others).count(f"{separator}\n".encode())
    return line_counts, line_count
