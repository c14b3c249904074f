"""Mining leaves a user's connection, database file and temporary directory unchanged."""

import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from oracle import (
    GROCERY,
    build_long_table,
    find_frequent_itemsets,
    generate_baskets,
    get_itemset_counts,
    parse_baskets,
)

from toivonen_sql import InputError, OptionError, OutputError, ResourceError, mine

BASKETS = parse_baskets("pq pqr q")
EXPECTED = find_frequent_itemsets(BASKETS, 1)
COLUMNS = {"basket": "basket", "item": "item", "min_count": 1}


@pytest.fixture
def connection(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(build_long_table(BASKETS)).create("sales")
        yield connection


def fetch_state(connection):
    queries = ["SELECT name, value FROM duckdb_settings()", "FROM information_schema.tables", "FROM sales"]
    return [connection.sql(query).fetchall() for query in queries]


def interrupt_mining(sql):
    if "FROM frequent_itemsets" in sql:
        raise KeyboardInterrupt


def test_connection_is_unchanged_after_success_errors_and_interrupts(connection):
    connection.execute(
        "SET threads = 1; BEGIN; CREATE TEMP TABLE items AS FROM sales; CREATE TABLE uncommitted (x INT)"
    )
    before = fetch_state(connection)
    assert get_itemset_counts(mine("items", connection=connection, **COLUMNS).itemsets) == EXPECTED
    for invalid_options in (
        {"source": "sails"},
        {"source": "sales", "where": "unknown > 1"},
        {"query": "FROM sails"},
    ):
        with pytest.raises(InputError):
            mine(connection=connection, **invalid_options, **COLUMNS)
    with pytest.raises(KeyboardInterrupt):
        mine("sales", connection=connection, trace=interrupt_mining, **COLUMNS)
    assert fetch_state(connection) == before
    assert connection.commit().sql("FROM uncommitted").fetchall() == []


def test_aborted_transaction_is_reported(connection):
    connection.begin()
    with pytest.raises(InputError, match="aborted"):
        mine("sales", connection=connection, where="item::INT > 0", **COLUMNS)


def test_identifiers_with_special_characters_are_quoted(connection):
    connection.execute(
        '''CREATE VIEW "a ""b"".c; --" AS SELECT basket AS "{{ x }}", item AS "it's, ""i""" FROM sales'''
    )
    result = mine('a "b".c; --', connection=connection, basket="{{ x }}", item='it\'s, "i"', min_count=1)
    assert get_itemset_counts(result.itemsets) == EXPECTED


def test_read_only_and_attached_databases_are_read(connection, tmp_path):
    connection.close()
    assert (
        get_itemset_counts(mine("main.sales", database=tmp_path / "shop.duckdb", **COLUMNS).itemsets)
        == EXPECTED
    )
    with duckdb.connect() as other_connection:
        other_connection.execute(f"ATTACH '{tmp_path}/shop.duckdb' AS attached (READ_ONLY)")
        assert (
            get_itemset_counts(
                mine(query="FROM attached.sales; -- é;", connection=other_connection, **COLUMNS).itemsets
            )
            == EXPECTED
        )


def test_nondeterministic_query_is_read_once(connection):
    query = "SELECT range AS basket, if(random() < 0.5, [1, 2, 3], [4]) AS items FROM range(5000)"
    counts = get_itemset_counts(
        mine(query=query, connection=connection, items="items", min_support=0.1, sample_fraction=0.2).itemsets
    )
    assert counts[1,] == counts[1, 2] == counts[1, 2, 3] == 5000 - counts[4,]


@pytest.mark.parametrize("parameter", ["connection", "database"])
def test_concurrent_calls_share_a_database(connection, tmp_path, parameter):
    values = [connection.cursor() for _ in range(3)]
    if parameter == "database":
        connection.close()
        values = [tmp_path / "shop.duckdb"] * 3
    barrier = threading.Barrier(3, timeout=60)

    def wait_for_other_calls(sql):
        if "information_schema" in sql:
            barrier.wait()

    def mine_sales(value):
        return get_itemset_counts(
            mine("sales", trace=wait_for_other_calls, **{parameter: value}, **COLUMNS).itemsets
        )

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(mine_sales, values)) == [EXPECTED] * 3


def test_database_supplies_the_hierarchy_too(connection, tmp_path):
    connection.execute("CREATE VIEW products AS SELECT DISTINCT item, 'Drinks' AS aisle FROM shop.main.sales")
    options = {"database": tmp_path / "shop.duckdb", "hierarchy": "products", **COLUMNS}
    with pytest.raises(InputError, match="pass that `connection`"):
        mine("sales", **options)
    connection.close()
    assert get_itemset_counts(mine("sales", **options).itemsets)["aisle=Drinks",] == len(BASKETS)


def test_connection_without_a_memory_limit_is_read(connection):
    connection.execute("SET memory_limit = '-1'")
    assert get_itemset_counts(mine("sales", connection=connection, **COLUMNS).itemsets) == EXPECTED


