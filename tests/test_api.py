"""The signatures and docstrings of the public calls."""

import inspect
import random
import re
import subprocess
import sys
from dataclasses import MISSING, fields
from decimal import Decimal

import pyarrow as pa
import pytest
from oracle import GROCERY

import toivonen_sql
from toivonen_sql import OptionError, Result, load, mine
from toivonen_sql.analysis.association_rules.options import RecommendationOptions, RuleOptions
from toivonen_sql.analysis.contrasts.substitutes import SubstituteOptions
from toivonen_sql.baskets.hierarchy import HierarchySource
from toivonen_sql.keywords import ReadBasketsKeywords
from toivonen_sql.options import ItemsetConstraints, ResourceOptions, SamplingOptions, get_field_names
from toivonen_sql.parameters import get_parameter_descriptions
from toivonen_sql.sources.input_options import InputOptions

PUBLIC_CALLS = [
    member
    for name, member in [
        *vars(Result).items(),
        *((name, getattr(toivonen_sql, name)) for name in toivonen_sql.__all__),
    ]
    if inspect.isfunction(member) and not name.startswith("_")
]
DESCRIBED_CALLS = [call for call in PUBLIC_CALLS if hasattr(call, "parameter_descriptions")]
RULE_CALLS = [call for call in DESCRIBED_CALLS if "min_confidence" in get_parameter_descriptions(call)]
SOURCE_METHODS = [
    Result.score,
    Result.verify,
    Result.verify_sql,
    Result.recommend_all,
    Result.evaluate_recommendations,
]


def get_call_name(call):
    return call.__name__


def get_defaults(call):
    return {name: parameter.default for name, parameter in inspect.signature(call).parameters.items()}


@pytest.mark.parametrize("call", PUBLIC_CALLS, ids=get_call_name)
def test_every_parameter_is_named_typed_and_described(call):
    assert call.__doc__
    for name, parameter in inspect.signature(call).parameters.items():
        if name != "self":
            assert parameter.kind is not parameter.VAR_KEYWORD
            assert parameter.annotation is not parameter.empty
            assert re.search(rf"\n    {name}: \S", call.__doc__)


@pytest.mark.parametrize(
    ("call", "record"),
    [
        *((mine, record) for record in (InputOptions, ItemsetConstraints, SamplingOptions, ResourceOptions)),
        *((call, RuleOptions) for call in RULE_CALLS),
        (load, ResourceOptions),
        (toivonen_sql.find_substitutes, SubstituteOptions),
    ],
    ids=get_call_name,
)
def test_signature_has_each_field_of_its_record_with_the_same_default(call, record):
    expected = {
        field.name: None if field.default in ((), MISSING) else field.default
        for field in fields(record)
        if field.name not in ("inferred", "is_untyped", "expressions", "attributes")
    }
    if "recommend" in call.__name__:
        del expected["max_consequent"]
    assert expected.items() <= get_defaults(call).items()


@pytest.mark.parametrize("method", SOURCE_METHODS, ids=get_call_name)
def test_another_source_is_read_as_the_mined_one_by_default(method):
    names = {field.name for field in fields(InputOptions) + fields(ResourceOptions)}
    names -= {
        "inferred",
        "is_untyped",
        "expressions",
        "attributes",
        "label",
        "value",
        "customer",
        "levels",
        "ignore_case",
    }
    assert dict.fromkeys(names, ...).items() <= get_defaults(method).items()


def test_every_field_of_a_record_is_a_keyword():
    names = get_field_names(InputOptions, HierarchySource, RecommendationOptions)
    keywords = {*ReadBasketsKeywords.__annotations__, *get_parameter_descriptions(Result.recommend)}
    assert set(names) - keywords == {"inferred", "is_untyped", "expressions"}


def test_compare_groups_requires_by():
    assert get_defaults(toivonen_sql.compare_groups)["by"] is inspect.Parameter.empty
    with pytest.raises(OptionError, match="`by` is required"):
        toivonen_sql.compare_groups("missing.csv", groups=["a", "b"], min_count=1)


