"""Every counting path against the oracle. Lowered size constants let small inputs reach them."""

from collections import Counter
from itertools import combinations

import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from oracle import generate_baskets, get_itemset_counts

from toivonen_sql import ExplosionError, mine
from toivonen_sql.baskets import basket_table, store
from toivonen_sql.counting import bitmaps, candidate_join, counter, lookup_table, pair_keys, pairs, projection
from toivonen_sql.counting.cost_model import CostModel
from toivonen_sql.database import session
from toivonen_sql.mining import levelwise

SMALL_SIZES = [
    (store, "_OCCURRENCES_PER_BATCH", 2500),
    (counter, "_MIN_BLOCK_BYTES", 1),
    (counter, "_BLOCK_BYTES_PER_COUNTER", 0),
    (counter, "_MAX_RANKED_BATCH_BYTES", 5000),
    (pair_keys, "_MAX_GROUPS_PER_RANGE", 500),
    (pair_keys, "_MIN_PAIRS_PER_RANGE", 4000),
    (pair_keys, "_MAX_FLAT_PAIRS_PER_ITEM", 0),
    (projection, "_RANKS_PER_STEP", 500),
    (candidate_join, "_CANDIDATES_PER_STATEMENT", 700),
    (bitmaps, "_BASKETS_PER_STEP", 500),
    (store, "_CHUNK_ROWS", 1),
    (levelwise, "_CANDIDATES_PER_SCAN", 2000),
    (lookup_table, "_MAX_DENSE_KEY_COUNT", 0),
]
# These repeat items, and some are empty.
BASKETS = [*generate_baskets(2, 700, 40, 10), [], []]


def force_projection(monkeypatch, is_by_item):
    monkeypatch.setattr(CostModel, "should_use_bitmaps_for_pairs", lambda _: not is_by_item)
    monkeypatch.setattr(
        CostModel, "estimate_cost", lambda _, option, *__, **___: option.is_by_item != is_by_item
    )


def assert_matches_oracle(baskets, segment_count, **options):
    """Return the SQL statements that were run."""
    statements = []
    table = pa.table({"store": [index % segment_count for index in range(len(baskets))], "items": baskets})
    itemsets = mine(table, by="store", sample_fraction=0.9, trace=statements.append, **options).itemsets
    for segment in range(segment_count):
        actual = get_itemset_counts(itemsets.filter(pa.compute.field("store") == segment))
        assert actual == oracle.mine(baskets[segment::segment_count], **options)
    return "\n".join(statements)


@pytest.mark.parametrize("segment_count", [1, 3])
@pytest.mark.parametrize("is_by_item", [True, False], ids=["by item", "by segment"])
@pytest.mark.parametrize("sizes", [[], SMALL_SIZES], ids=["one block", "many blocks"])
def test_each_projection_counts_exactly(monkeypatch, sizes, is_by_item, segment_count):
    force_projection(monkeypatch, is_by_item)
    for module, name, value in sizes:
        monkeypatch.setattr(module, name, value)

    sql = assert_matches_oracle(BASKETS, segment_count, min_support=0.03)

    assert "FROM basket_bitmaps JOIN candidates" in sql
    assert ("FROM pair_occurrences" in sql) == is_by_item
    assert ("FROM partial_pair_counts" in sql) == bool(is_by_item and sizes)


@pytest.mark.parametrize("is_by_item", [True, False], ids=["by item", "by segment"])
def test_full_words_and_many_rows_per_prefix(monkeypatch, is_by_item):
    force_projection(monkeypatch, is_by_item)
    assert "word_7" in assert_matches_oracle([[1, 2, 3, 4]] * 3000 + [[1, 2, 3]] * 77, 1, min_count=5)


def test_items_alone_are_summed_over_blocks(monkeypatch):
    for module, name, value in SMALL_SIZES:
        monkeypatch.setattr(module, name, value)
    assert "FROM partial_pair_counts" in assert_matches_oracle(BASKETS, 2, min_count=90, max_length=1)


@pytest.mark.parametrize("min_count", [1, 2], ids=["in one block", "in the sum"])
def test_too_many_pairs_are_refused_across_blocks(monkeypatch, min_count):
    for module, name, value in [
        *SMALL_SIZES[:3],
        (store, "_CHUNK_ROWS", 1),
        (store, "_OCCURRENCES_PER_BATCH", 1500),
    ]:
        monkeypatch.setattr(module, name, value)
    force_projection(monkeypatch, is_by_item=True)
    with pytest.raises(ExplosionError, match="More than 1,000,000 candidate"):
        mine([list(range(1500))] * 2, min_count=min_count, max_length=2, max_itemsets=10)


