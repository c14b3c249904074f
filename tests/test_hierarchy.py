"""Hierarchies: ancestors as items, the pairs that they exclude, and levels."""

from collections import defaultdict

import oracle
import pandas as pd
import pyarrow as pa
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from oracle import get_itemset_counts

from toivonen_sql import InputError, OptionError, ToivonenWarning, load, mine
from toivonen_sql.baskets.dataset import ReadRequest
from toivonen_sql.database.session import open_session
from toivonen_sql.reading.datasets import read_dataset
from toivonen_sql.sources import Source

PRODUCTS = pa.table(
    {
        "sku": ["cake1", "cake2", "loaf"],
        "kind": ["cake", "cake", "sliced"],
        "category": ["sweets", "bread", "bread"],
    }
)

# A product may have several rows or none, a name several parents, and a cell no value.
product_rows = st.lists(
    st.tuples(strategies.items, st.sampled_from(["p", "q", "r", None]), st.sampled_from(["x", "y", None])),
    max_size=10,
)


@pytest.fixture(scope="module")
def session():
    with open_session() as session:
        yield session


def read_dictionary(session, source, products, **options):
    dataset = read_dataset(session, Source(source=source), options | {"hierarchy": products}, ReadRequest())
    return dataset.metadata.dictionary


def get_values(dictionary, item_ids):
    return [dictionary.items["value"][item].as_py() for item in item_ids]


def apply_hierarchy(baskets, rows):
    """Return the baskets with every parent of their items, and the (item, ancestor) pairs."""
    products_under = defaultdict(set)
    for row in rows:
        for level, (prefix, cell) in enumerate(zip(["", "kind=", "category="], row, strict=True)):
            if cell:
                products_under[level, prefix + cell].add(row[0])
    extended_baskets = [
        [*basket, *(name for (_, name), products in products_under.items() if products & set(basket))]
        for basket in baskets
    ]
    ancestor_pairs = [
        (item, ancestor)
        for (level, item), products in products_under.items()
        for (higher_level, ancestor), higher_products in products_under.items()
        if level < higher_level and products <= higher_products
    ]
    return extended_baskets, ancestor_pairs


@pytest.mark.filterwarnings("ignore:`hierarchy` lacks")
@given(data=st.data(), baskets=strategies.baskets, rows=product_rows, sampling=strategies.sampling_options)
def test_any_hierarchy_gives_the_oracle_result(data, baskets, rows, sampling):
    rows = [(next(filter(None, baskets))[0], "p", "x"), *rows]
    extended_baskets, ancestor_pairs = apply_hierarchy(baskets, rows)
    constraints = data.draw(strategies.constraints(extended_baskets))
    products = pa.table(list(zip(*rows, strict=True)), PRODUCTS.column_names)

    result = mine(baskets, hierarchy=products, **constraints, **sampling)

    expected = oracle.mine(extended_baskets, ancestor_pairs=ancestor_pairs, **constraints)
    assert get_itemset_counts(result.itemsets) == expected


def test_one_shared_product_does_not_make_an_ancestor():
    counts = get_itemset_counts(mine([["cake1", "loaf"]] * 3, hierarchy=PRODUCTS, min_count=3).itemsets)
    assert counts["category=bread", "kind=cake"] == 3
    assert ("category=bread", "kind=sliced") not in counts


@pytest.mark.parametrize(
    ("item_column", "levels", "column_order"),
    [
        ("item", ["kind", "category"], ["sku", "category", "tags", "kind"]),
        ("item", ["sku", "Kind", "category"], ["sku", "category", "tags", "kind"]),
        ("sku", ["kind", "category"], ["category", "tags", "kind", "sku"]),
    ],
)
def test_levels_select_columns_of_a_raw_product_table(session, item_column, levels, column_order):
    raw_products = PRODUCTS.append_column("tags", [[{"color": "red"}] * 3]).select(column_order)
    sales = pa.table({"basket": [1], item_column: ["loaf"]})
    dictionary = read_dictionary(
        session, sales, raw_products, basket="basket", item=item_column, levels=levels
    )
    assert dictionary.level_names == {0: "sku", 1: "kind", 2: "category"}
    assert dictionary.items["value"].to_pylist() == ["category=bread", "kind=sliced", "loaf"]


