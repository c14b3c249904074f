"""Association rules, computed by DuckDB from the integer counts of the itemsets.

Until it is decoded, each side of a rule is the index of an itemset of the result.
"""

from contextlib import ExitStack

lazy import pyarrow as pa

from toivonen_sql.analysis.association_rules.correction import correct_rule_p_values
from toivonen_sql.analysis.association_rules.enumeration import create_enumerated_rules
from toivonen_sql.analysis.association_rules.improvement import filter_improving_rules
from toivonen_sql.analysis.association_rules.limits import fetch_rule_limits
from toivonen_sql.analysis.association_rules.match_columns import add_rule_match_columns, list_match_columns
from toivonen_sql.analysis.association_rules.options import SIDES, RuleOptions
from toivonen_sql.analysis.association_rules.ranking import attach_ranking_options, create_sorted_rules
from toivonen_sql.analysis.association_rules.rule_itemsets import RULE_ITEMSETS, create_rule_itemsets
from toivonen_sql.analysis.statistics.significance import add_p_values
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER, Session, open_session
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.utilities.parallel import map_in_parallel

_COUNT_COLUMNS = ("antecedent_count", "consequent_count", "basket_count")
_RULES_TABLE = "rules"
# Measures are computed in batches, so that only the answer itself is ever held whole.
_RULES_PER_BATCH = 1 << 18


def list_rules(data: ResultData, options: RuleOptions) -> pa.Table:
    with ExitStack() as exit_stack:
        session = exit_stack.enter_context(open_session(data.resources))
        rules = _fetch_sorted_rules(session, data, options)
        if len(rules) > _RULES_PER_BATCH:
            # Closing the database returns the memory of its joins and sort, before the answer is built.
            exit_stack.close()
            session = exit_stack.enter_context(open_session(data.resources))

        def measure_batch(start: int) -> pa.Table:
            arguments = _build_measure_arguments(data, rules.slice(start, _RULES_PER_BATCH), options)
            return decode_rules(data, session.fetch_table("rules/rule_measures", **arguments))

        starts = range(0, max(1, len(rules)), _RULES_PER_BATCH)
        batches = map_in_parallel(measure_batch, starts, session.thread_count)
        return attach_ranking_options(pa.concat_tables(batches), options)


def create_ranked_rules(session: Session, data: ResultData, options: RuleOptions) -> str:
    """Create a table of the rows of `list_rules`, in order and not decoded, and return its name."""
    arguments = _build_measure_arguments(data, _fetch_sorted_rules(session, data, options), options)
    session.create_table("ranked_rules", "rules/rule_measures", **arguments)
    return "ranked_rules"


def create_measured_rules(session: Session, data: ResultData, options: RuleOptions) -> str:
    """Create a view of the rules before `having` and `top`, with measures and counts. Return its name."""
    data.require_all_itemsets("rules")
    rules = _create_filtered_rules(session, data, options)
    further_columns = [*_list_optional_columns(options), *_COUNT_COLUMNS]
    session.create_view(
        "measured_rules",
        "rules/rule_measures",
        rules=rules,
        match_columns=list_match_columns(data),
        further_columns=further_columns,
    )
    return "measured_rules"


def select_rules(session: Session, data: ResultData, table: str, options: RuleOptions) -> pa.Table:
    """Return the rows of `table` after `having`, `sort_by` and `top`, decoded.

    `table` is derived from that of `create_measured_rules`, and may have any further columns.
    """
    rules = session.export_table(create_sorted_rules(session, data, table, options))
    return attach_ranking_options(decode_rules(data, rules), options)


def decode_rules(data: ResultData, rules: pa.Table) -> pa.Table:
    """Replace the itemset indexes in `rules` with lists of items, and its segments with the `by` columns."""
    for side in filter(rules.column_names.__contains__, SIDES):
        # One chunk of text is limited to 2 GB, so each chunk is decoded separately.
        chunks = [data.itemset_values.take(indexes) for indexes in rules[side].chunks]
        items = pa.chunked_array(chunks, data.itemset_values.type)
        rules = rules.set_column(rules.column_names.index(side), side, items)
    return data.prepend_segment_keys(rules)


def _fetch_sorted_rules(session: Session, data: ResultData, options: RuleOptions) -> pa.Table:
    """Return the final rules in order, with only the columns that cannot be looked up or computed again.

    DuckDB sorts three times faster if it returns nothing but sort keys.
    """
    sorted_rules = create_sorted_rules(session, data, create_measured_rules(session, data, options), options)
    columns = [*SIDES, "count", *_list_optional_columns(options), *list_match_columns(data)]
    rules = session.fetch_table("rules/selected_columns", rules=sorted_rules, columns=columns)
    session.drop_tables(_RULES_TABLE, "rules_having")
    return rules


def _build_measure_arguments(data: ResultData, rules: pa.Table, options: RuleOptions) -> dict[str, object]:
    """Return the arguments of rule_measures.sql: `rules` with the counts from which the measures follow."""
    segments = data.itemsets["segment"].take(rules["antecedent"])
    counts = {f"{side}_count": data.itemsets["count"].take(rules[side]) for side in SIDES}
    counts |= {"segment": segments, "basket_count": data.dictionary.segments["basket_count"].take(segments)}
    return {
        "rules": "batch",
        "batch": pa.table({name: rules[name] for name in rules.column_names} | counts),
        "match_columns": list_match_columns(data),
        "further_columns": _list_optional_columns(options),
    }


def _create_filtered_rules(session: Session, data: ResultData, options: RuleOptions) -> str:
    rules = _RULES_TABLE
    level_values = options.across and data.dictionary.fetch_level_values(session, options.across, "across")
    create_rule_itemsets(session, data, options)
    limits = fetch_rule_limits(session, options)
    # DuckDB expects one row from each unnest, and would build its hash tables from the largest side.
    with session.override_settings(**WRITTEN_JOIN_ORDER):
        create_enumerated_rules(session, rules, data, limits)
        if options.across:
            session.create_table(
                rules,
                "rules/rules_across_level",
                rules=rules,
                itemsets=RULE_ITEMSETS,
                level_values=level_values,
            )
        if options.compares_generalizations:
            filter_improving_rules(session, rules, limits)
    if options.needs_p_values:
        add_p_values(session, rules, "greater")
        # After the filters, so that Benjamini-Hochberg bounds the false discoveries among the rules kept.
        correct_rule_p_values(session, rules, data, options)
    if options.max_p_value is not None:
        session.create_table(
            rules,
            "rules/significant_rules",
            rules=rules,
            p_value_column="p_adjusted" if options.correction else "p_value",
            max_p_value=options.max_p_value,
        )
    add_rule_match_columns(session, rules, data)
    return rules


def _list_optional_columns(options: RuleOptions) -> list[str]:
    is_present = {
        "improvement": options.min_improvement is not None,
        "p_value": options.needs_p_values,
        "p_adjusted": options.correction,
    }
    return [name for name in is_present if is_present[name]]
