"""Filters the rows of a source by the `where` condition."""

from dataclasses import replace
from functools import partial

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.sources.conditions.expressions import (
    TypedExpression,
    prepare_expression,
    translate_expression_errors,
)
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import ROW_NUMBER_COLUMN, Batches, ScanRequest, TableReader
from toivonen_sql.utilities.arrow_arrays import add_row_index, combine_chunks, to_table
from toivonen_sql.utilities.parallel import map_in_parallel

_ROW_INDEX = "__row_index"


def prepare_predicate(session: Session, reader: TableReader, options: InputOptions) -> TypedExpression:
    predicate = prepare_expression(session, reader, options, options.where or "true", "where")
    if not reader.applies_predicate:
        # A mistake in the condition is reported before the scan, and even if the source has no rows.
        columns = {name: pa.nulls(0, reader.get_field(name).type) for name in predicate.columns}
        _find_matching_rows(session, reader, predicate, pa.table(columns))
    return predicate


def scan_matching_rows(
    session: Session, reader: TableReader, request: ScanRequest, options: InputOptions
) -> Batches:
    """Scan the rows that satisfy `where`."""
    predicate = prepare_predicate(session, reader, options)
    if reader.applies_predicate:
        return reader.scan(replace(request, condition=predicate.sql))
    other_columns = [name for name in predicate.columns if name not in request.columns]
    batches = reader.scan(
        ScanRequest(
            request.columns + other_columns,
            request.batch_rows,
            predicate_columns=(*request.predicate_columns, *other_columns),
        )
    )
    columns = request.columns
    if request.numbers_rows:
        batches, columns = _add_row_numbers(batches), [*columns, ROW_NUMBER_COLUMN]
    filter_rows = partial(_filter_batch, session, reader, predicate, columns)
    return map_in_parallel(filter_rows, batches, session.thread_count)


def _add_row_numbers(batches: Batches) -> Batches:
    first_number = 1
    for batch in batches:
        yield batch.append_column(ROW_NUMBER_COLUMN, pa.arange(first_number, first_number + len(batch)))
        first_number += len(batch)


def _filter_batch(
    session: Session,
    reader: TableReader,
    predicate: TypedExpression,
    columns: list[str],
    batch: pa.RecordBatch,
) -> pa.RecordBatch:
    """Return `columns` of the rows that satisfy `predicate`, in their original order."""
    row_indexes = _find_matching_rows(session, reader, predicate, to_table(batch.select(predicate.columns)))
    if len(row_indexes) == batch.num_rows:
        return batch.select(columns)
    return batch.select(columns).filter(
        pc.inverse_permutation(row_indexes, max_index=batch.num_rows - 1).is_valid()
    )


def _find_matching_rows(
    session: Session, reader: TableReader, predicate: TypedExpression, rows: pa.Table
) -> pa.Array:
    rows = add_row_index(rows, _ROW_INDEX)
    with translate_expression_errors(reader, "where"):
        table = session.fetch_table(
            "input/matching_rows", batch=rows, expression=predicate, time_zone=predicate.time_zone
        )
    return combine_chunks(table[_ROW_INDEX])
