"""Make a build's executed notebooks and results the committed ones: `python scripts/adopt_build.py DIR`."""

import shutil
import sys
from hashlib import sha256
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]


def stamp(notebook: nbformat.NotebookNode, results: Path) -> dict[str, str]:
    """Digests of the code and results behind a notebook's outputs, to tell when they are stale."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    texts = {"code": code, "results": results.read_text(encoding="utf-8")}
    return {name: sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def adopt(build: Path) -> None:
    for path in build.glob("executed/*.ipynb"):
        notebook, results = nbformat.read(path, as_version=4), build / "results" / f"{path.stem}.csv"
        notebook.metadata.lamelkit = stamp(notebook, results)
        nbformat.write(notebook, ROOT / "notebooks" / path.name)
        shutil.copy(results, ROOT / "data" / "results")


if __name__ == "__main__":
    adopt(Path(sys.argv[1]))
