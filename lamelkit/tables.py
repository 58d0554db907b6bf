"""Users' tables as rows of text, exactly as typed: CSV, TSV, xlsx, .smi and SDF."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from charset_normalizer import from_bytes
from openpyxl import load_workbook
from rdkit import Chem, rdBase

from lamelkit.molecules import canonical

_HEAD_ROWS = 50  # how far down the header may be
_USUAL_HEADING = re.compile(r"\s*(canonical|isomeric)?[_ ]?smiles\s*", re.IGNORECASE)
_OPTIONS = "--smiles-column (for a support, --support-smiles-column)"
_SDF_FIELD = re.compile(r"^>.*?<(.+?)>.*\n((?:.*\S.*\n)*)", re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]
    problem: str = ""


class Table(NamedTuple):
    header: list[str]
    smiles: int  # which column holds the molecules
    rows: Iterator[Row]
    semicolons: bool


def open_table(path: Path, smiles: str = "") -> Table:
    """Find the header, and stream the rows below it. ``smiles`` is the heading of the molecules."""
    heads = {name: (list(islice(rows, _HEAD_ROWS)), rows) for name, rows in _readings(path).items()}
    # A title or a name may mention SMILES too: prefer a row of several cells, then the usual heading.
    found = [
        (sum(map(bool, row.cells)) > 1, any(map(_USUAL_HEADING.fullmatch, row.cells)), -place, name)
        for name, (head, _) in heads.items()
        for place, row in enumerate(head)
        if any(_is_heading(cell, smiles) for cell in row.cells)
        and sum(len(cell) > 2 and is_molecule(cell) for above in head[:place] for cell in above.cells) < 2
    ]
    bare = [name for name, (head, _) in heads.items() if head and (name == ".smi" or is_molecule(head[0].cells[0]))]
    if (workbook := path.suffix.lower() == ".xlsx") and len(sheets := {entry[-1] for entry in found}) > 1:
        raise ValueError(f"{path}: the sheets {sorted(sheets)} all list molecules. Keep only one.")
    if found:
        *_, place, name = max(found)
        header, head = heads[name][0][-place].cells, heads[name][0][1 - place :]
    elif bare and not smiles:
        name, head = bare[0], heads[bare[0]][0]
        header = ["smiles", *(f"column{n + 1}" for n in range(1, max(len(row.cells) for row in head)))]
    else:
        raise ValueError(f"{path} has no column headed {smiles or 'SMILES'}. Name it with {_OPTIONS}.")
    columns = [n for n, cell in enumerate(header) if _is_heading(cell, smiles)]
    columns = [n for n in columns if header[n].strip().lower() == "smiles"] or columns
    if len(columns) > 1:
        raise ValueError(f"{path}: choose one of {[header[n] for n in columns]} with {_OPTIONS}.")
    if workbook or not header[-1].strip():  # a note under no heading needs a column; blank cells do not
        below = (row.cells for row in islice(_readings(path)[name], len(heads[name][0]) - len(head), None))
        width = max(n for cells in chain([header], below) for n, cell in enumerate(cells, start=1) if cell.strip())
        header = (header + [""] * width * workbook)[:width]
    rows = (_fit_width(row, len(header)) for row in chain(head, heads[name][1]))
    return Table(header, columns[0], rows, name == ";")


def _is_heading(cell: str, wanted: str) -> bool:
    pattern = re.escape((wanted or "").strip()) or r"(?!.*solvent)[^,;\t]*smiles[^,;\t]*|structure|smi"
    return bool(re.fullmatch(pattern, cell.strip(), re.IGNORECASE))


def is_molecule(cell: str) -> bool:
    with rdBase.BlockLogs():
        return len(cell.split()) == 1 and Chem.MolFromSmiles(cell) is not None


def _fit_width(row: Row, width: int) -> Row:
    if "".join(row.cells[width:]).strip():
        problem = f"it has more cells than the {width} headings; is a comma unquoted?"
        return Row(row.line, [*row.cells[: width - 1], ",".join(row.cells[width - 1 :])], problem)
    return row._replace(cells=(row.cells + [""] * width)[:width])


def _readings(path: Path) -> dict[str, Iterator[Row]]:
    """The file's non-blank rows under each possible separator, or for each sheet."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".gz", ".zip"):
        raise ValueError(f"{path}: {suffix} files are not read. Save it as CSV, xlsx, .smi or SDF.")
    if suffix == ".xlsx":
        readings = _sheets(path)
    else:
        with path.open("rb") as file:  # plain ASCII lines say nothing; UTF-16 needs an even length
            sample = b"".join(islice((line for line in file if not line.isascii() or 0 in line), 1000)) + b"\n"
        # A few accented letters cannot tell code pages apart, so the only one offered is the Western.
        fits = from_bytes(sample[: len(sample) & -2], cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
        if not (encodings := sorted(fit.encoding for fit in fits)):
            raise ValueError(f"{path} is not text in a known encoding. Save it as UTF-8.")
        code = encodings[-1].replace("utf_8", "utf_8_sig")
        readings = {mark: _delimited(path, code, mark) for mark in ",;\t"}
        readings = {"": _sdf(path, code)} if suffix in (".sdf", ".sd") else readings
        readings = {".smi": _smi(path, code)} if suffix == ".smi" else readings
    return {name: (row for row in rows if row.problem or "".join(row.cells).strip()) for name, rows in readings.items()}


def _delimited(path: Path, encoding: str, mark: str) -> Iterator[Row]:
    with path.open(encoding=encoding, newline="") as file:
        reader, line = csv.reader(file, delimiter=mark), 1
        try:
            for cells in reader:
                # An unclosed quote swallows the rows after it, separators and all.
                torn = any("\n" in cell and cell.count(mark) >= max(len(cells) - 1, 1) for cell in cells)
                yield Row(line, cells, "a quotation mark is never closed" if torn else "")
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"{path}, line {line}: {error}. Is a quotation mark never closed?") from None


