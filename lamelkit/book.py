"""Executing the chapters and building the site, in a staging folder."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import jupytext
import nbformat
import yaml  # type: ignore[import-untyped]
from joblib import cpu_count
from nbformat import NotebookNode
from tqdm import tqdm

from lamelkit.datasets import SOURCES

_THREAD_LIMITS = ["LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]


def chapter_names() -> list[str]:
    """The chapters, in the book's order."""
    contents = yaml.safe_load((SOURCES / "_toc.yml").read_text(encoding="utf-8"))
    files = [Path(entry["file"]) for part in contents["parts"] for entry in part["chapters"]]
    return [file.name for file in files if file.parent.name == "notebooks"]


def build(chapters: list[str], out: Path, strict: bool = False) -> None:
    """Execute ``chapters`` (all, if empty) and leave ``html``, ``results`` and ``executed`` in ``out``."""
    known = chapter_names()
    if unknown := set(chapters) - set(known):
        raise ValueError(f"No chapter is named {', '.join(unknown)}. Choose from {', '.join(known)}.")
    if any((out / "html").glob("*")) and not (out / "html" / ".buildinfo").exists():
        raise ValueError(f"{out / 'html'} is not an earlier build, so it is left alone. Change --out.")
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        stage = Path(folder)
        for name in ("book", "data"):
            shutil.copytree(SOURCES / name, stage / name)
        for name in ("_config.yml", "_toc.yml"):
            shutil.copy(SOURCES / name, stage)
        for name in ("notebooks", "results", "executed"):
            (stage / name).mkdir()
        for name in known:
            if chapters and name not in chapters:
                _use_committed(name, stage, "it was not among the chapters asked for")
        sources = {name: jupytext.read(SOURCES / "notebooks" / f"{name}.py") for name in chapters or known}
        for late in (False, True):  # chapters that read another's results go in a second wave
            if wave := {name: nb for name, nb in sources.items() if ("needs" in nb.metadata) == late}:
                _execute_all(wave, stage, strict)
        print("Building the pages", flush=True)
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", folder]
        site = subprocess.run([*command, "-W", "-n", "--keep-going", "-q"], capture_output=True, text=True)
        if site.returncode:
            raise ValueError(f"Jupyter Book failed or warned:\n{site.stdout}{site.stderr}")
        shutil.rmtree(out / "html", ignore_errors=True)
        for made in (stage / "_build" / "html", stage / "results", stage / "executed"):
            shutil.copytree(made, out / made.name, dirs_exist_ok=True)
    print(f"The book is at {out / 'html' / 'index.html'}")


def _execute_all(sources: dict[str, NotebookNode], stage: Path, strict: bool) -> None:
    """Run chapters side by side, sharing out the cores so that they do not oversubscribe them."""
    workers = min(cpu_count(), len(sources))
    # joblib limits its workers' threads only if these are unset, so a lone chapter gets none.
    limits = dict.fromkeys(_THREAD_LIMITS if workers > 1 else [], str(cpu_count() // workers))
    env = os.environ | limits | {"LAMELKIT_RESULTS": str(stage / "results")}
    env.pop("MPLBACKEND", None)  # any other backend would leave the pages without figures
    progress = tqdm(total=sum(len(nb.cells) for nb in sources.values()), unit="cell", disable=None)

    def run(name: str) -> None:
        tqdm.write(f"{name}: executing")
        started = perf_counter()
        error, details = _execute(name, sources[name], stage, env, progress)
        if error == "DataUnavailableError" and not strict:
            tqdm.write(f"{name}: using its committed outputs. {details}")
            _use_committed(name, stage, "its data could not be downloaded")
            shutil.copy(SOURCES / "data" / "results" / f"{name}.csv", stage / "results")
        elif error:
            raise ValueError(f"{name} failed with {error}: {details}")
        else:
            tqdm.write(f"{name}: done in {perf_counter() - started:.0f} s")

    with progress, ThreadPoolExecutor(workers) as pool:
        list(pool.map(run, sources))  # an error cancels the chapters that have not begun


def _execute(name: str, notebook: NotebookNode, stage: Path, env: dict[str, str], progress: tqdm) -> tuple[str, str]:
    """Run one chapter with papermill. Returns the error's name and message, or two blanks."""
    page = stage / "notebooks" / f"{name}.ipynb"
    nbformat.write(notebook, page)
    command = [sys.executable, "-m", "papermill", page.name, page.name, "--log-output", "--no-progress-bar"]
    log = []
    with subprocess.Popen(command, cwd=page.parent, env=env, stderr=subprocess.PIPE, text=True) as run:
        for line in run.stderr or []:
            log.append(line)
            progress.update(line.startswith("Ending Cell"))
    executed = nbformat.read(page, as_version=4).cells
    for cell in executed:
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                where = "" if output.ename == "DataUnavailableError" else f"\nin:\n{cell.source}"
                return output.ename, output.evalue + where
    if run.returncode:
        return "papermill", "".join(log[-20:])
    # Only the outputs are kept: papermill's timings and random ids would change on every run.
    for number, (cell, done) in enumerate(zip(notebook.cells, executed, strict=True)):
        cell.id = f"{name}-{number}"
        if cell.cell_type == "code":
            cell.execution_count = done.execution_count
            cell.outputs = [output for output in done.outputs if output.get("name") != "stderr"]
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, page)
    shutil.copy(page, stage / "executed")
    return "", ""


def _use_committed(name: str, stage: Path, reason: str) -> None:
    notebook = nbformat.read(SOURCES / "notebooks" / f"{name}.ipynb", as_version=4)
    notice = f"```{{note}}\nThis page shows its committed outputs: in this build {reason}.\n```"
    notebook.cells[0].source = notebook.cells[0].source.replace("\n", f"\n\n{notice}\n", 1)
    nbformat.write(notebook, stage / "notebooks" / f"{name}.ipynb")
