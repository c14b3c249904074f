"""Writes a file completely or not at all, and never over a known input.

A query, a view, a stream or a loaded result can depend on files that cannot be listed. An existing
file is then replaced only with `replace`.
"""

import io
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
lazy import glob
lazy import shutil
lazy import tempfile

lazy import duckdb

from toivonen_sql.database.failures import is_interruption
from toivonen_sql.database.session import open_session
from toivonen_sql.errors import InputError, OptionError, OutputError, summarize_error
from toivonen_sql.options import validate_boolean
from toivonen_sql.reading.stored_baskets import StoredBaskets, get_contents
from toivonen_sql.sources.files.discovery import discover_files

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
    sources = [
        *(source if is_path_list else [source]),
        *map(arguments.get, ("hierarchy", "label_source", "database")),
    ]
    sql = " ".join(text for text in map(arguments.get, ("query", "where")) if isinstance(text, str))
    quoted_names = [name for _, name in re.findall(r"""(['"])(.+?)\1""", sql)]
    runs_sql = re.search(r"(?i)\bfrom\b", sql) or any(
        arguments.get(name) is not None for name in ("query", "connection", "database", "engine")
    )
    source_inputs = [_list_source_files(source, read_paths) for source in sources]
    paths = [*read_paths, *filter(None, map(_find_file, quoted_names))]
    paths += [*inputs.paths for inputs in source_inputs]
    is_complete = not runs_sql and all(inputs.is_complete for inputs in source_inputs)
    return InputFiles(frozenset(path.absolute() for path in paths), is_complete)


def to_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise OptionError(f"`path` must be a file name, got {path!r}.", "path")
    # Path.expanduser raises an error for an unknown user.
    return Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111


def validate_destination(path: PathLike, inputs: InputFiles, *, replace: bool) -> Path:
    """Return `path` as a Path, or raise an OutputError if it cannot be a file or must not be replaced."""
    validate_boolean("replace", replace)
    target = to_path(path)
    if target.is_dir():
        raise OutputError(f"{target} is a directory. Give a file name.")
    if not target.parent.is_dir():
        raise OutputError(f"The directory {target.parent} does not exist. Create it first.")
    if not target.is_file():
        return target
    if any(_is_part_of(target, input_path) for input_path in inputs.paths):
        raise OutputError(f"{target} is an input, which is never replaced. Choose another file name.")
    if not (replace or inputs.is_complete or _find_descriptor(target) is not None):
        raise OutputError(
            f"{target} exists and may be an input: the files behind a query, a table, a stream or a saved "
            "result cannot be listed. Choose another file name, or set `replace`.",
            "replace",
        )
    return target


@contextmanager
def write_atomically(destination: Destination, inputs: InputFiles, *, replace: bool) -> Iterator[Path]:
    """Yield a temporary path, and move or copy its file to `destination` once it is complete."""
    is_stream = (
        isinstance(destination, io.BufferedIOBase | io.RawIOBase)
        and not destination.closed
        and destination.writable()
    )
    target = None if is_stream else validate_destination(destination, inputs, replace=replace)  # type: ignore[arg-type]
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


def _list_source_files(source: object, read_paths: Collection[Path]) -> InputFiles:
    """Return the files of one `source`. Those of a directory or a glob are listed unless in `read_paths`."""
    if isinstance(source, StoredBaskets):
        return InputFiles(get_contents(source).input_paths, get_contents(source).has_known_inputs)
    if hasattr(source, "readline") or (isinstance(source, str) and source == "-"):
        # A stream may be an open file, or a pipe from a program that reads any file.
        path = _find_file("/dev/stdin" if isinstance(source, str) else getattr(source, "name", None))
        return InputFiles(frozenset([path] if path else []))
    if not isinstance(source, str | os.PathLike):
        type_name = f"{type(source).__module__}.{type(source).__name__}"
        is_in_memory = isinstance(source, list | tuple | None) or _IN_MEMORY_TYPES.fullmatch(type_name)
        return InputFiles(is_complete=bool(is_in_memory))
    if path := _find_file(source):
        return InputFiles(frozenset([path]), is_complete=True)
    name = os.path.expanduser(os.fsdecode(source))  # noqa: PTH111
    if os.path.isdir(name) or glob.has_magic(name):  # noqa: PTH112
        if read_paths:
            return InputFiles(is_complete=True)
        # The call that reads `source` reports the error.
        with suppress(InputError), open_session() as session:
            files = discover_files(session, [name], "utf-8")
            return InputFiles(frozenset(file.path for file in files), is_complete=True)
    return InputFiles()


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
