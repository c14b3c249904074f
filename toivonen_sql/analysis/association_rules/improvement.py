"""Compares rules with their generalizations, for `non_redundant` and `min_improvement`.

A generalization of a rule has the same consequent and a proper subset of its antecedent.
"""

from toivonen_sql.analysis.association_rules.limits import RuleLimits
from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS
from toivonen_sql.database.session import Session

# With antecedents this short on average, comparing with all generalizations costs no more than a prefilter.
_MAX_MEAN_LENGTH_WITHOUT_PREFILTER = 3


def filter_improving_rules(session: Session, rules: str, limits: RuleLimits) -> None:
    """Filter the table `rules` by `non_redundant` and `min_improvement`, and add the column improvement."""
    if limits.options.non_redundant or (limits.options.min_improvement or 0) > 0:
        _apply_prefilter(session, rules, limits)
    session.execute_template("rules/create_best_generalizations")
    for length, table in reversed(_create_generalizations(session, rules, limits).items()):
        _insert_best_generalizations(session, table, length)
        session.drop_tables(table)
    _filter_rules(session, rules, limits)
    session.drop_tables("best_generalizations")


def _apply_prefilter(session: Session, rules: str, limits: RuleLimits) -> None:
    """Drop the rules that do not improve on an immediate generalization, as is true of most long rules."""
    for closest_only in (True, False):
        [(rule_count, item_count, _)] = session.fetch_rows(
            "rules/antecedent_lengths", itemsets=RULE_ITEMSETS, rules=rules
        )
        if item_count <= _MAX_MEAN_LENGTH_WITHOUT_PREFILTER * rule_count:
            return
        _check_comparison_count(rule_count if closest_only else item_count, limits)
        session.execute_template("rules/create_best_generalizations")
        session.create_view(
            "generalizations",
            "rules/generalizations",
            itemsets=RULE_ITEMSETS,
            rules=rules,
            closest_only=closest_only,
        )
        _insert_best_generalizations(session, "generalizations", length=None)
        _filter_rules(session, rules, limits)


def _create_generalizations(session: Session, rules: str, limits: RuleLimits) -> dict[int, str]:
    """Create a table of immediate generalizations for each antecedent length. Return them, longest first."""
    [(_, item_count, max_length)] = session.fetch_rows(
        "rules/antecedent_lengths", itemsets=RULE_ITEMSETS, rules=rules
    )
    _check_comparison_count(item_count, limits)
    tables: dict[int, str] = {}
    comparison_count = 0
    for length in range(max_length, 1, -1):
        comparison_count += length * session.create_table(
            "rules_of_length",
            "rules/rules_of_length",
            itemsets=RULE_ITEMSETS,
            rules=rules,
            length=length,
            longer_generalizations=tables.get(length + 1),
        )
        _check_comparison_count(comparison_count, limits)
        tables[length] = f"generalizations_{length}"
        session.create_table(
            tables[length],
            "rules/generalizations",
            itemsets=RULE_ITEMSETS,
            rules="rules_of_length",
            closest_only=False,
        )
    return tables


def _check_comparison_count(comparison_count: int, limits: RuleLimits) -> None:
    if comparison_count > limits.max_intermediate_rows:
        raise limits.build_error(
            f"The rules need at least {comparison_count:,} comparisons with shorter rules"
        )


def _insert_best_generalizations(session: Session, generalizations: str, length: int | None) -> None:
    session.insert_rows(
        "best_generalizations", "rules/best_generalizations", generalizations=generalizations, length=length
    )


def _filter_rules(session: Session, rules: str, limits: RuleLimits) -> None:
    session.create_table(
        rules,
        "rules/improving_rules",
        rules=rules,
        non_redundant=limits.options.non_redundant,
        min_improvement=limits.options.min_improvement,
    )
