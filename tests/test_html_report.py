"""The HTML report, in Chromium."""

import csv
import itertools
import re
import shutil
import time
from functools import cache

import pyarrow as pa
import pytest
from click.testing import CliRunner
from oracle import GROCERY

from toivonen_sql import OptionError, mine, read_baskets
from toivonen_sql.analysis.association_rules.options import RuleOptions
from toivonen_sql.cli import main
from toivonen_sql.export.html_report import report_data
from toivonen_sql.export.html_report.charts import build_page_charts

GROCERY_OPTIONS = {"basket": "order_id", "item": "product"}
DEVICE_WIDTHS = {"desktop": 1280, "phone": 390}
LONG_NAMES = [f"SET OF {count} WOODLAND DESIGN CERAMIC DRAWER KNOBS" for count in range(10, 34)]
GET_RECTANGLES = "elements => elements.map(element => element.getBoundingClientRect().toJSON())"
browser_errors = []


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def get_page(browser):
    """Return an offline page for a device. Tests share it, because compiling Plotly takes a second."""

    @cache
    def get_page(device):
        size = {"width": DEVICE_WIDTHS[device], "height": 720 if device == "phone" else 844}
        is_phone = device == "phone"
        page = browser.new_page(offline=True, viewport=size, has_touch=is_phone, is_mobile=is_phone)
        page.set_default_navigation_timeout(120_000)
        page.on("pageerror", lambda error: browser_errors.append(error))
        page.on("console", lambda message: message.type == "error" and browser_errors.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or browser_errors.append(request))
        return page

    return get_page


@pytest.fixture
def open_file(get_page):
    """A script error or a network request fails the test."""

    def open_file(path, device="desktop"):
        get_page(device).goto(path.as_uri())
        return get_page(device)

    browser_errors.clear()
    yield open_file
    assert not browser_errors


@pytest.fixture
def open_report(open_file, tmp_path):
    def open_report(result, device="desktop", **options):
        result.to_html(tmp_path / "report.html", **options)
        return open_file(tmp_path / "report.html", device)

    return open_report


@pytest.fixture(scope="module")
def groceries():
    return mine(GROCERY, **GROCERY_OPTIONS, min_support=0.015, sample_fraction=0.5)


@pytest.fixture(scope="module")
def stores():
    return mine(GROCERY, **GROCERY_OPTIONS, by="store", min_support=0.03)


@pytest.fixture(scope="module")
def long_names():
    """Twelve pairs of items, whose names are as long as a retailer's."""
    pairs = itertools.batched(LONG_NAMES, 2, strict=True)
    return mine([pair for count, pair in enumerate(pairs, 2) for _ in range(count)], min_count=2)


def get_column(page, key):
    index = page.locator(f"th[data-key={key}]").evaluate("cell => cell.cellIndex")
    return page.locator(f"tr[data-rule] td:nth-child({index + 1})").all_text_contents()


def get_chart_keys(page, name):
    """Return the customdata of the chart's points or links: item names or rule indexes."""
    return page.locator(f"#chart-{name}").evaluate("({data: [trace]}) => (trace.link ?? trace).customdata")


def get_view(page):
    fields = page.locator("select, input").evaluate_all("fields => fields.map(field => field.value)")
    return fields, page.inner_text(".totals"), page.inner_text("table"), get_chart_keys(page, "rules")


def get_store_rules(result, store, **options):
    return [rule for rule in result.rules(**options).to_pylist() if rule["store"] == store]


def select_segment(page, name):
    page.select_option("#segment", page.locator("#segment option", has_text=name).get_attribute("value"))


def download_rules(page, expected_name="rules.csv"):
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == expected_name
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def move_pointer_to(page, locator, *, click=False):
    """Plotly finds the point under the pointer in a throttled handler of mouse movement."""
    locator.evaluate("element => element.scrollIntoView({block: 'center'})")
    locator.hover(force=True)
    page.wait_for_selector(".hovertext", state="attached")
    if click:
        page.mouse.down()
        page.mouse.up()


