"""Recommends items for every basket of a source."""

from collections.abc import Iterator, Mapping
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.comparison_dataset import ComparisonDataset, open_comparison_dataset
from toivonen_sql.analysis.offers import create_best_offers, create_offers, decode_offers
from toivonen_sql.analysis.rule_options import RecommendationOptions, RuleOptions
from toivonen_sql.baskets.segments import get_segment_ids
from toivonen_sql.database.arrow_utils import add_row_index, combine_chunks, map_list_values
from toivonen_sql.mining.result_data import ResultData

_BASKETS_PER_QUERY = 50_000


def recommend_all(
    data: ResultData,
    source: Any,
    source_options: Mapping[str, Any],
    options: RecommendationOptions,
    rule_options: RuleOptions,
) -> pa.Table:
    with open_comparison_dataset(data, source, source_options) as comparison:
        session, item_ids = comparison.session, comparison.result_item_ids
        excluded_items = data.dictionary.find_items(session, options.exclude, "exclude")
        create_offers(session, data, rule_options, options.fallback, excluded_items)
        tables = []
        for keys, baskets in iter_indexed_baskets(comparison):
            items = map_list_values(combine_chunks(baskets["items"]), item_ids)
            session.register_tables(batch=baskets.drop_columns("items").append_column("items", items))
            create_best_offers(session, "batch", "offers", options.n)
            offers = session.fetch_table("recommendations/recommendations")
            keys = comparison.rename_key_columns(keys.take(offers["basket_index"]), include_segment=False)
            offers = decode_offers(data, offers.drop_columns("basket_index"))
            tables.append(_insert_keys(offers, keys, len(data.input_options.by)))
    return pa.concat_tables(tables)


def iter_indexed_baskets(comparison: ComparisonDataset) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Yield keys, and baskets(basket_index, segment, items): segments of the result, items of the source."""
    comparison.warn_of_unknown_segments()
    for keys, batch in comparison.iter_basket_batches():
        segments = comparison.result_segment_ids.take(get_segment_ids(batch))
        baskets = pa.table({"segment": segments, "items": batch["items"]})
        for start in range(0, len(baskets), _BASKETS_PER_QUERY):
            rows = slice(start, start + _BASKETS_PER_QUERY)
            yield keys[rows], add_row_index(baskets[rows], "basket_index")


def _insert_keys(offers: pa.Table, keys: pa.Table, first_index: int) -> pa.Table:
    for index, name in enumerate(keys.column_names, first_index):
        column_name = f"basket_{name}" if name.casefold() in offers.column_names else name
        offers = offers.add_column(index, column_name, keys[name])
    return offers
