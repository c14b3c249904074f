"""Recognizes interrupts and exhausted resources, whichever library reports them."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
lazy import tempfile

lazy import duckdb

from toivonen_sql.errors import ResourceError, ToivonenError, summarize_error

_DISK_FULL_MESSAGES = ("No space left", "max_temp_directory_size", "Disk quota", "File too large")
# The kinds of DuckDB error that come from the system. The others may quote a user's cells.
_SYSTEM_ERROR = re.compile(r"(IO|Out of Memory|TransactionContext|FATAL) Error: ")
# Arrow reports DuckDB's errors as OSError, and DuckDB reports those of a Python callback as its own.
_INTERRUPT = re.compile(
    r"\A(INTERRUPT Error|Query interrupted)|Python exception.*\bKeyboardInterrupt|KeyboardInterrupt: <EMPTY"
    r"|\AInvalid Input Error: [^\n]* failed: KeyboardInterrupt: ",
    re.DOTALL,
)


def is_interruption(error: BaseException) -> bool:
    """Return whether Ctrl-C caused `error`."""
    if isinstance(error, KeyboardInterrupt | duckdb.InterruptException):
        return True
    if isinstance(error, duckdb.Error | RuntimeError | OSError) and _INTERRUPT.search(str(error)):
        return True
    return error.__context__ is not None and is_interruption(error.__context__)


def is_resource_exhaustion(error: BaseException) -> bool:
    return _is_disk_full(error) or _is_out_of_memory(error) or _is_out_of_descriptors(error)


def reraise_system_failure(error: BaseException) -> None:
    """Raise `error` if it is an interrupt or an exhausted resource, which no input or option caused."""
    if is_interruption(error) or is_resource_exhaustion(error):
        raise error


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
    return is_os_error or any(message in _get_system_message(error) for message in _DISK_FULL_MESSAGES)


def _is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or _get_system_message(error).startswith("Out of Memory")


def _is_out_of_descriptors(error: BaseException) -> bool:
    is_os_error = getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE)
    return is_os_error or "Too many open files" in _get_system_message(error)


def _get_system_message(error: BaseException) -> str:
    """Return the message of a DuckDB error that comes from the system, and an empty one for any other."""
    return str(error) if _SYSTEM_ERROR.match(str(error)) else ""
