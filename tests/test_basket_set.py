"""`Baskets`: each call gives the same answer as for the source, and the storage is freed."""

import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import duckdb
import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import GROCERY, ROOT, build_long_table, get_itemset_counts

from toivonen_sql import (
    InputError,
    OptionError,
    OutputError,
    ToivonenError,
    compare_groups,
    find_substitutes,
    load_baskets,
    mine,
    preview,
    read_baskets,
)
from toivonen_sql.sources.layouts import basket_rows as layouts

LONG = {"basket": "basket", "item": "item"}
GROCERY_COLUMNS = {"basket": "order_id", "item": "product"}
CATALOG = pa.table({"item": list("abcdefg"), "aisle": list("xxyyzzz")})
SALES = pa.table(
    {
        "basket": [1, 1, 1, 2, 2, 3, 4, 4, 4, 4],
        "item": ["tea", "jam", "tea ", "tea", "jam", "tea", "tea", "jam", "rice", "salt"],
        "name": ["Tea", "Jam", "Tea", "Tea", "Jam", "Tea", "Tea", "Jam", "Rice", "Salt"],
        "price": [1.0, 2.0, 3.0, 1.0, 2.0, 1.0, 1.0, 2.0, 5.0, 0.5],
        "store": ["north"] * 5 + ["south"] * 5,
    }
)


def collect_answers(source, input_options, selection):
    """Return the answer of each call that takes a source, or the class of its error."""
    result = mine(source, min_count=2, max_length=3, **input_options, **selection)
    valueless = {name: value for name, value in input_options.items() if name != "value"}
    calls = [
        lambda: (result.itemsets, result.segments, result.item_values, result.labels, result.report.items),
        lambda: result.score(source, where=None).itemsets,
        lambda: result.verify(source).exact,
        lambda: result.recommend_all(source),
        lambda: result.baskets(["a"], source),
        lambda: result.evaluate_recommendations(source, where="store > 0"),
        lambda: preview(source, min_support=0.5, **valueless, **selection).itemsets,
        lambda: find_substitutes(source, min_expected_count=1, **valueless, **selection),
        lambda: compare_groups(source, by="store", groups=(0, 1), min_count=2, max_length=2, **valueless),
    ]
    answers = []
    for call in calls:
        try:
            answers.append(call())
        except ToivonenError as error:
            answers.append(type(error))
    return answers


@pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
@settings(max_examples=settings().max_examples // 3)
@given(
    baskets=strategies.baskets.filter(lambda baskets: len(baskets) > 3),
    extras=st.fixed_dictionaries(
        {},
        optional={"hierarchy": st.just(CATALOG), "value": st.just("basket"), "max_basket_length": st.just(4)},
    ),
    selection=st.fixed_dictionaries(
        {},
        optional={
            "where": st.sampled_from(["store < 2", "basket % 2 = 0"]),
            "by": st.sampled_from(["store", "store % 2 AS parity"]),
        },
    ),
)
def test_each_call_gives_the_answer_of_the_source(tmp_path_factory, baskets, extras, selection):
    table = build_long_table([["a", "b"], *baskets], store=[index % 3 for index in range(len(baskets) + 1)])
    path = tmp_path_factory.mktemp("saved") / "baskets.duckdb"
    expected = collect_answers(table, LONG | extras, selection)
    with read_baskets(table, attributes="store", **LONG, **extras) as stored:
        assert collect_answers(stored, {}, selection) == expected
        stored.save(path)
    assert collect_answers(path, {}, selection) == expected


def test_profile_counts_distinct_items():
    baskets = read_baskets(SALES, label="name", attributes="store", **LONG)
    assert (baskets.basket_count, baskets.item_count) == (4, 4)
    assert baskets.item_counts.slice(0, 2).to_pylist() == [
        {"item": "tea", "label": "Tea", "count": 4, "support": 1},
        {"item": "jam", "label": "Jam", "count": 3, "support": 0.75},
    ]
    assert baskets.length_counts.to_pydict() == {"length": [1, 2, 4], "basket_count": [1, 2, 1]}
    for text in repr(baskets), baskets._repr_html_():
        assert all(
            part in text for part in ("4 baskets of 4 distinct items", "median 2", "Tea", "75.0%", "store")
        )


def test_profile_names_the_baskets_that_produce_most_pairs():
    baskets = read_baskets([[0, 1]] * 99 + [list(range(30))], max_basket_length=None)
    assert "The 1 basket with 30 or more items: 81% of all pairs" in repr(baskets)
    assert "1 basket of more than 29 items" in repr(
        read_baskets([[0], list(range(30))], max_basket_length=29)
    )


def test_max_basket_length_counts_distinct_items():
    result = mine(SALES, max_basket_length=2, min_count=1, **LONG)
    assert get_itemset_counts(result.itemsets) == oracle.find_frequent_itemsets(
        [["jam", "tea"]] * 2 + [["tea"]], 1
    )
    assert (result.report.baskets, result.report.long_baskets) == (3, 1)
    assert (
        mine([["Tea", "tea", "jam"]], ignore_case=True, max_basket_length=2, min_count=1).report.baskets == 1
    )


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3]], ids=["clustered", "unclustered"])
@pytest.mark.parametrize("batch_rows", [1, 100])
def test_an_attribute_has_one_value_for_each_basket(monkeypatch, order, batch_rows):
    monkeypatch.setattr(layouts, "LONG_BATCH_ROWS", batch_rows)
    table = pa.table({"basket": [1, 1, 2, 2], "item": list("abab"), "store": [None, "x", "y", " y"]}).take(
        order
    )
    segments = mine(read_baskets(table, attributes="store", **LONG), by="store", min_count=1).segments
    assert segments.select(["store", "baskets"]).to_pydict() == {"store": ["x", "y"], "baskets": [1, 1]}
    with pytest.raises(InputError, match="basket 1 has both 'a' and 'b' in 'name'"):
        read_baskets(table.append_column("name", table["item"]), attributes="name", **LONG)


def test_attributes_of_a_text_file_are_typed_as_in_where(write_file, tmp_path):
    path = write_file("sales.csv", "basket,item,total,day\n1,tea,9,2026-03-31\n2,jam,10.5,2026-04-01\n")
    read_baskets(path, attributes=["total", "day"], **LONG).save(tmp_path / "saved.duckdb")
    result = mine(
        load_baskets(tmp_path / "saved.duckdb"), where="total > 9.5", by="quarter(day) AS q", min_count=1
    )
    assert result.itemsets.select(["q", "items"]).to_pylist() == [{"q": 2, "items": ["jam"]}]
    assert result.verify(path).exact


def test_an_attribute_keeps_its_time_zone():
    sold = datetime(2026, 5, 31, 22, tzinfo=ZoneInfo("America/New_York"))
    baskets = read_baskets(pa.table({"items": [["tea"]], "sold": [sold]}), items="items", attributes="sold")
    assert len(mine(baskets, where="dayofmonth(sold) = 31", min_count=1)) == 1


def test_conditions_of_reading_and_of_mining_both_apply_to_later_calls():
    baskets = read_baskets(SALES, where="price < 5", attributes="store", **LONG)
    result = mine(baskets, where="store = 'south'", min_count=1)
    assert result.verify(baskets).exact
    assert result.verify(SALES).exact


def test_baskets_without_ids_keep_their_row_numbers():
    table = pa.table({"items": [["a"], ["b"], ["a"], ["a"]], "day": [1, 2, 3, 4]})
    baskets = read_baskets(table, items="items", where="day > 1", attributes="day")
    assert mine(baskets, min_count=1).baskets("a", baskets, where="day < 4")["basket"].to_pylist() == [3]


@pytest.mark.parametrize("options", [{"item": "name"}, {"hierarchy": CATALOG}, {"max_basket_length": 2}])
def test_other_input_options_are_an_error(options):
    with pytest.raises(OptionError, match="Pass it to read_baskets"):
        mine(read_baskets(SALES, **LONG), min_count=1, **options)


