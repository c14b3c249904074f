"""Every kind of source gives the oracle's itemsets, or an error that names the cause."""

import base64
import bz2
import datetime
import gzip
import io
import json
import lzma
import mmap
import struct
import sys
import tarfile
import uuid
import zipfile
from compression import zstd
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from oracle import (
    build_long_table,
    find_frequent_itemsets,
    generate_baskets,
    get_itemset_counts,
    parse_baskets,
)

from toivonen_sql import InputError, OptionError, mine, read_baskets
from toivonen_sql.database.session import open_session
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import MAX_BATCH_BYTES, WIDE_BATCH_ROWS, ScanRequest

BASKETS = parse_baskets("pq pqr q")
EXPECTED = find_frequent_itemsets(BASKETS, 1)
TABLE = build_long_table(BASKETS)
COLUMNS = {"basket": "basket", "item": "item"}
MATRIX = np.array([[int(item in basket) for item in "pqr"] for basket in BASKETS])
MATRIX_NAMES = {"column_names": ["p", "q", "r"]}
CSV = b"basket,item\n" + b"".join(
    b"%d,%s\n" % (row["basket"], row["item"].encode()) for row in TABLE.to_pylist()
)
JSON_LINES = "".join(f"{json.dumps(row)}\n" for row in TABLE.to_pylist()).encode()


def mine_counts(source=None, **options):
    return get_itemset_counts(mine(source, min_count=1, **options).itemsets)


def read_column(source, name="item", **options):
    """Return the batches that the miner would get, which is faster than mining."""
    with open_session() as session:
        reader = Source(source=source, **options).open_reader(session, InputOptions(layout="categorical"))
        return [batch[0] for batch in reader.scan(ScanRequest([name], WIDE_BATCH_ROWS))]


def read_values(source, name="item", **options):
    return [value for batch in read_column(source, name, **options) for value in batch.to_pylist()]


def build_parquet(table=TABLE, **options):
    pq.write_table(pa.table(table), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def build_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


def corrupt_byte(content, index):
    return content[:index] + bytes([content[index] ^ 0xFF]) + content[index + 1 :]


# Objects in memory


@pytest.mark.parametrize(
    ("create_source", "options"),
    [
        (lambda: (set(basket) for basket in BASKETS), {}),
        (lambda: pa.array(BASKETS), {}),
        (lambda: pa.table({"cart": pa.array(BASKETS, pa.large_list_view(pa.string_view()))}), {}),
        (lambda: TABLE.to_reader(2), COLUMNS),
        (lambda: iter(TABLE.to_batches(4)), COLUMNS),
        (lambda: pyarrow.dataset.dataset(TABLE), COLUMNS),
        (lambda: duckdb.connect().from_arrow(TABLE), COLUMNS),
        (lambda: TABLE.to_pandas().set_index("basket").assign(unused=[object()] * len(TABLE)), COLUMNS),
        (lambda: pd.DataFrame({"cart": map(frozenset, BASKETS)}), {"items": "cart"}),
        (lambda: pd.Series(BASKETS), {}),
        (lambda: pd.read_csv(io.BytesIO(CSV), chunksize=4), {}),
        (
            lambda: pd.DataFrame(MATRIX, columns=list("pqr")).astype(pd.SparseDtype(int, 0)),
            {"layout": "onehot"},
        ),
        (lambda: pl.from_arrow(TABLE).with_columns(unused=pl.lit(1, pl.Int128)), COLUMNS),
        (lambda: pl.from_arrow(TABLE).lazy(), COLUMNS),
        (lambda: pl.Series(BASKETS), {}),
        (lambda: MATRIX, MATRIX_NAMES),
        (lambda: np.array([["p", "q", None], ["p", "q", "r"], ["q", None, None]]), {"layout": "lines"}),
        (lambda: scipy.sparse.coo_array(MATRIX * 2), MATRIX_NAMES),
        (lambda: scipy.sparse.csr_matrix(MATRIX), MATRIX_NAMES | {"layout": "onehot"}),
        (lambda: scipy.sparse.csc_array(MATRIX), MATRIX_NAMES | {"layout": "onehot", "where": "q > 0"}),
    ],
)
def test_objects_give_oracle_counts(create_source, options):
    assert mine_counts(create_source(), **options) == EXPECTED


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (5, "must be a path"),
        ({"a": [1]}, "dict is ambiguous"),
        ([["tea"], "milk"], "collection of items"),
        ([["tea", 1]], "one column type"),
        ([[["tea"]]], "single values"),
        ([["caf\udce9"]], "surrogate"),
        ([[2**64]], "one column type"),
        ([[datetime.date(2026, 1, 1), datetime.datetime(2026, 1, 1, 9)]], "mix date and datetime"),
        ([["tea", b"tea"]], "mix bytes and str"),
        ([[datetime.timedelta(1)]], "duration"),
        (TABLE.to_pandas().groupby("basket"), "single values"),
        (MATRIX, "`column_names`.* 3 columns"),
        ([TABLE, ["tea"]], "element 2"),
        ([TABLE, pa.table({"basket": [9.5], "item": ["p"]})], "'basket'.*without loss"),
        ([TABLE, TABLE.select(["basket"])], "Frame 2 has no column 'item'"),
        (pl.from_arrow(TABLE).lazy().cast({"item": pl.Int64}), "could not be read"),
        (pa.table({"basket": [1], "item": [{"id": 1}]}), "'item'.*struct"),
        (pa.table({"basket": [1], "item": pa.array([2**31 - 1], pa.date32())}), "'item'.*years"),
    ],
)
def test_invalid_objects_name_the_cause(source, message):
    with pytest.raises((InputError, OptionError), match=message):
        mine_counts(source)


