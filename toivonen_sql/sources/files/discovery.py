"""Turns paths, globs, directories and streams into a list of data files, for local and Spark reads alike."""

import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from typing import IO, Any
lazy import datetime
lazy import glob
lazy from urllib.parse import unquote

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError
from toivonen_sql.sources.files.input_file import FORMATS_BY_EXTENSION, InputFile
from toivonen_sql.sources.files.table_formats import has_local_entry, is_delta_table, reject_enclosing_table
from toivonen_sql.sources.table_reader import translate_read_errors

# Hidden files, Excel's lock files, files of the operating system, documents and backups.
_IGNORED_FILE_PATTERN = re.compile(
    r"(\.|~\$).*|desktop\.ini|thumbs\.db|(readme|license)(\.(txt|rst))?"
    r"|.*\.(md|crc|pdf|html|bak|old|orig)|.*~",
    re.IGNORECASE | re.DOTALL,
)
_COPY_BLOCK_SIZE = 1 << 20
_NULL_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


def discover_files(session: Session, sources: Sequence[Any], encoding: str) -> list[InputFile]:
    """Return each file of `sources` once. All have the same format and the same partition keys."""
    files_by_path: dict[Path, InputFile] = {}
    for source in sources:
        if source == "-" or hasattr(source, "read"):
            files = [_copy_stream(session, source, encoding)]
        else:
            files = _expand_path(session, os.fsdecode(source), encoding)
        for file in files:
            files_by_path.setdefault(file.path.resolve(), file)
    files = list(files_by_path.values())

    directories = {(path.parent, file.format == "parquet") for path, file in files_by_path.items()}
    has_entry = cache(has_local_entry)
    for directory, has_parquet in sorted(directories):
        reject_enclosing_table(directory, has_parquet=has_parquet, has_entry=has_entry)
    _validate_uniform_property({file.format: file for file in files}, "have different formats")
    _validate_uniform_property(
        {frozenset(file.partition_values): file for file in files}, "have different Hive keys"
    )
    partition_values = [file.partition_values for file in files]
    if not partition_values[0] or files[0].format != "parquet":
        return files
    typed_values = convert_partition_values(partition_values)
    return [replace(file, partition_values=values) for file, values in zip(files, typed_values, strict=True)]


def is_data_file(relative_path: PurePath) -> bool:
    """Return whether a file that a directory or a glob yields, at `relative_path` below it, is data."""
    name = relative_path.name
    is_marker = name.startswith("_") and FORMATS_BY_EXTENSION.keys().isdisjoint(
        PurePath(name.lower()).suffixes
    )
    is_hidden = any(map(_is_hidden_directory, relative_path.parts[:-1]))
    return not (is_marker or is_hidden or _IGNORED_FILE_PATTERN.fullmatch(name))


def parse_partition_values(relative_path: PurePath) -> frozendict[str, Any]:
    """Return the text values of the key=value directories in `relative_path`."""
    pairs = (directory.partition("=") for directory in relative_path.parts[:-1])
    return frozendict(
        (unquote(key), None if value == _NULL_PARTITION_VALUE else unquote(value))
        for key, equals, value in pairs
        if key and equals
    )


def convert_partition_values(rows: Sequence[Mapping[str, Any]]) -> list[frozendict[str, Any]]:
    """Make a key an integer or a date if all its values in `rows` print as before, so 007 stays text."""

    def convert_values(texts: list[str | None]) -> list[Any]:
        for parse in (int, datetime.date.fromisoformat):
            with suppress(ValueError):
                values = {text: parse(text) for text in texts if text is not None}
                if all(str(value) == text and len(text) <= 18 for text, value in values.items()):
                    return [None if text is None else values[text] for text in texts]
        return texts

    columns = {key: convert_values([row[key] for row in rows]) for key in rows[0]}
    return [frozendict((key, columns[key][index]) for key in columns) for index in range(len(rows))]