def test_other_ranges_than_the_mined_ones_are_refused():
    options = {"layout": "categorical", "bins": 2}
    result = mine(pa.table({"age": range(10)}), min_count=1, **options)
    with pytest.raises(OptionError, match=r"bins=result\.input_options\.bins"):
        result.score(read_baskets(pa.table({"age": range(50)}), **options))


def test_another_max_basket_length_than_the_mined_one_is_refused():
    result, baskets = mine(SALES, max_basket_length=2, min_count=1, **LONG), read_baskets(SALES, **LONG)
    with pytest.raises(OptionError, match="`max_basket_length` 2"):
        result.score(baskets)
    assert result.score(baskets, max_basket_length=None).report.baskets == 4


def test_no_baskets(tmp_path):
    with pytest.warns(UserWarning, match="No row satisfies"):
        read_baskets(SALES, where="false", attributes="store", **LONG).save(tmp_path / "empty.duckdb")
        baskets = load_baskets(tmp_path / "empty.duckdb")
        assert len(mine(baskets, by="store", min_count=1)) == 0
    assert repr(baskets).startswith("0 baskets of 0 distinct items.")


def test_saved_tables_can_be_queried(tmp_path):
    read_baskets(SALES, value="price", attributes="store", **LONG).save(path := tmp_path / "saved.duckdb")
    query = """SELECT store, item, sum(value) FROM (SELECT store, unnest(item_ids) AS item_id,
        unnest(item_values) AS value FROM baskets) JOIN items USING (item_id) WHERE count = 4 GROUP BY ALL"""
    with duckdb.connect(path, read_only=True) as connection:
        assert sorted(connection.sql(query).fetchall()) == [("north", "tea", 5), ("south", "tea", 2)]


def test_saving_replaces_no_input_and_no_other_database(tmp_path):
    read_baskets(SALES, **LONG).save(path := tmp_path / "saved.duckdb")
    with pytest.raises(OutputError, match="is an input"):
        load_baskets(path).save(path, replace=True)
    with duckdb.connect(path) as connection:
        connection.sql("CREATE TABLE notes AS SELECT 1")
    with pytest.raises(OutputError, match="other tables"):
        read_baskets(SALES, **LONG).save(path, replace=True)


def test_format_1_opens():
    baskets = load_baskets(ROOT / "tests" / "fixtures" / "baskets_format_1.duckdb")
    options = {"where": "store = 'south'", "min_count": 1}
    expected = mine(
        SALES, label="name", value="price", hierarchy=SALES.select(["item", "name"]), **LONG, **options
    )
    actual = mine(baskets, **options)
    assert (actual.itemsets, actual.item_values, actual.labels) == (
        expected.itemsets,
        expected.item_values,
        expected.labels,
    )


def test_threads_share_baskets():
    baskets = read_baskets(GROCERY, attributes="store", **GROCERY_COLUMNS)
    selections = [{}, {"by": "store"}, {"where": "store = 'Campus'"}, {"sample_fraction": 0.5}] * 2
    with ThreadPoolExecutor(4) as executor:
        actual = list(
            executor.map(lambda options: mine(baskets, min_support=0.03, **options).itemsets, selections)
        )
    assert (
        actual
        == [mine(GROCERY, min_support=0.03, **GROCERY_COLUMNS, **each).itemsets for each in selections[:4]]
        * 2
    )


@pytest.mark.parametrize("release", ["close", "collect"])
def test_storage_survives_failures_and_is_then_freed(monkeypatch, tmp_path, release):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    baskets = read_baskets(SALES, **LONG)

    def raise_interrupt(sql):
        if "baskets" in sql and "ATTACH" not in sql:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mine(baskets, min_count=1, trace=raise_interrupt)
    with pytest.raises(OptionError, match="price"):
        mine(baskets, min_count=1, where="price > 1")
    assert len(mine(baskets, min_count=3)) == 3
    assert len(list(tmp_path.iterdir())) == 1
    if release == "close":
        # The call that is running completes.
        assert len(mine(baskets, min_count=3, trace=lambda _: baskets.close())) == 3
        with pytest.raises(InputError, match="is closed"):
            mine(baskets, min_count=1)
    else:
        baskets = None
        gc.collect()
    assert not list(tmp_path.iterdir())
