"""Saved results."""

import datetime
import decimal
import shutil
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from oracle import GROCERY, ROOT, get_itemset_counts, parse_itemsets

from toivonen_sql import InputError, OptionError, OutputError, load, mine

SPECIAL_CHARACTER_ITEMS = ["a,b", "it's", "=1+1", "<b>", '"q"', "naïve ☕"]
GROCERY_OPTIONS = {"source": GROCERY, "basket": "order_id", "item": "product"}
FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures"
# The call that wrote the fixture of each format. A fixture is never written again.
FIXTURE_OPTIONS = {
    1: GROCERY_OPTIONS
    | {"by": "store", "label": "product", "hierarchy": GROCERY.with_name("products.csv")}
    | {"min_support": 0.2, "min_length": 2},
    2: {"source": GROCERY.with_name("sales.csv"), "basket": "order_id", "item": "sku", "by": "quarter"}
    | {"label": "product", "value": "revenue", "hierarchy": GROCERY.with_name("catalog.csv")}
    | {"levels": ["category", "department"], "min_support": 0.1, "min_length": 2, "sample_fraction": 0.5},
    3: {"source": GROCERY.with_name("loyalty.csv"), "basket": "order_id", "item": "sku", "by": "quarter"}
    | {"label": "product", "value": "revenue", "hierarchy": GROCERY.with_name("catalog.csv")}
    | {"levels": ["category", "department"], "min_support": 0.1, "min_length": 2, "sample_fraction": 0.5}
    | {"customer": "customer_id", "min_customer_count": 120},
}


def save_and_load(result, directory, **options):
    result.save(directory / "saved.duckdb")
    return load(directory / "saved.duckdb", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"min_support": 0.02, "sample_fraction": 0.3, "where": "date < '2026-07-01'"},
        {"top_k": 30, "by": "store", "min_length": 2, "label": "product", "include": "milk"},
        {"min_support": 0.1, "hierarchy": GROCERY.with_name("products.csv"), "ignore_case": True},
        {"min_support": 1},
    ],
)
def test_loaded_result_equals_the_mined_one(tmp_path, options):
    mined = mine(**GROCERY_OPTIONS, **options)
    loaded = save_and_load(mined, tmp_path)
    calls = [
        lambda result: (result.itemsets, result.report, result.labels, result.input_options),
        lambda result: result.rules(p_values=True),
        lambda result: result.maximal(),
        lambda result: result.candidates(),
        lambda result: result.recommend_all(GROCERY, 1),
        lambda result: result.score(GROCERY, where="store = 'Campus'").itemsets,
    ]
    assert [call(loaded) for call in calls] == [call(mined) for call in calls]
    assert loaded.verify(GROCERY).exact


@pytest.mark.parametrize("kind", ["closed", "maximal", "generators"])
def test_result_mined_with_only_stays_one(tmp_path, kind):
    mined = mine([list("abc"), list("abc"), list("ab"), ["d"]], min_count=1, only=kind)
    loaded = save_and_load(mined, tmp_path)
    assert (loaded.itemsets, loaded.summary) == (mined.itemsets, mined.summary)
    with pytest.raises(OptionError, match="`only`"):
        loaded.rules()


@pytest.mark.parametrize(
    "items",
    [
        SPECIAL_CHARACTER_ITEMS,
        [2**40, -5],
        [1.5, 0.1],
        [datetime.date(2026, 1, 1)],
        [datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))],
        [decimal.Decimal("1.10")],
        [b"\0\xff"],
    ],
)
def test_items_keep_their_values_and_types(tmp_path, items):
    mined = mine([items], min_count=1)
    assert save_and_load(mined, tmp_path).itemsets == mined.itemsets
    assert mined.itemsets["items"][-1].as_py() == sorted(items)