UUIDS = [uuid.UUID(int=1), uuid.UUID(int=2)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (pd.DataFrame({"item": pd.cut([30, 99, 10], [0, 18, 65])}), ["(18, 65]", None, "(0, 18]"]),
        (
            pd.DataFrame({"item": [None, pd.Interval(0.5, 1, "left")]}).astype("interval"),
            [None, "[0.5, 1.0)"],
        ),
        (pd.DataFrame({"item": pd.PeriodIndex(["2026-01", None], freq="M")}), ["2026-01", None]),
        (pd.DataFrame({"item": UUIDS}), list(map(str, UUIDS))),
        (pd.DataFrame({"item": [None] * 2000 + [("p",)]}), [[]] * 2000 + [["p"]]),
        (pl.DataFrame({"item": UUIDS}), list(map(str, UUIDS))),
        (pl.DataFrame({"item": pl.Series([2**100], dtype=pl.Int128)}), [str(2**100)]),
        (pa.table({"item": [Decimal("1" * 50)]}), ["1" * 50]),
        (pa.table({"item": pa.array([Decimal("1.5")], pa.decimal32(5, 1))}), [Decimal("1.5")]),
        (pa.table({"item": pa.array([1.5]).cast(pa.float16())}), [1.5]),
        (pa.table({"item": pa.array([b"\xff"], pa.binary_view())}), [b"\xff"]),
        (pa.table({"item": pa.array([["p"], None], pa.list_(pa.string_view(), 1))}), [["p"], None]),
        (pa.table({"item": pa.RunEndEncodedArray.from_arrays([2], ["p"])}), ["p", "p"]),
        (duckdb.connect().sql("SELECT [TIMETZ '10:00:00+01'] AS item"), [["10:00:00+01"]]),
        (duckdb.connect().sql('SELECT 0 AS "Item", (1::UHUGEINT << 100) AS item'), [2**100]),
    ],
)
def test_column_types_convert_without_loss(source, expected):
    assert read_values(source) == expected


@pytest.mark.parametrize("as_relation", [False, True])
def test_where_reads_types_that_cannot_be_mined(as_relation):
    relation = duckdb.connect().sql("""
        SELECT [range] AS items, to_days(range) AS delay, {x: range} AS details, md5(range::TEXT)::UUID AS id
        FROM range(4)
    """)
    where = "delay > INTERVAL 0 DAY AND details['x'] < 3 AND id <> 'c4ca4238-a0b9-2382-0dcc-509a6f75849b'"
    assert mine_counts(relation if as_relation else relation.to_arrow_table(), where=where) == {(2,): 1}


def test_stream_may_have_a_different_dictionary_in_each_batch():
    items = [[f"{batch_index} {index}" for index in range(100)] for batch_index in range(3)]
    schema = pa.schema({"item": pa.dictionary(pa.int8(), pa.string())})
    batches = [pa.record_batch([values], schema=schema) for values in items]
    assert read_values(pa.RecordBatchReader.from_batches(schema, batches)) == [*values for values in items]


def test_text_past_32_bit_offsets_is_read():
    memory = mmap.mmap(-1, 2**31 + 1)  # Untouched pages take no memory.
    memory[2**31 :] = b"p"
    offsets = pa.array([0, 2**31, 2**31 + 1]).buffers()[1]
    items = pa.Array.from_buffers(pa.large_string(), 2, [None, offsets, pa.py_buffer(memory)])
    assert read_values(pa.table({"item": items[1:]})) == ["p"]