def tap_at(page, locator, screen_y):
    """Scroll the center of `locator` to `screen_y`, and tap it."""
    x, y = locator.evaluate(
        """async (element, screenY) => {
            const getCenter = ({x, y, width, height} = element.getBoundingClientRect()) =>
                [x + width / 2, y + height / 2];
            scrollBy(0, getCenter()[1] - screenY);
            // The browser hit-tests a tap on the last painted frame, and two quick taps are one gesture.
            await new Promise(resolve => setTimeout(resolve, 400));
            await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
            return getCenter();
        }""",
        screen_y,
    )
    page.touchscreen.tap(x, y)


def swipe_up(devtools, rectangle):
    """The timestamps describe a slow swipe, after which the page has no momentum."""
    x, y = rectangle["x"] + rectangle["width"] / 2, rectangle["y"] + rectangle["height"] / 2
    events = [("touchStart", y), ("touchMove", y - 50), ("touchMove", y - 120), ("touchEnd", None)]
    for index, (event_type, event_y) in enumerate(events):
        points = [{"x": x, "y": event_y}] if event_y else []
        event = {"type": event_type, "touchPoints": points, "timestamp": time.time() + (index - 3) / 5}
        devtools.send("Input.dispatchTouchEvent", event)


def is_in_viewport(page, selector):
    [rectangle] = page.locator(selector).evaluate_all(GET_RECTANGLES)
    return 0 <= rectangle["top"] < rectangle["bottom"] <= page.viewport_size["height"] + 1


def test_view_is_restored_by_back_reload_and_link(open_report, stores):
    page = open_report(stores)
    initial_view = get_view(page)
    select_segment(page, "Campus")
    page.get_by_label("Minimum confidence").fill("30")
    page.get_by_role("button", name="Baskets").click()
    page.locator("tr[data-rule]").nth(3).click()
    expected, url = get_view(page), page.url
    assert expected != initial_view

    page.goto("about:blank")
    page.go_back()
    assert get_view(page) == expected
    page.reload()
    assert get_view(page) == expected
    for _ in range(3):
        page.go_back()
    page.wait_for_function("() => document.querySelector('#segment').value === '0'")
    assert get_view(page) == initial_view
    page.goto(url)
    page.wait_for_function("() => document.querySelector('#segment').value !== '0'")
    assert get_view(page) == expected
    page.goto(url.partition("#")[0] + "#segment=unknown&sort=unknown&rule=-1&side=unknown")
    page.wait_for_function("() => document.querySelector('#segment').value === '0'")
    assert get_view(page)[1:] == initial_view[1:]
    assert "no segment “unknown”. It shows “" in page.inner_text("#unknown-segment")
    select_segment(page, "Campus")
    assert not page.is_visible("#unknown-segment")


def test_download_has_top_rules_and_name_of_segment(open_report, stores):
    page = open_report(stores)
    select_segment(page, "Campus")
    page.get_by_role("button", name="Baskets").click()
    all_rows = download_rules(page, "rules-Campus.csv")
    page.fill("#top", "3")
    assert download_rules(page, "rules-Campus-top-3.csv") == all_rows[:3] != all_rows


def test_segments_with_few_rules_leave_the_limit_to_others(open_report, stores, monkeypatch):
    monkeypatch.setattr(report_data, "_MAX_RULES_PER_REPORT", len(stores.rules()))
    page = open_report(stores)
    assert page.locator("#left-out").count() == 0
    for store in stores.segments["store"].to_pylist():
        select_segment(page, store)
        assert page.inner_text("#match-count") == f"{len(get_store_rules(stores, store))} rules"


