"""Recognizes a DuckDB file, and checks the format version of a saved one."""

from contextlib import suppress
from pathlib import Path

from toivonen_sql.errors import InputError


def is_database(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(12)[8:] == b"DUCK"
    return False


def validate_format_version(path: Path, version: int, max_version: int) -> None:
    if version > max_version:
        raise InputError(
            f"{path} has format {version}, and this release reads formats up to {max_version}. "
            "Upgrade toivonen-sql."
        )
