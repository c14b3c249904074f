"""A brute-force miner to test against, and a compact notation for baskets and itemsets."""

import random
from collections import Counter
from itertools import combinations
from pathlib import Path

import pyarrow as pa

ROOT = Path(__file__).parent.parent
GROCERY = ROOT / "datasets" / "grocery.csv"


def parse_baskets(text):
    """'pq*2 r' is two baskets {p, q} and one basket {r}."""
    tokens = (token.partition("*") for token in text.split())
    return [list(items) for items, _, copy_count in tokens for _ in range(int(copy_count or 1))]


def parse_itemsets(text):
    """'p:2 pq:1' is two itemsets with their counts."""
    return {tuple(items): int(count) for items, count in (token.split(":") for token in text.split())}


def get_itemset_counts(table):
    counts = dict(zip(map(tuple, table["items"].to_pylist()), table["count"].to_pylist(), strict=True))
    assert len(counts) == len(table)
    return counts


def format_rules(rules):
    sides = zip(rules["antecedent"].to_pylist(), rules["consequent"].to_pylist(), strict=True)
    return sorted(f"{''.join(antecedent)}>{''.join(consequent)}" for antecedent, consequent in sides)


def build_long_table(baskets, **basket_attributes):
    rows = [(index, item) for index, basket in enumerate(baskets) for item in basket or [None]]
    columns = {name: [values[index] for index, _ in rows] for name, values in basket_attributes.items()}
    return pa.table({"basket": [row[0] for row in rows], "item": [row[1] for row in rows], **columns})


def generate_baskets(seed, basket_count, item_count, max_noise_length):
    """Each basket is one of a few planted patterns, plus random items."""
    rng, items = random.Random(seed), range(item_count)
    patterns = [rng.sample(items, rng.randint(2, min(item_count, 5))) for _ in range(max(2, item_count // 4))]
    return [
        rng.choice(patterns) + rng.sample(items, rng.randint(0, max_noise_length))
        for _ in range(basket_count)
    ]


def count_baskets(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def count_items(baskets):
    return Counter(item for basket in baskets for item in set(basket))


def find_frequent_itemsets(baskets, min_count):
    basket_indexes = {}
    for index, basket in enumerate(baskets):
        for item in basket:
            basket_indexes.setdefault(item, set()).add(index)

    def extend_itemset(itemset, cover, extension_items):
        for index, item in enumerate(extension_items):
            if len(new_cover := cover & basket_indexes[item]) >= min_count:
                yield (*itemset, item), len(new_cover)
                yield from extend_itemset((*itemset, item), new_cover, extension_items[index + 1 :])

    return dict(extend_itemset((), set(range(len(baskets))), sorted(basket_indexes)))


def mine(
    baskets,
    *,
    min_support=0,
    min_count=1,
    top_k=None,
    min_length=1,
    max_length=99,
    include=(),
    exclude=(),
    ancestor_pairs=(),
):
    passing_counts = (count for count in range(1, len(baskets) + 1) if count / len(baskets) >= min_support)
    itemsets = {
        items: count
        for items, count in find_frequent_itemsets(baskets, max(min_count, next(passing_counts, 1))).items()
        if min_length <= len(items) <= max_length
        and (not include or set(include) & set(items))
        and not set(exclude) & set(items)
        and not any(set(pair) <= set(items) for pair in ancestor_pairs)
    }
    kth_count = sorted(itemsets.values(), reverse=True)[top_k - 1] if top_k and len(itemsets) >= top_k else 0
    return {items: count for items, count in itemsets.items() if count >= kth_count}


def list_subsets(items):
    """The proper, non-empty subsets."""
    return [subset for length in range(1, len(items)) for subset in combinations(items, length)]


def find_rules(baskets, itemsets, min_confidence=0):
    """Map (antecedent, consequent) to (count, antecedent count, consequent count)."""
    rules = {}
    for items, count in itemsets.items():
        for antecedent in list_subsets(items):
            consequent = tuple(item for item in items if item not in antecedent)
            antecedent_count = count_baskets(baskets, antecedent)
            if count / antecedent_count >= min_confidence:
                rules[antecedent, consequent] = count, antecedent_count, count_baskets(baskets, consequent)
    return rules


def find_negative_border(itemsets, items):
    extensions = {tuple(sorted({*itemset, item})) for itemset in [(), *itemsets] for item in items}
    return {
        extension
        for extension in extensions - set(itemsets)
        if all(subset in itemsets for subset in combinations(extension, len(extension) - 1) if subset)
    }
