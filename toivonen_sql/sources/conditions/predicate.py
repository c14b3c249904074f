"""Filters the rows of a source by the `where` condition."""

from dataclasses import replace

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.sources.conditions.expressions import (
    TypedExpression,
    evaluate_expression,
    prepare_expression,
)
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import ROW_NUMBER_COLUMN, Batches, ScanRequest, TableReader
from toivonen_sql.utilities.arrow_arrays import combine_chunks
from toivonen_sql.utilities.parallel import map_in_parallel


def prepare_predicate(session: Session, reader: TableReader, options: InputOptions) -> TypedExpression:
    predicate = prepare_expression(session, reader, options, options.where or "true", "where")
    if not reader.applies_predicate:
        # A mistake in the condition is reported before the scan, and even if the source has no rows.
        evaluate_expression(session, reader, predicate, "input/matching_rows", None)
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

    def filter_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
        """The matching rows keep their original order."""
        matches = evaluate_expression(session, reader, predicate, "input/matching_rows", batch)
        if len(matches) == len(batch):
            return batch.select(columns)
        is_match = pc.inverse_permutation(combine_chunks(matches[0]), max_index=len(batch) - 1).is_valid()
        return batch.select(columns).filter(is_match)

    return map_in_parallel(filter_rows, batches, session.thread_count)


def _add_row_numbers(batches: Batches) -> Batches:
    first_number = 1
    for batch in batches:
        yield batch.append_column(ROW_NUMBER_COLUMN, pa.arange(first_number, first_number + len(batch)))
        first_number += len(batch)
