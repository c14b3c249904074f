"""The toivonen command: arguments in, tables out."""

from toivonen_sql.cli.commands import main

__all__ = ["main"]
