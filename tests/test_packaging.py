import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from oracle import GROCERY, ROOT

SCRIPT = """import toivonen_sql as t
t.mine("grocery.csv", basket="order_id", item="product", top_k=50, sample_fraction=0.5).to_html("a.html")
print(t.__file__)"""


def install_wheel(directory):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, ROOT], check=True)
    [wheel] = directory.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)


def copy_checkout_without_symlinks(directory):
    def list_symlinks(parent, names):
        return [name for name in names if ROOT.joinpath(parent, name).is_symlink()]

    for name in ("toivonen_sql", "sql"):
        shutil.copytree(ROOT / name, directory / name, ignore=list_symlinks)


@pytest.mark.parametrize("install", [install_wheel, copy_checkout_without_symlinks])
def test_package_runs_outside_the_checkout(tmp_path, install):
    install(site := tmp_path / "site")
    shutil.copy(GROCERY, tmp_path)
    environment = os.environ | {"PYTHONPATH": str(site)}
    module_path = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True
    )
    assert module_path.startswith(str(site))
    assert "milk" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_generators_write_the_bundled_data(tmp_path):
    for script in GROCERY.parent.glob("make_*.py"):
        subprocess.run([sys.executable, script, tmp_path], check=True)
    actual, expected = (
        {path.name: path.read_text() for path in d.glob("*.csv")} for d in (tmp_path, GROCERY.parent)
    )
    assert actual == expected
