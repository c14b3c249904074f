"""Writes a file completely or not at all, and never over an input.

A query, a view, a stream or a loaded result can depend on files that cannot be listed. An existing
file is then replaced only if it is empty or an earlier output of this library.
"""

import io
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
lazy import shutil
lazy import tempfile
lazy import zipfile

lazy import duckdb
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from toivonen_sql.database.failures import is_interruption
from toivonen_sql.errors import OptionError, OutputError, summarize_error

WORKBOOK_AUTHOR = "toivonen-sql"

# Every table that this library returns has all the columns of one of these sets, except a list of basket ids.
_OUTPUT_SIGNATURES = (
    {"items", "length", "count", "support"},
    {"antecedent", "confidence", "lift"},
    {"items", "count_a", "count_b"},
    {"items", "expected_count"},
    {"item", "total_value", "mean_value"},
    {"problem", "saved_count"},
    {"hit_rate", "baseline_hit_rate"},
    {"basis", "low", "high"},
    {"basis", "min_support"},
)
_HEADER_BYTES = 1 << 16
# Types that hold their rows, and so read no file. Other libraries have lazy types of the same names.
_IN_MEMORY_TYPES = re.compile(
    r"(pyarrow|pandas|polars|numpy)\b.*\.(Table|RecordBatch|DataFrame|Series|ndarray)"
)

type PathLike = str | os.PathLike[str]
type Destination = PathLike | IO[bytes]


@dataclass(frozen=True)
class InputFiles:
    """The files that an output must not replace."""

    paths: frozenset[Path] = frozenset()
    # Whether no other file can have been read.
    is_complete: bool = False

    def __or__(self, other: InputFiles) -> InputFiles:
        return InputFiles(self.paths | other.paths, self.is_complete and other.is_complete)


def collect_input_files(arguments: Mapping[str, Any], read_paths: Collection[Path] = ()) -> InputFiles:
    """Return the inputs of a call with `arguments`. `read_paths` are the files that its readers reported."""
    source: Any = arguments.get("source")
    is_path_list = isinstance(source, list | tuple) and source and _is_path_or_stream(source[0])
    sources = [*(source if is_path_list else [source]), arguments.get("hierarchy"), arguments.get("database")]
    sql = " ".join(text for text in map(arguments.get, ("query", "where")) if isinstance(text, str))
    quoted_names = [name for _, name in re.findall(r"""(['"])(.+?)\1""", sql)]
    named_paths = filter(None, map(_find_file, [*sources, *quoted_names]))

    def is_listed(source: object) -> bool:
        if isinstance(source, str | os.PathLike):
            is_expanded = os.path.isdir(source) or "*" in str(source)  # noqa: PTH112
            return bool(_find_file(source) or (is_expanded and read_paths))
        type_name = f"{type(source).__module__}.{type(source).__name__}"
        return isinstance(source, list | tuple | None) or bool(_IN_MEMORY_TYPES.fullmatch(type_name))

    runs_sql = re.search(r"(?i)\bfrom\b", sql) or any(
        arguments.get(name) is not None for name in ("query", "connection", "database", "engine")
    )
    is_complete = not runs_sql and all(map(is_listed, sources))
    return InputFiles(frozenset(path.absolute() for path in (*read_paths, *named_paths)), is_complete)


def to_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise OptionError(f"`path` must be a file name, got {path!r}.", "path")
    # Path.expanduser raises an error for an unknown user.
    return Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111


def validate_destination(path: PathLike, input_paths: Iterable[Path]) -> Path:
    """Return `path` as a Path, or raise an OutputError if it cannot be a file or is one of `input_paths`."""
    target = to_path(path)
    if target.is_dir():
        raise OutputError(f"{target} is a directory. Give a file name.")
    if not target.parent.is_dir():
        raise OutputError(f"The directory {target.parent} does not exist. Create it first.")
    if target.is_file() and any(_is_part_of(target, input_path) for input_path in input_paths):
        raise OutputError(f"{target} is an input, which is never replaced. Choose another file name.")
    return target


