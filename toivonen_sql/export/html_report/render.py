"""Renders the report as one HTML file that needs no network."""

import json
from importlib import resources
from typing import Any

import minijinja

from toivonen_sql.analysis.association_rules.options import RuleOptions
from toivonen_sql.errors import format_count, import_optional_module
from toivonen_sql.export.html_report.charts import MAX_BARS, MAX_NETWORK_RULES, build_page_charts
from toivonen_sql.export.html_report.report_data import (
    ReportData,
    ReportSegment,
    collect_report_data,
    list_segments,
)
from toivonen_sql.mining.result_data import ResultData


def render_report(data: ResultData, options: RuleOptions) -> str:
    plotly = import_optional_module("plotly.offline", extra="html")
    report = collect_report_data(data, options, list_segments(data))
    directory = resources.files(__package__)
    environment = minijinja.Environment(
        loader=lambda name: (directory / name).read_text(encoding="utf-8"),
        filters={
            "number": "{:,}".format,
            "counted": format_count,
            "percent": lambda fraction: f"{100 * float(fraction):g}%",
        },
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.render_template(
        "report.html",
        file_names=[
            path.name for path in data.input_files if path.is_file() and path not in data.product_files
        ],
        input_options=vars(data.input_options),
        constraints=vars(data.constraints),
        statistics=vars(data.statistics),
        rule_options=vars(options),
        report=report,
        included_rule_count=sum(len(segment.rules) for segment in report.segments),
        segment_count=len(data.dictionary.segments),
        max_network_rules=MAX_NETWORK_RULES,
        report_json=_serialize_report(data, report),
        plotly_js=plotly.get_plotlyjs(),
    )


def _serialize_report(data: ResultData, report: ReportData) -> str:
    content = {
        "segmentHeader": ", ".join(data.input_options.by),
        "valueName": " \N{MULTIPLICATION SIGN} ".join(data.input_options.value),
        "measures": report.measures,
        "maxBars": MAX_BARS,
        "maxNetworkRules": MAX_NETWORK_RULES,
        "itemValues": report.item_values,
        "itemNames": report.item_names,
        "segments": [_serialize_segment(segment, report) for segment in report.segments],
    }
    # Without a literal <, no item name can close the script element.
    return json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")


def _serialize_segment(segment: ReportSegment, report: ReportData) -> dict[str, Any]:
    return {
        "name": segment.name,
        "basketCount": segment.basket_count,
        "itemsetCount": segment.itemset_count,
        "ruleCount": segment.rule_count,
        "ruleItems": segment.rule_items,
        "rules": [
            [rule.antecedent, rule.consequent, list(rule.measures.values()), list(rule.texts.values())]
            for rule in segment.rules
        ],
        "charts": build_page_charts(segment, report.item_names),
    }