def _smi(path: Path, encoding: str) -> Iterator[Row]:
    splits = 1  # without a header, all that follows the SMILES is its name
    with path.open(encoding=encoding) as file:
        for line, text in enumerate(file, start=1):
            if line == 1 and "smiles" in text.lower():
                splits = len(text.split()) - 1
            smiles, rest = re.split(r"(?!\s+\|)(?: *\t| +)(?![^|]*\|(?:\s|$))|$", text.strip(" \n"), maxsplit=1)
            yield Row(line, [smiles, *(rest.split("\t") if "\t" in text else rest.split(None, splits - 1))])


def _sheets(path: Path) -> dict[str, Iterator[Row]]:
    def rows(results: Any, formulas: Any) -> Iterator[Row]:
        for sheet in (results, formulas):
            sheet.reset_dimensions()  # some programs store a wrong size, which would cut rows off
        with _workbook_errors(path):
            for line, pair in enumerate(zip(results.rows, formulas.rows, strict=True), start=1):
                yield Row(line, list(map(_cell_text, *pair)))

    with _workbook_errors(path):
        books = [load_workbook(path, read_only=True, data_only=on).worksheets for on in (True, False)]
    return {results.title: rows(results, formulas) for results, formulas in zip(*books, strict=True)}


def _cell_text(cell: Any, formula: Any) -> str:
    """The value, with a bound or an id's zeros that only its format shows; or a formula that has no result."""
    if cell.value is None:
        return str(getattr(formula.value, "text", formula.value) or "") if cell.data_type == "n" else ""
    style = cell.number_format if cell.data_type == "n" else "General"
    bound = "".join(re.findall(r'^["\\ ]*([<>≤≥])', style))
    return bound + str(cell.value).zfill(len(style) if type(cell.value) is int and not style.strip("0") else 0)


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, KeyError, SyntaxError):
        raise ValueError(f"{path} is not an Excel workbook, or is damaged.") from None


def _sdf(path: Path, encoding: str) -> Iterator[Row]:
    def records() -> Iterator[tuple[int, str]]:
        with path.open(encoding=encoding) as file:
            start, lines = 1, list[str]()
            for number, text in enumerate(chain(file, ["\n", "$$$$"]), start=1):
                if not text.startswith("$$$$"):
                    lines.append(text)
                    continue
                if "".join(lines).strip():
                    yield start, "".join(lines)
                start, lines = number + 1, []

    fields = list(dict.fromkeys(name for _, text in records() for name, _ in _SDF_FIELD.findall(text)))
    # The structure decides, so a SMILES field of the file's own is carried along as any other.
    renamed = [f"{name} (field)" if name.lower() in ("smiles", "title") else name for name in fields]
    yield Row(0, ["smiles", "title", *renamed])
    for line, text in records():
        with rdBase.BlockLogs():
            mol = Chem.MolFromMolBlock(text) if text.count("M  END") == 1 else None
        values = {name: value.rstrip("\n") for name, value in _SDF_FIELD.findall(text)}
        cells = [canonical(mol) if mol else "", text.partition("\n")[0], *(values.get(f, "") for f in fields)]
        yield Row(line, cells, "" if mol else "this record has no single, valid structure")
