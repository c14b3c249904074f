"""Counting a result's itemsets in a source: score, verify and baskets."""

import datetime
from itertools import combinations

import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from oracle import build_long_table, get_itemset_counts, parse_baskets, parse_itemsets

from toivonen_sql import InputError, OptionError, ToivonenError, ToivonenWarning, mine

# A basket with its store. Item z is new to the result.
stored_baskets = st.tuples(st.sampled_from("xy"), st.lists(st.sampled_from("abcdefgz"), max_size=5))


def build_store_table(rows):
    stores, baskets = zip(*rows, strict=True)
    return pa.table({"store": stores, "items": pa.array(baskets, pa.list_(pa.string()))})


def parse_stores(**texts):
    """Each keyword is a store, and its value has that store's baskets. '-' is an empty basket."""
    rows = [(store, basket) for store, text in texts.items() for basket in parse_baskets(text)]
    return build_store_table([(store, [] if basket == ["-"] else basket) for store, basket in rows])


def select_baskets(rows, store):
    return [basket for basket_store, basket in rows if store in (None, basket_store)]


def mine_with_oracle(rows, by, constraints):
    """Map (store, items) to (count, support, is_output), for the itemsets and the sides of their rules."""
    output = {}
    for store in {store for store, _ in rows} if by else [None]:
        baskets = select_baskets(rows, store)
        itemsets = oracle.mine(baskets, **constraints)
        subsets = {*combinations(items, size + 1) for items in itemsets for size in range(len(items))}
        for items in subsets:
            count = oracle.count_baskets(baskets, items)
            output[store, items] = count, count / len(baskets), items in itemsets
    return output


@st.composite
def draw_edited_data(draw):
    """Return baskets with their stores, a slightly edited copy, `by` and the constraints."""
    baskets = draw(strategies.baskets)
    rows = [(draw(st.sampled_from("xxy")), basket) for basket in baskets]
    edited_rows = list(rows)
    for _ in range(draw(st.integers(1, 2))):
        index = draw(st.integers(0, len(edited_rows) - 1))
        store, basket = edited_rows[index]
        longer = (store, [*basket, draw(st.sampled_from("abcz"))])
        edits = [[longer], [(store, basket[1:])], [("y", basket)], [(store, basket), draw(stored_baskets)]]
        edited_rows[index : index + 1] = draw(st.sampled_from(edits))
    return rows, edited_rows, draw(st.sampled_from([None, "store"])), draw(strategies.constraints(baskets))


@pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
@given(draw_edited_data(), strategies.sampling_options)
def test_verify_is_exact_if_and_only_if_mining_gives_same_rows(edited_data, sampling_options):
    rows, edited_rows, by, constraints = edited_data
    result = mine(build_store_table(rows), items="items", by=by, **constraints, **sampling_options)
    saved, expected = mine_with_oracle(rows, by, constraints), mine_with_oracle(edited_rows, by, constraints)

    verification = result.verify(build_store_table(edited_rows))

    assert result.verify(build_store_table(rows)).exact
    assert verification.exact == (saved == expected)
    for row in verification.problems.to_pylist():
        assert row["count"] == oracle.count_baskets(
            select_baskets(edited_rows, row.get("store")), row["items"]
        )
        assert ((row.get("store"), tuple(row["items"])) in saved) == (row["problem"] == "changed")


