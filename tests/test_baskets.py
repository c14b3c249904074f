"""Rows to baskets: grouping, normalization, lookups by name, and item values."""

import random
import sys
import unicodedata
from collections import Counter, defaultdict
from decimal import Decimal
from functools import partial
from pathlib import Path

import oracle
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import build_long_table, get_itemset_counts, parse_baskets

from toivonen_sql import InputError, OptionError, ToivonenWarning, mine, read_baskets
from toivonen_sql.baskets import basket_table, external_grouping, grouping, partial_sums
from toivonen_sql.baskets.dataset import ReadRequest
from toivonen_sql.baskets.dictionary_encoder import DictionaryEncoder
from toivonen_sql.baskets.segments import find_segment_id
from toivonen_sql.database.session import open_session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.options import ResourceOptions
from toivonen_sql.reading.datasets import read_dataset
from toivonen_sql.sources import Source

pytestmark = pytest.mark.filterwarnings("ignore:.*rows? ha(s|ve) no")
LONG_LAYOUT = {"basket": "basket", "item": "item"}
WHITE_SPACE = "\t\v\f\x85\xa0\u1680\u2003\u200b\u2028\u205f\u3000\ufeff"
ROW_ORDERS = {
    "increasing": lambda rows: rows,
    "decreasing": lambda rows: rows[::-1],
    "shuffled": lambda rows: random.Random(0).sample(rows, len(rows)),
    "first row last": lambda rows: [*rows[1:], rows[0]],
}


@pytest.fixture(scope="module")
def session():
    with open_session() as session:
        yield session


