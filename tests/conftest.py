import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

pytest.register_assert_rewrite("spark_cases")

settings.register_profile(
    "seeded",
    derandomize="TOIVONEN_EXAMPLES" not in os.environ,
    max_examples=int(os.environ.get("TOIVONEN_EXAMPLES", 12)),
    deadline=None,
    # Each example runs dozens of statements, so shrinking a failure would take minutes.
    phases=[Phase.generate],
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_SLOW_FILES = (
    "test_spark.py",
    "test_spark_connect.py",
    "test_html_report.py",
    "test_mining.py",
    "test_rules.py",
)


def pytest_collection_modifyitems(items):
    """Start the slow files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.name not in _SLOW_FILES)


@pytest.fixture(scope="session")
def reference_directory():
    """The directory of public data sets, which the project does not ship."""
    if not (directory := os.environ.get("TOIVONEN_REFERENCE_DATA")):
        pytest.skip("TOIVONEN_REFERENCE_DATA is not set")
    return Path(directory)


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
