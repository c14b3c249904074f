"""The command."""

import ast
import csv
import io
import json
import os
import shlex
import signal
import subprocess
import sys
from dataclasses import asdict
from unittest.mock import Mock

import duckdb
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from oracle import GROCERY, ROOT

import toivonen_sql
from toivonen_sql import Result, export, mine
from toivonen_sql.cli import main
from toivonen_sql.parameters import get_parameter_descriptions

SALES = GROCERY.with_name("sales.csv")
GROCERY_ARGUMENTS = [GROCERY, "--basket", "order_id", "--item", "product"]
SALES_ARGUMENTS = [SALES, "--basket", "order_id", "--item", "sku", "--label", "product"]
SALES_OPTIONS = {"source": SALES, "basket": "order_id", "item": "sku", "label": "product"}
COMMAND = [sys.executable, "-m", "toivonen_sql"]
SPECIAL_CHARACTER_ITEMS = ["<b>", "=1+1", "[red]x", "a,b", "it's"]
CAMPUS = "store = 'Campus'"

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, a shell or a pseudo-terminal")


def run_cli(*arguments, exit_status=0, **settings):
    output = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **settings)
    assert output.exit_code == exit_status, output.output
    return output


def fetch_rows(*arguments, **settings):
    return json.loads(run_cli(*arguments, "--format", "json", **settings).stdout)


def to_rows(table):
    """Return the rows of `table` as JSON has them, with null for infinity."""
    return json.loads(json.dumps(table.to_pylist()), parse_constant=lambda _: None)


def run_shell(arguments, directory, **environment):
    (directory / "carts.csv").write_text("tea,牛奶\ntea\n", encoding="utf-8")
    command = f"{shlex.join(COMMAND)} mine --layout lines --no-header --min-count 1 {arguments}"
    return subprocess.run(
        command, shell=True, cwd=directory, env=os.environ | environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def result():
    return mine(GROCERY, basket="order_id", item="product", min_support=0.02)


@pytest.fixture(scope="module")
def saved_path(result, tmp_path_factory):
    result.save(path := tmp_path_factory.mktemp("cli") / "saved.duckdb")
    return path


def test_prints_a_table_and_a_summary(result):
    output = run_cli("mine", *GROCERY_ARGUMENTS, "--min-support", "2%")
    assert output.stdout.splitlines()[2].split() == ["milk", "1", "923", "23.1%"]
    assert f"{len(result) - 25} more" in output.stdout
    assert output.stderr == result.summary + "\n"


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (["mine", "--only", "maximal"], Result.maximal),
        (["rules", "--sort-by", "lift", "--top", 3], lambda result: result.rules(sort_by="lift", top=3)),
        (
            ["rules", "--having", "lift < 9", "--having", "lift > 2", "--top", 1, "--top-per", "consequent"],
            lambda result: result.rules(having="lift < 9 AND lift > 2", top=1, top_per="consequent"),
        ),
        (
            ["recommend", "--given", "cereal", "--exclude", "milk", "--fallback", "popular"],
            lambda result: result.recommend(["cereal"], exclude="milk", fallback="popular"),
        ),
        (["recommend", GROCERY, "--n", 1], lambda result: result.recommend_all(GROCERY, 1)),
        (["baskets", GROCERY, "--holding", "basil"], lambda result: result.baskets("basil", GROCERY)),
        (["score", GROCERY, "--where", CAMPUS], lambda result: result.score(GROCERY, where=CAMPUS).itemsets),
        (
            ["score", GROCERY, "--where", CAMPUS, "--rules"],
            lambda result: result.compare(result.score(GROCERY, where=CAMPUS)),
        ),
    ],
)
def test_command_on_a_saved_result_equals_the_method(result, saved_path, arguments, call):
    assert fetch_rows(arguments[0], saved_path, *arguments[1:]) == to_rows(call(result)) != []


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (
            "compare-groups --by quarter --groups Q2 --groups Q1 --min-support 2%",
            lambda: toivonen_sql.compare_groups(
                **SALES_OPTIONS, by="quarter", groups=("Q2", "Q1"), min_support=0.02
            ),
        ),
        (
            "find-substitutes --max-lift 0.2",
            lambda: toivonen_sql.find_substitutes(**SALES_OPTIONS, max_lift=0.2),
        ),
        (
            "item-values --value revenue",
            lambda: (result := mine(**SALES_OPTIONS, value="revenue", top_k=1)).with_labels(
                result.item_values
            ),
        ),
        (
            "mine --only maximal --min-count 50",
            lambda: (result := mine(**SALES_OPTIONS, min_count=50)).with_labels(result.maximal()),
        ),
    ],
)
def test_command_on_data_equals_the_call(arguments, call):
    assert fetch_rows(*arguments.split(), *SALES_ARGUMENTS) == to_rows(call()) != []