@pytest.fixture
def small_buffers(monkeypatch):
    """Lower the size constants, so that a few hundred rows are partitioned, repartitioned and merged."""
    sizes = {
        "_MAX_PARTITION_COUNT": 4,
        "_TARGET_PARTITION_ROWS": 10,
        "_MAX_PARTITION_ROWS": 40,
        "_CHUNK_BYTES": 400,
        "_SLICE_ROWS": 16,
        "_SKEW_FACTOR": 2,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(external_grouping, name, size)
    monkeypatch.setattr(grouping, "_MAX_RUN_LENGTH", 20)
    monkeypatch.setattr(partial_sums, "_BUFFER_BYTES", 2000)
    monkeypatch.setattr(partial_sums, "_MAX_ROWS_FOR_KEY_TEST", 0)


def split_batches(rows, batch_rows):
    return pa.Table.from_pylist(rows).to_batches(batch_rows)


def group_rows(session, rows, batch_rows=32):
    """Map each basket's key to the list of its raw values."""
    grouped = grouping.group_baskets(session, split_batches(rows, batch_rows), partial(SpillFile, session))
    values = grouped.raw_values.to_pylist()
    baskets = [*batch.to_pylist() for batch in grouped.baskets]
    items_by_key = {
        tuple(basket.values())[:-1]: [values[index] for index in basket["raw_value_ids"] if index is not None]
        for basket in baskets
    }
    assert len(items_by_key) == len(baskets)
    return items_by_key


def read_dictionary(session, source, **options):
    return read_dataset(session, Source(source=source), options, ReadRequest()).metadata.dictionary


def find_values(session, dictionary, names, parameter=None):
    return [
        dictionary.items["value"][item].as_py() for item in dictionary.find_items(session, names, parameter)
    ]


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("row_order", ROW_ORDERS)
@pytest.mark.parametrize(
    ("build_key", "build_item"),
    [
        (lambda index: {"basket_0": index}, int),
        (lambda index: {"basket_0": f"order {index}"}, lambda item: f"item {item}"),
        (lambda index: {"basket_0": index % 9, "basket_1": str(index // 9)}, lambda item: item + 10**12),
        (lambda index: {"basket_0": index // 2, "by_0": ["north", None][index % 2]}, lambda item: item - 5),
    ],
    ids=["integer", "text", "composite", "segment"],
)
def test_rows_are_grouped_in_any_order(session, row_order, build_key, build_item):
    baskets = dict(enumerate([*oracle.generate_baskets(0, 60, 20, 4), []]))
    rows = [
        build_key(index) | {"item": item}
        for index, basket in baskets.items()
        for item in list(map(build_item, basket)) or [None]
    ]
    actual = group_rows(session, ROW_ORDERS[row_order](rows))
    expected = {
        tuple(build_key(index).values()): set(map(build_item, basket)) for index, basket in baskets.items()
    }
    assert {key: set(items) for key, items in actual.items()} == expected


@pytest.mark.usefixtures("small_buffers")
def test_large_partitions_are_split_until_they_fit(session, monkeypatch):
    partition_sizes, group_partition = [], external_grouping._group_partition

    def record_size(partition):
        partition_sizes.append(partition.row_count)
        return group_partition(partition)

    monkeypatch.setattr(external_grouping, "_group_partition", record_size)
    rows = [{"basket_0": index % 300, "item": index} for index in range(900)]
    assert group_rows(session, rows) == {(index,): [index, index + 300, index + 600] for index in range(300)}
    assert max(partition_sizes) < 70


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("is_clustered", [True, False])
def test_placeholder_id_is_reduced_to_its_distinct_items(session, is_clustered):
    rows = [{"basket_0": 0 if index % 8 else index + 1, "item": index % 3} for index in range(800)]
    baskets = group_rows(session, sorted(rows, key=lambda row: row["basket_0"]) if is_clustered else rows)
    assert len(baskets) == 101
    assert set(baskets[0,]) == {0, 1, 2}
    assert len(baskets[0,]) < 70


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.skipif(sys.platform != "linux", reason="lists /proc")
def test_partitions_hold_no_file_descriptors(session, monkeypatch):
    descriptor_counts, group_partition = [], external_grouping._group_partition

    def count_descriptors():
        return len(list(Path("/proc/self/fd").iterdir()))

    def record_count(partition):
        descriptor_counts.append(count_descriptors())
        return group_partition(partition)

    monkeypatch.setattr(external_grouping, "_MAX_PARTITION_COUNT", 256)
    monkeypatch.setattr(external_grouping, "_group_partition", record_count)
    initial_count = count_descriptors()
    group_rows(session, [{"basket_0": index % 300, "item": index} for index in range(600)], batch_rows=301)
    assert len(descriptor_counts) > 100
    assert max(descriptor_counts) < initial_count + 2 * session.thread_count + 5


def test_ids_that_normalize_alike_are_one_basket(session):
    ids = ["café", "7", " 7\u3000", " ", "cafe\u0301", None]
    rows = [{"basket_0": basket_id, "item": index} for index, basket_id in enumerate(ids)]
    assert group_rows(session, rows, batch_rows=2) == {("café",): [0, 4], ("7",): [1, 2]}


@pytest.mark.parametrize(
    ("values", "ignore_case", "expected"),
    [
        (["tea", *(f"{space}tea{space}" for space in WHITE_SPACE)], False, ["tea"]),
        (["green\xa0tea", "green tea", "green  tea"], False, ["green  tea", "green tea"]),
        (["café", unicodedata.normalize("NFD", "café")], False, ["café"]),
        (["é\0a", "é\0b", "é"], False, ["é", "é\0a", "é\0b"]),
        (["ΚΑΦΕΣ", "καφες", "καφες"], True, ["καφες"]),
        (["Straße", "STRASSE", "Straße"], True, ["Straße"]),
        (["k\u0131r", "kir"], True, ["kir", "k\u0131r"]),
        ([0.0, -0.0, float("nan")], False, [0.0]),
    ],
    ids=["white space", "inner space", "NFC", "NUL", "final sigma", "sharp s", "dotless i", "floats"],
)  # fmt: skip
def test_equal_spellings_are_one_item(session, values, ignore_case, expected):
    dictionary = read_dictionary(session, [values], ignore_case=ignore_case)
    assert dictionary.items["value"].to_pylist() == expected


def test_case_variants_are_reported(session):
    with pytest.warns(ToivonenWarning, match="'TEA', 'tea' differ only in case.*1 other group"):
        read_dictionary(session, [["tea", "TEA", "ΚΑΦΕΣ", "καφες", "jam"]])


def test_rows_without_id_or_item_are_counted():
    table = pa.table({"basket": ["1", "1", "2", None, " "], "item": ["tea", " ", None, "jam", "jam"]})
    report = mine(table, **LONG_LAYOUT, min_count=1).report
    assert (report.baskets, report.items, report.rows_without_id, report.rows_without_item) == (2, 1, 2, 2)


def test_encoder_widens_types_without_changing_ids():
    encoder = DictionaryEncoder()
    arrays = [pa.nulls(1), pa.array([7, 8], pa.int8()), pa.array([300, 7]), pa.array([8.0, 0.5])]
    assert [encoder.encode([array])[0].to_pylist() for array in arrays] == [[None], [0, 1], [2, 0], [1, 3]]
    assert encoder.values.to_pylist() == [7, 8, 300, 0.5]


@pytest.mark.parametrize("values", [([2**60 + 1], [0.5]), ([1], ["a"]), ([Decimal("0.1")], [0.1])])
def test_encoder_refuses_types_that_do_not_combine(values):
    with pytest.raises(InputError, match="must have one type"):
        DictionaryEncoder().encode(list(map(pa.array, values)))


@pytest.mark.parametrize(
    ("items", "name", "expected"),
    [
        ([7.0, 7.5], 7, [7.0]),
        ([7, 70], 7.0, [7]),
        ([7, 70], "7.0", [7]),
        (["7", "70"], 7.0, ["7"]),
        (["7", "7.0"], 7, ["7"]),
        ([Decimal("7.50"), Decimal("7.00")], 7.5, [Decimal("7.50")]),
        (["1.1", "007"], "1.10", []),
        (["1.1", "007"], 7, []),
        (["income=high", "income=low", "income tax=low"], "income=*", ["income=high", "income=low"]),
        (["rating=*", "rating=**"], "rating=*", ["rating=*"]),
        (["tea"], "\ud800", []),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:The items '7' and")
def test_name_finds_its_items(session, items, name, expected):
    assert find_values(session, read_dictionary(session, [items]), [name]) == expected


def test_label_finds_every_item_that_has_it(session):
    table = pa.table(
        {"basket": [1] * 5, "item": [1, 2, 3, 3, 3], "name": ["milk", "milk", "tea ", "milk", "tea"]}
    )
    dictionary = read_dictionary(session, table, **LONG_LAYOUT, label="name")
    assert find_values(session, dictionary, ["milk"]) == [1, 2]
    assert dictionary.resolve_names(session, ["tea", "jam"]) == ("3", "jam")


@pytest.mark.parametrize(
    ("name", "message"),
    [("income", r"items are 'income=high', 'income=low'.*'income=\*'"), ("incme=high", "mean 'income=high'")],
)
def test_unknown_name_gets_advice_only_for_a_parameter(session, recwarn, name, message):
    dictionary = read_dictionary(session, [["income=high", "income=low", "age=old"]])
    assert dictionary.find_items(session, [name]) == []
    assert not recwarn
    with pytest.warns(ToivonenWarning, match=f"`include`.*{message}"):
        dictionary.find_items(session, [name], "include")


def test_wildcard_constrains_mining():
    table = pa.table({"age": ["old", "old", "young"], "income": ["high", "low", "low"]})
    result = mine(table, layout="categorical", min_count=1, exclude="age=*")
    assert get_itemset_counts(result.itemsets) == {("income=high",): 1, ("income=low",): 2}


def test_integers_match_floats_in_another_source():
    table = build_long_table([[7, 8], [7]], store=[1, 1])
    floats = table.cast(pa.schema(dict.fromkeys(table.column_names, pa.float64())))
    result = mine(table, **LONG_LAYOUT, by="store", min_count=1)
    assert get_itemset_counts(result.score(floats).itemsets) == {(7,): 2, (8,): 1, (7, 8): 1}


def test_two_texts_never_match_one_number(session):
    dictionary = read_dictionary(session, [[7, 8]])
    values = pa.array(["7.0", "7", "8.0", "8.00"])
    assert dictionary.lookup_item_ids(session, values).to_pylist() == [None, 0, 1, None]


def test_segment_is_found_by_tuple_or_mapping(session):
    segments = pa.table({"by_0": ["north", "north", None], "by_1": [1, 2, 2], "basket_count": [1, 1, 1]})
    keys = [("north", 2.0), {"week": "1", "store": "north"}, (None, 2)]
    assert [find_segment_id(session, segments, ["store", "week"], key, "segment") for key in keys] == [
        1,
        0,
        2,
    ]
    for key in ("north", ("south", 1), (object(), 1)):
        with pytest.raises(OptionError, match="`segment` must"):
            find_segment_id(session, segments, ["store", "week"], key, "segment")


@pytest.mark.usefixtures("small_buffers")
@given(
    rows=st.lists(
        st.fixed_dictionaries(
            {
                "store": st.sampled_from(["north", "south", None]),
                "basket": st.none() | st.integers(0, 9),
                "item": st.sampled_from(["a", " a", "b", "c", "d", " ", None]),
                "price": st.none() | st.integers(-5, 20).map(lambda quarters: quarters / 4),
            }
        ),
        max_size=80,
    ),
    parents=st.sampled_from([None, {"a": "x", "b": "x", "c": "y", "d": "y"}]),
    by=st.sampled_from([(), ("store",)]),
)
def test_item_values_match_brute_force(session, rows, parents, by):
    rows = [{"store": "north", "basket": 0, "item": "a", "price": 1.0}, *rows]
    totals, baskets = Counter(), defaultdict(set)
    for row in rows:
        if row["basket"] is not None and (item := (row["item"] or "").strip()):
            for name in [item, f"kind={parents[item]}"] if parents else [item]:
                key = (row["store"] if by else None, name)
                totals[key] += row["price"] or 0
                baskets[key].add(row["basket"])

    source = Source(source=pa.Table.from_batches(split_batches(rows, 16)))
    products = parents and pa.table({"item": list(parents), "kind": list(parents.values())})
    options = LONG_LAYOUT | {"value": "price", "by": by, "hierarchy": products}
    dictionary = read_dataset(session, source, options, ReadRequest()).metadata.dictionary

    stores = dictionary.segments["by_0"].to_pylist() if by else [None]
    names = dictionary.items["value"].to_pylist()
    actual = {
        (stores[row["segment"]], names[row["item"]]): (row["total_value"], row["mean_value"])
        for row in dictionary.item_values.to_pylist()
    }
    assert actual == {key: (totals[key], totals[key] / len(baskets[key])) for key in baskets}


@pytest.mark.usefixtures("small_buffers")
def test_externally_grouped_rows_give_the_oracle_result():
    baskets = oracle.generate_baskets(1, 150, 12, 3)
    rows = ROW_ORDERS["shuffled"](build_long_table(baskets).to_pylist())
    result = mine(
        pa.Table.from_batches(split_batches(rows, 64)), **LONG_LAYOUT, min_count=12, sample_fraction=0.3
    )
    assert get_itemset_counts(result.itemsets) == oracle.mine(baskets, min_count=12)


@pytest.mark.parametrize("max_bytes", [0, 1500, 1 << 20], ids=["file", "memory then file", "memory"])
@pytest.mark.parametrize("row_order", ["increasing", "first row last"])
def test_table_that_is_written_during_the_scan_gives_the_oracle_result(monkeypatch, row_order, max_bytes):
    monkeypatch.setattr(basket_table, "_GROUP_BYTES", 500)
    monkeypatch.setattr(basket_table, "_MAX_IN_MEMORY_BYTES", max_bytes)
    baskets = [[f"item {item}" for item in basket] for basket in oracle.generate_baskets(1, 150, 12, 3)]
    rows = ROW_ORDERS[row_order](build_long_table(baskets).to_pylist())
    with read_baskets(pa.Table.from_batches(split_batches(rows, 64)), **LONG_LAYOUT) as stored:
        assert get_itemset_counts(mine(stored, min_count=12).itemsets) == oracle.mine(baskets, min_count=12)


def test_raw_value_ids_do_not_depend_on_the_thread_count():
    items = [str(random.Random(index).randrange(1 + index // 20)) for index in range(800)]
    batches = split_batches([{"basket_0": index // 4, "item": item} for index, item in enumerate(items)], 50)
    for thread_count in (1, 8):
        with open_session(ResourceOptions(threads=thread_count)) as session:
            grouped = grouping.group_baskets(session, batches, partial(SpillFile, session))
            ids = pa.concat_arrays([batch["raw_value_ids"].flatten() for batch in grouped.baskets])
        assert grouped.raw_values.to_pylist() == list(dict.fromkeys(items))
        assert grouped.raw_values.take(ids).to_pylist() == items


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("data_type", [pa.timestamp("ns", "Asia/Tokyo"), pa.time32("s")])
def test_segments_are_sorted_and_keep_their_type(session, data_type):
    table = pa.table({"items": [["tea"]] * 4, "opened": pa.array([2, None, 1, 2], data_type)})
    expected = pa.table({"by_0": pa.array([1, 2, None], data_type), "basket_count": [1, 2, 1]})
    assert read_dictionary(session, table, by="opened").segments == expected


def test_baskets_table_has_no_unused_columns(session):
    source = Source(source=build_long_table(parse_baskets("pq r")))
    baskets = read_dataset(session, source, LONG_LAYOUT, ReadRequest()).baskets
    assert session.export_table(baskets.table).to_pydict() == {"raw_value_ids": [[0, 1], [2]]}


@pytest.mark.parametrize(("max_keys", "is_tested"), [(5, True), (4, False)])
def test_unordered_ids_are_tested_for_duplicates_only_up_to_a_limit(monkeypatch, max_keys, is_tested):
    monkeypatch.setattr(grouping, "_MAX_TESTED_KEYS", max_keys)
    batches = [pa.record_batch({"basket_0": [-index] * 2, "item": ["p", "q"]}) for index in range(5)]
    statements = []
    with open_session(ResourceOptions(trace=statements.append)) as session:
        baskets = pa.Table.from_batches(
            grouping.group_baskets(session, batches, partial(SpillFile, session)).baskets
        )
    assert sorted(baskets["basket_0"].to_pylist()) == list(range(-4, 1))
    assert list(map(sorted, baskets["raw_value_ids"].to_pylist())) == [[0, 1]] * 5
    assert any("AS key_hash" in sql for sql in statements) == is_tested