def test_truncated_report_keeps_highest_lift_of_each_item(open_report, groceries, monkeypatch):
    def get_highest_lifts(rules):
        rules = sorted(rules, key=lambda rule: rule[1])
        return {item: lift for items, lift in rules for item in items}

    monkeypatch.setattr(report_data, "_MAX_RULES_PER_SEGMENT", 5)
    page, rules = open_report(groceries), groceries.rules().to_pylist()
    rows = download_rules(page)
    assert f"{len(rows)} of the {len(rules)} rules" in page.inner_text("#left-out")
    assert get_highest_lifts(
        (f"{row['antecedent']}, {row['consequent']}".split(", "), float(row["lift"])) for row in rows
    ) == get_highest_lifts((rule["antecedent"] + rule["consequent"], rule["lift"]) for rule in rules)


def test_search_for_item_whose_rules_are_all_omitted_says_so(open_report, long_names, monkeypatch):
    monkeypatch.setattr(report_data, "_MAX_RULES_PER_REPORT", 3)
    page = open_report(long_names)
    page.get_by_label("Search").fill(LONG_NAMES[-1])
    assert "among the 21 that are left out for size" in page.inner_text("#no-match")
    page.get_by_label("Search").fill("caviar")
    assert page.inner_text("#no-match") == "No rule matches."


def test_totals_follow_the_segment_and_filters_stay(open_report, stores):
    page = open_report(stores)
    page.select_option("[name=item]", "milk")
    for segment in stores.segments.to_pylist():
        select_segment(page, store := segment["store"])
        rules = get_store_rules(stores, store)
        milk_count = sum("milk" in rule["antecedent"] + rule["consequent"] for rule in rules)
        assert page.inner_text("#basket-count") == f"{segment['baskets']:,}"
        assert page.inner_text("#itemset-count") == str(stores.itemsets["store"].to_pylist().count(store))
        assert page.inner_text("#rule-count") == str(len(rules))
        assert page.inner_text("#match-count") == f"{milk_count} of {len(rules)} rules, with “milk”"
        assert f"{len(rules)} rules)" in page.text_content("#segment option:checked")


def test_command_past_max_rules_writes_rules_with_one_consequent_item(open_file, write_file, tmp_path):
    source, path = write_file("baskets.dat", "1 2 3 4 5\n" * 2), tmp_path / "report.html"
    outcome = CliRunner().invoke(main, f"rules {source} --min-count 1 --max-rules 100 --output {path}")
    assert outcome.exit_code == 0, outcome.output
    page = open_file(path)
    assert page.inner_text("#rule-count") == str(5 * (2**4 - 1))
    assert "more than one “then” item are left out for size" in page.inner_text("#left-out")


def test_network_has_highest_lifts_and_explanation_follows_sort(open_report, groceries):
    page = open_report(groceries)
    highest_lifts = {}
    for rule in groceries.rules(sort_by="lift").to_pylist():
        highest_lifts.setdefault(frozenset(rule["antecedent"] + rule["consequent"]), f"{rule['lift']:.2f}")
    labels = page.locator("#chart-network .node-label").all_text_contents()
    assert sorted(label for label in labels if label[0].isdigit()) == sorted([*highest_lifts.values()][:10])
    assert page.locator("#chart-rules .point").count() == len(groceries.rules())
    assert f"sample of {groceries.report.sample_baskets:,}" in page.inner_text("#proof")

    page.locator("tr[data-rule]").nth(5).click()
    page.get_by_role("button", name="Baskets").click()
    counts = sorted(groceries.rules()["count"].to_pylist(), reverse=True)
    assert get_column(page, "count") == list(map(str, counts[:20]))
    assert f"based on {counts[0]} of 4,000 baskets" in page.inner_text("#explanation")