@pytest.mark.parametrize(("item", "product"), [(7, 7.0), (7.0, 7), (7, "7.0"), ("7", 7.0), (7.0, "7")])
def test_numeric_item_finds_its_product(session, item, product):
    dictionary = read_dictionary(session, [[item]], pa.table({"sku": [product], "aisle": [3.0]}))
    assert dictionary.items["value"].to_pylist() == ["7", "aisle=3"]


def test_ignore_case_merges_names_of_the_hierarchy():
    products = pa.table({"sku": ["TEA", "jam", "Jam"], "kind": ["Food", "food", "Food"]})
    result = mine([["tea", "jam"], ["tea"]], hierarchy=products, ignore_case=True, min_count=1)
    assert get_itemset_counts(result.itemsets) == {
        ("kind=Food",): 2,
        ("tea",): 2,
        ("jam",): 1,
        ("jam", "tea"): 1,
    }


def test_each_item_has_a_level_and_values_at_other_levels(session):
    with pytest.warns(ToivonenWarning, match="lacks 1 of the items, such as 'new'"):
        dictionary = read_dictionary(session, [["cake1", "loaf", "new"]], PRODUCTS)
    assert get_values(dictionary, dictionary.find_level_items(session, "kind", "level")) == [
        "kind=cake",
        "kind=sliced",
    ]
    assert get_values(dictionary, dictionary.find_items(session, ["sku=*"])) == ["cake1", "loaf", "new"]

    item_ids, level_values = dictionary.fetch_level_values(session, "category", "across").to_pydict().values()
    assert set(zip(get_values(dictionary, item_ids), level_values, strict=True)) == {
        *((item, "category=sweets") for item in ["cake1", "kind=cake", "category=sweets"]),
        *((item, "category=bread") for item in ["loaf", "kind=cake", "kind=sliced", "category=bread"]),
    }
    with pytest.raises(OptionError, match=r"`across`.*'aisle'.*'sku', 'kind', 'category'"):
        dictionary.fetch_level_values(session, "aisle", "across")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"levels": "kind"}, OptionError, "`levels`.*requires `hierarchy`"),
        ({"hierarchy": PRODUCTS, "levels": "aisle"}, InputError, "no column 'aisle'"),
        ({"hierarchy": PRODUCTS.select(["sku"])}, InputError, "a column for each level"),
        ({"hierarchy": PRODUCTS[:0]}, InputError, "has no rows"),
        ({"hierarchy": PRODUCTS.select(["kind", "sku"])}, InputError, "first column.*'loaf'"),
        ({"hierarchy": pa.table({"sku": [" "], "kind": [" "]})}, InputError, "first column.*'loaf'"),
        ({"hierarchy": pa.table({"sku": ["loaf"], "kind": [["a"]]})}, InputError, "'kind'.*`levels`"),
    ],
)
def test_unusable_hierarchy_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        mine([["loaf"]], min_count=1, **options)


@pytest.mark.parametrize(
    "read_products",
    [lambda path: path, pd.read_csv, lambda path: pd.read_csv(path, index_col="sku")],
    ids=["file", "frame", "indexed frame"],
)
def test_row_index_and_null_values_of_a_product_table_are_no_levels(session, write_file, read_products):
    path = write_file("products.csv", ",sku,kind,brand\n0,loaf,bread,?\n")
    sales = pa.table({"basket": [1], "sku": ["loaf"]})
    dictionary = read_dictionary(
        session, sales, read_products(path), basket="basket", item="sku", null_values="?"
    )
    assert dictionary.items["value"].to_pylist() == ["kind=bread", "loaf"]


def test_hierarchy_file_is_an_input_file(session, write_file):
    path = write_file("products.csv", "sku,kind\nloaf,bread\n")
    dataset = read_dataset(session, Source(source=[["loaf"]]), {"hierarchy": path}, ReadRequest())
    assert dataset.metadata.input_files == (path,)