@pytest.mark.parametrize(
    ("data_type", "nanoseconds", "expected_type"),
    [
        (pa.time64("ns"), 1000, "TIME"),
        (pa.time64("ns"), 1001, "VARCHAR"),
        (pa.timestamp("ns"), 1001, "TIMESTAMP_NS"),
        (pa.timestamp("ns", "Europe/Paris"), 1000, "TIMESTAMP WITH TIME ZONE"),
        (pa.timestamp("ns", "Europe/Paris"), 1001, "VARCHAR"),
    ],
)
def test_nanoseconds_are_saved_in_types_of_duckdb_1_0(tmp_path, data_type, nanoseconds, expected_type):
    items, keys = (pa.array([0, nanoseconds, last], data_type) for last in (0, None))
    table = pa.table({"basket": [1, 2, 3], "item": items, "key": keys})
    mined = mine(table, basket="basket", item="item", by="key", min_count=1)
    loaded = save_and_load(mined, tmp_path)
    assert (loaded.itemsets, loaded.segments) == (mined.itemsets, mined.segments)
    with duckdb.connect(tmp_path / "saved.duckdb", read_only=True) as connection:
        types = connection.sql("SELECT item, items[1], by_0 FROM items, itemsets, segments").types
    assert list(map(str, types)) == [expected_type] * 3


@pytest.mark.parametrize("min_support", [np.float32(0.1), decimal.Decimal("0.1")])
def test_threshold_of_any_number_type_survives_saving(tmp_path, min_support):
    baskets = [["tea"]] + [["jam"]] * 9
    loaded = save_and_load(mine(baskets, min_support=min_support, threads=np.int64(1)), tmp_path)
    assert len(loaded) == 2
    assert loaded.verify(baskets).exact


def test_resources_of_load_reach_later_work(tmp_path):
    statements = []
    loaded = save_and_load(mine([["p", "q"]], min_count=1), tmp_path, threads=1, trace=statements.append)
    threads_condition = "current_setting('threads') = 1"
    statements.clear()
    assert len(loaded.rules(having=threads_condition)) == 2
    assert any(threads_condition in statement for statement in statements)


def test_any_duckdb_client_reads_the_tables(tmp_path):
    mine([["p", "q"]], min_count=1).save(tmp_path / "saved.duckdb")
    with duckdb.connect(tmp_path / "saved.duckdb", read_only=True) as connection:
        table = connection.sql("FROM itemsets WHERE listed").to_arrow_table()
        assert get_itemset_counts(table) == parse_itemsets("p:1 q:1 pq:1")
        assert connection.sql("SELECT format FROM toivonen").fetchall() == [(3,)]
        # DuckDB 1.0 opens no other block size.
        assert connection.sql("SELECT block_size FROM pragma_database_size()").fetchall() == [(262_144,)]


def round_values(table):
    """The last bit of a sum of money depends on the order of its terms."""
    columns = {name: table[name] for name in table.column_names}
    return columns | {
        name: [f"{value:.12g}" for value in table[name].to_pylist()]
        for name in columns
        if name.endswith("_value")
    }


@pytest.mark.parametrize(("version", "level"), [(1, "aisle"), (2, "category"), (3, "category")])
def test_fixture_of_each_format_opens_whole(version, level):
    loaded, mined = load(FIXTURE_DIRECTORY / f"format_{version}.duckdb"), mine(**FIXTURE_OPTIONS[version])
    missing_columns = ["matched_value", "incremental_value"] if version == 2 else []
    columns = mined.rules(top=1).drop_columns(missing_columns).column_names
    assert loaded.rules(top=1).column_names == columns
    calls = [
        lambda result: (result.itemsets, result.segments, result.labels),
        lambda result: result.item_values and round_values(result.item_values),
        lambda result: round_values(result.rules().select(columns)),
        lambda result: round_values(result.rules(level=level).select(columns)),
    ]
    assert [call(loaded) for call in calls] == [call(mined) for call in calls]
    assert loaded.verify(FIXTURE_OPTIONS[version]["source"]).exact


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("options", [{"sort_by": "incremental_value"}, {"having": "customer_count > 1"}])
def test_column_that_an_older_format_lacks_is_refused(version, options):
    with pytest.raises(OptionError, match="Mine or score"):
        load(FIXTURE_DIRECTORY / f"format_{version}.duckdb").rules(**options)


