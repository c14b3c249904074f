"""Reads numbers from columns of any type, and cuts them into named ranges for `bins`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
lazy import decimal

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, OptionError
from toivonen_sql.sources.cell_patterns import NULL_TOKENS, is_numeric, list_number_remedies
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import TableReader
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_scalar,
    build_string_array,
    canonicalize_array,
    combine_chunks,
    is_number,
    is_text,
)

_MAX_EXAMINED_TEXTS = 100
_MIN_EDGE_DIGITS = 4
_MAX_EDGE_DIGITS = 15


def parse_numbers(session: Session, name: str, column: pa.Array, options: InputOptions) -> pa.DoubleArray:
    """Return the column `name` as doubles, with null for a blank cell or NaN. Other text is an error."""
    numbers, invalid_texts = try_parse_numbers(session, name, column, options)
    if len(invalid_texts):
        raise _build_number_error(name, invalid_texts[0].as_py(), options)
    return numbers


def resolve_bin_edges(
    session: Session, reader: TableReader, batches: Iterable[pa.RecordBatch], options: InputOptions
) -> dict[str, list[float]]:
    """Return the edges of each column to cut, in one pass over `batches`."""
    is_per_column = isinstance(options.bins, Mapping)
    requests = _resolve_requests(reader, options)
    bin_counts = {name: request for name, request in requests.items() if isinstance(request, int)}
    # The rows with a number and with other text, and some of those texts.
    number_counts: Counter[str] = Counter()
    text_counts: Counter[str] = Counter()
    texts: dict[str, list[str]] = {}
    for batch_index, batch in enumerate(batches if bin_counts else ()):
        tables = []
        for column_index, name in enumerate(bin_counts):
            values, row_counts = pc.value_counts(canonicalize_array(batch[name])).flatten()
            numbers, invalid_texts = try_parse_numbers(session, name, values, options)
            number_counts[name] += pc.sum(row_counts.filter(numbers.is_valid()), min_count=0).as_py()
            if len(invalid_texts):
                text_counts[name] += pc.sum(row_counts.filter(pc.is_in(values, invalid_texts))).as_py()
                texts.setdefault(name, []).extend(invalid_texts[:_MAX_EXAMINED_TEXTS].to_pylist())
            indexes = pa.repeat(build_integer_scalar(column_index), len(numbers))
            tables.append(pa.table({"column_index": indexes, "value": numbers, "row_count": row_counts}))
        session.import_table("bin_values", pa.concat_tables(tables), append=batch_index > 0)

    for name, column_texts in texts.items():
        # A column of mostly numbers, or of numbers in another notation, is not a column of categories.
        has_commas = any(map(is_numeric, column_texts))
        has_words = not all(text.strip() in NULL_TOKENS or is_numeric(text) for text in column_texts)
        if (
            is_per_column
            or number_counts[name] > text_counts[name]
            or (not has_words and (number_counts[name] or has_commas))
        ):
            raise _build_number_error(name, column_texts[0], options)
    edges = {name: request for name, request in requests.items() if isinstance(request, list)}
    if number_counts.total():
        names = list(bin_counts)
        for index, distinct_count, cuts, lower_bounds in session.fetch_rows(
            "input/bin_edges", bin_counts=[*bin_counts.values()]
        ):
            if (
                cuts
                and names[index] not in texts
                and (is_per_column or distinct_count > bin_counts[names[index]])
            ):
                edges[names[index]] = list(map(_shorten_edge, cuts, lower_bounds, strict=True))
    session.drop_tables("bin_values")
    return {name: edges[name] for name in requests if name in edges}


def format_ranges(numbers: pa.DoubleArray, edges: list[float]) -> pa.StringArray:
    """Return the name of the range that contains each of `numbers`."""
    # Fifteen digits hide rounding errors, unless they also hide the difference between two edges.
    labels = [f"{edge:.15g}" for edge in edges]
    labels = labels if len(set(labels)) == len(labels) else list(map(repr, edges))
    names = [
        f"under {labels[0]}",
        *(f"{low} to under {high}" for low, high in pairwise(labels)),
        f"{labels[-1]} and over",
    ]
    boundaries = build_string_array(map(repr, edges)).cast(pa.float64())
    return build_string_array(names).take(pc.search_sorted(boundaries, numbers, side="right"))


def _shorten_edge(edge: float, lower_bound: float) -> float:
    """Round `edge` down to few significant digits, but not to `lower_bound`, and not to tens or more."""
    number = decimal.Decimal(repr(edge))
    integer_digits = number.adjusted() + 1
    min_digits = integer_digits if _MIN_EDGE_DIGITS < integer_digits <= _MAX_EDGE_DIGITS else _MIN_EDGE_DIGITS
    candidates = (
        float(decimal.Context(digits, decimal.ROUND_FLOOR).create_decimal(number))
        for digits in range(min_digits, _MAX_EDGE_DIGITS + 1)
    )
    return next((candidate for candidate in candidates if candidate > lower_bound), edge)


def _resolve_requests(reader: TableReader, options: InputOptions) -> dict[str, int | list[float]]:
    if isinstance(options.bins, int):
        types = {name: reader.get_field(name).type for name in options.columns}
        return {
            name: options.bins
            for name, data_type in types.items()
            if is_number(data_type) or (reader.untyped and is_text(data_type))
        }
    requests = {reader.resolve_column(name): request for name, request in (options.bins or {}).items()}
    if names := requests.keys() - options.columns:
        raise OptionError(
            f"`bins` names {min(names)!r}, which is not among the `columns` to mine.", "bins", "columns"
        )
    return requests


def try_parse_numbers(
    session: Session, name: str, column: pa.Array, options: InputOptions
) -> tuple[pa.DoubleArray, pa.Array]:
    """Return the numbers in `column`, and its cells that are neither numbers nor blank."""
    column = canonicalize_array(column)
    if not (is_number(column.type) or is_text(column.type) or pa.types.is_boolean(column.type)):
        parameter = "value" if options.value else "bins"
        raise InputError(
            f"`{parameter}` requires numbers, but column {name!r} has type {column.type}.", parameter
        )
    if options.bins and pa.types.is_float32(column.type):
        # Widening would put 4.99 below the edge 4.99. The shortest text keeps it on the edge.
        column = column.cast(pa.string()).cast(pa.float64())
    if not (is_text(column.type) and options.decimal_separator == ","):
        try:
            return canonicalize_array(column.cast(pa.float64(), safe=False)), column[:0]
        except pa.ArrowInvalid:
            pass  # Arrow is faster, but reads only plain numbers.
    cells = pa.record_batch({"cell": column})
    table = session.fetch_table(
        "input/parsed_numbers", batch=cells, decimal_separator=options.decimal_separator
    )
    texts, numbers = map(combine_chunks, table.columns)
    return canonicalize_array(numbers), column.filter(pc.and_(texts.is_valid(), numbers.is_null()))


def _build_number_error(name: str, text: str, options: InputOptions) -> InputError:
    problem = f"Column {name!r} has {text[:80]!r}, which is not a number."
    remedies = list_number_remedies(text, options.null_values)
    if not options.bins:
        return InputError(problem, remedies=remedies)
    advice = "If the column has categories, name only the other columns in `bins`."
    return InputError(f"{problem} {advice}", "bins", remedies=remedies)
