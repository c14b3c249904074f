"""The rules from which every recommendation is made. Each has one item as its consequent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.options import RuleOptions
from toivonen_sql.analysis.association_rules.rule_itemsets import ITEM_FILTERS, RULE_ITEMSETS
from toivonen_sql.analysis.association_rules.rules import create_ranked_rules, decode_rules
from toivonen_sql.baskets.item_dictionary import WILDCARD_SUFFIX
from toivonen_sql.database.session import Session
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_array,
    build_list_array,
    combine_chunks,
    split_list_array,
)


@dataclass(frozen=True)
class RecommendationTables:
    """The names of the stored tables that recommendations are made from."""

    # With `fallback`, it also has the rows of `popular_rules`.
    rules: str = "recommendation_rules"
    popular_rules: str = "popular_item_rules"
    trie: str = "antecedent_trie"


def create_recommendation_rules(
    session: Session,
    data: ResultData,
    rule_options: RuleOptions,
    fallback: str | None,
    excluded_items: Sequence[int] = (),
) -> RecommendationTables:
    data.require_all_itemsets("recommend")
    ranked_rules = create_ranked_rules(session, data, _restrict_consequents(data, rule_options))
    tables, excluded_rows = RecommendationTables(), pa.table({"item": build_integer_array(excluded_items)})
    session.create_table(
        tables.rules,
        "recommendations/recommendation_rules",
        ranked_rules=ranked_rules,
        itemsets=RULE_ITEMSETS,
        excluded_items=excluded_rows,
    )
    session.create_table(
        tables.trie, "recommendations/antecedent_trie", rules=tables.rules, itemsets=RULE_ITEMSETS
    )
    session.create_table(
        tables.popular_rules,
        "recommendations/popular_item_rules",
        itemsets=RULE_ITEMSETS,
        item_filters=ITEM_FILTERS,
        segments=data.dictionary.segment_rows,
        excluded_items=excluded_rows,
        has_customers="customer_count" in data.itemsets.column_names,
        rule_count=session.count_rows(ranked_rules),
    )
    if fallback:
        session.append_table(tables.rules, tables.popular_rules)
    session.drop_tables(ranked_rules)
    return tables


def is_wildcard(name: object) -> bool:
    """In `exclude`, an ancestor also stands for the items below it, but a wildcard only for its level."""
    return str(name).endswith(WILDCARD_SUFFIX)


def decode_recommendations(data: ResultData, rules: pa.Table) -> pa.Table:
    """Replace the item IDs, itemset indexes and segments of `rules` with their values."""
    items = data.dictionary.items["value"].take(rules["item"])
    rules = decode_rules(data, rules.set_column(rules.column_names.index("item"), "item", items))
    if rules["antecedent"].null_count:
        # A popular item's rule has the empty antecedent, which is not a stored itemset.
        antecedents = build_list_array(*split_list_array(combine_chunks(rules["antecedent"])))
        rules = rules.set_column(rules.column_names.index("antecedent"), "antecedent", antecedents)
    return rules


def _restrict_consequents(data: ResultData, options: RuleOptions) -> RuleOptions:
    """Allow one item as a consequent: a product, unless `level` or `consequent` selects the items."""
    if not (options.level or options.consequent) and (product_level := data.dictionary.level_names.get(0)):
        options = replace(options, consequent=(product_level + WILDCARD_SUFFIX,))
    return replace(options, max_consequent=1)