def test_format_2_gains_matched_values_by_scoring_and_not_by_saving(tmp_path):
    loaded = save_and_load(load(FIXTURE_DIRECTORY / "format_2.duckdb"), tmp_path)
    assert "matched_value" not in loaded.rules().column_names
    scored, mined = loaded.score(FIXTURE_OPTIONS[2]["source"]), mine(**FIXTURE_OPTIONS[2])
    assert round_values(scored.rules()) == round_values(mined.rules())


EDITS = [
    "DELETE FROM itemsets WHERE itemset_id = 1",
    "DELETE FROM items WHERE item_id = 0",
    "DELETE FROM segments",
]
CHECKSUM_EDITS = [
    "UPDATE itemsets SET count = count - 1 WHERE itemset_id = 1",
    "UPDATE item_values SET mean_value = 0",
    "UPDATE toivonen SET settings = replace(settings, '0.1,', '0.01,')",
    "DELETE FROM hierarchy WHERE level = 2",
    "DELETE FROM other_candidates",
    "DROP TABLE item_values",
]
MATCH_EDITS = [
    "UPDATE itemsets SET customer_count = customer_count + 1 WHERE itemset_id = 1",
    "UPDATE itemsets SET matched_values = list_reverse(matched_values)",
    "ALTER TABLE itemsets DROP COLUMN matched_values",
]


@pytest.mark.parametrize(
    ("version", "statement"),
    [
        *((1, sql) for sql in EDITS),
        *((2, sql) for sql in EDITS + CHECKSUM_EDITS),
        *((3, sql) for sql in MATCH_EDITS),
    ],
)
def test_edited_file_is_refused(tmp_path, version, statement):
    path = shutil.copy(FIXTURE_DIRECTORY / f"format_{version}.duckdb", tmp_path)
    duckdb.connect(path).execute(statement).close()
    with pytest.raises(InputError, match=r"modified|damaged"):
        load(path)


def test_newer_format_and_foreign_files_are_refused(tmp_path, write_file):
    result = mine([["p"]], min_count=1)
    result.save(newer := tmp_path / "newer.duckdb")
    duckdb.connect(newer).execute("UPDATE toivonen SET format = 99").close()
    duckdb.connect(foreign := tmp_path / "shop.duckdb").execute("CREATE TABLE sales (x INT)").close()
    expected_messages = {
        newer: "Upgrade",
        foreign: "not a saved",
        write_file("a.csv", "x"): "not a saved",
        write_file("truncated.duckdb", newer.read_bytes()[:9000]): "damaged",
    }
    for path, message in expected_messages.items():
        with pytest.raises(InputError, match=message):
            load(path)
    with pytest.raises(OutputError, match="other tables"):
        result.save(foreign)


def test_loaded_file_is_a_known_input(tmp_path):
    loaded = save_and_load(mine([["p"]], min_count=1), tmp_path)
    for result in (loaded, loaded.score([["q"]])):
        with pytest.raises(OutputError, match="is an input"):
            result.save(tmp_path / "saved.duckdb", replace=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs these characters in a file name")
def test_directory_name_may_have_glob_characters(tmp_path):
    (directory := tmp_path / "what? [*]'s").mkdir()
    assert len(save_and_load(mine([["p"]], min_count=1), directory)) == 1


def test_full_destination_is_named_and_keeps_its_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    result = mine([range(12)], min_count=1)
    (path := tmp_path / "saved.duckdb").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_960, limits[1]))
    try:
        for write in (
            result.save,
            lambda path: result.write(result.itemsets, path, "csv"),
            lambda path: result.write(result.itemsets, path, "xlsx"),
        ):
            with pytest.raises(OutputError, match=r"saved\.duckdb could not be written"):
                write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("saved.duckdb", "old")]
