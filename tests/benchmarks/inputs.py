"""Seeded basket files, each generated once into the cache directory."""

import os
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CACHE_DIRECTORY = Path(os.environ.get("RACE_CACHE", Path(tempfile.gettempdir()) / "toivonen-race"))
BASKETS_PER_BATCH = 500_000
LONG_LAYOUT = {"basket": "basket", "item": "item"}


class MissingRequirementError(Exception):
    """A row needs a file or a program that the project does not ship."""


def get_reference_file(name):
    path = Path(os.environ.get("TOIVONEN_REFERENCE_DATA", "."), name)
    if not path.exists():
        raise MissingRequirementError(f"{name} is not in TOIVONEN_REFERENCE_DATA")
    return path


def generate_input(name, seed):
    """Return the path of `name`: either "DATASET/VARIANT", generated from `seed`, or a reference file."""
    dataset, _, variant = name.partition("/")
    if not variant:
        return get_reference_file(name)
    directory = CACHE_DIRECTORY / f"{dataset}-{seed}"
    base_path = _ensure_file(directory / "base.parquet", partial(_write_batches, DATASETS[dataset](seed)))
    return _ensure_file(directory / variant, partial(_write_variant, base_path, VARIANTS[variant]))


# Each generator yields batches of rows, as arrays of basket ids and item ids.


def generate_quest_rows(
    seed, *, basket_count, mean_length, pattern_length, item_count, pattern_count, skew=0.0, noise=0.0
):
    """Yield baskets made of overlapping, partly dropped patterns, after the IBM Quest generator.

    `skew` is the Zipf exponent of item frequencies. `noise` is the fraction of items that belong to no
    pattern, and also makes the distribution of basket lengths long-tailed.
    """
    rng = np.random.default_rng(seed)
    item_cdf = _compute_cdf(1 / (np.arange(item_count) + 8.0) ** skew)
    patterns = [np.array([], int)]
    for _ in range(pattern_count):
        size = max(1, rng.poisson(pattern_length))
        reused_count = min(len(patterns[-1]), round(size * min(1, rng.exponential(0.5))))
        new_items = np.searchsorted(item_cdf, rng.random(size - reused_count))
        patterns.append(np.unique(np.r_[rng.permutation(patterns[-1])[:reused_count], new_items]))
    sizes = np.array([len(pattern) for pattern in patterns[1:]])
    starts, pattern_items = np.cumsum(sizes) - sizes, np.concatenate(patterns)
    weights = rng.exponential(1, pattern_count)
    keep_probabilities = np.clip(rng.normal(0.8, 0.1, pattern_count), 0.3, 1)
    mean_pattern_count = mean_length * (1 - noise) / np.average(sizes * keep_probabilities, weights=weights)
    item_ids = rng.permutation(item_count)

    for basket_ids in _iter_basket_ids(basket_count):
        scales = rng.gamma(1.8, 1 / 1.8, len(basket_ids))
        if noise:
            pattern_counts = rng.poisson(mean_pattern_count * scales)
        else:
            pattern_counts = 1 + rng.poisson(mean_pattern_count - 1, len(basket_ids))
        sampled_patterns = np.searchsorted(_compute_cdf(weights), rng.random(pattern_counts.sum()))
        lengths = sizes[sampled_patterns]
        row_patterns, offsets = np.repeat(sampled_patterns, lengths), _compute_offsets(lengths)
        is_kept = (rng.random(len(offsets)) < keep_probabilities[row_patterns]) | (offsets == 0)
        baskets = np.repeat(np.repeat(basket_ids, pattern_counts), lengths)[is_kept]
        items = pattern_items[starts[row_patterns] + offsets][is_kept]
        if noise:
            noise_baskets = np.repeat(basket_ids, 1 + rng.poisson((mean_length * noise - 1) * scales))
            baskets = np.r_[baskets, noise_baskets]
            items = np.r_[items, np.searchsorted(item_cdf, rng.random(len(noise_baskets)))]
        keys = np.sort(baskets * item_count + item_ids[items])
        keys = keys[np.r_[True, np.diff(keys) != 0]]
        yield keys // item_count, keys % item_count


def generate_census_rows(seed, *, basket_count, column_count, class_count):
    """Yield dense baskets: one value of each categorical column, correlated through a latent class."""
    rng = np.random.default_rng(seed)
    cardinalities = rng.integers(2, 12, column_count)
    column_cdfs = [
        np.cumsum(rng.dirichlet(rng.dirichlet(np.full(cardinality, 0.5)) * 4 + 0.02, class_count), axis=1)
        for cardinality in cardinalities
    ]
    for basket_ids in _iter_basket_ids(basket_count):
        classes = rng.integers(0, class_count, len(basket_ids))
        values = [(rng.random((len(basket_ids), 1)) > cdf[classes][:, :-1]).sum(1) for cdf in column_cdfs]
        items = np.stack(values, 1) + np.cumsum(cardinalities) - cardinalities
        yield np.repeat(basket_ids, column_count), items.ravel()


def generate_replicated_rows(seed, *, file_name, separator, basket_count, keep_probability=0.8):
    """Yield the baskets of a reference file repeatedly, each copy without a random part of its items."""
    rng = np.random.default_rng(seed)
    lines = get_reference_file(file_name).read_text().splitlines()
    originals = pa.array([[item.strip() for item in line.split(separator)] for line in lines])
    starts, item_ids = originals.offsets.to_numpy(), originals.values.dictionary_encode().indices.to_numpy()
    for basket_ids in _iter_basket_ids(basket_count):
        line_indexes = basket_ids % len(lines)
        lengths = np.diff(starts)[line_indexes]
        offsets = _compute_offsets(lengths)
        # One random item always stays, because the long layout cannot represent an empty basket.
        is_kept = offsets == np.repeat(rng.integers(lengths), lengths)
        is_kept |= rng.random(len(offsets)) < keep_probability
        items = item_ids[np.repeat(starts[line_indexes], lengths) + offsets]
        yield np.repeat(basket_ids, lengths)[is_kept], items[is_kept]