def test_numbers_are_rounded_as_printed_and_pass_their_own_filter(open_report, capsys):
    # The support is 2.025%, a tie. The confidence and the lift of p → q are both rounded up.
    result = mine([["p", "q"]] * 81 + [["p"]] * 2 + [["q"]] * 24 + [["r"]] * 3893, min_count=1)
    page = open_report(result, antecedent="p")
    result.show(rules := result.rules(antecedent="p"))
    printed_cells = capsys.readouterr().out.split()
    for key, scale in [("confidence", 100), ("lift", 1), ("support", 0)]:
        [text] = get_column(page, key)
        assert text in printed_cells
        assert float(text.rstrip("%")) > scale * rules[key][0].as_py()
        page.fill(f"[name={key}]", text.rstrip("%"))
    assert page.inner_text("#match-count") == "1 of 1 rule"
    page.fill("[name=lift]", "37.19")
    assert page.inner_text("#match-count") == "0 of 1 rule"
    page.click("#clear")
    for key, text, expected_count, is_valid in [
        *[("lift", "37,1", 1, True), ("lift", "37,2", 0, True), ("lift", "1,000.00", 0, True)],
        *[("support", "2,1%", 0, True), ("count", "1,000", 0, True)],
        *[("count", "8,2", 1, False), ("lift", "high", 1, False)],
    ]:
        page.locator(f"[name={key}]").press_sequentially(text)
        assert page.inner_text("#match-count") == f"{expected_count} of 1 rule"
        assert page.is_hidden("#invalid-filters") == is_valid
        page.fill(f"[name={key}]", "")


