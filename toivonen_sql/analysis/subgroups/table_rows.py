"""Stores a table of attributes as codes, with whether each row meets the target."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.analysis.subgroups.column_encoding import ColumnEncoder
from toivonen_sql.analysis.subgroups.conditions import ROWS_TABLE, EncodedRows
from toivonen_sql.baskets.basket_table import create_basket_table
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.errors import InputError, format_values
from toivonen_sql.options import build_options
from toivonen_sql.sources import Source
from toivonen_sql.sources.cell_patterns import UNNAMED_COLUMN
from toivonen_sql.sources.conditions.expressions import evaluate_expression, prepare_expression
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.basket_rows import scan_rows
from toivonen_sql.utilities.arrow_arrays import canonicalize_array, combine_chunks, to_table
from toivonen_sql.utilities.numpy_arrays import to_arrow, to_numpy
from toivonen_sql.utilities.parallel import map_in_parallel

# The sample from which the categories and the cut points are chosen.
_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 100_000, 4_000_000
# With a common seed, the sample would correlate with a column that was generated from the same one.
_SAMPLE_SEED = 0x5B6C_91D3_27E4_A80F


def encode_table(session: Session, source: Source, options: Mapping[str, Any], target: str) -> EncodedRows:
    """Create ROWS_TABLE from the rows of `source` that satisfy `where`."""
    input_options = build_options(InputOptions, {**options, "layout": "categorical"})
    if input_options.header is None and not input_options.column_names:
        # `target` refers to columns by name.
        input_options = replace(input_options, header=True)
    reader = source.open_reader(session, input_options)
    predicate = prepare_expression(session, reader, input_options, target, "target")
    find_target_rows = partial(evaluate_expression, session, reader, predicate, "input/matching_rows")
    # A mistake in `target` is reported before the scan.
    find_target_rows(None)
    omitted_names = {*predicate.columns, *map(reader.resolve_column, input_options.basket)}
    names = input_options.columns or [n for n in reader.column_names if not UNNAMED_COLUMN.fullmatch(n)]
    names = [name for name in dict.fromkeys(map(reader.resolve_column, names)) if name not in omitted_names]
    if not names:
        raise InputError(
            f"{reader.name} has no column to explain `target` with, since those that it reads are left out: "
            f"{format_values(predicate.columns)}.",
            *("target", "columns"),
        )

    def convert_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        cells = {column: canonicalize_array(batch[name]) for column, name in zip(columns, names, strict=True)}
        is_target = np.zeros(len(batch), np.bool_)
        is_target[to_numpy(find_target_rows(batch)[0])] = True
        return pa.record_batch(cells | {"is_target": to_arrow(is_target)})

    columns = [f"column_{index}" for index in range(len(names))]
    batches = scan_rows(session, reader, [*names, *predicate.columns], input_options)
    spill_file = SpillFile(session, map_in_parallel(convert_batch, batches, session.thread_count))
    if not spill_file.row_count:
        return EncodedRows([], [])
    sample = _draw_sample(spill_file, min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(names)))

    def create_encoder(index: int) -> ColumnEncoder:
        cells = combine_chunks(sample[index])
        return ColumnEncoder(session, names[index], cells, input_options, is_untyped=reader.untyped)

    encoders = list(map_in_parallel(create_encoder, range(len(names)), session.thread_count))
    return _store_codes(session, spill_file, dict(zip(columns, encoders, strict=True)))


def _draw_sample(spill_file: SpillFile, row_count: int) -> pa.Table:
    generator, fraction = np.random.default_rng(_SAMPLE_SEED), row_count / spill_file.row_count
    parts = [
        to_table(batch.filter(to_arrow(generator.random(len(batch)) < fraction))) for batch in spill_file
    ]
    return pa.concat_tables(parts, promote_options="permissive")


def _store_codes(session: Session, spill_file: SpillFile, encoders: dict[str, ColumnEncoder]) -> EncodedRows:
    *offsets, code_count = accumulate((encoder.code_count for encoder in encoders.values()), initial=0)
    first_codes = dict(zip(encoders, offsets, strict=True))
    code_type = np.int16 if code_count < 1 << 15 else np.int32

    def encode_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        codes = {
            column: to_arrow((encoder.encode_cells(batch[column]) + first_codes[column]).astype(code_type))
            for column, encoder in encoders.items()
        }
        return pa.record_batch(codes | {"is_target": batch["is_target"]})

    batches = map_in_parallel(encode_batch, spill_file.read_and_delete(), session.thread_count)
    create_basket_table(session, batches, ROWS_TABLE)
    conditions = [*encoders[column].list_conditions(column, code) for column, code in first_codes.items()]
    return EncodedRows(list(encoders), conditions)