def generate_zipf_rows(seed, *, basket_count, mean_length, item_count, skew):
    """Yield baskets of independent items."""
    rng = np.random.default_rng(seed)
    item_cdf = _compute_cdf(1 / np.arange(1, item_count + 1) ** skew)
    for basket_ids in _iter_basket_ids(basket_count):
        baskets = np.repeat(basket_ids, rng.poisson(mean_length, len(basket_ids)))
        yield baskets, np.searchsorted(item_cdf, rng.random(len(baskets)))


def _iter_basket_ids(basket_count):
    for start in range(0, basket_count, BASKETS_PER_BATCH):
        yield np.arange(start, min(start + BASKETS_PER_BATCH, basket_count))


def _compute_cdf(weights):
    totals = np.cumsum(weights)
    return totals / totals[-1]


def _compute_offsets(lengths):
    """Return the index of each element within its list, for consecutive lists of these `lengths`."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


_QUEST = partial(generate_quest_rows, mean_length=10, pattern_length=4, item_count=1000, pattern_count=2000)
_SHOP = partial(_QUEST, pattern_length=3, item_count=50_000, pattern_count=20_000, skew=1.0, noise=0.6)
_LONG_QUEST = partial(_QUEST, mean_length=100, item_count=5000, pattern_count=5000)
_CENSUS = partial(generate_census_rows, column_count=20, class_count=12)
_REPLICATED = partial(generate_replicated_rows, basket_count=2_400_000)
DATASETS = {
    "quest": partial(_QUEST, basket_count=5_000_000),
    "quest10k": partial(_QUEST, basket_count=10_000),
    "quest1m": partial(_QUEST, basket_count=1_000_000),
    "quest2m": partial(_QUEST, basket_count=2_000_000),
    "thirty": partial(_QUEST, basket_count=500_000, mean_length=30),
    "hundred": partial(_LONG_QUEST, basket_count=200_000),
    "hundred100k": partial(_LONG_QUEST, basket_count=100_000),
    "shop": partial(_SHOP, basket_count=3_000_000),
    "shop200k": partial(_SHOP, basket_count=200_000),
    "catalogue": partial(_SHOP, basket_count=2_000_000, item_count=1_500_000, skew=0.9),
    "census": partial(_CENSUS, basket_count=2_000_000),
    "census200k": partial(_CENSUS, basket_count=200_000),
    "groceries": partial(_REPLICATED, file_name="groceries.csv", separator=","),
    "retail": partial(_REPLICATED, file_name="retail.dat", separator=None),
    "zipf": partial(generate_zipf_rows, basket_count=300_000, mean_length=14, item_count=20_000, skew=0.8),
}

_NAMED = "SELECT basket, 'product ' || item AS item FROM base"
_TEN_COPIES = " UNION ALL ".join(
    f"SELECT basket + {index * 10**7} AS basket, item FROM base" for index in range(10)
)
# The query that derives each file from the rows of its dataset.
VARIANTS = {
    "long.parquet": "FROM base",
    "named.parquet": _NAMED,
    "named.csv": _NAMED,
    "shuffled.parquet": f"""SELECT 'order-' || basket AS basket, item FROM ({_NAMED})
        ORDER BY hash(basket, item)""",
    "lists.parquet": f"SELECT list(item) AS items FROM ({_NAMED}) GROUP BY basket",
    "by-item.parquet": "FROM base ORDER BY item",
    "huge.parquet": """FROM base UNION ALL SELECT 2000000 + copy, item
        FROM range(5) AS copies(copy), (SELECT DISTINCT item FROM base)""",
    "identical.parquet": """SELECT range AS basket, item FROM range(2000000)
        JOIN base ON base.basket = range * range % 1999 % 500 ORDER BY 1""",
    "sales.parquet": """SELECT *, (hash(basket) % 100)::INTEGER AS store, basket % 2 AS period,
        (1 + item % 50 + hash(basket, item) % 100 / 100)::DOUBLE AS revenue FROM base""",
    "x10.parquet": _TEN_COPIES,
    "shuffled-x10.parquet": f"""SELECT 'order-' || basket AS basket, 'product ' || item AS item
        FROM (FROM ({_TEN_COPIES}) ORDER BY hash(basket, item))""",
    "segments-x10.parquet": f"SELECT *, basket // {10**7} AS store FROM ({_TEN_COPIES})",
}


def _ensure_file(path, write_file):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f"partial-{path.name}")
        write_file(temporary_path)
        temporary_path.rename(path)
    return path


def _write_batches(batches, path):
    schema = pa.schema({"basket": pa.int64(), "item": pa.int32()})
    with pq.ParquetWriter(path, schema) as writer:
        for columns in batches:
            writer.write_table(pa.table(list(columns), schema=schema))


def _write_variant(base_path, query, path):
    with duckdb.connect(config={"temp_directory": str(path.with_name("spill"))}) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.read_parquet(str(base_path)).create_view("base")
        connection.execute(f"COPY ({query}) TO ?", [str(path)]).fetchall()