def test_labels_and_value_factors_need_no_join():
    products = pa.table({"kind": ["x", "x", "y"], "sku": [8, 7, 9], "name": ["jam ", "tea", "unsold"]})
    sales = pa.table({"id": [1, 1, 2], "sku": ["7", "8", "7"], "units": [2, 1, 3], "price": [1.5, 4.0, None]})
    options = {"hierarchy": products, "levels": "kind", "label": "name", "value": ["units", "price"]}

    result = mine(sales, basket="id", item="sku", min_count=1, **options)

    assert result.labels == {"7": "tea", "8": "jam"}
    totals = dict(zip(*result.item_values.select(["item", "total_value"]).to_pydict().values(), strict=True))
    assert totals == {"7": 3, "8": 4, "kind=x": 7}
    assert result.verify(sales).exact


def test_product_table_has_its_own_encoding(write_file):
    sales = write_file("sales.csv", "id,sku\n1,é\n".encode("cp1252"))
    options = {"basket": "id", "item": "sku", "encoding": "cp1252", "min_count": 1}
    text, expected = "sku,aisle\né,Café\n", {("é",): 1, ("aisle=Café",): 1}
    utf8_path, cp1252_path = write_file("a.csv", text), write_file("b.csv", text.encode("cp1252"))

    assert get_itemset_counts(mine(sales, hierarchy=utf8_path, **options).itemsets) == expected
    with pytest.raises(InputError, match=r"b\.csv.*`hierarchy_encoding`") as error:
        mine(sales, hierarchy=cp1252_path, **options)
    assert error.value.parameters == ("hierarchy_encoding",)
    result = mine(sales, hierarchy=cp1252_path, hierarchy_encoding="cp1252", **options)
    assert get_itemset_counts(result.itemsets) == expected


def test_product_table_has_its_own_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "shop.xlsx") as writer:
        pd.DataFrame({"id": [1], "sku": ["tea"]}).to_excel(writer, sheet_name="Sales", index=False)
        pd.DataFrame({"sku": ["tea"], "aisle": ["hot"]}).to_excel(writer, sheet_name="Products", index=False)
    options = {"basket": "id", "item": "sku", "hierarchy": path, "min_count": 1}
    with pytest.raises(InputError, match="`hierarchy_sheet`"):
        mine(path, **options)
    result = mine(path, hierarchy_sheet="Products", **options)
    assert get_itemset_counts(result.itemsets) == {("tea",): 1, ("aisle=hot",): 1}


def test_a_product_without_parents_is_not_reported_as_absent():
    catalog = pa.table({"product": ["tea", "jam"], "aisle": ["drinks", None]})
    with pytest.warns(ToivonenWarning, match="lacks 1 of the items, such as 'rice'"):
        mine([["tea", "jam", "rice"]], hierarchy=catalog, min_count=1)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("code,name\n7,\n7,tea\n9,unsold\n", {}, {7: "tea"}),
        ("brand,SKU,name\nAcme,7, tea\n,8,jam\n", {"label": ["brand", "name"]}, {7: "Acme tea", 8: "jam"}),
    ],
)
def test_label_source_names_items_that_keep_their_type(write_file, text, options, expected):
    sales = pa.table({"id": [1, 1], "sku": [7, 8]})
    label_source = write_file("names.csv", text)
    result = mine(sales, basket="id", item="sku", label_source=label_source, min_count=1, **options)
    assert result.labels == expected
    assert result.verify(sales).exact


def test_label_source_needs_no_long_layout():
    names = pa.table({"sku": [7], "name": ["tea"], "price": [2]})
    assert mine([[7, 8]], label_source=names, label="name", min_count=1).labels == {7: "tea"}
    with pytest.raises(InputError, match="`label` is None"):
        mine([[7, 8]], label_source=names, min_count=1)
    with pytest.raises(OptionError, match="requires `basket` and `item`, or `label_source`"):
        mine([[7, 8]], label="name", min_count=1)


def test_several_label_columns_of_the_source_are_joined(tmp_path):
    columns = {"brand": ["Acme", " ", None], "name": [None, "jam", None], "grams": [50, 20, None]}
    sales = pa.table({"id": [1, 1, 1], "sku": [7, 8, 9], **columns})
    mine(sales, basket="id", item="sku", label=list(columns), min_count=1).save(tmp_path / "result.duckdb")
    result = load(tmp_path / "result.duckdb")
    assert (result.labels, result.input_options.label) == ({7: "Acme 50", 8: "jam 20"}, tuple(columns))