@pytest.mark.parametrize("kind", ["iterable", "table", "parquet", "query"])
def test_long_baskets_are_batched_by_size(kind, write_file):
    basket_count, length = 3000, 3000
    lists = pa.ListArray.from_arrays(
        np.arange(basket_count + 1) * length, np.zeros(basket_count * length, int)
    )
    sources = {
        "iterable": lambda: {"source": [[0] * length] * basket_count},
        "table": lambda: {"source": pa.table({"items": lists})},
        "parquet": lambda: {"source": write_file("a.parquet", build_parquet({"items": lists}))},
        "query": lambda: {
            "source": None,
            "query": f"SELECT range({length}) AS items FROM range({basket_count})",
        },
    }
    batches = read_column(name="items", **sources[kind]())
    assert sum(map(len, batches)) == basket_count
    assert max(batch.nbytes for batch in batches) < 1.01 * MAX_BATCH_BYTES < lists.nbytes / 2


# Files and streams


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CSV[:20]) + gzip.compress(CSV[20:])),
        ("a.csv.bz2", bz2.compress(CSV[:20]) + bz2.compress(CSV[20:])),
        ("a.csv.xz", lzma.compress(CSV[:20]) + bytes(4) + lzma.compress(CSV[20:])),
        ("a.jsonl.zst", zstd.compress(JSON_LINES)),
        ("a.zip", build_zip({"data/": "", "data/a.jsonl": JSON_LINES, "__MACOSX/._a.jsonl": "x"})),
        ("a[1].json", b"\xef\xbb\xbf" + json.dumps(TABLE.to_pylist(), indent=2).encode()),
        ("a.jsonl", b'["p", "q"]\n["p", "q", "r"]\n["q"]\n'),
        ("a.parquet.gz", gzip.compress(build_parquet())),
        ("part-00000", build_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_and_unnamed_streams_give_oracle_counts(write_file, name, content):
    assert mine_counts(write_file(name, content)) == mine_counts(io.BytesIO(content)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(CSV)[:-12], "truncated"),
        ("a.csv.zst", zstd.compress(CSV)[:-4], "truncated"),
        ("a.csv.xz", lzma.compress(CSV)[:-4], "truncated"),
        ("a.csv.xz", lzma.compress(CSV) + corrupt_byte(lzma.compress(CSV), 30), "damaged"),
        ("a.csv.bz2", bz2.compress(CSV) + corrupt_byte(bz2.compress(CSV), 30), "damaged"),
        ("a.zip", build_zip({"a.csv": CSV, "b.csv": CSV}), "must contain one file"),
        ("a.tar.gz", build_tar(), "tar archive"),
        ("a.db", bytes(8) + b"DUCK\xe7\x03\0", "`database`"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.csv", "basket,item\n1,茶\n".encode("gbk"), "`encoding`.*gb18030"),
        ("a.jsonl", '{"basket": 1, "item": "é"}'.encode("cp1252"), "`encoding`.*cp1252"),
        ("a.json", b'[{"basket": 1, "item": "p"},\n', "truncated"),
        ("a.json", b"[]", "empty"),
        ("a.jsonl", JSON_LINES[:-5], "Malformed JSON"),
        ("a.jsonl", JSON_LINES + b'{"basket": 9, "Item": "p"}', "differ only in case"),
        ("a.jsonl", JSON_LINES + b'{"basket": 9, "item ": "p"}', "differ only in case"),
        ("a.parquet", build_parquet()[:-9], "could not be read"),
        ("a.parquet", build_parquet({"basket": [1], "item": pa.array([b"\xe9"]).view(pa.string())}), "UTF8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_files_name_the_file_and_the_cause(write_file, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        mine_counts(write_file(name, content), **COLUMNS)


def test_saved_baskets_that_cannot_be_attached_are_named(tmp_path, write_file):
    read_baskets([["p"]]).save(path := tmp_path / "a.duckdb")
    with pytest.raises(InputError, match=r"saved baskets .*b\.duckdb are in use or damaged"):
        mine_counts(write_file("b.duckdb", corrupt_byte(path.read_bytes(), 0)))


@pytest.mark.parametrize("where", [None, "basket > 0"])
def test_parquet_page_checksum_is_verified(write_file, where):
    options = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    content = build_parquet({"basket": [1], "item": ["teas"]}, **options)
    assert mine_counts(write_file("a.parquet", content), where=where) == {("teas",): 1}
    with pytest.raises(InputError, match="checksum"):
        mine_counts(write_file("a.parquet", content.replace(b"teas", b"tess")), where=where)


def test_long_ids_stay_distinct(write_file):
    ids = [10**20 + 1, 10**20 + 2]
    json_path = write_file(
        "a.jsonl", "".join(f'{{"item": {id_}, "items": [{id_}], "price": 0.5}}\n' for id_ in ids)
    )
    decimals = pa.array(map(Decimal, ids), pa.decimal256(76, 0))
    assert read_values(json_path) == list(map(str, ids))
    assert read_values(json_path, "items") == [[str(id_)] for id_ in ids]
    assert read_values(json_path, "price") == [0.5, 0.5]
    assert read_values(write_file("a.parquet", build_parquet({"item": decimals}))) == list(map(str, ids))


@pytest.mark.parametrize("row_group_size", [100, 60_000])
@pytest.mark.parametrize("as_lists", [False, True])
def test_parquet_row_groups_are_read_in_order(write_file, row_group_size, as_lists):
    items = [f"item {index % 977}" for index in range(130_000)]
    expected = [[item] for item in items] if as_lists else items
    path = write_file("a.parquet", build_parquet({"item": expected}, row_group_size=row_group_size))
    assert read_values(path) == expected


def test_parquet_keeps_pandas_periods(tmp_path):
    pd.DataFrame({"item": pd.PeriodIndex(["2026Q1"], freq="Q")}).to_parquet(tmp_path / "a.parquet")
    pa.unregister_extension_type("pandas.period")  # As in a process that has not imported pandas.
    try:
        assert read_values(tmp_path / "a.parquet") == ["2026Q1"]
    finally:
        pa.register_extension_type(pd.core.arrays.arrow.extension_types.ArrowPeriodType("D"))


def test_open_text_file_is_read_from_its_position_in_its_encoding(write_file):
    path = write_file("a.csv", ("title\n" + "thé,café\n" * 5000).encode("cp1252"))
    with path.open(encoding="cp1252") as stream:
        stream.readline()
        assert mine_counts(stream, layout="lines")["café", "thé"] == 5000


def test_standard_input_is_decoded_with_encoding(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("thé\n".encode("cp1252")), "ascii"))
    assert mine_counts("-", layout="lines", encoding="cp1252") == {("thé",): 1}
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(InputError, match="closed"):
        mine_counts("-")


def test_reader_reports_input_files(write_file):
    paths = (write_file("a.csv", CSV), write_file("b.csv", CSV))
    with open_session() as session, paths[1].open() as stream:
        assert Source(source=[paths[0], stream]).open_reader(session, InputOptions()).input_files == paths


def test_file_that_changes_during_the_read_is_an_error(write_file):
    path = write_file("a.csv", CSV)
    with open_session() as session:
        reader = Source(source=path).open_reader(session, InputOptions(**COLUMNS))
        path.write_bytes(CSV + b"9,p\n")
        with pytest.raises(InputError, match="changed while"):
            list(reader.scan(ScanRequest(["item"], WIDE_BATCH_ROWS)))


# Several files


@pytest.mark.parametrize("file_format", ["parquet", "csv", "json"])
def test_directories_globs_and_lists_give_oracle_counts(tmp_path, write_file, file_format):
    root = tmp_path / "item=all" / "sales"
    root.parent.mkdir()
    rows = duckdb.connect().from_arrow(build_long_table(BASKETS, **{"store id": ["007", "7", "7"]}))
    rows.query("rows", f"""COPY rows TO '{root}' (FORMAT {file_format}, PARTITION_BY "store id")""")
    paths = sorted(root.glob("*/*"))
    for name in ("_SUCCESS", ".a.crc", "README.md", "desktop.ini", "run.log", "a.csv.bak", "_logs/a.csv"):
        write_file(root / name, "stray")
    (root / "cycle").symlink_to(root)

    for source in (root.as_uri(), f"{root}/*", [*paths, paths[0]]):
        assert mine_counts(source, **COLUMNS) == EXPECTED
    itemsets = mine(root, by="store id", min_count=1, **COLUMNS).itemsets.to_pylist()
    assert {row["store id"]: row["count"] for row in itemsets if row["items"] == ["q"]} == {"007": 1, "7": 2}


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        (["7", "__HIVE_DEFAULT_PARTITION__"], [7, None]),
        (["2026-01-31"], [datetime.date(2026, 1, 31)]),
        (["2026-13-45", "a%2Fb"], ["2026-13-45", "a/b"]),
    ],
)
def test_hive_values_are_typed_without_loss(tmp_path, write_file, directories, expected):
    for directory in directories:
        write_file(f"item=all/key={directory}/a.parquet", build_parquet({"item": ["p"]}))
    assert read_values(tmp_path, "key") == expected
    assert read_values(tmp_path, "item") == ["p"] * len(expected)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([{"item": [1]}, {"Item ": [2.5]}], [1, 2.5]),
        ([{"item": [1]}, {"item": ["007"]}], ["1", "007"]),
        ([{"item": [None]}, {"item": [[1]]}, {"item": [["p"]]}], [None, ["1"], ["p"]]),
        ([{"item": [1], "unused": [[1]]}, {"item": [2], "unused": [True]}], [1, 2]),
        ([{"p": [True]}, {"p": [True], "item": [True]}], [None, True]),
    ],
)
def test_columns_of_several_files_are_unified(tmp_path, write_file, columns, expected):
    for index, table in enumerate(columns):
        write_file(f"{index}.parquet", build_parquet(table))
    assert read_values(tmp_path) == expected