def test_evaluate_recommendations(result, saved_path):
    expected = asdict(result.evaluate_recommendations(GROCERY, 3, seed=4, where=CAMPUS))
    arguments = [saved_path, GROCERY, "--n", 3, "--seed", 4, "--where", CAMPUS]
    assert fetch_rows("evaluate-recommendations", *arguments) == [expected]


@pytest.mark.parametrize("side", ["antecedent", "consequent"])
def test_naming_a_side_mines_fewer_itemsets_for_the_same_rules(result, side):
    options = [
        "--min-support",
        "2%",
        f"--{side}",
        "parmesan",
        "--min-improvement",
        "1%",
        "--correction",
        "bh",
    ]
    output = run_cli("rules", *GROCERY_ARGUMENTS, *options, "--format", "json")
    expected = result.rules(**{side: "parmesan"}, min_improvement=0.01, correction="bh")
    assert json.loads(output.stdout) == to_rows(expected) != []
    assert f"from {len(result)} itemsets" not in output.stderr


def test_only_does_not_enumerate_all_itemsets():
    basket = ",".join(f"p{index}" for index in range(40))
    arguments = ["mine", "-", "--layout", "lines", "--no-header", "--min-count", 2, "--only", "maximal"]
    assert [row["length"] for row in fetch_rows(*arguments, input=f"{basket}\n{basket}\n")] == [40]


