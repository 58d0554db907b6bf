"""The committed notebooks and pages are in step with their sources."""

import json
import re
import subprocess
import sys

import jupytext
import nbformat
import pytest
from adopt_build import stamp

import lamelkit as lk
from lamelkit.book import chapter_names
from lamelkit.datasets import SOURCES

chapters = pytest.mark.parametrize("name", chapter_names())


def committed(name):
    return nbformat.read(SOURCES / "notebooks" / f"{name}.ipynb", as_version=4)


@chapters
def test_the_pair_has_not_drifted(name):
    def cells(notebook):
        return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]

    assert cells(jupytext.read(SOURCES / "notebooks" / f"{name}.py")) == cells(committed(name))


@chapters
def test_outputs_come_from_this_code_and_these_results(name):
    notebook = committed(name)
    assert notebook.metadata.lamelkit == stamp(notebook, SOURCES / "data" / "results" / f"{name}.csv"), "make refresh"
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert code[0].metadata.tags == ["parameters"]
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)


@chapters
def test_outputs_hold_no_local_path(name):
    outputs = [output for cell in committed(name).cells for output in cell.get("outputs", [])]
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
    assert not re.search(r"site-packages|/(tmp|home|root|Users)/|" + re.escape(f"{SOURCES}/"), json.dumps(outputs))


def test_every_public_name_is_documented():
    listed = re.findall(r"\.\. auto\w+:: lamelkit\.(\w+)", (SOURCES / "book" / "python.md").read_text(encoding="utf-8"))
    assert sorted(listed) == lk.__all__
    assert all(getattr(lk, name).__doc__ for name in lk.__all__)


def test_every_si_table_and_figure_has_a_row():
    page = (SOURCES / "book" / "what-reproduces.md").read_text(encoding="utf-8")
    expected = [f"Table {n}" for n in range(1, 9)] + [f"Figure {n}" for n in range(1, 15)]
    assert sorted(re.findall(r"^\| ((?:Table|Figure) \d+)", page.split("##")[0], re.MULTILINE)) == sorted(expected)


@pytest.mark.parametrize("page", ["README.md", "book/python.md"])
def test_the_first_python_example_runs_offline(page, tmp_path, monkeypatch):
    monkeypatch.setenv("LAMELKIT_DATA", str(tmp_path))
    example = re.search(r"```python\n(.*?)```", (SOURCES / page).read_text(encoding="utf-8"), re.DOTALL)[1]
    assert re.search(r"\d\.\d", subprocess.check_output([sys.executable, "-c", example], text=True, cwd=tmp_path))


def test_the_package_stays_thin():
    assert sum(path.read_text(encoding="utf-8").count("\n") for path in SOURCES.glob("lamelkit/*.py")) < 3000
