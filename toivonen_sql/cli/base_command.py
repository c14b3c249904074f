"""The behaviour that all commands share: help in sections, messages, signals and exit statuses."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from typing import Any
lazy import shlex
lazy import traceback

import click

from toivonen_sql import ToivonenError

_DIFFERENCE_EXIT_STATUS = 1
_COMPARISON_ERROR_EXIT_STATUS = 2
_INTERRUPTED_EXIT_STATUS = 130
_TERMINATION_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class SectionOption(click.Option):
    """An option that the help lists under the title `section`."""

    section = "Options"


class BaseCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, options in groupby(self._get_options(), lambda option: option.section):
            with formatter.section(section):
                formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click would keep the last value of a repeated option.
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        remaining_arguments = super().parse_args(ctx, args)
        for option, count in Counter(parameters).items():
            if count > 1 and isinstance(option, click.Option) and not option.multiple:
                flags = "/".join(option.opts + option.secondary_opts)
                raise click.UsageError(f"{flags} may be given only once, got it {count} times.", ctx)
        return remaining_arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _interrupt_on_termination(), _print_log_records(), warnings.catch_warnings(action="default"):
                warnings.showwarning = self._print_warning
                return super().invoke(ctx)
        except ToivonenError as error:
            if isinstance(error.__cause__, BrokenPipeError):
                # As after `| head`. click exits without a message.
                raise error.__cause__ from None
            _discard_unwritable_output()
            raise click.ClickException(self._format_message(error)) from error
        except KeyboardInterrupt:
            print_status("Interrupted.")
            ctx.exit(_INTERRUPTED_EXIT_STATUS)

    def _get_options(self) -> list[SectionOption]:
        return [option for option in self.params if isinstance(option, SectionOption)]

    def _print_warning(self, message: Warning | str, *_: object, **__: object) -> None:
        print_status(f"Warning: {self._format_message(message)}")

    def _format_message(self, message: Exception | str) -> str:
        """Write the remedies of `message` as flags, and append those of its other parameters."""
        names = dict.fromkeys(getattr(message, "parameters", ()))
        if isinstance(message, ToivonenError):
            applied_names = {*remedy.options for remedy in message.remedies}
            names = {name: None for name in names if name not in applied_names}
            message = message.render_message(self._format_flags)
        flags = {
            option.name: "/".join(option.opts[:1] + option.secondary_opts) for option in self._get_options()
        }
        named_flags = [flags[name] for name in names if name in flags]
        return f"{message}\n(On the command line: {', '.join(named_flags)})" if named_flags else str(message)

    def _format_flags(self, options: Mapping[str, Any]) -> str:
        arguments, unset_flags = [], []
        for name, value in options.items():
            flag = name.replace("_", "-")
            if value is None:
                unset_flags.append(f", without --{flag}")
            elif isinstance(value, bool):
                arguments.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                for element in value if isinstance(value, list) else [value]:
                    arguments += [f"--{flag}", "\\t" if element == "\t" else str(element)]
        return (shlex.join(arguments) + "".join(unset_flags)).removeprefix(", ")


class ComparisonCommand(BaseCommand):
    """A command whose callback returns whether it found a difference. Its exit statuses are those of diff."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            has_difference = super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except click.ClickException as error:
            print_status(f"Error: {error.format_message()}")
        except BrokenPipeError:
            _discard_unwritable_output()
        except OSError as error:
            _report_unwritable_output(error)
        except Exception:
            # Python's own exit status would be that of a difference.
            print_status(traceback.format_exc())
        else:
            ctx.exit(_DIFFERENCE_EXIT_STATUS if has_difference else 0)
        ctx.exit(_COMPARISON_ERROR_EXIT_STATUS)


class CommandGroup(click.Group):
    command_class = BaseCommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().main(*arguments, **keywords)
        except OSError as error:
            _report_unwritable_output(error)
            sys.exit(1)


def print_status(message: str) -> None:
    """Print `message` to standard error. If that is closed or full, the command still completes."""
    with suppress(OSError):
        click.echo(message, err=True)
    _discard_unwritable_output()


def _report_unwritable_output(error: OSError) -> None:
    """The library reports its own I/O failures, so `error` is from printing."""
    _discard_unwritable_output()
    print_status(f"Error: Standard output could not be written: {error.strerror}.")


def _discard_unwritable_output() -> None:
    """Prevent Python from failing again when it flushes the standard streams at exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that temporary files are deleted."""
    is_interrupted = False

    def raise_interrupt(signal_number: int, _frame: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        # A closing terminal sends SIGHUP twice, and the second must not interrupt the cleanup.
        if signal.Signals(signal_number).name == "SIGHUP":
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.Signals if is_main_thread and number.name in _TERMINATION_SIGNALS]
    with ExitStack() as restore:
        for number in numbers:
            # Under nohup, SIGHUP is ignored and stays so.
            if signal.getsignal(number) != signal.SIG_IGN:
                restore.callback(signal.signal, number, signal.signal(number, raise_interrupt))
        try:
            yield
        except Exception:
            # Native code may report the interrupt as an error of its own.
            if is_interrupted:
                raise KeyboardInterrupt from None
            raise


class _StatusHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_status(record.getMessage())


@contextmanager
def _print_log_records() -> Iterator[None]:
    """Print what the library logs: how it read a source."""
    logger = logging.getLogger("toivonen_sql")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := _StatusHandler())
    try:
        yield
    finally:
        logger.removeHandler(handler)
