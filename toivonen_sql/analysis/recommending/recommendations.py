"""Recommends items for every basket of a source."""

from collections.abc import Mapping
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.options import RecommendationOptions, RuleOptions
from toivonen_sql.analysis.comparison_dataset import open_comparison_dataset
from toivonen_sql.analysis.recommending.batch_recommender import BatchRecommender
from toivonen_sql.analysis.recommending.recommendation_rules import decode_recommendations
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.utilities.arrow_arrays import combine_chunks, map_list_values


def recommend_all(
    data: ResultData,
    source: Any,
    source_options: Mapping[str, Any],
    options: RecommendationOptions,
    rule_options: RuleOptions,
) -> pa.Table:
    with open_comparison_dataset(data, source, source_options) as comparison:
        session, recommender = comparison.session, BatchRecommender(comparison, options, rule_options)
        rules, tables = recommender.tables.rules, []
        for keys, baskets in recommender.iter_batches():
            item_ids = map_list_values(combine_chunks(baskets["source_item_ids"]), recommender.item_ids)
            recommender.match_baskets(
                baskets.select(["basket_index", "segment"]).append_column("item_ids", item_ids)
            )
            best = recommender.create_best_recommendations(rules)
            rows = session.fetch_table("recommendations/recommendations", recommendations=best, rules=rules)
            keys = comparison.rename_key_columns(keys.take(rows["basket_index"]), include_segment=False)
            rows = decode_recommendations(data, rows.drop_columns("basket_index"))
            tables.append(_insert_keys(rows, keys, len(data.input_options.by)))
    return pa.concat_tables(tables)


def _insert_keys(rows: pa.Table, keys: pa.Table, first_index: int) -> pa.Table:
    for index, name in enumerate(keys.column_names, first_index):
        column_name = f"basket_{name}" if name.casefold() in rows.column_names else name
        rows = rows.add_column(index, column_name, keys[name])
    return rows
