"""The three charts, as Plotly specifications.

A chart is defined only here. The page receives each one with all its points, and passes to Plotly those that
match its filters. It identifies them by `customdata`: an item's name, or a rule's index in its segment.
Plotly interprets text as markup, so every name is escaped.
"""

import html
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from toivonen_sql.analysis.association_rules.options import RuleOptions
from toivonen_sql.errors import OptionError, format_count, format_values, import_optional_module
from toivonen_sql.export.formatting import format_number
from toivonen_sql.export.html_report.report_data import (
    ReportRule,
    ReportSegment,
    collect_report_data,
    format_segment_name,
    list_segments,
)
from toivonen_sql.mining.result_data import ResultData
from toivonen_sql.options import to_tuple

MAX_BARS = 15
MAX_NETWORK_RULES = 10
# In characters. The widths of the page fit a 390 px screen, and it makes a chart taller for more lines.
_PAGE_BAR_WIDTH, _PAGE_NODE_WIDTH, _FIGURE_NODE_WIDTH, _HOVER_WIDTH = 40, 15, 40, 26
_MAX_LABEL_LENGTH, _MAX_WORD_LENGTH = 80, 26

_TEXT_COLOR, _GRID_COLOR, _BAR_COLOR, _RULE_COLOR = "#1f2933", "#e8ecf0", "#b9d5ea", "#7a1f3d"
_NO_RULES_BAR_COLOR = "#e2e4e7"
_NODE_COLORS = {"antecedent": "#2f6f9f", "consequent": "#d9822b"}
_LINK_COLORS = {"antecedent": "#2f6f9f26", "consequent": "#d9822b30"}
_LIFT_COLORS = [[0, "#b9cfe0"], [0.35, "#f2c14e"], [0.7, "#e4572e"], [1, _RULE_COLOR]]
_AXIS = frozendict(automargin=True, gridcolor=_GRID_COLOR, zeroline=False)

type Chart = dict[str, Any]
type ItemNames = Mapping[int, str]
# By index in the segment, highest lift first.
type Rules = Mapping[int, ReportRule]


def build_figures(data: ResultData, options: RuleOptions, segment_keys: Any) -> dict[str, Any]:
    """Return the figures of the segment `segment_keys` or, if that is None, of the largest segment."""
    plotly = import_optional_module("plotly.graph_objects", extra="html")
    segments = list_segments(data)
    name = format_segment_name(to_tuple(segment_keys))
    matches = [entry for entry in segments.items() if segment_keys is None or entry[1].name == name]
    if not matches:
        names = format_values(segment.name for segment in segments.values())
        expected = f"one of {names}" if data.input_options.by else "None for a result without `by`"
        raise OptionError(f"`segment` must be {expected}, got {segment_keys!r}.", "segment")
    report = collect_report_data(data, options, dict(matches[:1]))
    [segment] = report.segments
    rules = _get_plottable_rules(segment)
    bar_items = list(segment.item_counts)[:MAX_BARS]
    charts = {
        "items": _build_bar_chart(segment, bar_items, report.item_names, _MAX_LABEL_LENGTH),
        "rules": _build_scatter_chart(rules, report.item_names),
        "network": _build_network_chart(_select_network_rules(rules), report.item_names, _FIGURE_NODE_WIDTH),
    }
    return {name: plotly.Figure(chart) for name, chart in charts.items()}


def build_page_charts(segment: ReportSegment, names: ItemNames) -> dict[str, Chart]:
    """Return the charts of `segment` with every point that some filter can select."""
    rules = _get_plottable_rules(segment)
    required_items = {*rule.antecedent + rule.consequent for rule in segment.rules}
    required_items.update(islice(segment.item_counts, MAX_BARS))
    return {
        "items": _build_bar_chart(
            segment, list(filter(required_items.__contains__, segment.item_counts)), names, _PAGE_BAR_WIDTH
        ),
        "rules": _build_scatter_chart(rules, names),
        "network": _build_network_chart(rules, names, _PAGE_NODE_WIDTH),
    }


def _get_plottable_rules(segment: ReportSegment) -> Rules:
    """A scored result can have rules with a support of 0, which a logarithmic axis cannot show."""
    return {index: rule for index, rule in enumerate(segment.rules) if rule.measures["count"]}


def _select_network_rules(rules: Rules) -> Rules:
    """Return the first rules, skipping any that has the same items as an earlier one."""
    indexes: dict[frozenset[int], int] = {}
    for index, rule in rules.items():
        indexes.setdefault(frozenset(rule.antecedent + rule.consequent), index)
    return {index: rules[index] for index in islice(indexes.values(), MAX_NETWORK_RULES)}


def _build_bar_chart(segment: ReportSegment, items: list[int], names: ItemNames, label_width: int) -> Chart:
    labels, rule_items = _build_labels(items, names, label_width), set(segment.rule_items)
    counts = [segment.item_counts[item] for item in items]
    supports = [count / max(1, segment.basket_count) for count in counts]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": supports,
        "customdata": [names[item] for item in items],
        # A name starts inside its bar, where it can use the whole width of the chart.
        "text": [labels[item] for item in items],
        "textposition": "inside",
        "insidetextanchor": "start",
        "constraintext": "none",
        "textangle": 0,
        "textfont": {"color": _TEXT_COLOR},
        "hovertext": [
            f"{_wrap_name(names[item], _HOVER_WIDTH)}<br>"
            f"{format_count(count, 'basket')}, {format_number('support', support)}"
            f"{'' if item in rule_items else '<br>No rules'}"
            for item, count, support in zip(items, counts, supports, strict=True)
        ],
        "hoverinfo": "text",
        "marker": {"color": [_BAR_COLOR if item in rule_items else _NO_RULES_BAR_COLOR for item in items]},
    }
    return _build_chart(
        bars,
        xaxis={
            **_AXIS,
            "title": {"text": "Support"},
            "tickformat": "~%",
            "tickangle": 0,
            "rangemode": "nonnegative",
        },
        yaxis={"visible": False, "range": [MAX_BARS - 0.5, -0.5]},
        hovermode="y",
    )


