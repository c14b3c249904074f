"""Fills the generated blocks of reference.md from the declarations: `python docs/generate_reference.py`."""

import dataclasses
import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

import toivonen_sql
from toivonen_sql import Result, keywords, mine
from toivonen_sql.cli import main
from toivonen_sql.options import ItemsetConstraints, get_field_names
from toivonen_sql.parameters import CHOICES

REFERENCE_PATH = Path(__file__).with_name("reference.md")
GENERATED_BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
COMMAND_OPTIONS = "Command options"
# Each section of shared options: a call that takes them all, and their names.
SHARED_OPTIONS = {
    "Source": (mine, ["source", *keywords.SourceKeywords.__annotations__]),
    "Layout": (mine, ["basket", "item", "items", *keywords.LayoutKeywords.__annotations__]),
    "Files": (mine, [*keywords.FileKeywords.__annotations__]),
    "Labels and hierarchies": (mine, [*keywords.ItemKeywords.__annotations__]),
    "Values and customers": (mine, [*keywords.ValueKeywords.__annotations__]),
    "Itemsets": (mine, get_field_names(ItemsetConstraints)),
    "Rules": (Result.rules, ["min_confidence", *keywords.RuleKeywords.__annotations__]),
    "Recommendations": (Result.recommend, ["n", "exclude", "fallback"]),
    "Output": (Result.write, ["table", "path", "format", "flatten", "escape_formulas", "replace"]),
    "Resources": (mine, [*keywords.ResourceKeywords.__annotations__]),
    "Spark": (mine, [*keywords.EngineKeywords.__annotations__]),
    "Sampling": (mine, [*keywords.SamplingKeywords.__annotations__]),
}


class Option(NamedTuple):
    name: str
    type: str
    default: str
    description: str

    @property
    def key(self) -> tuple[str, str]:
        """Equal for a parameter and its flag, but not for two definitions of one name."""
        description = self.description.partition("  [default")[0].removesuffix(" Repeatable.")
        return re.sub(r"[\W_]", "", self.name), re.sub(r"[\W_]", "", description)


# The options that each heading describes.
type Sections = dict[str, list[Option]]


def parse_entries(docstring: str | None, heading: str) -> dict[str, str]:
    entries = inspect.cleandoc(docstring or "").partition(f"\n{heading}:\n")[2]
    return dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", entries, re.MULTILINE))


def list_parameters(call: Callable[..., object]) -> dict[str, Option]:
    descriptions = parse_entries(call.__doc__, "Args")
    return {
        name: Option(name, format_type(parameter), format_default(parameter), descriptions[name])
        for name, parameter in inspect.signature(call, annotation_format=Format.FORWARDREF).parameters.items()
        if name != "self"
    }


def list_flags(command: click.Command) -> list[Option]:
    context = click.Context(command)
    return [
        Option(flag.opts[-1], "" if flag.is_flag else f"`{flag.make_metavar(context)}`", "", flag.help or "")
        for flag in command.params
        if isinstance(flag, click.Option)
    ]


def format_type(parameter: inspect.Parameter) -> str:
    if parameter.name in CHOICES:
        return ", ".join(f'`"{choice}"`' for choice in CHOICES[parameter.name])
    return re.sub(r"\w+\.| \| None", "", inspect.formatannotation(parameter.annotation))


def format_default(parameter: inspect.Parameter) -> str:
    if (default := parameter.default) is parameter.empty:
        return "required"
    if default in (None, (), ...):
        return ""
    return f"{default:,}" if type(default) is int else f"`{default!r}`".replace("'", '"')


