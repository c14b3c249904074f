"""Opens one file as bytes or as text, through any compression, and names the file when that fails."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any
lazy import codecs
lazy import lzma
lazy import shutil
lazy import zipfile
lazy import zlib
lazy from compression import bz2, gzip, zstd

from toivonen_sql.database.failures import is_resource_exhaustion
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, format_values, summarize_error

_COMPRESSED_BLOCK_BYTES = 1 << 16
_COMPRESSION_SIGNATURES = frozendict(
    {
        ".gz": rb"\x1f\x8b",
        ".bz2": rb"BZh\d1AY&SY",
        ".xz": rb"\xfd7zXZ\0",
        ".zst": rb"\x28\xb5\x2f\xfd",
        ".zip": rb"PK\x03\x04",
    }
)
FORMATS_BY_EXTENSION = frozendict(
    dict.fromkeys([".parquet", ".pq"], "parquet")
    | dict.fromkeys([".json", ".jsonl", ".ndjson"], "json")
    | dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")
    | dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat", ".basket"], "text")
)
# For a stream, and a file whose extension does not determine its format.
_FORMAT_SIGNATURES = frozendict(
    parquet=rb"PAR1\x15",
    excel=rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    json=rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*([\[\]{"]|-?[\d.]+\s*[,\]]))',
)
_UNSUPPORTED_SIGNATURES = frozendict(
    {
        rb".{8}DUCK..?\0": "a DuckDB database. Pass it as `database`, with a table name or `query`",
        rb"SQLite format 3\0": "a SQLite database. Attach it to a DuckDB `connection`, and name a table",
        rb".{257}ustar(\0|  \0)": "a tar archive. Extract it, and pass the directory",
        rb"ARROW1\0|Obj\x01|ORC[\0-\x08\x11]": "an Arrow, Avro or ORC file. Read it, and pass the table",
    }
)


@dataclass(frozen=True)
class InputFile:
    """A file, or the directory of a Delta table."""

    path: Path
    # How messages refer to it.
    name: str
    encoding: str = "utf-8"
    # The values of the key=value directories between the source and the file.
    partition_values: frozendict[str, Any] = frozendict()
    # The part of a Parquet file to read. None is the whole file.
    row_groups: range | None = None
    # Whether this is the session's copy of a stream.
    is_temporary: bool = False

    @cached_property
    def format(self) -> str:
        """Return parquet, json, excel, text or delta."""
        if self.path.is_dir():
            return "delta"
        file_format = FORMATS_BY_EXTENSION.get(self.extension)
        if file_format and self.extension != ".txt":
            return file_format
        with self.open_binary() as stream:
            prefix = stream.read(512)
        for signature, description in _UNSUPPORTED_SIGNATURES.items():
            if re.match(signature, prefix, re.DOTALL):
                raise InputError(f"{self.name} is {description}.", "database", "query", "connection")
        return next(
            (name for name, pattern in _FORMAT_SIGNATURES.items() if re.match(pattern, prefix)), "text"
        )

    @property
    def is_compressed(self) -> bool:
        return self._compression is not None

    @cached_property
    def extension(self) -> str:
        """Return the extension of the content, inside any compression."""
        if self._compression == ".zip":
            return PurePosixPath(self._zip_members[0]).suffix.lower()
        has_compression_suffix = self.path.suffix.lower() in _COMPRESSION_SIGNATURES
        return Path(self.path.stem if has_compression_suffix else self.path).suffix.lower()

    @contextmanager
    def open_binary(self) -> Iterator[IO[bytes]]:
        with self._translate_errors(), self._open_stream() as stream:
            yield stream

    @contextmanager
    def open_text(self, newline: str | None = None) -> Iterator[IO[str]]:
        encoding = "utf-8-sig" if self._is_utf8 else self.encoding
        with self.open_binary() as stream, io.TextIOWrapper(stream, encoding, newline=newline) as text:
            yield text

    def materialize_bytes(self, session: Session) -> Path:
        """Return the path of the uncompressed content, which is a temporary copy if necessary."""
        if not self.is_compressed:
            return self.path
        path = session.create_temporary_path(self.extension)
        with self.open_binary() as stream, path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    def materialize_utf8(self, session: Session) -> Path:
        """Like materialize_bytes, with the text in UTF-8 and no byte-order mark."""
        with self.open_binary() as stream:
            if self._is_utf8 and stream.read(3) != codecs.BOM_UTF8:
                return self.materialize_bytes(session)
        path = session.create_temporary_path(self.extension)
        with self.open_text(newline="") as text, path.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(text, copy)
        return path

    def build_encoding_error(self) -> InputError:
        # Most byte sequences are valid in several encodings, so only the user can choose.
        return InputError(
            f"{self.name} is not {self.encoding} text. Set `encoding` to the one that it was saved in: "
            "utf-16 for Excel's Unicode text or, by the language of a file from Windows, cp1252 (Western "
            "European), cp1250 (Central European), cp1251 (Cyrillic), cp1253 (Greek), cp1254 (Turkish), "
            "gb18030 (simplified Chinese), cp950 (traditional Chinese), cp932 (Japanese) or cp949 (Korean). "
            "Other languages: https://docs.python.org/3/library/codecs.html#standard-encodings. "
            "A wrong encoding may give wrong letters without an error.",
            "encoding",
        )

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"

    @cached_property
    def _compression(self) -> str | None:
        suffix = self.path.suffix.lower()
        if self.path.is_dir() or FORMATS_BY_EXTENSION.get(suffix) == "excel":
            return None
        if suffix not in _COMPRESSION_SIGNATURES:
            with self._translate_errors(), self.path.open("rb") as stream:
                prefix = stream.read(10)
            matches = (name for name, pattern in _COMPRESSION_SIGNATURES.items() if re.match(pattern, prefix))
            suffix = next(matches, "")
        if suffix != ".zip":
            return suffix or None
        if not {"[Content_Types].xml", "mimetype"}.isdisjoint(self._zip_members):
            return None  # A workbook is a zip archive too.
        if len(self._zip_members) != 1:
            raise InputError(
                f"{self.name} must contain one file, but has {format_values(self._zip_members) or 'none'}. "
                "Extract it, and pass the directory."
            )
        return suffix

    @cached_property
    def _zip_members(self) -> list[str]:
        with self._translate_errors(), zipfile.ZipFile(self.path) as archive:
            names = archive.namelist()
        return [name for name in names if not re.search(r"^__MACOSX/|/$|\.DS_Store$", name)]

    def _open_stream(self) -> Any:
        match self._compression:
            case ".gz":
                return gzip.open(self.path)
            case ".zst":
                return zstd.open(self.path)
            case ".bz2":
                return io.BufferedReader(_MultiStreamReader(self.path, bz2.BZ2Decompressor))
            case ".xz":
                return io.BufferedReader(_MultiStreamReader(self.path, lzma.LZMADecompressor))
            case ".zip":
                with zipfile.ZipFile(self.path) as archive:
                    try:
                        return archive.open(self._zip_members[0])
                    except RuntimeError as error:  # A password, or an unsupported compression method.
                        raise InputError(
                            f"{self.name} cannot be read: {error}. Extract it, and pass the file."
                        ) from error
        return self.path.open("rb")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise self.build_encoding_error() from error
        except (PermissionError, FileNotFoundError) as error:
            raise InputError(f"{self.name} cannot be read: {str(error.strerror).lower()}.") from error
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
            if is_resource_exhaustion(error):
                raise
            raise InputError(
                f"{self.name} is truncated or damaged ({summarize_error(error)}). Copy or export it again."
            ) from error


class _MultiStreamReader(io.RawIOBase):
    """Decompresses concatenated streams. bz2.open and lzma.open silently stop at a damaged later stream."""

    def __init__(self, path: Path, create_decompressor: Callable[[], Any]) -> None:
        self._create_decompressor = create_decompressor
        self._decompressor = create_decompressor()
        self._file = path.open("rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._decompressor.eof:
                # The xz format allows null padding between streams.
                block = self._decompressor.unused_data.lstrip(b"\0")
                while not block:
                    if not (padded_block := self._file.read(_COMPRESSED_BLOCK_BYTES)):
                        return 0
                    block = padded_block.lstrip(b"\0")
                self._decompressor = self._create_decompressor()
            elif not self._decompressor.needs_input:
                block = b""
            elif not (block := self._file.read(_COMPRESSED_BLOCK_BYTES)):
                raise EOFError("the file ends before the end-of-stream marker")
            if data := self._decompressor.decompress(block, len(buffer)):
                buffer[: len(data)] = data
                return len(data)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()
