"""Writes a result's tables into the caller's database, all or none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
lazy import csv
lazy import uuid

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.database.failures import is_interruption
from toivonen_sql.database.templates import quote_identifier, render_sql
from toivonen_sql.database.user_connection import report_aborted_transaction
from toivonen_sql.errors import OptionError, OutputError, summarize_error
from toivonen_sql.options import validate_boolean

RESULT_TABLE_SUFFIXES = ("itemsets", "rules")
# database.schema.name
_MAX_NAME_PARTS = 3


def write_tables(
    connection: duckdb.DuckDBPyConnection,
    prefix: str,
    suffixes: Sequence[str],
    build_tables: Callable[[], Sequence[pa.Table]],
    *,
    replace: bool,
) -> None:
    """Write each table that `build_tables` returns as PREFIX_SUFFIX, once the names are known to be free."""
    table_names = resolve_table_names(connection, prefix, suffixes, replace=replace)
    tables = dict(zip(table_names, build_tables(), strict=True))
    with _translate_database_errors(connection):
        _create_tables(connection, tables)


def resolve_table_names(
    connection: duckdb.DuckDBPyConnection, prefix: str, suffixes: Sequence[str], *, replace: bool
) -> list[str]:
    """Return the qualified names of the tables for `prefix`, or raise an error if they cannot be created.

    Every check precedes the first write, because a failed statement aborts the caller's transaction.
    """
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise OptionError(f"`connection` must come from duckdb.connect(), got {connection!r}.", "connection")
    validate_boolean("replace", replace)
    *qualifiers, name = _split_prefix(prefix)
    names = [f"{name}_{suffix}" for suffix in suffixes]
    with _translate_database_errors(connection):
        schemas = connection.sql(
            render_sql("storage/target_schema"), params={"qualifiers": qualifiers}
        ).fetchall()
        if not schemas:
            raise OutputError(
                f"The schema {'.'.join(qualifiers)} does not exist. Create it first. For a table name that "
                "contains a dot, put the name in double quotes."
            )
        [(database, schema, is_read_only)] = schemas
        if is_read_only:
            raise OutputError(f"The database {database} is open read-only. Open it for writing.")
        parameters = {
            "database": database,
            "schema": schema,
            "names": names,
            "is_qualified": bool(qualifiers),
        }
        conflicts = connection.sql(render_sql("storage/conflicting_tables"), params=parameters).fetchall()
    for table_name, is_replaceable in conflicts:
        if not is_replaceable:
            raise OutputError(f"{table_name} is a view or a temporary table. Choose another prefix.")
        if not replace:
            raise OutputError(
                f"The table {table_name} exists. Choose another prefix, or set `replace`.", "replace"
            )
    return [".".join(map(quote_identifier, (database, schema, table_name))) for table_name in names]


def _split_prefix(prefix: str) -> list[str]:
    """Split `prefix` at each dot outside double quotes."""
    is_one_line = isinstance(prefix, str) and prefix.isprintable()
    parts = next(csv.reader([prefix], delimiter=".")) if is_one_line else []
    if not (1 <= len(parts) <= _MAX_NAME_PARTS and all(parts)):
        raise OptionError(f"`prefix` must be a name such as sales or marts.sales, got {prefix!r}.", "prefix")
    return parts


@contextmanager
def _translate_database_errors(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    with report_aborted_transaction(connection):
        try:
            yield
        except (duckdb.Error, RuntimeError) as error:
            if is_interruption(error):
                raise KeyboardInterrupt from None
            raise OutputError(f"The tables could not be written: {summarize_error(error)}") from error


def _create_tables(connection: duckdb.DuckDBPyConnection, tables: Mapping[str, pa.Table]) -> None:
    # In auto-commit mode, each statement has a transaction id of its own.
    first_id, second_id = (connection.sql("SELECT txid_current()").fetchall() for _ in range(2))
    is_in_transaction = first_id == second_id
    with ExitStack() as cleanup:
        statements = []
        for table_name, table in tables.items():
            connection.register(view_name := f"toivonen_{uuid.uuid4().hex}", table)
            cleanup.callback(connection.unregister, view_name)
            statements.append(render_sql("storage/create_output_table", table=table_name, view=view_name))
        if not is_in_transaction:
            connection.begin()
        try:
            for statement in statements:
                connection.execute(statement).fetchall()
        except BaseException:
            if is_in_transaction:
                cleanup.pop_all()
            else:
                connection.rollback()
            raise
        if not is_in_transaction:
            connection.commit()