def test_empty_part_files_are_skipped(tmp_path, write_file):
    for name, content in {"part-0.csv": "", "part-1.csv": CSV, "part-2.csv": "\n"}.items():
        write_file(name, content)
    assert mine_counts(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"_SUCCESS": b""}, {}, "no data files"),
        ({"a.csv": CSV, "notes.txt": b"p"}, {}, "different extensions"),
        ({"a.csv": CSV, "b.parquet": TABLE}, {}, "different extensions"),
        ({"a.csv": CSV, "year=1/b.csv": CSV}, {}, "different Hive keys"),
        ({"a.parquet": TABLE, "b.parquet": TABLE.select(["basket"])}, {}, "b.parquet has no column 'item'"),
        (
            {"a.parquet": TABLE.append_column("price", TABLE["basket"]), "b.parquet": TABLE},
            {"where": "price > 0"},
            "b.parquet has no column 'price'",
        ),
        (
            {
                "a.parquet": {"basket": [2**53 + 1], "item": ["p"]},
                "b.parquet": {"basket": [0.5], "item": ["p"]},
            },
            {},
            "'basket'.*without loss",
        ),
    ],
)
def test_inconsistent_directories_name_the_cause(tmp_path, write_file, files, options, message):
    for name, content in files.items():
        write_file(name, content if isinstance(content, bytes) else build_parquet(content))
    with pytest.raises(InputError, match=message):
        mine_counts(tmp_path, **COLUMNS, **options)


