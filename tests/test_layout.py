"""The structure of the code: imports run one way, and each SQL file can be read on its own."""

import ast
import graphlib
import re
from pathlib import Path

from oracle import ROOT

PACKAGE = ROOT / "toivonen_sql"
SQL_FILES = {
    path.relative_to(ROOT / "sql").as_posix(): path.read_text("utf-8")
    for path in (ROOT / "sql").rglob("*.sql")
}
# A module may import from its own layer and the earlier ones. The empty name is the package itself.
LAYERS = [
    *("errors", "options", "utilities", "database", "sources", "counting", "baskets", "spark", "reading"),
    *("mining", "analysis", "export", "keywords", "parameters", "basket_set", "result", "preview"),
    *("macros", "api", "", "cli", "__main__"),
]


def get_module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix("__init__").rstrip(".")


def list_imports(path, module_names):
    """Yield the package's modules that `path` imports, lazily or not, at any depth."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            targets = [(node.module, alias.name) for alias in node.names]
        else:
            targets = [(alias.name, "") for alias in node.names] if isinstance(node, ast.Import) else []
        for module, name in targets:
            package, _, parent = module.partition(".")
            if package == PACKAGE.name:
                yield f"{parent}.{name}" if f"{parent}.{name}" in module_names else parent


def build_import_graph():
    paths = {get_module_name(path): path for path in PACKAGE.rglob("*.py")}
    return {name: set(list_imports(path, paths)) for name, path in paths.items()}


def test_imports_run_from_later_layers_to_earlier_ones():
    graph = build_import_graph()
    layer_indexes = {name: LAYERS.index(name.partition(".")[0]) for name in graph}
    edges = [(name, target) for name, targets in graph.items() for target in targets]
    assert ("api", "mining.customers") in edges
    assert [(name, target) for name, target in edges if layer_indexes[target] > layer_indexes[name]] == []


def test_imports_have_no_cycle():
    graph = build_import_graph()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == graph.keys()


def test_the_command_imports_only_public_modules():
    targets = {*targets for name, targets in build_import_graph().items() if name.startswith("cli")}
    assert {name for name in targets if not name.startswith("cli")} == {"", "errors", "parameters", "export"}


def test_each_sql_file_documents_its_input_and_output():
    assert [
        name for name, sql in SQL_FILES.items() if not re.search(r"Input: .*Output: ", sql, re.DOTALL)
    ] == []


def test_sql_lines_are_within_the_line_limit():
    assert [name for name, sql in SQL_FILES.items() if max(map(len, sql.splitlines())) > 110] == []


def test_every_sql_file_is_used():
    code = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py")) + "".join(SQL_FILES.values())
    assert [name for name in SQL_FILES if not re.search(rf'[/"]{Path(name).stem}(\.sql)?"', code)] == []
