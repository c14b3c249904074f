"""Distributes the parsed command line over the Python calls and the output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import click
from click.core import ParameterSource

import toivonen_sql
from toivonen_sql import OptionError, Result
from toivonen_sql.cli.output import OutputOptions
from toivonen_sql.export import InputFiles, collect_input_files, is_saved_result
from toivonen_sql.parameters import get_parameter_descriptions, validate_rule_arguments


@dataclass(frozen=True)
class ParsedArguments:
    source: str | list[str] | None
    # Only the options that were typed, so that the Python defaults apply to the others.
    options: Mapping[str, Any]
    output: OutputOptions

    @classmethod
    def parse(
        cls, sources: Sequence[str], cli_options: Mapping[str, Any], saved_path: str | None = None
    ) -> Self:
        """Collect the arguments, and raise any error that would otherwise follow the work."""
        get_source = click.get_current_context().get_parameter_source
        given = {
            name: value for name, value in cli_options.items() if get_source(name) != ParameterSource.DEFAULT
        }
        validate_rule_arguments(given)
        source = sources[0] if len(sources) == 1 else list(sources) or None
        output_names = [field.name for field in fields(OutputOptions)]
        output_options = {name: given.pop(name) for name in output_names if name in given}
        # With --into, the database may be a new file, which has nothing to read.
        database = output_options.get("database")
        if database and (not output_options.get("into") or Path(database).exists()):
            given["database"] = database
        writes_file = "output" in output_options or "save" in output_options
        inputs = _collect_inputs(given | {"source": source}, saved_path) if writes_file else InputFiles()
        output = OutputOptions(**output_options, inputs=inputs, allows_whole_result="save" in cli_options)
        return cls(source, given, output)

    @property
    def rule_options(self) -> dict[str, Any]:
        return self.select_options(Result.rules)

    @property
    def is_source_saved_result(self) -> bool:
        return isinstance(self.source, str) and is_saved_result(self.source)

    def select_options(self, call: Callable[..., object]) -> dict[str, Any]:
        """Return the options that are parameters of `call`."""
        parameters = get_parameter_descriptions(call)
        return {name: value for name, value in self.options.items() if name in parameters}

    def load_result(self, path: str) -> Result:
        return toivonen_sql.load(path, **self.select_options(toivonen_sql.load))

    def mine_or_load_result(self, **overrides: Any) -> Result:
        """Mine the source with the options and `overrides`, or load it if it is a saved result."""
        options = self.select_options(toivonen_sql.mine)
        if not self.is_source_saved_result:
            return toivonen_sql.mine(self.source, **options | overrides)
        applicable_names = {*self.select_options(toivonen_sql.load), "database", "only"}
        if names := [name for name in options if name not in applicable_names]:
            raise OptionError(
                f"{self.source} is a saved result, so `{names[0]}` cannot apply. Mine the data again.",
                names[0],
            )
        return self.load_result(str(self.source))


def _collect_inputs(arguments: Mapping[str, Any], saved_path: str | None) -> InputFiles:
    inputs, source = collect_input_files(arguments), arguments["source"]
    if saved_path:
        inputs |= collect_input_files({"source": saved_path})
    # A saved result does not store the paths of the files that were mined.
    is_loaded = saved_path or (isinstance(source, str) and is_saved_result(source))
    return inputs | InputFiles(is_complete=not is_loaded)
