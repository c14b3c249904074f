"""Inspects a connection that belongs to the caller, without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy import duckdb

from toivonen_sql.database.templates import render_sql
from toivonen_sql.errors import InputError, summarize_error


def fetch_resource_limits(connection: duckdb.DuckDBPyConnection) -> tuple[int, int]:
    """Return the thread count and the memory limit in bytes of `connection`."""
    try:
        [(thread_count, memory_limit)] = connection.sql(render_sql("resource_limits")).fetchall()
    except duckdb.Error as error:
        raise InputError(f"`connection` cannot be read: {summarize_error(error)}", "connection") from error
    return thread_count, memory_limit


@contextmanager
def report_aborted_transaction(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """If a failure or Ctrl-C aborts the user's transaction, say so."""
    try:
        yield
    except BaseException as error:
        if _is_aborted(connection):
            notice = "This aborted the connection's open transaction: roll it back before you go on."
            error.args = (f"{error} {notice}".strip(),)
        raise


def _is_aborted(connection: duckdb.DuckDBPyConnection) -> bool:
    try:
        connection.sql("SELECT 1").fetchall()
    except duckdb.Error as error:
        return "aborted" in str(error)
    return False
