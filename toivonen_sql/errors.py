"""The exceptions that a user can cause, the warning category, and message formatting."""

import contextlib
import importlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_MAX_LISTED_VALUES = 30
_are_warnings_suppressed = ContextVar("are_warnings_suppressed", default=False)


class Remedy(NamedTuple):
    """If `condition` holds, the same call with `options` added resolves an error. None unsets an option."""

    condition: str
    options: Mapping[str, Any]


class ToivonenError(Exception):
    """An error whose message names its cause and how to resolve it."""

    def __init__(self, message: str, *parameters: str, remedies: Iterable[Remedy] = ()) -> None:
        # The message without its remedies.
        self.problem = message
        self.remedies = tuple(remedies)
        # The parameters that the message names. The command shows their flags.
        self.parameters = tuple(dict.fromkeys([*parameters, *(*remedy.options for remedy in self.remedies)]))
        super().__init__(self.render_message(_format_keywords))

    def render_message(self, format_options: Callable[[Mapping[str, Any]], str]) -> str:
        lines = (f"  {condition}: {format_options(options)}" for condition, options in self.remedies)
        return "\n".join([self.problem, *lines])


class OptionError(ToivonenError, ValueError):
    """An option is out of range, or conflicts with another."""


class InputError(ToivonenError):
    """The source is missing, malformed or ambiguous."""


class OutputError(ToivonenError):
    """A result could not be written to its destination."""


class ExplosionError(ToivonenError):
    """The result would exceed `max_itemsets` or `max_rules`."""


class ResourceError(ToivonenError):
    """Memory or disk space is exhausted, or an optional dependency is missing."""


class ToivonenWarning(UserWarning):
    """The result is exact, but the data has a property that may be unintended."""

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


@contextlib.contextmanager
def suppress_warnings() -> Iterator[None]:
    """Unlike warnings.catch_warnings, this affects no other thread."""
    with _are_warnings_suppressed.set(True):
        yield


def emit_warning(message: str, *parameters: str) -> None:
    if _are_warnings_suppressed.get():
        return
    # The warning is attributed to the first frame outside the package and its context managers.
    skipped_prefixes = (str(Path(__file__).parent), contextlib.__file__.removesuffix(".py"))
    warnings.warn(ToivonenWarning(message, *parameters), skip_file_prefixes=skipped_prefixes)


def import_optional_module(name: str, *, extra: str) -> ModuleType:
    """Import the module `name`, which the package's `extra` installs."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ResourceError(
            f"This call requires {name}, which is not installed. "
            f'In a checkout of toivonen-sql, run: pip install ".[{extra}]"'
        ) from error


def summarize_error(error: BaseException) -> str:
    """Return a library's error message without the SQL or the advice on its own options that follows."""
    return " ".join(str(error).strip().partition("\n\n")[0].splitlines()[:2])


def format_values(values: Iterable[object]) -> str:
    texts = [repr(value) for value in values]
    omitted_count = len(texts) - _MAX_LISTED_VALUES
    return ", ".join(texts[:_MAX_LISTED_VALUES]) + (
        f" and {omitted_count:,} more" if omitted_count > 0 else ""
    )


def _format_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