@pytest.mark.parametrize(
    ("constraints", "mined", "verified", "expected_problems"),
    [
        ({}, "pq*2 r", "pq pz rz", "changed:q changed:pq missed:z"),
        ({}, "pq*2", "pq*2 -", "baskets:"),
        ({}, "p q", "p q r", ""),
        ({"min_length": 2}, "pq*2 r s", "pq*2 r r", ""),
        ({"min_length": 2}, "pq*2 p s", "pq*2 q s", "changed:p changed:q"),
        ({"min_length": 2}, "pq*2 r r", "pq*2 r s", ""),
        ({"min_length": 3}, "pqr*2 s s", "pqr*2 r s", "changed:r"),
        ({"min_length": 3}, "pqr*2 p q", "pqr*2 pq -", "changed:pq"),
        ({"min_length": 4}, "p q", "pqrs*2", "missed:pqrs"),
        ({"include": "p"}, "pq*2 q r", "pq*2 r r", "changed:q"),
        ({"include": "p"}, "pq*2 q s", "pq*2 q r", ""),
        ({"include": "p", "min_length": 3}, "p q", "pqr*2", "missed:pqr"),
        ({"exclude": "r"}, "pq*2 r s", "pqr*2 r s", ""),
        ({"top_k": 1}, "p*3 q r", "p*3 q q", ""),
        ({"top_k": 1}, "p*3 q r s", "p*3 q*3", "missed:q"),
        ({"top_k": 2}, "p*3 q r", "p*3 q q", "missed:q"),
        ({"top_k": 1, "min_support": 0.75}, "p*2 q r s", "p*2", "missed:p"),
        (
            {"min_count": 6},
            "pqr*6",
            "pqr pq*2 r*3",
            " ".join(f"changed:{s}" for s in ["p", "q", "r", "pq", "pr", "qr", "pqr"]),
        ),
    ],
)
def test_verify_lists_differences(constraints, mined, verified, expected_problems):
    result = mine(parse_stores(x=mined), items="items", **{"min_count": 2} | constraints)
    source = parse_stores(x=verified)

    verification = result.verify(source)

    problems = verification.problems.to_pylist()
    assert " ".join(f"{row['problem']}:{''.join(row['items'])}" for row in problems) == expected_problems
    assert verification.exact == (not expected_problems)
    for row in problems:
        assert row["count"] == oracle.count_baskets(source["items"].to_pylist(), row["items"])


def test_verify_compares_sizes_of_segments_that_have_itemsets():
    result = mine(parse_stores(x="p*2", y="p*2 -", z="q"), items="items", by="store", min_count=2)

    assert result.verify(parse_stores(x="p*2", y="p*2 -", z="q r", new="s")).exact
    verification = result.verify(parse_stores(x="p*2 -", y="p*2", z="q"))
    assert verification.resized.to_pydict() == {
        "store": ["x", "y"],
        "saved_baskets": [2, 3],
        "baskets": [3, 2],
    }
    assert "2 segments" in repr(verification)


def test_verify_matches_keys_of_another_type_and_finds_new_segment():
    result = mine(pa.table({"store": [1, 1], "items": [[7], [7]]}), by="store", min_count=2)
    assert result.verify(pa.table({"store": ["1", "1"], "items": [["7"], ["7"]]})).exact
    problems = result.verify(pa.table({"store": list("1122"), "items": [["7"]] * 4})).problems
    assert problems.to_pylist() == [
        {"problem": "missed", "store": "2", "items": ["7"], "saved_count": None, "count": 2}
    ]


@given(st.data(), strategies.baskets, strategies.baskets)
def test_score_counts_same_itemsets_in_other_baskets(data, baskets, other_baskets):
    result = mine(baskets, **data.draw(strategies.constraints(baskets)))
    assert get_itemset_counts(result.score(other_baskets).itemsets) == {
        items: oracle.count_baskets(other_baskets, items) for items in get_itemset_counts(result.itemsets)
    }


@pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
def test_scored_result_describes_and_rereads_scored_rows():
    sales = build_long_table(parse_baskets("pq pq p"), quarter=[3, 4, 4])
    result = mine(sales, basket="basket", item="item", where="quarter = 3", min_count=1)

    scored = result.score(sales, where="quarter = 4")

    assert get_itemset_counts(scored.itemsets) == parse_itemsets("p:2 q:1 pq:1")
    assert "quarter = 4" in scored.summary
    assert scored.baskets(["p"], sales)["basket"].to_pylist() == [1, 2]
    assert scored.score(sales, where=None).report.baskets == 3
    with pytest.raises(InputError, match="quarter = 5"):
        result.score(sales, where="quarter = 5")


