"""Reads Parquet files at URIs that only Spark can reach, by the rules of the local file discovery.

Spark's own discovery would merge store=007 with store=7, skip some data files, and read a table's dead rows.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any
lazy from urllib.parse import unquote

lazy import pyarrow as pa
lazy from pyspark.sql import functions

from toivonen_sql.errors import InputError
from toivonen_sql.sources.files.discovery import (
    convert_partition_values,
    is_data_file,
    parse_partition_values,
)
from toivonen_sql.sources.files.input_file import FORMATS_BY_EXTENSION
from toivonen_sql.sources.files.table_formats import MARKER_PATTERNS, reject_enclosing_table
from toivonen_sql.sources.table_reader import normalize_column_name
from toivonen_sql.spark.tasks import DataFrame, collect_table

_GLOB_CHARACTER = re.compile(r"[][{}*?\\]")
# The scheme with the authority, and the path. Unlike urlsplit, this leaves ? and # in the path.
_URI = re.compile(r"([^:/]+:(?://[^/]*)?)(.*)", re.DOTALL)
_FILE_COLUMN = "toivonen_file_uri"
_READ_OPTIONS = frozendict(
    recursiveFileLookup="true",
    ignoredPathSegmentRegex="",
    ignoreCorruptFiles="false",
    ignoreMissingFiles="false",
    mergeSchema="true",
)


def is_remote_uri(source: Any) -> bool:
    return isinstance(source, str) and "://" in source and not source.startswith("file://")


def read_remote_files(spark: Any, uris: Sequence[str]) -> tuple[DataFrame, DataFrame]:
    """Return the rows of the Parquet files at `uris`, with a column for each Hive key, and as stored."""
    partition_values = dict(pair for uri in uris for pair in _discover_files(spark, uri))
    if len(set(map(frozenset, partition_values.values()))) > 1:
        raise InputError(f"The files at {', '.join(uris)} have different Hive keys. Save them alike.")
    paths = [_escape_glob(unquote(file_uri)) for file_uri in partition_values]
    frame = spark.read.options(**_READ_OPTIONS).parquet(*paths)

    # A stored column takes precedence over a directory of the same name.
    stored_names = set(map(normalize_column_name, frame.columns))
    rows = convert_partition_values(list(partition_values.values()))
    keys = [key for key in rows[0] if normalize_column_name(key) not in stored_names]
    if not keys:
        return frame, frame
    columns = {key: [row[key] for row in rows] for key in keys} | {_FILE_COLUMN: list(partition_values)}
    partitions = spark.createDataFrame(pa.table(columns)).hint("broadcast")
    return _add_file_column(frame).join(partitions, _FILE_COLUMN).drop(_FILE_COLUMN), frame


def check_stored_columns(stored_frame: DataFrame, names: Sequence[str]) -> None:
    """Raise an error if a file lacks one of the stored columns `names`, which Spark would read as nulls."""
    if not (names := [name for name in names if name in stored_frame.columns]):
        return
    counts = [functions.count("`" + name.replace("`", "``") + "`") for name in names]
    file_counts = _add_file_column(stored_frame).groupBy(_FILE_COLUMN).agg(*counts)
    reader = stored_frame.sparkSession.read.options(**_READ_OPTIONS)
    for file_uri, *value_counts in sorted(file_counts.collect()):
        # Only the file's own schema tells a missing column from one of nulls.
        if not all(value_counts):
            file_names = set(map(str.lower, reader.parquet(_escape_glob(unquote(file_uri))).columns))
            if missing_names := [name for name in names if name.lower() not in file_names]:
                raise InputError(
                    f"{unquote(file_uri)} has no column {missing_names[0]!r}, but other files do. "
                    "Save the files with the same columns."
                )


def _add_file_column(frame: DataFrame) -> DataFrame:
    return frame.withColumn(_FILE_COLUMN, frame.metadataColumn("_metadata")["file_path"])


def _discover_files(spark: Any, uri: str) -> Iterator[tuple[str, frozendict[str, Any]]]:
    """Yield the percent-encoded URI and the partition values of each data file at `uri`."""
    origin, pattern = _split_uri(uri)
    root = PurePosixPath(*takewhile(lambda name: not _GLOB_CHARACTER.search(name), pattern.parts))
    listing = spark.read.options(**_READ_OPTIONS).format("binaryFile").load(uri).select("_metadata.file_path")
    paths = {
        file_uri: _split_uri(unquote(file_uri))[1]
        for file_uri in sorted(collect_table(listing).column(0).to_pylist())
    }
    _reject_tables(spark, origin, root, {path.parent for path in paths.values()})

    relative_paths = {
        file_uri: relative_path
        for file_uri, path in paths.items()
        if is_data_file(relative_path := PurePosixPath(*path.parts[len(root.parts) :]))
    }
    if not relative_paths:
        raise InputError(f"{uri} contains no data files.")
    for file_uri, relative_path in relative_paths.items():
        extensions = PurePosixPath(paths[file_uri].name.lower()).suffixes
        if any(FORMATS_BY_EXTENSION.get(extension, "parquet") != "parquet" for extension in extensions):
            raise InputError(
                f"{unquote(file_uri)} is not a Parquet file, which is the only format that is read from a "
                "URI. Read it with spark.read, and pass the DataFrame."
            )
        yield file_uri, parse_partition_values(relative_path)


def _reject_tables(spark: Any, origin: str, root: PurePosixPath, directories: set[PurePosixPath]) -> None:
    """Raise an error if one of `directories` belongs to a table format, such as Delta."""

    @cache
    def has_match(directory_glob: str, *patterns: str) -> bool:
        reader = spark.read.format("binaryFile")
        try:
            reader.load(f"{origin}{directory_glob.rstrip('/')}/{{{','.join(patterns)}}}").inputFiles()
        except Exception as error:
            # The caller may have no permission to list the directories above the source.
            if "PATH_NOT_FOUND" in str(error) or directory_glob in map(str, root.parents):
                return False
            raise
        return True

    def has_entry(directory: PurePosixPath, pattern: str) -> bool:
        # One listing rules out all the directories at the same depth.
        depth = len(root.parts)
        siblings = PurePosixPath(*directory.parts[:depth], *("*" for _ in directory.parts[depth:]))
        return has_match(str(siblings), *MARKER_PATTERNS) and has_match(_escape_glob(str(directory)), pattern)

    for directory in sorted(directories):
        reject_enclosing_table(directory, has_parquet=True, has_entry=has_entry)


def _split_uri(uri: str) -> tuple[str, PurePosixPath]:
    if not (match := _URI.fullmatch(uri)):
        raise InputError(f"`source` must be a URI such as s3a://bucket/path, got {uri!r}.", "source")
    return match[1], PurePosixPath(match[2] or "/")


def _escape_glob(path: str) -> str:
    return _GLOB_CHARACTER.sub(r"\\\g<0>", path)