@pytest.mark.parametrize("directory", ["sales", "day=0/sales"])
def test_filtered_parquet_partitions_give_oracle_counts(tmp_path, directory):
    baskets = generate_baskets(seed=1, basket_count=60, item_count=8, max_noise_length=3)
    days = [datetime.date(2026, 1, 1 + index % 3) for index in range(60)]
    times = pa.array(range(60), pa.timestamp("ms", "Europe/Helsinki"))
    table = pa.table({"items": baskets, "day": days, "time": times, "number": range(60)})
    pq.write_to_dataset(table, tmp_path / directory, ["day"], row_group_size=5)

    where = "day > '2026-01-01' AND number < 40 AND epoch_ms(time) <> 1"
    actual = mine_counts(tmp_path / directory, items="items", where=where)

    assert actual == find_frequent_itemsets([baskets[index] for index in range(2, 40) if index % 3], 1)


def test_hive_directory_distinguishes_the_text_null_from_a_missing_value(tmp_path):
    rows = "(VALUES (1, 'p', 'NULL'), (2, 'q', NULL)) AS sales(basket, item, store)"
    duckdb.sql(f"COPY (FROM {rows}) TO '{tmp_path}/sales' (FORMAT parquet, PARTITION_BY store)")
    assert mine_counts(tmp_path / "sales", where="store IS NULL", **COLUMNS) == {("q",): 1}


@pytest.mark.parametrize(
    ("seconds", "zone", "message"), [(1_780_000_000, "No/Zone", "tzdata"), (2**40, "UTC", "years 1 to 9999")]
)
def test_unreadable_timestamp_names_the_cause(seconds, zone, message):
    table = pa.table({"basket": [1], "item": pa.array([seconds], pa.timestamp("s", zone))})
    with pytest.raises(InputError, match=message):
        mine_counts(table, **COLUMNS)


