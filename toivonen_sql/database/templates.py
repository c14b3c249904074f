"""Renders the files in sql/, and selects the values to bind to their parameters."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, cast

lazy import minijinja

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel has a copy of sql/ inside the package. In a checkout it is beside the package.
_SQL_DIRECTORIES = (_PACKAGE_DIRECTORY / "sql", _PACKAGE_DIRECTORY.parent / "sql")
# The first alternatives consume comments, strings and quoted identifiers, where $ has no meaning.
_PARAMETER = re.compile(r"""--[^\n]*|'[^']*'|"[^"]*"|\$(\w+)""")


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def render_sql(template: str, /, **arguments: object) -> str:
    """Return the text of sql/`template`.sql, with `arguments` as its Jinja variables."""
    return _get_environment().render_template(f"{template}.sql", **arguments)


def select_parameters(sql: str, arguments: Mapping[str, object]) -> dict[str, object]:
    """Return the `arguments` that `sql` refers to as $name."""
    return {name: arguments[name] for name in _PARAMETER.findall(sql) if name in arguments}


@cache
def _get_environment() -> minijinja.Environment:
    directory = next(filter(Path.is_dir, _SQL_DIRECTORIES))
    return minijinja.Environment(
        loader=lambda name: (directory / name).read_text(encoding="utf-8"),
        filters={"identifier": quote_identifier, "literal": quote_literal},
        undefined_behavior=cast("Any", "semi_strict"),  # minijinja's type hints lack this mode
        trim_blocks=True,
        lstrip_blocks=True,
    )
