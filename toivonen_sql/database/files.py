"""Recognizes a DuckDB file."""

from contextlib import suppress
from pathlib import Path


def is_database(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(12)[8:] == b"DUCK"
    return False