def _expand_path(session: Session, source: str, encoding: str) -> list[InputFile]:
    if "://" in source and not source.startswith("file://"):
        raise InputError(
            f"{source} is not a local path. Read it with `query` on your own `connection`.",
            "query",
            "connection",
        )
    with translate_read_errors(repr(source), ValueError):
        path = Path.from_uri(source) if "://" in source else Path(os.path.expanduser(source))  # noqa: PTH111
        if source and path.exists():
            root, matches = path, [path]
        else:
            root = next((parent for parent in path.parents if not glob.has_magic(str(parent))), path)
            matches = [Path(name) for name in sorted(glob.glob(str(path) if source else "", recursive=True))]  # noqa: PTH207
        if not matches:
            problem = "No file matches" if glob.has_magic(source) else "There is no file"
            raise InputError(f"{problem} {source!r}. A relative path starts at {Path.cwd()}.")
        if matches == [root] and not root.is_dir():
            if root.is_file():
                return [InputFile(root.absolute(), str(root), encoding)]
            with root.open("rb") as pipe:
                return [_copy_stream(session, pipe, encoding)]
        paths = [*_list_directory(match, set()) for match in matches]

    data_paths = [path for path in paths if path.is_dir() or is_data_file(path.relative_to(root))]
    if any(path.suffix == ".txt" for path in data_paths):
        for document in filter(lambda path: path.name.lower() in ("readme.txt", "license.txt"), paths):
            raise InputError(
                f"{document} may be a document or data. Pass a list of the data files.", "source"
            )
    # A glob such as *.bak names ignored files on purpose.
    if not (paths := data_paths or [match for match in matches if match.is_file()]):
        raise InputError(f"The directory {source} contains no data files.")
    files = [
        InputFile(path.absolute(), str(path), encoding, parse_partition_values(path.relative_to(root)))
        for path in paths
    ]
    if any(file.extension in FORMATS_BY_EXTENSION for file in files):
        files = [file for file in files if file.extension != ".log"]
    # Any file can be read as lines of text, so only its extension distinguishes one that is not data.
    if path.name in ("*", "**") or any(map(Path.is_dir, matches)):
        _validate_uniform_property(
            {_classify_extension(file): file for file in files}, "have different extensions"
        )
    return files


def _list_directory(path: Path, ancestors: set[Path]) -> Iterator[Path]:
    """Yield the files and the Delta tables at or below `path`."""
    if not path.is_dir() or is_delta_table(path):
        yield path
        return
    resolved_path = path.resolve()
    if "=" not in path.name:  # It may be the marker of a table format.
        reject_enclosing_table(resolved_path, has_parquet=False)
    is_skipped = ancestors and _is_hidden_directory(path.name)
    if not is_skipped and resolved_path not in ancestors:  # A symbolic link may form a cycle.
        for entry in sorted(path.iterdir()):
            yield from _list_directory(entry, ancestors | {resolved_path})


def _is_hidden_directory(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name and name != ".."


def _classify_extension(file: InputFile) -> str:
    if file.extension in (".csv", ".tsv", ".tab"):
        return "delimited"
    # In part.001 and sales.2026-01, the extension is a number.
    return file.format if file.format != "text" else re.sub(r"^\.[\d_-]+$", "", file.extension)


def _validate_uniform_property(files_by_property: Mapping[Any, InputFile], difference: str) -> None:
    if len(files_by_property) > 1:
        first, second, *_ = files_by_property.values()
        raise InputError(
            f"{first.name} and {second.name} {difference}. If one is not part of the data, move it, "
            "or pass a list of the data files. If both are, convert one of them."
        )


def _copy_stream(session: Session, source: Any, encoding: str) -> InputFile:
    """Copy the rest of a stream to a temporary file, which can be read several times."""
    stream = sys.stdin if source == "-" else source
    if stream is None:
        raise InputError("Standard input is closed. Pass a path instead of '-'.")
    name = "Standard input" if stream is sys.stdin else getattr(stream, "name", None)
    name = name if name and isinstance(name, str) else "The stream"
    extensions = [suffix for suffix in PurePath(name).suffixes[-2:] if suffix.lower() in FORMATS_BY_EXTENSION]
    copy_path = session.create_temporary_path(extensions[-1] if extensions else "")
    with translate_read_errors(name, ValueError, EOFError):
        if (stream is sys.stdin or encoding != "utf-8") and _has_unread_buffer(stream):
            stream = stream.buffer
        is_text = isinstance(stream.read(0), str)
        with copy_path.open("wb") as copy:
            # On a pipe, a buffered read() would delay Ctrl-C until all the requested bytes have arrived.
            while block := getattr(stream, "read1", stream.read)(_COPY_BLOCK_SIZE):
                copy.write(block.encode() if isinstance(block, str) else block)
    return InputFile(copy_path, name, "utf-8" if is_text else encoding, is_temporary=True)


def _has_unread_buffer(stream: IO[Any]) -> bool:
    """Return whether `stream` is text that has read nothing ahead, so that its bytes can be read instead."""
    if not isinstance(stream, io.TextIOWrapper):
        return False
    try:
        stream.reconfigure(errors=stream.errors)  # This changes nothing, and fails after a read.
    except io.UnsupportedOperation:
        return False
    return True