def test_more_ranks_than_16_bits_hold():
    baskets = [[item, item + 1, item + 2] for item in range(0, 70_002, 3)] * 2
    counts = get_itemset_counts(mine(baskets, min_count=2, min_length=3).itemsets)
    assert counts == dict.fromkeys(map(tuple, baskets), 2)


def test_a_prefix_with_more_than_255_extension_items():
    pairs = [[item, item + 1] for item in range(0, 300, 2)]
    baskets = [[999, *pair] for pair in pairs] * 2 + pairs * 310
    assert get_itemset_counts(mine(baskets, min_count=2).itemsets) == oracle.find_frequent_itemsets(
        baskets, 2
    )


def test_baskets_that_exceed_the_memory_limit_are_stored_in_a_file(monkeypatch):
    monkeypatch.setattr(basket_table, "_MAX_IN_MEMORY_BYTES", 0)
    sql = assert_matches_oracle(BASKETS, 3, min_support=0.05, include=[1, 2])
    assert "on_disk.baskets AS" in sql


def test_the_default_memory_limit_grows_for_a_statement_that_needs_it(monkeypatch):
    monkeypatch.setattr(session, "_BASKET_SESSION_BYTES_PER_THREAD", 1 << 19)
    assert assert_matches_oracle(BASKETS, 1, min_support=0.05).count("SET memory_limit") > 1


def test_batches_have_equally_many_occurrences_whatever_the_order_of_baskets(monkeypatch):
    monkeypatch.setattr(store, "_OCCURRENCES_PER_BATCH", 20_000)
    sizes, project = [], pairs.project_on_items
    monkeypatch.setattr(
        pairs,
        "project_on_items",
        lambda rows, **options: sizes.append(len(rows.ranks)) or project(rows, **options),
    )
    mine([[0]] * 5000 + [list(range(50))] * 2000, min_count=1, max_length=1)
    assert sum(sizes) == 105_000
    assert max(sizes) < 25_000


@pytest.mark.parametrize("is_by_item", [True, False], ids=["by item", "by segment"])
def test_verification_reads_each_batch_once(monkeypatch, is_by_item):
    force_projection(monkeypatch, is_by_item)
    for module, name, value in [*SMALL_SIZES, (counter, "_MAX_RANKED_BATCH_BYTES", 0)]:
        monkeypatch.setattr(module, name, value)
    statements = []
    result = mine(BASKETS, min_support=0.05, sample_fraction=0.9, trace=statements.append)
    reads = [sql for sql in statements if "\nFROM baskets\nWHERE rowid" in sql]
    assert (result.report.verify_passes, len(reads)) == (1, len(set(reads)))
    assert len(reads) > 1
    assert max(result.itemsets["length"].to_pylist()) > 3


@pytest.mark.parametrize("key_type", ["uint16", "uint32"])
def test_ranges_with_short_and_with_bounded_keys(monkeypatch, key_type):
    force_projection(monkeypatch, is_by_item=True)
    monkeypatch.setattr(pair_keys, "_MIN_PAIRS_PER_RANGE", 10**9 if key_type == "uint32" else 10**4)
    baskets, statements = [list(range(start, 300, 1 + start % 3)) for start in range(20)], []
    expected = Counter([*combinations(basket, length) for basket in baskets for length in (1, 2)])
    result = mine(baskets, min_count=1, max_length=2, trace=statements.append)
    assert get_itemset_counts(result.itemsets) == expected
    sql = "".join(statements)
    assert ("::UINTEGER AS bounded_key" in sql) == (key_type == "uint32")


@given(
    baskets=strategies.baskets,
    min_count=st.integers(1, 4),
    is_by_item=st.booleans(),
    seed=st.integers(0, 99),
    fraction=st.sampled_from([0.3, 1]),
)
def test_every_path_is_exact_when_the_sample_misses(baskets, min_count, is_by_item, seed, fraction):
    with pytest.MonkeyPatch.context() as monkeypatch:
        force_projection(monkeypatch, is_by_item)
        for module, name, value in [*SMALL_SIZES, (store, "_OCCURRENCES_PER_BATCH", 60)]:
            monkeypatch.setattr(module, name, value)
        result = mine(baskets, min_count=min_count, sample_fraction=fraction, lowering=1, seed=seed)
    assert get_itemset_counts(result.itemsets) == oracle.find_frequent_itemsets(baskets, min_count)
