"""Reads a DuckDB relation, query, table or view.

A user's connection runs only SELECT statements, and names are checked before they run, because a failed
statement aborts the user's transaction.
"""

import os
import re
from collections.abc import Generator, Mapping
from pathlib import Path
lazy import glob
lazy from concurrent.futures import ThreadPoolExecutor, wait

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.database.session import Session, connect_database
from toivonen_sql.database.templates import quote_identifier, quote_literal, render_sql
from toivonen_sql.errors import InputError, OptionError, format_values, summarize_error
from toivonen_sql.sources.table_reader import (
    MIN_BATCH_BYTES,
    ROW_NUMBER_COLUMN,
    WIDE_BATCH_ROWS,
    Batches,
    ScanRequest,
    TableReader,
    translate_read_errors,
)
from toivonen_sql.utilities.arrow_arrays import is_list, is_text
from toivonen_sql.utilities.batches import coalesce_batches

type Connection = duckdb.DuckDBPyConnection

# DuckDB's export to Arrow would change these values. A cast to DECIMAL fails past 38 digits.
_LOSSLESS_CASTS = frozendict(
    dict.fromkeys(["HUGEINT", "UHUGEINT"], "DECIMAL(38, 0)")
    | dict.fromkeys(["TIME WITH TIME ZONE", "BIT", "BIGNUM"], "VARCHAR")
)
# One DuckDB vector. A row that is a whole basket may be long, so a batch is built from these by size.
_VECTOR_ROWS = 2048
_INTERRUPT_INTERVAL_SECONDS = 0.05


def open_relation(
    session: Session, name: str, relation: duckdb.DuckDBPyRelation, connection: Connection | None = None
) -> TableReader:
    """With `connection`, which `relation` belongs to, Ctrl-C interrupts a running query."""
    # Columns are selected by position, since DuckDB does not distinguish names by case.
    expressions = [_build_column_expression(*column) for column in enumerate(relation.types, start=1)]
    with translate_read_errors(name):
        exported_schema = relation.project(", ".join(expressions)).limit(0).to_arrow_table().schema
    schema = pa.schema(map(pa.Field.with_name, exported_schema, relation.columns, strict=True))

    def read_batches(request: ScanRequest) -> Generator[pa.RecordBatch]:
        indexes = [schema.get_field_index(column) for column in request.columns]
        has_long_rows = request.batch_rows <= WIDE_BATCH_ROWS and any(
            is_list(data_type) or is_text(data_type) for data_type in (schema.field(i).type for i in indexes)
        )
        with translate_read_errors(name):
            selected = _filter_relation(relation, request) if request.condition else relation
            number_columns = [ROW_NUMBER_COLUMN] if request.numbers_rows else []
            selected = selected.project(
                ", ".join([*(expressions[index] for index in indexes), *number_columns])
            )
            session.trace_sql(selected.sql_query())
            with selected.to_arrow_reader(_VECTOR_ROWS if has_long_rows else request.batch_rows) as reader:
                for batch in coalesce_batches(reader, MIN_BATCH_BYTES) if has_long_rows else reader:
                    yield batch.rename_columns(request.columns + number_columns)

    def scan_batches(request: ScanRequest) -> Batches:
        batches = read_batches(request)
        # An open result blocks its connection, and a traceback would keep it open.
        session.exit_stack.callback(batches.close)
        return batches if connection is None else _fetch_interruptibly(batches, connection)

    return TableReader(name, schema, scan_batches, applies_predicate=True)


def open_query(session: Session, connection: Connection, query: str, *, is_private: bool) -> TableReader:
    """Read `query` on `connection`, which is the user's unless `is_private`."""
    try:
        statement_types = [statement.type for statement in session.connection.extract_statements(query)]
        query = strip_terminator(query)
        if statement_types == [duckdb.StatementType.MULTI]:
            # A PIVOT first creates a temporary type of its values. As a subquery, it can do nothing else.
            query = f"FROM ({query}\n)"
            session.connection.extract_statements(query)
    except (duckdb.Error, TypeError) as error:
        raise OptionError(
            f"`query` is not a valid SELECT statement: {summarize_error(error)}", "query"
        ) from error
    if statement_types == [duckdb.StatementType.MULTI]:
        if not is_private:
            raise OptionError(
                "The PIVOT in `query` would create a temporary type on `connection`. "
                "List its values with ON ... IN (...), or pass connection.sql(query) as the source.",
                "query",
                "connection",
            )
    elif statement_types != [duckdb.StatementType.SELECT]:
        raise OptionError(f"`query` must be one SELECT statement, got {query!r:.80}.", "query")
    with translate_read_errors("The query"):
        return open_relation(session, "The query", connection.sql(query), connection)


