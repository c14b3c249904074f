"""Writes a DuckDB file completely or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toivonen_sql.database.session import Session
from toivonen_sql.export.destination import InputFiles, write_atomically


@contextmanager
def create_database_file(
    session: Session, target: Path, inputs: InputFiles, *, replace: bool
) -> Iterator[None]:
    """Attach an empty database as `saved`, which becomes the file `target` at the end of the context."""
    with write_atomically(target, inputs, replace=replace) as temporary_path:
        # DuckDB takes a question mark in a database's path for the start of a URL query.
        database_path = session.create_temporary_path("") if "?" in str(temporary_path) else temporary_path
        session.execute_template("storage/attach_new_file", path=str(database_path))
        yield
        # DETACH alone would not report a full disk.
        session.execute_sql("CHECKPOINT saved; DETACH saved")
        if database_path != temporary_path:
            database_path.move(temporary_path)