def test_phone_scrolls_over_charts_and_keeps_header_and_explanation_visible(open_report, long_names):
    page = open_report(long_names, "phone")
    devtools = page.context.new_cdp_session(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    url = page.url
    for selector in ["#chart-items .point", "#chart-rules .point", "#chart-network .node-rect"]:
        point = page.locator(selector).last
        start = point.evaluate("point => { point.scrollIntoView({block: 'center'}); return scrollY }")
        swipe_up(devtools, *point.evaluate_all(GET_RECTANGLES))
        page.wait_for_function("start => scrollY > start + 50", arg=start)
        assert page.url == url

    page.locator("tr[data-rule]").last.tap()
    header, row, explanation = page.locator("thead, [aria-current], #explanation").evaluate_all(
        GET_RECTANGLES
    )
    assert (
        0
        <= header["top"]
        < header["bottom"]
        <= row["top"]
        < explanation["top"]
        < explanation["bottom"]
        <= 721
    )

    tap_at(page, page.locator("#chart-items .point").first, 200)
    page.wait_for_selector("#match-count:has-text('2 of 24 rules')")
    assert page.locator("#match-count").evaluate("line => line.scrollHeight <= line.clientHeight")
    page.locator("tbody").scroll_into_view_if_needed()
    toolbar, count_line = page.locator("#toolbar, #match-count").evaluate_all(GET_RECTANGLES)
    assert toolbar["top"] <= count_line["top"] < count_line["bottom"] <= toolbar["bottom"]


def test_tap_selects_the_tapped_bar_anywhere_on_the_screen(open_report, groceries):
    page = open_report(groceries, "phone")
    names = get_chart_keys(page, "items")
    for index, screen_y in [(1, 150), (4, 650), (7, 250)]:
        tap_at(page, page.locator("#chart-items .point").nth(index), screen_y)
        page.wait_for_url(re.compile("#item="), timeout=20_000)
        assert page.input_value("[name=item]") == names[index]
        page.click("#clear")


def test_tap_selects_the_tapped_dot_or_node(open_report):
    # The two dots of highest lift are far from all others.
    page = open_report(
        mine([["p", "q"]] * 3 + [["q"]] * 3 + [["r", "s"], *[["r"], ["s"]] * 4], min_count=1), "phone"
    )
    keys = get_chart_keys(page, "rules")
    for index, screen_y in [(-1, 200), (-2, 600)]:
        tap_at(page, page.locator("#chart-rules .point").nth(len(keys) + index), screen_y)
        page.wait_for_url(re.compile(f"#rule={keys[index]}$"), timeout=20_000)
        assert page.get_attribute("[aria-current]", "data-rule") == str(keys[index])
        assert is_in_viewport(page, "#explanation")
    tap_at(page, page.locator("#chart-network .node-label", has_text="q").first, 200)
    page.wait_for_url(re.compile("#item=q$"), timeout=20_000)


def test_link_scrolls_to_its_rule(open_report, groceries):
    page = open_report(groceries, "phone")
    url = page.url
    page.goto("about:blank")
    for rule in ["35", "2"]:
        page.goto(f"{url}#rule={rule}")
        page.wait_for_selector(f"[data-rule='{rule}']:focus")
        assert is_in_viewport(page, "#explanation")


def test_bar_without_rules_is_not_clickable(open_report):
    page = open_report(mine([["p", "q"]] + [["r"]] * 2, min_count=1))
    bars = page.locator("#chart-items .point")
    for index, expected_cursor, expected_item in [(0, "default", ""), (1, "pointer", "p")]:
        move_pointer_to(page, bars.nth(index))
        page.wait_for_function(
            "cursor => getComputedStyle(document.querySelector('#chart-items .nsewdrag')).cursor === cursor",
            arg=expected_cursor,
        )
        assert ("No rules" in page.text_content(".hovertext")) == (not expected_item)
        move_pointer_to(page, bars.nth(index), click=True)
        assert page.input_value("[name=item]") == expected_item


def test_labels_keep_whole_words_and_stay_distinct():
    stem = "Organic fair trade whole bean espresso roast coffee "
    whole_names = [stem + "250 g", stem + "500 g", "Waschmaschinenreiniger 1 l"]
    whole_names += [f"{stem}{size} {stem}bag" for size in ("small", "large")]
    result = mine([[name, "x" * 200 + "end"] for name in whole_names], min_count=1)
    data = report_data.collect_report_data(
        result._data, RuleOptions(), report_data.list_segments(result._data)
    )
    charts = build_page_charts(data.segments[0], data.item_names)
    for labels in [charts["items"]["data"][0]["text"], charts["network"]["data"][0]["node"]["label"]]:
        assert {label.replace("<br>", " ") for label in labels} > set(whole_names)
        assert "x" * 39 + "…" + "x" * 36 + "end" in {label.replace("<br>", "") for label in labels}


@pytest.mark.parametrize(
    ("mining_options", "rule_options", "expected"),
    [
        ({"min_count": 3}, {}, "in at least 3 of the 4 baskets. Mine again with a lower min_count"),
        ({"min_count": 2, "min_support": 0.7}, {}, "lower min_support (--min-support)"),
        ({"min_count": 2, "min_length": 3}, {}, "No itemset of 3 or more items occurs in at least 2 of"),
        ({"min_count": 1, "min_length": 3}, {}, "No threshold is lower"),
        ({"min_count": 1, "max_length": 1}, {}, "higher max_length"),
        ({"min_count": 1}, {"min_confidence": 0.9}, "confidence of at least 90%. Relax min_confidence"),
    ],
)
def test_report_without_rules_names_the_option_to_change(tmp_path, mining_options, rule_options, expected):
    result = mine([["p", "q"], ["p", "q"], ["p"], ["q"]], **mining_options)
    result.to_html(path := tmp_path / "report.html", **rule_options)
    [notice] = re.findall(r"No rules\.(.*?)</p>", path.read_text(encoding="utf-8"), re.DOTALL)
    assert expected in " ".join(re.sub("<.*?>", "", notice).split())


def test_product_table_is_not_named_as_a_source(write_file, tmp_path):
    source = write_file("sales.csv", "order,product\n1,tea\n1,jam\n")
    options = {"basket": "order", "item": "product"}
    options["hierarchy"] = write_file("products.csv", "product,aisle\ntea,drinks\njam,spreads\n")
    for result in [mine(source, **options, min_count=1), mine(read_baskets(source, **options), min_count=1)]:
        result.to_html(path := tmp_path / "report.html", replace=True)
        assert "<h1>What goes together in sales.csv</h1>" in path.read_text(encoding="utf-8")


def test_segment_without_rules_draws_no_chart_and_no_axis_exceeds_100_percent(open_report):
    table = pa.table({"store": ["north"] * 3 + ["south"], "items": [["p", "q"]] * 4})
    page = open_report(mine(table, items="items", by="store", min_count=2))
    ticks = page.locator(".xtick").all_text_contents()
    assert max(float(tick.rstrip("%")) for tick in ticks) == 100
    assert not page.is_visible(".no-rules")
    select_segment(page, "south (1 basket, 0 rules)")
    assert "at least 2 of the 1 basket" in page.inner_text(".no-rules")
    assert page.locator("section:visible, #filters:visible").count() == 0


def test_charts_follow_filters_and_clicks_set_them(open_report, groceries):
    page = open_report(groceries)
    initial_view = get_view(page)
    move_pointer_to(page, page.locator("#chart-items .point").first, click=True)
    rules = [
        rule for rule in groceries.rules().to_pylist() if "milk" in rule["antecedent"] + rule["consequent"]
    ]
    items = {*rule["antecedent"] + rule["consequent"] for rule in rules}
    assert page.input_value("[name=item]") == "milk"
    assert page.locator("#chart-rules .point").count() == len(rules)
    assert set(get_chart_keys(page, "items")) <= items
    assert set(get_chart_keys(page, "network")) <= set(get_chart_keys(page, "rules"))
    page.get_by_label("Minimum lift").fill("1000")
    page.wait_for_selector("#chart-rules", state="hidden")
    page.click("#clear")
    assert get_view(page) == initial_view

    node = page.locator("#chart-network .sankey-node", has_text="salsa").first
    move_pointer_to(page, node.locator("text"), click=True)
    assert page.input_value("[name=item]") == "salsa"


def test_click_on_dot_selects_its_rule(open_report):
    page = open_report(mine([["p", "q"]] * 3 + [["q"], ["r"]], min_count=1))
    assert "“p”, 100.0% also have “q”" in page.inner_text("#explanation")
    move_pointer_to(page, page.locator("#chart-rules .point").first, click=True)
    assert "“q”, 75.0% also have “p”" in page.inner_text("#explanation")


@pytest.mark.parametrize("device", DEVICE_WIDTHS)
def test_long_names_neither_overlap_nor_leave_the_chart(open_report, long_names, device):
    page = open_report(long_names, device)
    labels = page.locator("#chart-network .node-label").evaluate_all(GET_RECTANGLES)
    assert len(labels) == 30
    assert all(0 <= label["left"] < label["right"] <= DEVICE_WIDTHS[device] for label in labels)
    for a, b in itertools.combinations(labels, 2):
        assert (
            a["right"] <= b["left"]
            or b["right"] <= a["left"]
            or a["bottom"] <= b["top"]
            or b["bottom"] <= a["top"]
        )

    move_pointer_to(page, page.locator("#chart-rules .point").last)
    chart, hover = page.locator("#chart-rules, #chart-rules .hovertext").evaluate_all(GET_RECTANGLES)
    assert chart["left"] <= hover["left"] < hover["right"] <= chart["right"]
    assert " ".join(page.locator(".hovertext .line").all_text_contents()).count(LONG_NAMES[0]) == 1


def test_each_filter_selects_the_downloaded_rules(open_report, groceries):
    page = open_report(groceries)
    for fields, predicate in [
        (
            {"search": "TORT sals, eggs flour"},
            lambda rule, items: items >= {"tortilla chips", "salsa"} or items >= {"eggs", "flour"},
        ),
        ({"item": "salsa", "side": "consequent"}, lambda rule, items: "salsa" in rule["consequent"]),
        ({"exclude": "milk"}, lambda rule, items: "milk" not in items),
        ({"single": True}, lambda rule, items: len(rule["consequent"]) == 1),
        ({"count": "100"}, lambda rule, items: rule["count"] >= 100),
    ]:
        for key, value in fields.items():
            setters = {"search": page.fill, "count": page.fill, "single": page.set_checked}
            setters.get(key, page.select_option)(f"[name={key}]", value)
        expected = {
            (", ".join(rule["antecedent"]), ", ".join(rule["consequent"]), rule["confidence"])
            for rule in groceries.rules().to_pylist()
            if predicate(rule, {*rule["antecedent"], *rule["consequent"]})
        }
        rows = download_rules(page)
        assert {(row["antecedent"], row["consequent"], float(row["confidence"])) for row in rows} == expected
        assert 0 < len(rows) < len(groceries.rules())
        page.click("#clear")


def test_keys_and_buttons_move_through_the_table(open_report, groceries):
    page = open_report(groceries)
    page.locator("tr[data-rule]").nth(18).click()
    for key, expected_index in [("ArrowDown", 19), ("ArrowDown", 20), ("ArrowRight", 40), ("ArrowUp", 39)]:
        page.keyboard.press(key)
        assert page.get_attribute("tr[aria-current]:focus", "data-rule") == str(expected_index)
    page.press("#next", "Enter")
    assert page.inner_text("#status").startswith("41\N{EN DASH}60 of")
    for _ in range(len(groceries.rules()) // 20):
        page.keyboard.press("Enter")
    assert page.locator("#next:focus").is_disabled()
    page.get_by_role("button", name="Baskets").press("Enter")
    page.keyboard.press("Enter")
    assert page.get_attribute("th[data-key=count]:focus-within", "aria-sort") == "ascending"


def test_value_and_customer_columns_are_shown_and_sortable(open_report):
    rows = pa.table({"basket": [1, 1, 2, 2, 3], "item": list("pqpqr"), "price": [3, 1500, 3, 1500, 1]})
    rows = rows.append_column("user", pa.repeat("ann", 5))
    page = open_report(mine(rows, basket="basket", item="item", value="price", customer="user", min_count=1))
    assert get_column(page, "customer_count") == ["1", "1"]
    page.get_by_role("button", name="Incremental value").click()
    assert get_column(page, "matched_value") == ["3,000.00", "6.00"]
    assert get_column(page, "incremental_value") == ["1,000.00", "2.00"]
    assert "total price of “q” is 3,000.00, which is 1,000.00 more than" in page.inner_text("#explanation")


def test_names_stay_text_in_page_and_csv(open_report):
    markup = [
        "</script><script>window.ran = 1</script>",
        "<img src=x onerror='window.ran = 1'>",
        "<b>x</b>",
        "<!--",
    ]
    convertible = ["=1+1", "@A1", "007", "1E5"]
    names = [*markup, *convertible, 'pâté 6"', "42"]
    page = open_report(mine([*itertools.pairwise(names), ["z"]], min_count=1, include=names))
    assert set(page.locator("tbody span").all_text_contents()) == set(names)
    assert "<b>x</b>" in page.text_content("#chart-items")
    assert "<b>x</b>" in page.text_content("#chart-network")
    assert names[0] in page.inner_text("#mined")
    assert page.evaluate("window.ran") is None
    expected = {"'" * (name in convertible) + name for name in names}
    assert {row["antecedent"] for row in download_rules(page)} == expected


def test_scored_rule_whose_antecedent_never_occurs_is_explained(open_report):
    page = open_report(mine([["p", "q"]], min_count=1).score([["q"], ["r"]]), antecedent="p")
    assert page.inner_text("#explanation") == "No basket here contains “p”."


def test_figures_are_those_of_the_given_segment(stores):
    figures = stores.charts(segment="Campus", min_confidence=0.5)
    rules = get_store_rules(stores, "Campus", min_confidence=0.5)
    assert figures.keys() == {"items", "rules", "network"}
    assert sorted(figures["rules"].data[0].y) == sorted(rule["confidence"] for rule in rules)
    assert f"{max(rule['lift'] for rule in rules):.2f}" in figures["network"].data[0].node.label
    with pytest.raises(OptionError, match=r"`segment` must be one of .*'Campus'.*, got 'Moon'"):
        stores.charts(segment="Moon")
