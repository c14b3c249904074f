"""Each page's examples run in order, in a directory of their own, except the blocks marked `untested`."""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig

import pytest
from oracle import ROOT

import toivonen_sql
from toivonen_sql.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh|sql)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
ALL_TEXT = "".join(page.read_text(encoding="utf-8") for page in PAGES)
INTERPRETERS = {"sh": ["bash", "-eo", "pipefail"], "sql": ["duckdb", "-bail", "-list", "shop.duckdb"]}


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run_and_print_the_documented_output(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {}
    for language, code, expected in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(code, namespace)
            actual = capsys.readouterr().out
        else:
            process = subprocess.run(
                INTERPRETERS[language],
                input=code,
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            assert process.returncode == 0, process.stdout
            actual = process.stdout
        assert not expected or actual.split() == expected.split(), actual


def test_every_parameter_and_command_is_documented():
    calls = [*vars(toivonen_sql).values(), *vars(toivonen_sql.Result).values()]
    names = {*getattr(call, "parameter_descriptions", ()) for call in calls}
    code_words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", ALL_TEXT))))
    assert names - code_words == set()
    assert [name for name in main.commands if f"toivonen {name}" not in ALL_TEXT] == []


def test_reference_is_current():
    render_reference = runpy.run_path(ROOT / "docs" / "generate_reference.py")["render_reference"]
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert render_reference(page) == page, "The reference is outdated. Run: python docs/generate_reference.py"


def test_links_have_targets():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