@pytest.mark.parametrize("output", ["--database shop.duckdb --into a", "--output a.html", "--save a.duckdb"])
def test_only_is_refused_where_all_itemsets_would_be_written(saved_path, tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    outcome = CliRunner().invoke(main, ["mine", str(saved_path), "--only", "maximal", *output.split()])
    assert (outcome.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "Omit --only" in outcome.stderr


def test_score_reports_count_of_rules_reaching_min_confidence(result, saved_path):
    comparison = result.compare(result.score(GROCERY, where=CAMPUS), min_confidence=0.5)
    expected_count = sum((confidence or 0) >= 0.5 for confidence in comparison["new_confidence"].to_pylist())
    assert 0 < expected_count < len(comparison)
    output = run_cli("score", saved_path, GROCERY, "--where", CAMPUS, "--min-confidence", 0.5)
    assert f"Of {len(comparison)} rules, {expected_count} still" in output.stderr


def test_repeated_where_is_a_conjunction_and_an_empty_one_drops_the_saved_condition(tmp_path):
    conditions = ["--where", f"{CAMPUS} OR store = 'none' -- a comment", "--where", "product <> 'milk'"]
    expected = fetch_rows(
        "mine", *GROCERY_ARGUMENTS, "--top-k", 5, "--where", f"{CAMPUS} AND product <> 'milk'"
    )
    path = tmp_path / "saved.duckdb"
    assert fetch_rows("mine", *GROCERY_ARGUMENTS, "--top-k", 5, *conditions, "--save", path) == expected
    assert "in 4,000 baskets" in run_cli("score", path, GROCERY, "--where", "").stderr


def test_empty_result_states_its_cause(saved_path):
    assert "No row" in run_cli("mine", *GROCERY_ARGUMENTS, "--top-k", 1, "--where", "store = 'campus'").stderr
    assert "a support of 100%" in run_cli("mine", *GROCERY_ARGUMENTS, "--min-support", 1).stderr
    assert "Did you mean 'spaghetti'?" in run_cli("rules", saved_path, "--consequent", "spagetti").stderr


def test_says_how_it_read_a_file_that_is_not_plain(write_file):
    path = write_file("sales.csv", "order;product\n1;tea\n1;jam\n")
    arguments = ["mine", path, "--basket", "order", "--item", "product", "--min-count", 1]
    assert run_cli(*arguments).stderr.startswith("Read with separator ';'.\n3 itemsets")
    assert run_cli(*arguments, "--separator", ";").stderr.startswith("3 itemsets")


def test_special_characters_survive_every_output(tmp_path):
    arguments = ["mine", "-", "--layout", "lines", "--min-count", 1, "--min-length", 5]
    stdin = {"input": ",".join(f'"{name}"' for name in SPECIAL_CHARACTER_ITEMS)}
    assert fetch_rows(*arguments, **stdin)[0]["items"] == SPECIAL_CHARACTER_ITEMS
    [row] = csv.DictReader(io.StringIO(run_cli(*arguments, "--format", "csv", **stdin).stdout))
    assert json.loads(row["items"]) == SPECIAL_CHARACTER_ITEMS
    assert """<b>, =1+1, [red]x, "a,b", it's""" in run_cli(*arguments, **stdin).stdout
    run_cli(*arguments, "--output", tmp_path / "out.parquet", **stdin)
    assert pq.read_table(tmp_path / "out.parquet")["items"].to_pylist() == [SPECIAL_CHARACTER_ITEMS]


def test_json_has_null_for_infinity_and_an_empty_array_for_no_rows():
    arguments = ["rules", "-", "--layout", "lines", "--min-count"]
    assert fetch_rows(*arguments, 1, input="p,q\nr\n")[0]["conviction"] is None
    assert fetch_rows(*arguments, 2, input="p,q\nr\n") == []


@pytest.mark.parametrize("bins", ["2", "age=2", "age=30,"])
def test_bins(write_file, bins):
    path = write_file("ages.csv", "age\n10\n20\n30\n40\n")
    expected = mine(path, layout="categorical", bins={"age": [30]}, min_count=2).itemsets.to_pylist()
    assert fetch_rows("mine", path, "--layout", "categorical", "--min-count", 2, "--bins", bins) == expected


def test_verify(saved_path):
    assert "Exact and complete" in run_cli("verify", saved_path, GROCERY).stderr
    problems = fetch_rows("verify", saved_path, GROCERY, "--where", "product <> 'milk'", exit_status=1)
    assert ["milk"] in [problem["items"] for problem in problems]
    assert duckdb.connect().sql(run_cli("verify", saved_path, GROCERY, "--sql").stdout).fetchall() == []


def test_verify_exits_with_2_for_any_error(saved_path, monkeypatch):
    assert "nowhere.csv" in run_cli("verify", saved_path, "nowhere.csv", exit_status=2).stderr
    assert "not a saved result" in run_cli("verify", GROCERY, GROCERY, exit_status=2).stderr
    for error in (BrokenPipeError(), OSError(28, "No space left on device"), MemoryError()):
        monkeypatch.setattr("toivonen_sql.cli.arguments.ParsedArguments.load_result", Mock(side_effect=error))
        run_cli("verify", saved_path, GROCERY, exit_status=2)


def test_verify_sql_replaces_a_file_only_on_request(saved_path, write_file):
    path = write_file("analysis.sql", "-- A query")
    arguments = ["verify", saved_path, GROCERY, "--sql", "--output", path]
    assert "--replace" in run_cli(*arguments, exit_status=2).stderr
    assert path.read_text() == "-- A query"
    run_cli(*arguments, "--replace")
    assert "SELECT" in path.read_text()


@pytest.mark.parametrize(
    "options", ["--item store", "--top-k=1 --top-k 2", "--header --no-header", "--bins age=2 --bins age=3"]
)
def test_repeated_scalar_option_is_an_error(options):
    assert "once" in run_cli("mine", *GROCERY_ARGUMENTS, *options.split(), exit_status=2).stderr


@pytest.mark.parametrize(("options", "expected"), [([], "'+44 7700"), (["--no-escape-formulas"], "+44 7700")])
def test_csv_apostrophe_can_be_turned_off(options, expected):
    arguments = [
        "mine",
        "-",
        "--layout",
        "lines",
        "--no-header",
        "--top-k",
        1,
        "--format",
        "csv",
        "--flatten",
    ]
    assert (
        run_cli(*arguments, *options, input="+44 7700,+44 7700").stdout.splitlines()[1]
        == f"{expected},1,1,1.0"
    )


def test_into_replaces_tables_only_on_request(saved_path, tmp_path):
    arguments = ["rules", saved_path, "--top", 5, "--database", tmp_path / "shop.duckdb", "--into", "x"]
    run_cli(*arguments)
    assert "--replace" in run_cli(*arguments, exit_status=1).stderr
    run_cli(*arguments, "--replace")
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        assert len(connection.table("x_rules")) == 5


@pytest.mark.parametrize(
    "source", [["--given", "sandwich"], [SALES], ["sales"]], ids=["given", "file", "table"]
)
def test_recommend_writes_labelled_table_and_replaces_it_on_request(source, tmp_path):
    result = mine(**SALES_OPTIONS, min_support=0.02)
    result.save(saved_path := tmp_path / "saved.duckdb")
    with duckdb.connect(database := tmp_path / "shop.duckdb") as connection:
        connection.execute(f"CREATE TABLE sales AS FROM '{SALES}'; CREATE TABLE x_rules AS SELECT 1")
    arguments = ["recommend", saved_path, *source, "--database", database, "--into", "x"]
    run_cli(*arguments, "--n", 2)
    assert "x_recommendations exists" in run_cli(*arguments, exit_status=1).stderr
    expected = fetch_rows(*arguments, "--n", 1, "--replace")
    with duckdb.connect(database) as connection:
        assert to_rows(connection.table("x_recommendations").to_arrow_table()) == expected
        assert connection.table("x_rules").fetchall() == [(1,)]
    assert "label" in expected[0]


@pytest.mark.parametrize("flag", ["--where", "--basket", "--by", "--sheet", "--database"])
def test_recommend_for_given_items_rejects_source_option(saved_path, flag):
    assert flag in run_cli("recommend", saved_path, "--given", "milk", flag, "x", exit_status=1).stderr


def test_html_output_falls_back_past_max_rules_and_is_replaced_on_request(result, saved_path, tmp_path):
    arguments = ["rules", saved_path, "--max-rules", len(result.rules(max_consequent=1))]
    assert "--max-rules" in run_cli(*arguments, exit_status=1).stderr
    (tmp_path / "report.html").write_text("<!DOCTYPE html>")
    arguments += ["--output", tmp_path / "report.html"]
    assert "--replace" in run_cli(*arguments, exit_status=1).stderr
    run_cli(*arguments, "--replace")
    assert "spaghetti" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_preview_is_marked_in_a_file_too():
    assert fetch_rows("preview", *GROCERY_ARGUMENTS, "--min-support", "10%")[0]["basis"] == "estimate"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv", "--top-k", 1], "nowhere.csv"),
        ([*GROCERY_ARGUMENTS, "--min-support", 5], "0.05"),
        (GROCERY_ARGUMENTS, "(On the command line: --min-support, --min-count, --top-k)"),
        ([*GROCERY_ARGUMENTS, "--top-k", 1, "--output", "x.docx"], ".csv"),
        ([*GROCERY_ARGUMENTS, "--top-k", 1, "--output", "nowhere/x.csv"], "nowhere does not exist"),
        ([*GROCERY_ARGUMENTS, "--top-k", 1, "--into", "x"], "--database"),
        ([*GROCERY_ARGUMENTS, "--top-k", 1, "--output", "x.duckdb", "--save", "x.duckdb"], "different files"),
        (["nowhere.csv", "--top-k", 1, "--min-confidence", 2], "--min-confidence"),
    ],
)
def test_error_names_its_cause(arguments, message):
    output = run_cli("mine", *arguments, exit_status=1)
    assert message in output.stderr
    assert not output.stdout


