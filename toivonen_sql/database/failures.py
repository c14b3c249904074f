"""Recognizes interrupts and exhausted resources, whichever library reports them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
lazy import tempfile

lazy import duckdb

from toivonen_sql.errors import ResourceError, ToivonenError, summarize_error

_DISK_FULL_MESSAGES = ("No space left", "max_temp_directory_size", "Disk quota", "File too large")


def is_interruption(error: BaseException) -> bool:
    """Return whether Ctrl-C caused `error`. DuckDB wraps it when it arrives in a Python callback."""
    if isinstance(error, KeyboardInterrupt | duckdb.InterruptException):
        return True
    if isinstance(error, duckdb.Error | RuntimeError | OSError) and (
        "Query interrupted" in str(error)[:60] or "KeyboardInterrupt" in str(error)
    ):
        return True
    return error.__context__ is not None and is_interruption(error.__context__)


def is_resource_exhaustion(error: BaseException) -> bool:
    return _is_disk_full(error) or _is_out_of_memory(error) or _is_out_of_descriptors(error)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise KeyboardInterrupt for an interrupt, and ResourceError for an exhausted resource."""
    try:
        yield
    except Exception as error:
        if is_interruption(error):
            raise KeyboardInterrupt from None
        if isinstance(error, ToivonenError):
            raise
        if _is_disk_full(error):
            raise ResourceError(
                f"The disk that contains {tempfile.gettempdir()} is full. "
                "Free some space, or set TMPDIR to a directory on a larger disk."
            ) from error
        if _is_out_of_memory(error):
            raise ResourceError(
                f"Out of memory ({summarize_error(error)}). Increase `memory_limit`, or decrease `threads`.",
                "memory_limit",
                "threads",
            ) from error
        if _is_out_of_descriptors(error):
            raise ResourceError("Too many files are open. Increase the limit with `ulimit -n`.") from error
        raise


def _is_disk_full(error: BaseException) -> bool:
    is_os_error = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return is_os_error or any(message in str(error) for message in _DISK_FULL_MESSAGES)


def _is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or "Out of Memory Error" in str(error)


def _is_out_of_descriptors(error: BaseException) -> bool:
    return "Too many open files" in str(error)