def _build_scatter_chart(rules: Rules, names: ItemNames) -> Chart:
    rules = dict(reversed(list(rules.items())))  # The highest lifts are drawn last, on top.
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": [rule.measures["support"] for rule in rules.values()],
        "y": [rule.measures["confidence"] for rule in rules.values()],
        "customdata": list(rules),
        "hovertext": [
            f"{_list_names(rule.antecedent, names)}<br>→ {_list_names(rule.consequent, names)}<br>"
            f"{_describe_measures(rule)}"
            for rule in rules.values()
        ],
        "hoverinfo": "text",
        "marker": {
            "color": [rule.measures["lift"] for rule in rules.values()],
            "coloraxis": "coloraxis",
            "size": 8,
            "opacity": 0.85,
        },
    }
    # Without `clipmax`, the axis around a single point extends beyond 100%.
    log_scale = {"type": "log", "nticks": 3, "autorangeoptions": {"clipmax": 1.1}}
    return _build_chart(
        points,
        xaxis={**_AXIS, **log_scale, "title": {"text": "Support"}, "tickformat": ".3~p"},
        yaxis={**_AXIS, "title": {"text": "Confidence"}, "tickformat": ".0%", "range": [0, 1.04]},
        coloraxis={
            "colorscale": _LIFT_COLORS,
            "colorbar": {"title": {"text": "Lift"}, "thickness": 10, "outlinewidth": 0},
        },
    )


def _build_network_chart(rules: Rules, names: ItemNames, label_width: int) -> Chart:
    """Link antecedent items to rules, and rules to consequent items. Plotly lays out the linked nodes."""
    item_nodes: dict[tuple[str, int], int] = {}
    links = []
    for rule_node, (index, rule) in enumerate(rules.items()):
        for side, color in _LINK_COLORS.items():
            for item in getattr(rule, side):
                item_node = item_nodes.setdefault((side, item), len(rules) + len(item_nodes))
                source, target = (item_node, rule_node) if side == "antecedent" else (rule_node, item_node)
                links.append((source, target, 1, color, index))
    nodes = [
        (rule.texts["lift"], _RULE_COLOR, [index, _describe_measures(rule)]) for index, rule in rules.items()
    ]
    labels = _build_labels((item for _, item in item_nodes), names, label_width)
    for side, item in item_nodes:
        nodes.append((labels[item], _NODE_COLORS[side], [names[item], _wrap_name(names[item], _HOVER_WIDTH)]))
    network = {
        "type": "sankey",
        "arrangement": "fixed",
        "textfont": {"size": 11, "color": _TEXT_COLOR, "shadow": "none"},
        "node": {
            **_transpose_rows(nodes, "label", "color", "customdata"),
            "hovertemplate": "%{customdata[1]}<extra></extra>",
            "pad": 36,
            "thickness": 10,
            "line": {"width": 0},
        },
        "link": {
            **_transpose_rows(links, "source", "target", "value", "color", "customdata"),
            "hoverinfo": "none",
        },
    }
    return _build_chart(network, height=700, margin={"l": 2, "r": 2, "t": 24, "b": 24})


def _build_chart(trace: Chart, **layout: Any) -> Chart:
    style = {
        "font": {"family": "system-ui, sans-serif", "color": _TEXT_COLOR},
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"size": 11, "color": _TEXT_COLOR}},
        "plot_bgcolor": "white",
        "showlegend": False,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    }
    return {"data": [trace], "layout": style | layout}


def _transpose_rows(rows: Sequence[tuple[Any, ...]], *column_names: str) -> Chart:
    return {name: [row[index] for row in rows] for index, name in enumerate(column_names)}


def _describe_measures(rule: ReportRule) -> str:
    return "Confidence {confidence}<br>Lift {lift}<br>Baskets {count}".format_map(rule.texts)


def _list_names(items: Iterable[int], names: ItemNames) -> str:
    return "<br>+ ".join(_wrap_name(names[item], _HOVER_WIDTH) for item in items)


def _build_labels(items: Iterable[int], names: ItemNames, width: int) -> dict[int, str]:
    """Wrap each item's name. A very long one loses its middle, unless that makes it equal to another."""
    labels = {item: _elide_middle(names[item]) for item in items}
    label_counts = Counter(labels.values())
    return {
        item: _wrap_name(label if label_counts[label] == 1 else names[item], width)
        for item, label in labels.items()
    }


def _elide_middle(name: str) -> str:
    kept_length = _MAX_LABEL_LENGTH // 2 - 1
    return name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:kept_length]}…{name[-kept_length:]}"


@lru_cache(maxsize=1 << 14)
def _wrap_name(name: str, width: int) -> str:
    """Wrap between words. Only a word longer than both `width` and _MAX_WORD_LENGTH is split."""
    lines = []
    for line in textwrap.wrap(name, width, break_long_words=False):
        lines += textwrap.wrap(line, width) if len(line) > max(width, _MAX_WORD_LENGTH) else [line]
    return "<br>".join(html.escape(line, quote=False) for line in lines)
