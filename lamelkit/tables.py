"""Users' tables as rows of text, exactly as typed: CSV, TSV, xlsx, .smi and SDF."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import charset_normalizer
from rdkit import Chem, rdBase

from lamelkit.molecules import canonical

_HEAD_ROWS = 50  # how far down the header may be
_USUAL_HEADING = re.compile(r"\s*(canonical|isomeric)?[_ ]?smiles\s*", re.IGNORECASE)
_SDF_FIELD = re.compile(r"^>.*?<(.+?)>.*\n((?:.+\n)*)", re.MULTILINE)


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
    # A title, or a bad cell, may mention SMILES too: prefer a row of several cells, then the usual heading.
    found = [
        (sum(map(bool, row.cells)) > 1, any(map(_USUAL_HEADING.fullmatch, row.cells)), -place, len(row.cells), name)
        for name, (head, _) in heads.items()
        for place, row in enumerate(head)
        if any(_is_heading(cell, smiles) for cell in row.cells)
    ]
    if path.suffix.lower() == ".xlsx" and len(sheets := {entry[-1] for entry in found}) > 1:
        raise ValueError(f"{path}: the sheets {sorted(sheets)} all list molecules. Keep only one.")
    if found:
        *_, place, _, name = max(found)
        header, head = heads[name][0][-place].cells, heads[name][0][1 - place :]
    else:
        with rdBase.BlockLogs():
            bare = [n for n, (h, _) in heads.items() if any(Chem.MolFromSmiles(r.cells[0]) for r in h[:1])]
        if smiles or not (bare := list(heads) if path.suffix.lower() == ".smi" else bare):
            raise ValueError(f"{path} has no column headed {smiles or 'SMILES'}. Name it with --smiles-column.")
        name = bare[0]
        head = heads[name][0]
        header = ["smiles", *(f"column{n + 1}" for n in range(1, max([1, *(len(r.cells) for r in head)])))]
    columns = [n for n, cell in enumerate(header) if _is_heading(cell, smiles)]
    columns = [n for n in columns if header[n].strip().lower() == "smiles"] or columns
    if len(columns) > 1:
        raise ValueError(f"{path}: choose one of {[header[n] for n in columns]} with --smiles-column.")
    while not header[-1].strip() and not any("".join(row.cells[len(header) - 1 :]) for row in head):
        header = header[:-1]
    rows = (_fit_width(row, len(header)) for row in chain(head, heads[name][1]))
    return Table(header, columns[0], rows, name == ";")


def _is_heading(cell: str, wanted: str) -> bool:
    cell = cell.strip().lower()
    if wanted:
        return cell == wanted.strip().lower()
    return bool(re.fullmatch(r"(?!.*solvent)#?[\w .()-]*smiles[\w .()-]*|structure|smi", cell))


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
        # A few accented letters cannot tell code pages apart, so the only one offered is the Western.
        fits = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
        if not (encodings := sorted((fit.encoding for fit in fits), reverse=True)):
            raise ValueError(f"{path} is not text in a known encoding. Save it as UTF-8.")
        code = encodings[0].replace("utf_8", "utf_8_sig")
        readings = {mark: _delimited(path, code, mark) for mark in ",;\t"}
        readings = {"": _sdf(path, code)} if suffix in (".sdf", ".sd") else readings
        readings = {"": _smi(path, code)} if suffix == ".smi" else readings
    return {name: (row for row in rows if row.problem or "".join(row.cells).strip()) for name, rows in readings.items()}


def _delimited(path: Path, encoding: str, mark: str) -> Iterator[Row]:
    with path.open(encoding=encoding, newline="") as file:
        reader, line = csv.reader(file, delimiter=mark), 1
        try:
            for cells in reader:
                # An unclosed quote swallows the rows after it, separators and all.
                torn = reader.line_num > line and all(mark in part for part in cells[-1].splitlines()[1:] or [""])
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
            smiles, rest = re.split(r"(?!\s+\|)\s+(?![^|]*\|(?:\s|$))|$", text.strip(), maxsplit=1)
            yield Row(line, [smiles, *(rest.split("\t") if "\t" in rest else rest.split(None, splits - 1))])


def _sheets(path: Path) -> dict[str, Iterator[Row]]:
    from openpyxl import load_workbook

    def text(cell: object) -> str:
        value, style = getattr(cell, "value", None), getattr(cell, "number_format", None) or ""
        padded = type(value) is int and not style.strip("0")  # an id shown as 007
        return "" if value is None else str(value).zfill(len(style) if padded else 0)

    try:
        sheets = load_workbook(path, read_only=True, data_only=True).worksheets
    except (BadZipFile, KeyError):
        raise ValueError(f"{path} is not an Excel workbook, or is damaged.") from None
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut rows off
    return {s.title: (Row(n, list(map(text, row))) for n, row in enumerate(s.rows, 1)) for s in sheets}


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
    renamed = [f"{name} (field)" if name.lower() == "smiles" else name for name in fields]
    yield Row(0, ["smiles", "title", *renamed])
    for line, text in records():
        with rdBase.BlockLogs():
            mol = Chem.MolFromMolBlock(text) if text.count("M  END") == 1 else None
        values = {name: value.rstrip("\n") for name, value in _SDF_FIELD.findall(text)}
        cells = [canonical(mol) if mol else "", text.partition("\n")[0], *(values.get(f, "") for f in fields)]
        yield Row(line, cells, "" if mol else "this record has no single, valid structure")
