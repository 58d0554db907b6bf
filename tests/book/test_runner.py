"""The book runner, on a synthetic book of one page and one chapter."""

import shutil

import jupytext
import nbformat
import pandas as pd
import papermill
import pytest

import lamelkit as lk
from lamelkit import book, cli

KERNEL = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python 3"}}
SAVE = "import os\nopen(os.environ['LAMELKIT_RESULTS'] + '/one.csv', 'w').write('fresh')\nprint('six', 'ty', sep='')"
OFFLINE = "class DataUnavailableError(OSError): ...\nraise DataUnavailableError('no file')"


@pytest.fixture
def build(tmp_path, monkeypatch):
    root = tmp_path / "source"
    for name in ("book/static", "notebooks", "data/results"):
        (root / name).mkdir(parents=True)
    shutil.copy(book.SOURCES / "_config.yml", root)
    (root / "_toc.yml").write_text("format: jb-book\nroot: book/intro\nparts:\n- chapters:\n  - file: notebooks/one\n")
    (root / "book/intro.md").write_text("# Front\n")
    (root / "data/results/one.csv").write_text("committed")
    monkeypatch.setattr(book, "SOURCES", root)

    def run(code, *flags, prose="Text."):
        cells = [nbformat.v4.new_markdown_cell(f"# One\n\n{prose}"), nbformat.v4.new_code_cell(code)]
        for suffix in ("py", "ipynb"):
            jupytext.write(nbformat.v4.new_notebook(cells=cells, metadata=KERNEL), root / f"notebooks/one.{suffix}")
        before = {path: path.read_bytes() for path in root.rglob("*.*")}
        status = cli.main(["book", "--out", str(tmp_path / "out"), *flags])
        assert {path: path.read_bytes() for path in root.rglob("*.*")} == before
        return status

    return run


def test_a_build_leaves_pages_and_results(build, tmp_path):
    assert build(SAVE) == 0
    assert (tmp_path / "out/html/index.html").exists()
    assert "sixty" in (tmp_path / "out/html/notebooks/one.html").read_text(encoding="utf-8")
    assert (tmp_path / "out/results/one.csv").read_text() == "fresh"


def test_missing_data_falls_back_and_says_so(build, tmp_path, capsys):
    assert build(OFFLINE) == 0
    assert "using its committed outputs" in capsys.readouterr().out
    assert "could not be downloaded" in (tmp_path / "out/html/notebooks/one.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("code", "flags", "prose", "cause"),
    [
        (OFFLINE, ["--strict"], "", "no file"),
        ("1 / 0", [], "", "ZeroDivisionError"),
        (SAVE, [], "[a broken link](nowhere.md)", "nowhere"),
        (SAVE, ["two"], "", "No chapter is named two"),
    ],
)
def test_any_other_failure_fails_the_build(build, tmp_path, capsys, code, flags, prose, cause):
    assert build(code, *flags, prose=prose) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out/html").exists()


def test_a_foreign_html_folder_is_left_alone(build, tmp_path):
    (tmp_path / "out/html").mkdir(parents=True)
    (tmp_path / "out/html/mine.html").write_text("mine")
    assert build(SAVE) == 1
    assert (tmp_path / "out/html/mine.html").exists()


def test_the_template_runs_offline_and_keeps_text_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("LAMELKIT_DATA", str(tmp_path))
    monkeypatch.setenv("LAMELKIT_RESULTS", str(tmp_path))
    energies, markup = lk.load_qm9()[:200], "<img src=x>$\\a$"
    energies.M06_TZP[::17].rename(f"{markup} target").to_csv(tmp_path / "shots.csv")
    energies[["PBE_SZ", "PBE_TZP"]].add_prefix(markup).to_csv(tmp_path / "support.csv")
    (tmp_path / "todo.csv").write_text(f"smiles\nCCO\n{markup}\nCCCCCCCN\n")
    files = {"shots_file": "shots.csv", "support": "support.csv", "molecules_file": "todo.csv"}
    files["predictions_file"] = "out.csv"
    done = papermill.execute_notebook(
        book.SOURCES / "notebooks/your_data.ipynb", None, files, cwd=tmp_path, progress_bar=False
    )
    shown = [output.get("data", {}) for cell in done.cells for output in cell.get("outputs", [])]
    rendered = "".join(data.get("text/html", "") + data.get("text/markdown", "") for data in shown)
    assert "img src" in rendered
    assert "<img" not in rendered
    assert pd.read_csv(tmp_path / "out.csv").prediction.notna().tolist() == [True, False, True]
    errors = pd.read_csv(tmp_path / "your_data.csv").groupby("method").mae.max()
    assert errors["bayesian"] < errors["ridge-default"] / 5
