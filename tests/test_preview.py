import numpy as np
import pyarrow as pa
import pytest
from oracle import get_itemset_counts, parse_baskets

from toivonen_sql import OptionError, Result, mine, preview

BASKET_COUNT = 200_000


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(1)
    items = (150 * rng.random(5 * BASKET_COUNT) ** 2).astype(int)
    return pa.table({"basket": np.arange(len(items)) // 5, "item": items})


def get_itemset_counts_by_support(estimate):
    return dict(zip(*estimate.supports.to_pydict().values(), strict=True))


def test_intervals_have_their_nominal_coverage(sales):
    counts = get_itemset_counts(mine(sales, min_support=0.002).itemsets)
    rows = [*preview(sales, min_support=0.005, seed=seed).itemsets.to_pylist() for seed in range(10)]
    is_covered = [row["low"] <= counts[tuple(row["items"])] / BASKET_COUNT <= row["high"] for row in rows]
    assert len(rows) > 2000
    assert 0.95 <= np.mean(is_covered) <= 0.99


def test_support_grid_estimates_the_itemset_counts(sales):
    estimate = preview(sales)
    assert estimate.itemsets is None
    assert estimate.sample_baskets == 20_000
    assert estimate.estimated_baskets == pytest.approx(BASKET_COUNT, rel=0.05)
    supports = mine(sales, min_support=0.002).itemsets["support"].to_numpy()
    for support in (0.05, 0.01, 0.002):
        expected_count = np.sum(supports >= support)
        assert get_itemset_counts_by_support(estimate)[support] == pytest.approx(expected_count, rel=0.15)


def test_row_order_does_not_change_the_sample(sales):
    expected = preview(sales, min_support=0.01).itemsets
    assert preview(sales.sort_by("item"), min_support=0.01).itemsets == expected


@pytest.mark.parametrize(
    ("min_support", "expected_count"), [(5 / 7, 3), (0.7142857142857144, 0), (1e-300, 4), (5e-324, 4)]
)
def test_full_sample_follows_the_threshold_rule(min_support, expected_count):
    estimate = preview(parse_baskets("pq*5 r*2"), min_support=min_support)
    assert len(estimate.itemsets) == expected_count
    assert get_itemset_counts_by_support(estimate)[min_support] == expected_count


def test_support_below_one_sampled_basket_is_refused():
    table = pa.table({"basket": np.arange(600_000), "item": np.zeros(600_000, int)})
    with pytest.raises(OptionError, match=r"`min_support` \(1e-06\).*500,000 sampled baskets"):
        preview(table, min_support=1e-6)


def test_preview_is_marked_as_an_estimate():
    estimate = preview(parse_baskets("pq*3 r"), min_support=0.5)
    assert not isinstance(estimate, Result)
    assert "count" not in estimate.itemsets.column_names
    assert "ESTIMATE" in repr(estimate)
    assert "ESTIMATE" in estimate._repr_html_()


def test_support_grid_states_the_min_count_that_small_segments_need():
    table = pa.table({"store": [1] + [2] * 200, "items": [list(range(40))] + [[1, 2]] * 100 + [[3]] * 100})
    estimate = preview(table, by="store")
    assert f"min_count={estimate.min_count}" in estimate.summary
    supports = mine(table, by="store", min_count=estimate.min_count).itemsets["support"].to_numpy()
    counts = get_itemset_counts_by_support(estimate)
    assert len(counts) > 1
    assert counts == {support: np.sum(supports >= support) for support in counts}


def test_support_grid_ends_above_an_explosion():
    estimate = preview([list(range(index % 7, 40)) for index in range(70)] + [[99]] * 30)
    assert get_itemset_counts_by_support(estimate) == {0.8: 0}