def test_output_never_replaces_an_input(write_file):
    path = write_file("in/a.csv", content := "order,product\n1,tea\n")
    options = ["--basket", "order", "--item", "product", "--output", path]
    for source in ([path], [path.parent], ["--query", f"FROM '{path}'"], ["-"]):
        for command in (["mine", "--top-k", 1], ["find-substitutes"]):
            assert "an input" in run_cli(*command, *source, *options, input=content, exit_status=1).stderr
    for source in (path, path.parent, path.with_name("?.csv")):
        output = run_cli("find-substitutes", source, *options, "--replace", exit_status=1)
        assert "is an input" in output.stderr
    assert path.read_text() == content


def test_labels_come_from_several_columns_of_a_table_that_is_never_replaced(write_file):
    content = "sku,brand,name\n1,Acme,tea\n"
    sales, products = write_file("sales.csv", "order,sku\n1,1\n"), write_file("products.csv", content)
    arguments = [sales, "--basket", "order", "--item", "sku", "--label-source", products]
    arguments += ["--label", "brand", "--label", "name"]
    assert fetch_rows("mine", *arguments, "--top-k", 1)[0]["labels"] == ["Acme tea"]
    output = run_cli("find-substitutes", *arguments, "--output", products, "--replace", exit_status=1)
    assert "is an input" in output.stderr
    assert products.read_text() == content


def test_rerun_on_a_directory_replaces_its_output(write_file):
    directory, path = write_file("in/a.csv", "order,product\n1,tea\n").parent, write_file("out.csv", "old")
    run_cli("mine", directory, "--basket", "order", "--item", "product", "--top-k", 1, "--output", path)
    assert "tea" in path.read_text()