def open_named_table(session: Session, connection: Connection, name: str) -> TableReader | None:
    """Read the table or view `name`. Return None if there is none, and `name` is a path or a glob."""
    source_name = f"Table {name!r}"
    with translate_read_errors(source_name):
        tables = connection.sql(session.trace_sql(render_sql("input/visible_tables"))).fetchall()
        for catalog, schema, table in tables:
            for parts in ([table], [schema, table], [catalog, table], [catalog, schema, table]):
                quoted_name = ".".join(map(quote_identifier, parts))
                if name.casefold() in (".".join(parts).casefold(), quoted_name.casefold()):
                    return open_relation(
                        session, source_name, connection.sql(f"FROM {quoted_name}"), connection
                    )
    if name == "-" or os.path.exists(os.path.expanduser(name)) or glob.has_magic(name):  # noqa: PTH110, PTH111
        return None
    table_names = format_values(table for _, _, table in tables) or "none"
    raise InputError(f"The database has no table or view {name!r}. It has: {table_names}.")


def connect_source_database(session: Session, database: Path | None) -> Connection:
    """Return a connection for a user's query, with `database` attached read-only as its default.

    The session's default memory limit is too low for a streamed query, which cannot be retried. A direct
    connection to the file would conflict with any other in this process that has different settings.
    """
    connection = connect_database(
        session.exit_stack,
        session.create_temporary_path(".spill"),
        session.resources.memory_limit,
        session.thread_count,
    )
    connection.execute(render_sql("input/_set_time_zone", time_zone="UTC"))
    if database is None:
        return connection
    if not database.is_file():
        raise InputError(f"`database` must be an existing DuckDB file, got {str(database)!r}.", "database")
    try:
        sql = session.trace_sql(render_sql("input/attach_database", path=str(database), stem=database.stem))
        [(catalog,)] = connection.execute(sql).fetchall()
    except duckdb.Error as error:
        raise InputError(
            f"{database} cannot be opened as a DuckDB database ({summarize_error(error)}). "
            "If it is open elsewhere, close it there, or pass that `connection`.",
            "connection",
        ) from error
    return connection.execute(f"USE {quote_identifier(catalog)}")


def format_struct(texts_by_name: Mapping[str, str]) -> str:
    """Return a SQL struct literal, as DuckDB's file readers take for column types."""
    fields = (f"{quote_literal(name)}: {quote_literal(text)}" for name, text in texts_by_name.items())
    return f"{{{', '.join(fields)}}}"


def strip_terminator(query: str) -> str:
    """A relation nests its query in others, where a semicolon is a syntax error. A comment may follow it."""
    text = query.encode()
    for offset, token_type in reversed(duckdb.tokenize(query)):
        if text[offset : offset + 1] != b";" and token_type != duckdb.token_type.comment:
            break
        text = text[:offset]
    return text.decode()


def _filter_relation(relation: duckdb.DuckDBPyRelation, request: ScanRequest) -> duckdb.DuckDBPyRelation:
    """The connection's time zone applies, which is also the zone of its timestamp columns in Arrow."""
    select_list = render_sql("input/_expression_rows")
    if request.numbers_rows:
        select_list += f", row_number() OVER () AS {ROW_NUMBER_COLUMN}"
    return relation.project(select_list).filter(request.condition or "true")


def _build_column_expression(position: int, data_type: object) -> str:
    element_type, *dimensions = re.split(r"\[\d*\]", str(data_type))
    if cast_type := _LOSSLESS_CASTS.get(element_type):
        return f"CAST(#{position} AS {cast_type}{'[]' * len(dimensions)})"
    return f"#{position}"


def _fetch_interruptibly(batches: Batches, connection: Connection) -> Batches:
    """Fetch on another thread, since Python handles no signal while DuckDB computes a batch."""
    with ThreadPoolExecutor(1, thread_name_prefix="toivonen") as executor:
        while True:
            future = executor.submit(next, batches, None)
            try:
                batch = future.result()
            finally:
                while not future.done():
                    connection.interrupt()
                    wait([future], _INTERRUPT_INTERVAL_SECONDS)
            if batch is None:
                return
            yield batch
