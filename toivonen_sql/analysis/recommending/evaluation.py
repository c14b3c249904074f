"""Measures how well recommendations predict a hidden product of each basket."""

import operator
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.options import RecommendationOptions, RuleOptions
from toivonen_sql.analysis.comparison_dataset import ComparisonDataset, open_comparison_dataset
from toivonen_sql.analysis.recommending.batch_recommender import BatchRecommender
from toivonen_sql.analysis.recommending.mined_baskets import has_mined_baskets
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, format_count
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.options import validate_integer
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array

# The number of baskets by the rank of their first hit. None is for those with recommendations but no hit.
type HitCounts = Counter[int | None]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How often the recommendations for a basket contain the product that was hidden from it."""

    n: int = field(doc="The number of recommendations for each basket.")
    basket_count: int = field(
        doc="The number of baskets with two or more products. Each rate is a fraction of these."
    )
    hit_rate: float = field(
        doc="The fraction of baskets whose recommendations contain the hidden product or its ancestor."
    )
    mean_reciprocal_rank: float = field(
        doc="The mean of 1 / rank of the hit, where a basket without one counts as 0."
    )
    coverage: float = field(doc="The fraction of baskets that get at least one recommendation.")
    baseline_hit_rate: float = field(doc="The hit rate of the n most frequent items that each basket lacks.")

    def __repr__(self) -> str:
        return (
            f"Hit rate {self.hit_rate:.1%} in the top {self.n}, against {self.baseline_hit_rate:.1%} for the "
            f"most frequent items, in {format_count(self.basket_count, 'basket')}. "
            f"Mean reciprocal rank {self.mean_reciprocal_rank:.3f}, coverage {self.coverage:.1%}."
        )


def evaluate_recommendations(
    data: ResultData,
    source: Any,
    source_options: Mapping[str, Any],
    options: RecommendationOptions,
    rule_options: RuleOptions,
    seed: int | None,
) -> Evaluation:
    validate_integer("seed", seed, minimum=0)
    data.require_all_itemsets("recommend")
    basket_count = 0
    hit_counts: HitCounts = Counter()
    baseline_hit_counts: HitCounts = Counter()
    with open_comparison_dataset(data, source, source_options) as comparison:
        session = comparison.session
        _reject_mined_baskets(comparison, source_options)
        recommender = BatchRecommender(comparison, options, rule_options)
        _create_product_items(comparison, recommender.item_ids)
        for keys, baskets in recommender.iter_batches():
            batch = baskets.append_column("basket_key", keys.to_struct_array())
            holdout = session.fetch_table(
                "recommendations/holdout_baskets", batch=batch, seed=operator.index(seed or 0)
            )
            basket_count += len(holdout)
            recommender.match_baskets(holdout)
            hit_counts += _count_hits(session, holdout, recommender, recommender.tables.rules)
            baseline_hit_counts += _count_hits(
                session, holdout, recommender, recommender.tables.popular_rules
            )
    if not basket_count:
        raise InputError("No basket of `source` has two or more items, so none can have an item hidden.")
    hits = sorted((rank, count) for rank, count in hit_counts.items() if rank)
    return Evaluation(
        n=options.n,
        basket_count=basket_count,
        hit_rate=sum(count for _, count in hits) / basket_count,
        mean_reciprocal_rank=sum(count / rank for rank, count in hits) / basket_count,
        coverage=hit_counts.total() / basket_count,
        baseline_hit_rate=(baseline_hit_counts.total() - baseline_hit_counts[None]) / basket_count,
    )


def _reject_mined_baskets(comparison: ComparisonDataset, source_options: Mapping[str, Any]) -> None:
    if not has_mined_baskets(comparison):
        return
    message = "The source has the baskets that were mined, on which the hit rate would be overestimated."
    if "where" not in source_options and (where := comparison.dataset.metadata.input_options.where):
        raise InputError(
            f"{message} It inherited `where` ({where}) from the result. "
            "Pass a `where` that selects other baskets.",
            "where",
        )
    raise InputError(f"{message} Mine one part of the data, and evaluate on another.")


def _create_product_items(comparison: ComparisonDataset, item_ids: pa.Int32Array) -> None:
    session = comparison.session
    products = build_integer_array(comparison.dictionary.find_product_items(session))
    session.create_table(
        "product_items",
        "recommendations/product_items",
        ancestors=comparison.dictionary.fetch_ancestors(session),
        item_mapping=add_row_index(pa.table({"item": item_ids}), "source_item"),
        products=pa.table({"product": products.cast(pa.int32())}),
    )


def _count_hits(session: Session, baskets: pa.Table, recommender: BatchRecommender, rules: str) -> HitCounts:
    best = recommender.create_best_recommendations(rules)
    return Counter(
        dict(session.fetch_rows("recommendations/hit_counts", baskets=baskets, recommendations=best))
    )
