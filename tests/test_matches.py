"""Distinct customers and matched values against the oracle."""

import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from oracle import build_long_table, get_itemset_counts

from toivonen_sql import InputError, OptionError, mine, read_baskets
from toivonen_sql.baskets import match_totals, store
from toivonen_sql.counting import matches

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
LONG = {"basket": "basket", "item": "item"}
CATALOG = pa.table({"item": list("abcdefg"), "aisle": list("xxyyzzz")})
AISLES = {row["item"]: f"aisle={row['aisle']}" for row in CATALOG.to_pylist()}
# One customer repeats a shopping list.
SALES = build_long_table(["pq"] * 4 + ["pr", "pr", "pr"], person=[1, 1, 1, 1, 2, None, None])


def count_customers(baskets, people, items):
    pairs = enumerate(zip(baskets, people, strict=True))
    return len({person or (index,) for index, (basket, person) in pairs if set(items) <= set(basket)})


@given(data=st.data(), baskets=strategies.baskets, has_hierarchy=st.booleans(), is_split=st.booleans())
def test_customers_and_values_of_each_itemset(data, baskets, has_hierarchy, is_split):
    baskets = baskets * 5
    people = data.draw(
        st.lists(st.sampled_from([None, "x", "x", "y", "z"]), min_size=len(baskets), max_size=len(baskets))
    )
    table = build_long_table(baskets, person=people, store=[index % 2 for index in range(len(baskets))])
    table = table.append_column("price", [[index % 7 - 1.5 for index in range(len(table))]])
    with pytest.MonkeyPatch.context() as monkeypatch:
        if is_split:
            sizes = [
                (store, "_CHUNK_ROWS"),
                (store, "_OCCURRENCES_PER_BATCH"),
                (match_totals, "_BATCH_BYTES"),
                (matches, "_TESTS_PER_STEP"),
            ]
            for (module, name), size in zip(sizes, [8, 150, 1, 300], strict=True):
                monkeypatch.setattr(module, name, size)
        options = {"customer": "person", "value": "price", "by": "store", "max_length": 3, "min_count": 5}
        result = mine(table, hierarchy=CATALOG if has_hierarchy else None, **options, **LONG)

    rows = [(row, {row["item"], AISLES.get(row["item"])}) for row in table.to_pylist()]
    extended = [{*basket, *map(AISLES.get, basket)} for basket in baskets]
    for row, values in zip(
        result.itemsets.to_pylist(), result._data.itemsets["matched_values"].to_pylist(), strict=True
    ):
        segment = slice(row["store"], None, 2)
        assert row["customer_count"] == count_customers(extended[segment], people[segment], row["items"])
        matched = [
            each
            for each in rows
            if each[0]["store"] == row["store"] and set(row["items"]) <= extended[each[0]["basket"]]
        ]
        assert values == [
            sum(each["price"] for each, names in matched if item in names) for item in row["items"]
        ]


@given(data=st.data(), baskets=strategies.baskets, only=st.sampled_from([None, None, "closed", "maximal"]))
def test_min_customer_count_under_other_constraints(data, baskets, only):
    people = [index % 4 or None if index % 8 < 5 else 1 for index in range(len(baskets))]
    top_k = data.draw(st.none() | st.integers(1, 9))
    table = build_long_table(baskets, person=people)
    result = mine(table, customer="person", min_customer_count=3, top_k=top_k, only=only, **LONG)

    itemsets = oracle.find_frequent_itemsets(baskets, 1)
    itemsets = {
        items: count for items, count in itemsets.items() if count_customers(baskets, people, items) >= 3
    }
    kth_count = sorted(itemsets.values())[-top_k] if top_k and len(itemsets) >= top_k else 0
    itemsets = {items: count for items, count in itemsets.items() if count >= kth_count}
    expected = {
        items: count
        for items, count in itemsets.items()
        if not any(
            only and set(items) < set(other) and (only == "maximal" or itemsets[other] == count)
            for other in itemsets
        )
    }
    assert get_itemset_counts(result.itemsets) == expected
    assert only or result.verify(table).exact


def test_score_and_verify_count_the_customers_of_the_source():
    result = mine(SALES, customer="person", min_customer_count=2, **LONG)
    assert get_itemset_counts(result.itemsets) == oracle.parse_itemsets("p:7 r:3 pr:3")
    other = SALES.set_column(2, "person", SALES["basket"])
    assert result.score(other).itemsets["customer_count"].to_pylist() == [7, 3, 3]
    verification = result.verify(read_baskets(other, customer="person", **LONG))
    assert (verification.missed["items"].to_pylist(), verification.rematched["items"].to_pylist()) == (
        [["q"], ["p", "q"]],
        [["p"]],
    )
    assert len(result.recommend_all(SALES.drop_columns("person"), fallback="popular"))
    with pytest.raises(OptionError, match="min_customer_count"):
        result.verify_sql("sales.parquet")


def test_saved_baskets_keep_their_customers(tmp_path):
    read_baskets(SALES, customer="person", **LONG).save(path := tmp_path / "saved.duckdb")
    options = {"where": "basket > 0", "min_count": 1}
    assert mine(path, **options).itemsets == mine(SALES, customer="person", **options, **LONG).itemsets


def test_customer_is_required_and_unique():
    with pytest.raises(OptionError, match="requires `customer`"):
        mine(SALES, min_customer_count=2, **LONG)
    with pytest.raises(InputError, match="`customer` must have one value for each basket, but basket 0"):
        mine(SALES, customer="item || '!' AS person_name", min_count=1, **LONG)