# Table formats


@pytest.mark.parametrize("configuration", [{}, {"delta.columnMapping.mode": "name"}])
def test_delta_table_gives_its_current_snapshot(tmp_path, configuration):
    deltalake = pytest.importorskip("deltalake")
    path = tmp_path / "lake" / "sales"
    rows = build_long_table([[*basket, "deleted"] for basket in BASKETS], **{"Store Id": ["a", "a", "b"]})
    deltalake.write_deltalake(path, rows, partition_by="Store Id", configuration=configuration)
    deltalake.DeltaTable(path).delete("item = 'deleted'")

    assert mine_counts(path, **COLUMNS) == mine_counts(path.parent, **COLUMNS) == EXPECTED
    assert mine_counts(path, where="\"store id\" = 'b'", **COLUMNS) == {("q",): 1}
    for source in (f"{path}/**/*.parquet", next(path.glob("**/*.parquet"))):
        with pytest.raises(InputError, match="Delta table"):
            mine_counts(source, **COLUMNS)


def test_delta_rows_have_the_same_order_in_every_scan(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for start in (0, 20, 40):
        rows = pa.table({"items": [[start + index] for index in range(20)], "part": list(range(10)) * 2})
        deltalake.write_deltalake(tmp_path, rows, mode="append", partition_by="part")
    result = mine(tmp_path, items="items", min_count=1)
    numbers = [
        result.baskets([0], tmp_path, where=f"part < {limit}")["basket"].to_pylist() for limit in range(1, 7)
    ]
    assert len(numbers[0]) == 1
    assert numbers == numbers[:1] * 6


def test_delta_deletion_vector_is_applied(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    rows = build_long_table([*BASKETS, ["deleted"]])
    deltalake.write_deltalake(tmp_path, rows, configuration={"delta.enableDeletionVectors": "true"})
    # deltalake deletes by rewriting files, so the test commits a Roaring bitmap of the last row.
    actions = map(json.loads, (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    added = next(action["add"] for action in actions if "add" in action)
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, len(rows) - 1)
    encoded = base64.z85encode(bitmap + bytes(2)).decode()
    vector = {"storageType": "i", "pathOrInlineDv": encoded, "sizeInBytes": len(bitmap), "cardinality": 1}
    commit = [
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    ]
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, commit)))

    assert mine_counts(tmp_path, **COLUMNS) == EXPECTED


def test_iceberg_table_is_refused_and_its_scan_is_mined(tmp_path):
    catalogs = pytest.importorskip("pyiceberg.catalog.sql")
    with catalogs.SqlCatalog(
        "lake", uri=f"sqlite:///{tmp_path}/catalog", warehouse=tmp_path.as_uri()
    ) as catalog:
        catalog.create_namespace("shop")
        table = catalog.create_table("shop.sales", TABLE.schema)
        table.append(build_long_table([[*basket, "deleted"] for basket in BASKETS]))
        table.delete("item = 'deleted'")

        assert mine_counts(table.scan().to_arrow_batch_reader(), **COLUMNS) == EXPECTED
    for source in (table.location(), f"{table.location()}/data", tmp_path / "shop"):
        with pytest.raises(InputError, match=r"Iceberg table.*to_arrow_batch_reader"):
            mine_counts(source, **COLUMNS)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
        ("_temporary/0/a.parquet", "uncommitted"),
    ],
)
def test_table_formats_are_refused_by_any_path(tmp_path, write_file, marker, message):
    write_file(f"lake/sales/{marker}", "{}")
    data_path = write_file("lake/sales/year=1/a.parquet", build_parquet())
    (tmp_path / "link").symlink_to(data_path.parent)
    for source in ("lake", "lake/sales", "lake/**/*.parquet", "link", data_path):
        with pytest.raises(InputError, match=message):
            mine_counts(tmp_path / source, **COLUMNS)
    assert read_values(write_file("lake/other.parquet", build_parquet())) == TABLE["item"].to_pylist()


def test_data_file_that_is_named_like_a_document_is_not_skipped(tmp_path, write_file):
    for name in ("a.csv", "license.csv", "a.txt", "license.txt"):
        write_file(name, "basket,item\n1,p\n")
    assert read_values(f"{tmp_path}/*.csv", "item") == ["p", "p"]
    with pytest.raises(InputError, match=r"license\.txt may be a document or data"):
        read_values(f"{tmp_path}/*.txt", "item")