@contextmanager
def write_atomically(
    destination: Destination, inputs: InputFiles, column_names: Collection[str] = ()
) -> Iterator[Path]:
    """Yield a temporary path, and move or copy its file to `destination` once it is complete.

    `column_names` are those of the new file, by which an earlier version of it is recognized.
    """
    is_stream = (
        isinstance(destination, io.BufferedIOBase | io.RawIOBase)
        and not destination.closed
        and destination.writable()
    )
    target = None if is_stream else validate_destination(destination, inputs.paths)  # type: ignore[arg-type]
    name = target or (
        "Standard output" if destination is getattr(sys.stdout, "buffer", None) else "The stream"
    )
    try:
        if (
            target is None
            or _find_descriptor(target) is not None
            or (target.exists() and not target.is_file())
        ):
            with tempfile.TemporaryDirectory(prefix="toivonen-") as directory:
                yield (temporary_path := Path(directory) / "output")
                _copy_to_stream(temporary_path, target or destination)
            return
        if target.exists() and not (inputs.is_complete or _is_earlier_output(target, column_names)):
            raise OutputError(
                f"{target} exists and is not an earlier output of toivonen-sql, so it may be an input of the "
                "query, stream or saved result. Choose another file name, or delete the file first."
            )
        target = target.resolve()
        with tempfile.TemporaryDirectory(prefix=".toivonen-", dir=target.parent) as directory:
            yield (temporary_path := Path(directory) / "output")
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
    except duckdb.OutOfMemoryException:
        raise
    except (OSError, UnicodeError, duckdb.Error) as error:
        if is_interruption(error):
            raise KeyboardInterrupt from None
        reason = getattr(error, "strerror", None) or summarize_error(error)
        raise OutputError(f"{name} could not be written: {reason}.") from error


def is_database(path: Path) -> bool:
    return _read_header(path)[8:12] == b"DUCK"


def _is_part_of(file: Path, input_path: Path) -> bool:
    """An input is a file or, like a Delta table, a whole directory."""
    if input_path.is_dir():
        return file.resolve().is_relative_to(input_path.resolve())
    return input_path.exists() and file.samefile(input_path)


def _is_path_or_stream(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "readline")


def _find_file(source: object) -> Path | None:
    """Return the regular file that `source` names, if there is one."""
    if not isinstance(source, str | os.PathLike) or "\0" in str(source):
        return None
    return path if (path := to_path(source)).is_file() else None


def _find_descriptor(path: Path) -> int | None:
    """Return N if `path` is /dev/fd/N or a link to it, as /dev/stdout is."""
    visited_paths = set()
    while path not in visited_paths:
        visited_paths.add(path)
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if path.is_symlink():
            path = path.parent.resolve() / path.readlink()
    return None


def _copy_to_stream(source_path: Path, destination: Any) -> None:
    if isinstance(destination, Path):
        # Opening /dev/stdout by name would truncate the file to which the shell appends.
        descriptor = _find_descriptor(destination)
        with open(destination if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
            return _copy_to_stream(source_path, stream)
    with source_path.open("rb") as source:
        shutil.copyfileobj(source, destination)
    destination.flush()
    return None


def _read_header(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEADER_BYTES)
    return b""


def _is_earlier_output(path: Path, column_names: Collection[str]) -> bool:
    header = _read_header(path)
    is_empty = not path.stat().st_size or b"".join(header.split()) == b"[]"
    # Without `column_names`, the new file is an HTML report, a query or a saved result.
    if is_empty or (not column_names and header.lower().startswith((b"<!doctype html", b"-- "))):
        return True
    try:
        if header.startswith(b"PK"):
            with zipfile.ZipFile(path) as workbook:
                return f"creator>{WORKBOOK_AUTHOR}<".encode() in workbook.read("docProps/core.xml")
        if header.startswith(b"PAR1"):
            first_record = " ".join(pq.read_schema(path).names)
        else:
            first_record = header.decode(errors="replace").lstrip("[\n\t").partition("\n")[0]
    except KeyError, zipfile.BadZipFile, pa.ArrowException:
        return False
    if first_record.startswith("{"):
        first_record = " ".join(re.findall(r'"([^"]*)":', first_record))
    words = re.findall(r"\w+", first_record)
    has_same_columns = bool(words) and words == re.findall(r"\w+", " ".join(column_names))
    return has_same_columns or any(signature.issubset(words) for signature in _OUTPUT_SIGNATURES)
