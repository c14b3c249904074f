"""The SQL macros that mine in any DuckDB client, with no Python."""

lazy import duckdb

from toivonen_sql.database.failures import translate_errors
from toivonen_sql.database.templates import render_sql
from toivonen_sql.database.user_connection import report_aborted_transaction
from toivonen_sql.errors import OptionError, OutputError, summarize_error


def macros(*, temporary: bool = False) -> str:
    """Return the SQL that defines the macros frequent_itemsets, association_rules and recommend_items.

    Args:
        temporary: Define them for one connection only, instead of in its database file.
    """
    return render_sql("macros", temporary=bool(temporary)) + "\n"


def install_macros(connection: duckdb.DuckDBPyConnection, *, temporary: bool = False) -> None:
    """Define the macros frequent_itemsets, association_rules and recommend_items on a connection.

    Args:
        connection: An open DuckDB connection.
        temporary: Do not store them in its database file. A read-only database implies this.
    """
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise OptionError(f"`connection` must be a DuckDB connection, got {connection!r}.", "connection")
    with report_aborted_transaction(connection):
        try:
            with translate_errors():
                [(is_read_only,)] = connection.sql(render_sql("is_read_only")).fetchall()
                connection.execute(macros(temporary=temporary or is_read_only)).fetchall()
        except duckdb.Error as error:
            raise OutputError(f"The macros could not be installed: {summarize_error(error)}") from error