def test_baskets_lists_ids_or_row_numbers():
    table = build_long_table(parse_baskets("pq p qp r"))
    result = mine(table, min_count=1)
    assert result.baskets(["p", "q"], table).to_pydict() == {"basket": [0, 2]}
    assert result.baskets("r", parse_baskets("pq r"))["basket"].to_pylist() == [2]


@pytest.mark.parametrize("method", ["score", "verify"])
def test_result_resources_apply_unless_overridden(method):
    statements, other_statements = [], []
    result = mine(parse_baskets("pq"), min_count=1, trace=statements.append)
    statements.clear()

    getattr(result, method)(parse_baskets("pq"), trace=other_statements.append)
    assert other_statements and not statements
    getattr(result, method)(parse_baskets("pq"))
    assert len(statements) == len(other_statements)


def test_scored_result_cannot_be_verified():
    scored = mine(parse_baskets("pq"), min_count=1).score(parse_baskets("p"))
    with pytest.raises(OptionError, match="score"):
        scored.verify([["p"]])


@pytest.mark.parametrize("method", ["score", "verify", "verify_sql"])
def test_result_mined_with_only_is_refused(method):
    result = mine(parse_baskets("pq"), min_count=1, only="closed")
    with pytest.raises(OptionError, match=f"`{method}`.*only='closed'"):
        getattr(result, method)("sales")


@pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
def test_score_matches_floats_and_recomputes_values():
    sales = pa.table({"order": [1, 1, 2], "sku": [7, 8, 7], "revenue": [1.0, 2.0, 3.0]})
    result = mine(sales, basket="order", item="sku", value="revenue", min_count=1)
    other_sales = pa.table({"order": [1, 1, 2, 2], "sku": [6.0, 8.0, 8.0, None], "revenue": [1, 10, 30, 1]})

    scored = result.score(other_sales)

    assert get_itemset_counts(scored.itemsets) == {(7,): 0, (8,): 2, (7, 8): 0}
    assert scored.item_values.to_pylist() == [{"item": 8, "total_value": 40, "mean_value": 20}]
    assert result.verify(sales.drop_columns("revenue"), value=None).exact


def test_verify_compares_the_values_of_rules():
    sales = pa.table({"id": [1, 1, 2, 2, 3], "sku": list("pqpqr"), "paid": [0.1, 2, 0.2, 2, 9]})
    result = mine(sales, basket="id", item="sku", value="paid", min_count=2)
    assert result.verify(sales.take([4, 3, 2, 1, 0])).exact

    repriced = sales.set_column(2, "paid", [[0.1, 2, 0.2, 3, 1]])
    verification = result.verify(repriced)
    assert not verification.exact
    assert verification.revalued.to_pylist() == [{"items": ["q"], "saved_value": 4, "value": 5}]
    assert sorted(verification.rematched["items"].to_pylist()) == [["p", "q"], ["q"]]
    assert verification.problems["problem"].to_pylist() == ["value", "matches", "matches"]
    assert result.verify(repriced, value=None).exact
    with pytest.raises(OptionError, match="value=None"):
        result.verify(parse_baskets("pq*2 r"))


def test_wildcard_covers_values_that_are_new_in_source():
    options = {"layout": "categorical", "min_count": 2, "include": "size=*"}
    result = mine(pa.table({"size": list("SSLM")}), **options)
    source = pa.table({"size": ["S", "S", "XL", "XL"]})
    assert get_itemset_counts(result.verify(source).missed) == {("size=XL",): 2}
    assert len(result.baskets(["size=*"], source)) == 4


@pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
def test_verify_applies_saved_hierarchy_to_new_products():
    products = pa.table({"item": list("pqrz"), "kind": list("xxyw")})
    result = mine(parse_baskets("p q r r"), min_count=2, hierarchy=products)
    assert result.verify(parse_baskets("q p r r")).exact
    missed = result.verify(parse_baskets("pz qz r r")).missed
    assert sorted(get_itemset_counts(missed)) == [("kind=w",), ("kind=w", "kind=x"), ("kind=x", "z"), ("z",)]


SEGMENTS_AS_TEXT = [
    ("TRUE", True),
    ("7.0", 7),
    ("2026-01-01", datetime.datetime(2026, 1, 1)),
    ("2026-01-01 00:00:00", datetime.date(2026, 1, 1)),
    ("2026-01-01T09:30:00", datetime.datetime(2026, 1, 1, 9, 30)),
]


@pytest.mark.parametrize(("text", "value"), SEGMENTS_AS_TEXT)
def test_segment_matches_its_text(text, value):
    tables = [build_store_table([(store, ["a"])]) for store in (text, value)]
    for mined, scored in (tables, reversed(tables)):
        assert mine(mined, by="store", min_count=1).score(scored).itemsets["count"].to_pylist() == [1]


@pytest.mark.parametrize(("value", "expected"), [(None, None), ("", None), ("price", [3])])
def test_score_overrides_the_value_column(value, expected):
    result = mine(
        pa.table({"id": [1], "sku": ["a"], "paid": [2]}), basket="id", item="sku", value="paid", top_k=1
    )
    values = result.score(pa.table({"id": [1], "sku": ["a"], "price": [3]}), value=value).item_values
    assert (values and values["total_value"].to_pylist()) == expected


@pytest.mark.parametrize("convert", [list, iter, lambda batches: pa.table(batches[0]).to_reader()])
def test_frames_are_read_with_mined_options(convert):
    batches = build_long_table(parse_baskets("pq p q"), quantity=[1, 1, 0]).to_batches()
    result = mine(convert(batches), basket="basket", item="item", where="quantity > 0", min_count=1)
    assert get_itemset_counts(result.score(convert(batches)).itemsets) == parse_itemsets("p:2 q:1 pq:1")
    assert result.verify(convert(batches)).exact


@pytest.mark.parametrize("convert", [list, iter])
@pytest.mark.parametrize(
    "options",
    [{"null_values": "NA"}, {"where": "len(items) > 1"}, {"layout": "lines", "item_separator": ";"}],
)
def test_list_of_baskets_is_read_with_mined_options(convert, options):
    baskets = [["tea", "NA"], ["jam;tea"]]
    assert mine(baskets, min_count=1, **options).verify(convert(baskets)).exact


def test_list_of_baskets_is_read_without_options_of_table():
    sales = build_long_table([["p", "NA"], ["q"]], quantity=[1, 0])
    with pytest.warns(ToivonenWarning, match="no item"):
        result = mine(
            sales, basket="basket", item="item", where="quantity > 0", null_values="NA", min_count=1
        )
    assert result.verify([["p", "NA"]]).exact


@pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
@pytest.mark.parametrize(
    ("name", "columns"),
    [("where", {"price": [1]}), ("where", {"price": [1], "n": [0]}), ("value", {"n": [1]})],
)
def test_error_names_inherited_option_and_how_to_unset_it(name, columns):
    options = {"where": "n > 0", "value": "price"}
    result = mine(
        build_long_table([["p"]], n=[1], price=[1]), basket="basket", item="item", top_k=1, **options
    )
    source = build_long_table([["p"]], **columns)

    with pytest.raises(ToivonenError, match=f"inherited from the result.* {name}=None") as error:
        result.score(source)
    assert name in error.value.parameters
    with pytest.raises(ToivonenError) as error:
        result.score(source, **{name: options[name]})
    assert "inherited" not in str(error.value)
    assert len(result.score(source, **{name: None})) == len(result.score(source, **{name: ""})) == 1
