"""Adding predictions to a user's table of molecules, however long it is."""

import csv
import re
import sys
from contextlib import nullcontext
from io import TextIOWrapper
from itertools import islice
from math import isnan
from pathlib import Path

from tqdm import tqdm

from lamelkit.model import Model
from lamelkit.outputs import check_output, whole_file
from lamelkit.tables import open_table

CHUNK = 20_000
_FORMULA = re.compile(r"\s*(?![+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*$)[=+@-]\s*\S")


def as_text(cell: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def predict_file(model: Model, molecules: str | Path, output: str | Path | None = None, smiles_column: str = "") -> str:
    """Stream a file's rows and their predictions as CSV, to ``output`` or standard output. Returns a summary."""
    if output:
        check_output(Path(output), [molecules])
    elif isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    table, total, failed = open_table(Path(molecules), smiles_column), 0, 0
    added = [f"lamelkit_{name}" if name in table.header else name for name in model.predict([])]
    with whole_file(Path(output), "x", encoding="utf-8", newline="") if output else nullcontext(sys.stdout) as file:
        (writer := csv.writer(file)).writerow([*map(as_text, table.header), *added])
        rows = iter(tqdm(table.rows, "predicting", unit=" rows", disable=None, leave=False, smoothing=0))
        while chunk := list(islice(rows, CHUNK)):
            found = model.predict(["" if row.problem else row.cells[table.smiles] for row in chunk])
            for row, (*numbers, note) in zip(chunk, found.itertuples(False), strict=True):
                cells = [""] * len(numbers) if isnan(numbers[0]) else [f"{number:.7g}" for number in numbers]
                writer.writerow([*map(as_text, row.cells), *cells, row.problem or note])
            total, failed = total + len(chunk), failed + found.prediction.isna().sum()
    summary = f"Predicted {model.target} in {model.unit} for {total - failed:,} of {total:,} rows."
    return summary + f" {failed:,} could not be used; their notes say why." * bool(failed)
