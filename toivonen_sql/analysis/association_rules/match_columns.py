"""Adds the columns of the options `customer` and `value` to a table of rules."""

from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER, Session
from toivonen_sql.mining.result_data import ResultData


def list_match_columns(data: ResultData) -> list[str]:
    """Return the columns that the rules of `data` get. Saved formats 1 and 2 have no matched values."""
    is_present = {
        "customer_count": "customer_count" in data.itemsets.column_names,
        "consequent_value": data.dictionary.item_values is not None,
        "matched_value": "matched_values" in data.itemsets.column_names,
    }
    return [name for name in is_present if is_present[name]]


def add_rule_match_columns(session: Session, rules: str, data: ResultData) -> None:
    """Add the columns of `list_match_columns` to the table `rules`."""
    columns = list_match_columns(data)
    if "consequent_value" in columns:
        session.create_table(
            rules,
            "rules/valued_rules",
            rules=rules,
            itemsets=RULE_ITEMSETS,
            item_values=data.dictionary.item_values,
            overlapping_items=data.dictionary.fetch_overlapping_items(session),
        )
    has_customers, has_matched_values = "customer_count" in columns, "matched_value" in columns
    if has_customers or has_matched_values:
        with session.override_settings(**WRITTEN_JOIN_ORDER):
            session.create_table(
                rules,
                "rules/matched_rules",
                rules=rules,
                itemsets=RULE_ITEMSETS,
                has_customers=has_customers,
                has_matched_values=has_matched_values,
            )
