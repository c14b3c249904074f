"""Removes the last row of a text file if it is proven to hold totals, and refuses one that may."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from toivonen_sql.errors import InputError, Remedy, emit_warning, format_values
from toivonen_sql.sources.cell_patterns import TOTAL_LABEL, has_digit, is_total, parse_number
from toivonen_sql.sources.table_reader import normalize_column_name
from toivonen_sql.sources.text.csv_parser import read_records
from toivonen_sql.sources.text.text_file import TextFile


def read_data_blocks(
    text_file: TextFile, column_names: Sequence[str], blocks: Iterable[bytes]
) -> Iterator[bytes]:
    """Yield `blocks` without the footer. The last one that has a row is buffered until the end."""
    separator, skip_footer = text_file.parser.separator, text_file.options.skip_footer
    blank_bytes = f' \t\n"{separator}'.encode()
    buffered: list[bytes] = []
    for block in blocks:
        if block.lstrip(blank_bytes):
            yield from buffered
            buffered = []
        buffered.append(block)
    data = b"".join(buffered)
    start = data.rfind(b"\n", 0, len(data.rstrip(blank_bytes))) + 1
    line = data[start:].partition(b"\n")[0].decode()
    cells = [cell.strip() for cell in next(read_records(line, separator), [])]
    # An odd number of quotes ends a cell of several lines.
    is_candidate = skip_footer is None and text_file.data_rows and line.count('"') % 2 == 0
    if is_candidate and _is_totals_row(text_file, column_names, cells):
        message = f"The last row of {text_file.rows.file_name} was skipped as a totals row: {line[:80]}"
        emit_warning(f"{message}. To keep it, set `skip_footer` to 0.", "skip_footer")
        text_file.inferred_options["skip_footer"] = skip_footer = 1
    yield data[:start] if skip_footer else data


def find_total_label(cells: Sequence[str]) -> int | None:
    """Return the index of a label such as Total, if it is the only cell with text and no digit."""
    indexes = [index for index, cell in enumerate(cells) if cell and not has_digit(cell)]
    return indexes[0] if len(indexes) == 1 and TOTAL_LABEL.fullmatch(cells[indexes[0]]) else None


def _is_totals_row(text_file: TextFile, column_names: Sequence[str], cells: list[str]) -> bool:
    """The label is no proof: Total is also a brand of yoghurt and of fuel."""
    options, label_index = text_file.options, find_total_label(cells)
    is_lines = options.layout == "lines"
    remedies = [Remedy("If it is a footer", {"skip_footer": 1})]
    if not is_lines and len(cells) != len(column_names):
        if label_index is None and len(cells) == 1:
            raise InputError(
                f"The last row of {text_file.rows.file_name} has only one cell: {cells[0][:80]!r}. "
                "Check that the file is not truncated.",
                remedies=remedies,
            )
        return label_index is not None
    if label_index is None:
        return False
    label, row = cells[label_index], dict(zip(map(normalize_column_name, column_names), cells, strict=False))
    ids = [row.get(normalize_column_name(name), "") for name in options.basket]
    if ids and all(ids) and label not in ids:
        return False

    # Only a last row with such a label causes this second pass.
    label_count = 0
    columns = {index: Counter[str]() for index, cell in enumerate(cells) if cell and index != label_index}
    for other_row in text_file.read_rows():
        label_count += label in map(str.strip, other_row if is_lines else other_row[label_index:][:1])
        for index, counts in columns.items():
            counts.update(other_row[index : index + 1])
    if columns and len(text_file.data_rows) > 2 and not is_lines:
        for separator in options.decimal_separators:
            if all(_is_column_total(cells[index], counts, separator) for index, counts in columns.items()):
                return True
    if label_count > 1 and not TOTAL_LABEL.fullmatch("".join(ids)):
        return False
    raise InputError(
        f"The last row of {text_file.rows.file_name} may be totals or data: {format_values(cells[:8])}.",
        remedies=[*remedies, Remedy("If it is data", {"skip_footer": 0})],
    )


def _is_column_total(cell: str, cell_counts: Counter[str], decimal_separator: str) -> bool:
    """Return whether `cell` is the sum or the number of the other cells in `cell_counts`."""
    if (total := parse_number(cell, decimal_separator)) is None:
        return False
    values = [(parse_number(text, decimal_separator) or 0) * count for text, count in cell_counts.items()]
    filled_count = sum(count for text, count in cell_counts.items() if text.strip())
    return is_total(total, [*values, -total]) or total == filled_count - 1