@pytest.mark.parametrize(
    "value", [-2, float("nan"), float("inf"), Decimal("sNaN"), 10**400, True, "1"], ids=range(7)
)
@pytest.mark.parametrize(
    ("record", "name"),
    [(SamplingOptions, "lowering"), (RuleOptions, "min_lift"), (SubstituteOptions, "max_lift")],
)
def test_invalid_number_is_an_option_error(record, name, value):
    with pytest.raises(OptionError, match=f"`{name}` must be a number"):
        record(**{name: value})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"min_support": 0.9}, "An itemset would be found at a support of 66.6%."),
        ({"min_count": 5}, "An itemset would be found at a count of 4."),
        ({"min_count": 3, "min_support": 0.9}, "found at a support of 66.6% and a count of 4."),
        ({"min_count": 5, "exclude": "tea"}, "An itemset would be found at a count of 2."),
        ({"min_count": 5, "include": "egg"}, "An itemset would be found at a count of 1."),
        ({"min_support": 0.5, "min_length": 3}, "None can have a support above 33.4%."),
        ({"min_count": 5, "only": "closed"}, "None can be in more than 4 baskets."),
        ({"min_count": 2, "min_length": 2}, "pass `top_k` and no threshold."),
        ({"top_k": 1, "min_length": 4}, "the baskets lack the items that the options require."),
        ({"top_k": 1, "min_length": 3}, "every basket was searched and counted."),
        ({"min_count": 1, "min_length": 3}, "every basket was searched and counted."),
    ],
)
def test_summary_of_an_empty_result_says_which_threshold_finds_an_itemset(options, expected, tmp_path):
    result = mine([["tea", "jam"], ["tea"], ["tea"], ["tea"], ["jam"], ["egg"] * 3], **options)
    assert not len(result)
    assert result.summary.endswith(expected)
    if "min_support" in options:
        result.save(tmp_path / "saved.duckdb")
        assert load(tmp_path / "saved.duckdb").summary == result.summary


@pytest.mark.parametrize("seed", range(3))
def test_suggested_support_is_the_highest_that_finds_an_itemset(seed):
    generator = random.Random(seed)
    rows = [(basket, basket % 7 < 2, generator.randrange(12)) for basket in range(70) for _ in range(3)]
    table = pa.table(list(zip(*rows, strict=True)), names=["id", "store", "item"])
    options = {"basket": "id", "item": "item", "by": "store"}
    summary = mine(table, min_support=1, **options).summary
    support = float(re.search(r"found at a support of (.*)%", summary)[1]) / 100
    assert len(mine(table, min_support=support, **options))
    assert not len(mine(table, min_support=support + 0.002, **options))


def test_mistyped_keyword_gets_a_suggestion():
    with pytest.raises(OptionError, match="Did you mean min_support") as error:
        mine([["p"]], min_suport=0.5)
    assert error.value.parameters == ("min_suport",)
    with pytest.raises(OptionError, match="Did you mean sort_by"):
        mine([["p"]], min_count=1).rules(sortby="lift")


def test_where_none_drops_the_mined_condition(write_file):
    path = write_file("sales.csv", "order,product,store\n1,tea,north\n2,tea,south\n3,tea,south\n")
    result = mine(path, basket="order", item="product", where="store = 'north'", min_count=1)
    assert result.score(path).report.baskets == 1
    assert result.score(path, where=None).report.baskets == 3


def test_input_options_are_the_resolved_ones(write_file):
    path = write_file("sales.csv", "order;product\n1;tea\n1;jam\n")
    options = mine(path, basket="ORDER", item="product", min_count=1).input_options
    assert (options.basket, options.separator, options.header) == (("order",), ";", True)


def test_help_imports_no_database_and_the_command_no_pandas(tmp_path):
    code = f"""
import sys
from toivonen_sql.cli import main
def run(arguments):
    main(arguments.split() if isinstance(arguments, str) else arguments, standalone_mode=False)
run("rules --help")
assert not {{"duckdb", "pyarrow"}} & sys.modules.keys()
source = {str(GROCERY)!r}
run(["rules", source, *"--basket order_id --item product --label product --top-k 99 --save a.duckdb".split()])
run("rules a.duckdb --output a.xlsx")
run(["evaluate-recommendations", "a.duckdb", source, "--where", "store = 'Campus'", "--format", "csv"])
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
