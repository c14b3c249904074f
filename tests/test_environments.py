"""The product where users run it: in a Jupyter kernel, and with no optional dependency installed."""

import subprocess
import sys
from importlib import metadata

from jupyter_client.manager import start_new_kernel
from oracle import GROCERY
from packaging.requirements import Requirement

HIDE_MODULES = """
import sys, types
def find_spec(name, *_):
    if name in {names!r}:
        raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))
"""
CALLS = f"""
import datetime, duckdb, pyarrow, toivonen_sql as t
path, columns = {str(GROCERY)!r}, {{"basket": "order_id", "item": "product"}}
result = t.mine(path, min_support=0.02, sample_fraction=0.5, where="store <> ''", **columns)
result.show(result.rules(correction="bh"))
result.write(result.recommend_all(path), "recommendations.csv")
result.save("saved.duckdb")
assert t.load("saved.duckdb").verify(path).exact
assert len(result.compare(result.score(path))) and len(result.baskets(["salsa"], path))
t.show(t.find_substitutes(path, **columns))
t.show(t.preview(query=f"FROM '{{path}}'", **columns).supports)
sold = duckdb.sql("SELECT [1] AS items, TIMESTAMPTZ '2026-06-01 12:00:00+02' AS sold")
t.mine(sold, items="items", by="sold", min_count=1).show()
print("finished")
"""


def list_required_distributions(name):
    """Return `name` and all that it requires without any extra."""
    requirements = map(Requirement, metadata.requires(name) or [])
    required = [each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})]
    return {metadata.metadata(name)["Name"], *(*list_required_distributions(each) for each in required)}


def test_calls_need_no_optional_dependency(tmp_path):
    required = list_required_distributions("toivonen-sql")
    hidden = [
        module for module, names in metadata.packages_distributions().items() if not required & {*names}
    ]
    assert "pandas" in hidden
    code = HIDE_MODULES.format(names=hidden) + CALLS
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).endswith(b"finished\n")


def test_calls_run_in_a_jupyter_kernel_without_ipywidgets(tmp_path):
    manager, client = start_new_kernel(cwd=tmp_path)
    messages = []
    try:
        code = HIDE_MODULES.format(names=["ipywidgets"]) + CALLS + "result"
        reply = client.execute_interactive(code, timeout=120, output_hook=messages.append)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
    [output] = [message for message in messages if message["msg_type"] == "execute_result"]
    assert "<table" in output["content"]["data"]["text/html"]