@pytest.mark.parametrize("as_relation", [False, True])
def test_connection_is_usable_after_an_error_in_the_middle_of_a_scan(connection, as_relation):
    query = "SELECT 'p,q;r' AS cart FROM range(5_000_000)"
    source = {"source": connection.sql(query)} if as_relation else {"query": query, "connection": connection}
    # The exception stays referenced, as in a notebook, and with it the frames of the scan.
    with pytest.raises(InputError, match="item_separator") as exception:
        mine(**source, items="cart", min_count=1)
    assert connection.sql("SELECT 1").fetchall() == [(1,)], exception


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_interrupt_stops_a_query_between_batches(connection, request):
    def send_interrupt(number):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return number

    connection.create_function("send_interrupt", send_interrupt, ["BIGINT"], "BIGINT", side_effects=True)
    # Without the interrupt, the last branch would run for days.
    query = """
        SELECT range AS basket, 0 AS item FROM range(2_000_000)
        UNION ALL SELECT 0, send_interrupt(0)
        UNION ALL SELECT range, 0 FROM range(1e15::BIGINT) WHERE hash(range) = 1
    """
    connection.execute("SET threads = 1")
    # A background job inherits an ignored SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    with pytest.raises(KeyboardInterrupt):
        mine(query=query, connection=connection, **COLUMNS)
    assert connection.sql("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "query",
    [
        5,
        "",
        "DROP TABLE sales",
        "FROM sales; FROM sales",
        "CREATE TABLE copy AS PIVOT sales ON item",
        "PIVOT sales ON item",
    ],
)
def test_query_that_could_change_the_connection_is_refused(connection, query):
    with pytest.raises(OptionError, match="`query`"):
        mine(query=query, connection=connection, **COLUMNS)


def test_pivot_runs_on_a_private_connection(connection, tmp_path):
    connection.close()
    options = {"database": tmp_path / "shop.duckdb", "layout": "onehot", "basket": "basket", "min_count": 1}
    assert (
        get_itemset_counts(mine(query="PIVOT sales ON item USING count(*);", **options).itemsets) == EXPECTED
    )


def test_resource_options_conflict_with_connection(connection):
    with pytest.raises(OptionError, match="memory_limit"):
        mine("sales", connection=connection, threads=1, **COLUMNS)


@pytest.mark.parametrize("sql_type", ["INTEGER", "UUID", "DATE", "DECIMAL(5, 2)", "HUGEINT"])
def test_output_tables_join_to_the_source_items(connection, sql_type):
    value = {"UUID": "md5(item)", "DATE": "DATE '2026-01-01' + ascii(item)"}.get(sql_type, "ascii(item)")
    connection.execute(f"CREATE TABLE typed AS SELECT basket, ({value})::{sql_type} AS item FROM sales")
    mine("typed", connection=connection, **COLUMNS).to_tables(connection, "result", min_confidence=1)
    join_sql = "SELECT count(*) FROM result_rules SEMI JOIN typed ON item = consequent[1]"
    assert (
        connection.sql(join_sql).fetchall()
        == connection.sql("SELECT count(*) FROM result_rules").fetchall()
        == [(6,)]
    )
    if sql_type in ("INTEGER", "DATE", "DECIMAL(5, 2)"):
        assert str(connection.sql("SELECT items[1] FROM result_itemsets").types[0]) == sql_type.replace(
            " ", ""
        )


def test_output_tables_are_written_atomically(connection):
    result = mine("sales", connection=connection, **COLUMNS)
    connection.execute("CREATE TABLE x_rules AS SELECT 1 AS existing")
    before = fetch_state(connection)
    with pytest.raises(OutputError, match=r"x_rules exists.*replace"):
        result.to_tables(connection, "x")
    assert fetch_state(connection) == before
    result.to_tables(connection.begin(), "x", replace=True)
    assert len(connection.table("x_itemsets")) == len(EXPECTED)
    assert fetch_state(connection.rollback()) == before


def test_temporary_files_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    temporary_paths = []
    mine(BASKETS, min_count=1, trace=lambda _: temporary_paths.extend(tmp_path.iterdir()))
    with pytest.raises(KeyboardInterrupt):
        mine(BASKETS, min_count=1, trace=interrupt_mining)
    with pytest.raises(ResourceError, match="memory_limit"):
        mine(generate_baskets(1, 20_000, 300, 20), min_count=5, memory_limit="1MB")
    assert temporary_paths
    assert not list(tmp_path.iterdir())


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_full_disk_is_reported():
    limit = (
        "import resource, toivonen_sql as t; t.mine; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"
    )
    source = "pyarrow.table({'basket': range(9999), 'item': range(9999)})"
    assert "is full" in run_python(f"import pyarrow; {limit}; t.mine({source}, min_count=1)").stderr


def test_large_libraries_are_imported_lazily():
    print_modules = (
        "print(*sorted({'duckdb', 'pyarrow', 'pandas', 'pyspark', 'plotly'} & sys.modules.keys()))"
    )
    call = f"toivonen_sql.mine({str(GROCERY)!r}, basket='product', item='store', top_k=5).rules()"
    call += "; toivonen_sql.mine([[1, 2]], min_count=1)"
    assert (
        run_python(f"import sys, toivonen_sql.cli; {print_modules}; {call}; {print_modules}").stdout
        == "\nduckdb pyarrow\n"
    )


@pytest.mark.parametrize(
    "cell", ["No space left on device", "Out of Memory Error", "Too many open files", "KeyboardInterrupt"]
)
def test_the_class_of_an_error_does_not_depend_on_cell_text(cell):
    with pytest.raises(InputError, match=cell):
        mine(query=f"SELECT [cell::INTEGER] AS items FROM (VALUES ('{cell}')) AS log(cell)", min_count=1)