@pytest.mark.parametrize("name", main.commands)
def test_help_has_an_example_and_describes_every_parameter(name):
    help_text = run_cli(name, "--help").stdout
    assert f"toivonen {name} " in help_text.partition("Example")[2]
    options = {
        option.name: option.help for option in main.commands[name].params if option.opts[0].startswith("-")
    }
    assert all(text.removesuffix(" Repeatable.") for text in options.values())
    call = getattr(toivonen_sql, name.replace("-", "_"), None) or getattr(Result, name.replace("-", "_"))
    if hasattr(call, "parameter_descriptions"):
        assert get_parameter_descriptions(call).keys() - options.keys() <= {
            "source",
            "connection",
            "items",
            "new",
        }
    if "on_miss" in options:
        assert list(options)[-4:] == ["seed", "sample_fraction", "lowering", "on_miss"]


def test_command_imports_only_public_names():
    public_modules = {"toivonen_sql", "toivonen_sql.errors", "toivonen_sql.parameters", "toivonen_sql.export"}
    for path in (ROOT / "toivonen_sql" / "cli").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            module = node.module if isinstance(node, ast.ImportFrom) else ""
            if module.startswith("toivonen_sql") and not module.startswith("toivonen_sql.cli"):
                assert module in public_modules
            if module == "toivonen_sql.export":
                assert {alias.name for alias in node.names} <= set(export.__all__)


@requires_posix
def test_dev_stdout_appends(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    run_shell("carts.csv --format csv --output /dev/stdout >> log", tmp_path)
    assert (tmp_path / "log").read_text().startswith("earlier\nitems,length")


@requires_posix
def test_legacy_encoding_escapes_a_printed_table(tmp_path):
    assert r"\u725b\u5976" in run_shell("carts.csv", tmp_path, PYTHONIOENCODING="cp1252").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("arguments", "exit_status", "message"),
    [
        ("carts.csv > /dev/full", 1, "Standard output could not be written: No space left on device."),
        (
            "carts.csv --format csv > /dev/full",
            1,
            "Standard output could not be written: No space left on device.",
        ),
        ("carts.csv >&-", 1, "Standard output is closed. Write to a file with --output."),
        ("carts.csv --output out.csv >&- 2> /dev/full", 0, ""),
    ],
)
def test_full_or_closed_standard_stream(tmp_path, arguments, exit_status, message):
    process = run_shell(arguments, tmp_path)
    assert (process.returncode, process.stderr.strip().removeprefix("Error: ")) == (exit_status, message)


@requires_posix
@pytest.mark.parametrize(
    ("signal_name", "row_count", "traced_text"),
    [
        ("SIGINT", 10**11, "range("),
        ("SIGTERM", 10**11, "range("),
        ("SIGHUP", 10**11, "range("),
        ("SIGINT", 10**7, "TABLESAMPLE"),
    ],
)
def test_signal_stops_the_command_and_deletes_its_files(tmp_path, signal_name, row_count, traced_text):
    query = f"SELECT range // 200 AS basket, hash(range) % 200 AS item FROM range({row_count})"
    arguments = ["mine", "--query", query, "--min-support", "0.3", "--sample-fraction", "0.9", "--trace"]
    number = getattr(signal, signal_name)
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A background job inherits ignored signals.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if traced_text in line)
        process.send_signal(number)
        try:
            _, remaining_output = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130, remaining_output
    assert remaining_output.endswith("Interrupted.\n")
    assert "Traceback" not in remaining_output
    assert not list(tmp_path.iterdir())


@requires_posix
def test_progress_shows_in_a_terminal():
    terminal, device = os.openpty()
    arguments = ["mine", "-", "--layout", "lines", "--top-k", "1"]
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=subprocess.PIPE, stderr=device, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(device)
        output = b""
        while b"Reading" not in output:
            output += os.read(terminal, 1000)
        process.communicate(b"p\n")
    assert process.returncode == 0


def test_saved_baskets_are_a_source_with_their_values(tmp_path):
    baskets_path, result_path = tmp_path / "baskets.duckdb", tmp_path / "result.duckdb"
    valued_sales = [*SALES_ARGUMENTS, "--value", "revenue"]
    assert (
        "3,000 baskets" in run_cli("read-baskets", *valued_sales, "--save", baskets_path, "--replace").stdout
    )
    totals = {row["item"]: row["total_value"] for row in fetch_rows("item-values", *valued_sales)}
    assert {
        row["item"]: row["total_value"] for row in fetch_rows("item-values", baskets_path)
    } == pytest.approx(totals)
    run_cli("mine", baskets_path, "--top-k", 1, "--save", result_path)
    assert "Exact" in run_cli("verify", result_path, baskets_path, "--value", "").stderr