def format_table(header: str, rows: list[tuple[str, ...]]) -> str:
    """Return a Markdown table whose first column is code, or nothing without `rows`."""
    lines = [header, " | ".join(["---"] * len(header.split("|")))]
    for name, *cells in rows:
        lines.append(" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in [f"`{name}`", *cells]))
    return "\n".join(f"| {line} |" for line in lines) if rows else ""


def format_options(options: list[Option]) -> str:
    return format_table("Parameter | Type | Default | Description", [*options])


def format_docstring(docstring: str | None, language: str = "python") -> str:
    """Return the text above the parameters, with its indented examples as code blocks."""
    text = re.split(r"\n(?:Args|Attributes):\n", inspect.cleandoc(docstring or ""))[0]
    return "\n\n".join(
        f"```{language} untested\n{textwrap.dedent(paragraph)}\n```" if paragraph[0] == " " else paragraph
        for paragraph in re.sub(r"\x08\nExamples?:\n", "", text).strip().split("\n\n")
    )


def format_links(options: list[Option], sections: Sections) -> str:
    """Return the sections that describe `options`, naming the options where only some apply."""
    names = {option.key: option.name for option in options}
    accepted_names = {name for name, _ in names}
    links = []
    for heading, members in sections.items():
        link = f"[{heading}](#{re.sub(r'[^\w -]', '', heading).lower().replace(' ', '-')})"
        present = [f"`{names[option.key]}`" for option in members if option.key in names]
        absent = [f"`{option.name}`" for option in members if option.key[0] not in accepted_names]
        if heading in SHARED_OPTIONS and len(absent) < len(present):
            links.append(f"{link} except {', '.join(absent)}" if absent else link)
        elif present:
            links.append(f"{', '.join(present)} of {link}")
    return f"Options: {'; '.join(links)}." if links else ""


def select_undescribed(options: list[Option], sections: Sections) -> list[Option]:
    keys = {option.key for members in sections.values() for option in members}
    return list({option.key: option for option in options if option.key not in keys}.values())


def describe_call(name: str, call: Callable[..., object], sections: Sections) -> Iterator[str]:
    """Yield the paragraphs on `call`, and add the parameters that they describe to `sections`."""
    signature = inspect.signature(inspect.unwrap(call), annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    options = list(list_parameters(call).values())
    yield f"### {name}"
    yield f"`{name}{inspect.Signature(parameters)} -> {signature.return_annotation}`"
    yield format_docstring(call.__doc__)
    yield format_links(options, sections)
    sections[name] = select_undescribed(options, sections)
    yield format_options(sections[name])


def describe_class(class_: type, sections: Sections) -> Iterator[str]:
    fields = dataclasses.fields(class_) if dataclasses.is_dataclass(class_) else ()
    rows: list[tuple[str, ...]] = [(field.name, field.doc or "") for field in fields]
    rows += parse_entries(class_.__doc__, "Attributes").items()
    methods = {}
    for name, member in inspect.getmembers_static(class_):
        if name.startswith("_") or name in {field.name for field in fields}:
            continue
        if not inspect.isfunction(member):
            rows.append((f"{name}(table)" if callable(member) else name, member.__doc__ or ""))
        elif list_parameters(member):
            methods[f"{class_.__name__}.{name}"] = member
        else:
            rows.append((f"{name}()", member.__doc__ or ""))
    yield f"## Class {class_.__name__}"
    yield format_docstring(class_.__doc__)
    yield format_table("Member | Description", rows)
    for name, method in methods.items():
        yield from describe_call(name, method, sections)


def describe_commands(sections: Sections) -> Iterator[str]:
    flags = {name: list_flags(command) for name, command in main.commands.items()}
    sections[COMMAND_OPTIONS] = select_undescribed([*(*options for options in flags.values())], sections)
    for name, command in main.commands.items():
        yield f"### toivonen {name}"
        yield f"`toivonen {name} {' '.join(command.collect_usage_pieces(click.Context(command)))}`"
        yield format_docstring(command.help, "sh")
        yield format_links(flags[name], sections)
    yield f"### {COMMAND_OPTIONS}"
    rows = [(flag.name, flag.type, flag.description) for flag in sections[COMMAND_OPTIONS]]
    yield format_table("Option | Value | Description", [*rows])


def build_blocks() -> dict[str, list[str]]:
    """Return the paragraphs of each generated block."""
    sections = {
        heading: [list_parameters(call)[name] for name in dict.fromkeys(names)]
        for heading, (call, names) in SHARED_OPTIONS.items()
    }
    blocks = {heading: [format_options(options)] for heading, options in sections.items()}
    members: dict[str, Any] = {
        name: getattr(toivonen_sql, name) for name in ["mine", "Result", *toivonen_sql.__all__]
    }
    functions = {name: member for name, member in members.items() if inspect.isfunction(member)}
    classes = [member for member in members.values() if inspect.isclass(member)]
    errors = [class_ for class_ in classes if issubclass(class_, Exception)]
    return blocks | {
        "functions": [*(*describe_call(name, call, sections) for name, call in functions.items())],
        "classes": [*(*describe_class(class_, sections) for class_ in classes if class_ not in errors)],
        "commands": [*describe_commands(sections)],
        "errors": [format_table("Class | Cause", [(error.__name__, error.__doc__) for error in errors])],
    }


def render_reference(page: str) -> str:
    """Return `page` with each generated block replaced by its current text."""
    blocks = {name: "\n\n".join(filter(None, paragraphs)) for name, paragraphs in build_blocks().items()}
    page = GENERATED_BLOCK.sub(lambda match: f"{match[1]}\n{blocks.pop(match[2])}\n\n{match[3]}", page)
    if blocks:
        raise ValueError(f"{REFERENCE_PATH.name} has no marker for the blocks {list(blocks)}.")
    return page


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(REFERENCE_PATH.read_text("utf-8")), "utf-8", newline="\n")
