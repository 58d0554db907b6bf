"""From a user's table to one number for each molecule and task."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rdkit.Chem.Descriptors import MolWt

from lamelkit import datasets
from lamelkit.graphlets import try_fingerprint
from lamelkit.molecules import parse
from lamelkit.tables import is_molecule, open_table
from lamelkit.units import CONVERTED, LOG, LOG_S, MOLAR, concentrations

MAX_ROWS = 1_000_000
BUILT_IN = {
    "bigsoldb": (datasets.load_bigsoldb, LOG_S, "BigSolDB 2.0"),
    "boobier": (datasets.load_boobier, LOG_S, "Boobier et al."),
    "qm9": (datasets.load_qm9, "", "the recomputed QM9 subset, in eV"),
}
_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?"
_MISSING, _BOUNDS = ["", "na", "n/a", "#n/a", "nan"], ["<", ">", "≤", "≥"]
_LABEL = r"#|no\.?|nr\.?|number|row|index|unnamed: \d+|.*(?<![a-z])(id|cas|cid|name|title|year|doi|notes?|comments?)"
_UNIT_COLUMN = r".*(?<![a-z])units?"
_CONDITION = rf"(.*\W|smiles_)?solvent([\W_]*(name|smiles|used|system))?|task|assay|endpoint|property|{_UNIT_COLUMN}"
_ROOM = r"^(r\.?\s?t\.?|room( temp.*)?|ambient)$"
_SCALE = r"[\W_º]*(?:deg(?:rees)?[\W_]*)?([kcf])(?:elvin|elsius|ahrenheit)?\W*$"
_TEMPERATURE = rf"(?!.*(melt|boil|crit|trans))(.*[\W_])?temp(eratur.*|[kcf]?(?![a-z]).*)|t([\W_]+in)?({_SCALE}|\W*)"


class Measurements(NamedTuple):
    """``values`` by canonical SMILES and task, their ``unit`` if known, and ``notes`` on the reading."""

    values: pd.DataFrame
    unit: str
    notes: list[str]


def read_shots(path: str | Path, target: str = "", unit: str = "", **options: Any) -> Measurements:
    """Read the measurements of one property. Repeats of a molecule are averaged.

    ``target`` names the column, if several hold numbers. ``unit`` converts solubilities from a concentration
    such as mg/mL, g/L, mol/L or µM to log mol/L; ``"log"`` says that they already are in that unit, and
    ``"other"`` that this is another property. Further options are ``smiles_column``, ``skip_bad``,
    and ``temperature``, the lowest and highest to keep (°C below 150, else K).
    """
    stated = {"": "", "log": LOG_S, "other": "the units of the shots"}.get((unit or "").lower())
    given = {MOLAR} if stated else concentrations(f"({unit})")
    if stated is None and (len(given) != 1 or LOG.search(unit)):
        raise ValueError(f"--unit is a concentration such as mg/mL, g/L, mol/L or µM, or log, or other; not {unit!r}.")
    sheet = _Sheet(Path(path), **options)
    values = sheet.numbers(name := sheet.choose(target, "--target"))
    said = " ".join([name, *(f"({cell})" for column in sheet.named(_UNIT_COLUMN) for cell in set(sheet.text[column]))])
    contradicted = not given <= (concentrations(said) or given) or (stated is None and LOG.search(said))
    if contradicted and stated in (None, LOG_S):
        raise ValueError(f"{path} says that {name} is not in {stated or unit}. Correct --unit, or the file.")
    if stated is None:
        ((power, by_mass),), stated = given, LOG_S + CONVERTED + unit
        masses = [MolWt(parse(smiles)) if smiles and by_mass else 1 for smiles in sheet.smiles]
        sheet.reject(values <= 0, name, "is not a positive solubility")
        values = np.log10(values.where(values > 0) / masses) + power
        sheet.reject(values > 2, name, f"would be over 100 mol/L; is it really in {unit}?")
        values = values.where(values <= 2)
        sheet.notes.append(f"The shots were converted from {unit} to {LOG_S}. The support is taken as it is.")
    return Measurements(sheet.merge(values.to_frame()), stated, sheet.notes)


def read_support(
    source: str | Path, task_column: str = "", value_column: str = "", drop: Sequence[str] = (), **options: Any
) -> Measurements:
    """Read ``bigsoldb``, ``boobier``, ``qm9`` (the recomputed subset) or a file, less the tasks in ``drop``.

    A file has a column a task, or a row a measurement if ``task_column`` and ``value_column`` are
    named. Further options are those of :func:`read_shots`.
    """
    unwanted = {_fold(name.strip()) for name in drop}
    if str(source).lower() in BUILT_IN:
        load, unit, title = BUILT_IN[str(source).lower()]
        values, notes = load(), [f"The support is {title}."]  # type: ignore[operator]
        known = list(values)
    elif not Path(source).is_file():
        raise ValueError(f"The support {source} is neither a file nor one of {', '.join(BUILT_IN)}.")
    else:
        sheet, unit = _Sheet(Path(source), **options), ""
        if task_column or value_column:
            tasks = sheet.text[sheet.find(task_column or "task")].copy()
            sheet.reject(tasks == "", tasks.name, "names no task")
            known, sheet.task = list(tasks.unique()), tasks.groupby(tasks.map(_fold)).transform("first")
            sheet.text = sheet.text[~tasks.map(_fold).isin(unwanted)]
            sheet.bad = {at: cause for at, cause in sheet.bad.items() if at[0] in sheet.text.index}
            values = sheet.merge(sheet.numbers(sheet.choose(value_column, "--value-column")).to_frame())
        else:
            known, sheet.text = list(sheet.text), sheet.text.loc[:, ~sheet.text.columns.map(_fold).isin(unwanted)]
            values = sheet.merge(pd.DataFrame({name: sheet.numbers(name) for name in sheet.numeric_columns()}))
        notes = sheet.notes
    if unknown := unwanted - set(map(_fold, known)):
        raise ValueError(f"The support has no task {sorted(unknown)} to drop. It has {known}.")
    return Measurements(values[[name for name in values if _fold(name) not in unwanted]], unit, notes)


def _fold(name: str) -> str:
    """Letter case does not tell tasks apart, except in a ring's SMILES: benzene is not cyclohexane."""
    return name if re.search(r"(?i)c\d", name) and is_molecule(name) else name.lower()


class _Sheet:
    """A table's cells by line number, with what is ``bad`` so far by line and column."""

    def __init__(self, path: Path, smiles_column: str = "", skip_bad: bool = False, temperature: Any = None) -> None:
        table = open_table(path, smiles_column)
        rows = list(islice(table.rows, MAX_ROWS + 1))
        if not 0 < len(rows) <= MAX_ROWS:
            raise ValueError(f"{path} has {'over 1,000,000' if rows else 'no'} rows below its header.")
        self.path, self.skip_bad, self.range, self.semicolons = path, skip_bad, temperature, table.semicolons
        cells = [[cell.strip() for cell in row.cells] for row in rows]
        text = pd.DataFrame(cells, [row.line for row in rows], [name.strip() for name in table.header], dtype=object)
        typed, self.task, self.notes = text.iloc[:, table.smiles], pd.Series("", text.index), list[str]()
        self.text = text.loc[:, (np.arange(text.shape[1]) != table.smiles) & (text.columns != "")].copy()
        if len(twice := self.text.columns[self.text.columns.duplicated()]):
            raise ValueError(f"{path} has two columns headed {twice[0]!r}. Rename one.")
        codes, distinct = pd.factorize(typed)
        molecules, causes = try_fingerprint(list(distinct), max_size=1)
        self.smiles = pd.Series(molecules.smiles[codes], text.index)
        cause_by_line = pd.Series(codes, text.index).map(causes).dropna()
        self.bad = {(line, ""): f"{typed[line][:200]!r}: {cause}" for line, cause in cause_by_line.items()}
        self.bad |= {(row.line, ""): row.problem for row in rows if row.problem}
        bounds = [(row.line, "") for row in rows if any(cell.strip(" '=") in _BOUNDS for cell in row.cells)]
        self.bad |= dict.fromkeys(bounds, "a < or > makes the value a bound, not a measurement")

    def named(self, pattern: str) -> list[str]:
        spaced = {name: re.sub("(?<=[a-z])ID$", " id", name).lower() for name in self.text}
        return [name for name, plain in spaced.items() if re.fullmatch(pattern, plain)]

    def find(self, heading: str) -> str:
        if heading not in self.text and len(names := self.named(re.escape(heading.strip().lower()))) != 1:
            raise ValueError(f"{self.path} has no column {heading!r}. It has {list(self.text)}.")
        return heading if heading in self.text else names[0]

    def numeric_columns(self) -> list[str]:
        """One number is enough, censored or not, so that text never makes a column vanish."""
        others, number = self.text.drop(columns=self.named(f"{_LABEL}|{_TEMPERATURE}")), rf"(?i)[<>≤≥~=\s−]*{_NUMBER}"
        if not (names := [name for name in others if others[name].str.match(rf"{number}(\s|%|$|[munµ][mg]\b)").any()]):
            raise ValueError(f"{self.path} has no column of numbers, among {list(self.text)}.")
        if rest := [name for name in self.text if name not in names]:
            self.notes.append(f"Columns not taken as values: {', '.join(rest)}.")
        return names

    def choose(self, heading: str, option: str) -> str:
        if len(names := [self.find(heading)] if heading else self.numeric_columns()) > 1:
            raise ValueError(f"{self.path}: several columns hold numbers. Choose one of {names} with {option}.")
        return names[0]

    def reject(self, rows: Any, column: str, cause: str) -> None:
        for line, cell in self.text[column][rows].items():
            self.bad.setdefault((line, column), f"{cell[:200]!r} in {column} {cause}")

    def numbers(self, column: str, text: pd.Series | None = None) -> pd.Series:
        """A column's numbers, or those of ``text`` cut from it. A bad cell is recorded, and becomes NaN."""
        text = (self.text[column] if text is None else text).str.lower().str.replace("−", "-")
        numeric = text[text.str.fullmatch(_NUMBER)]
        commas = numeric[numeric.str.contains(",")]
        thousands = not self.semicolons and commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all()
        if len(commas) and (thousands or numeric.str.contains(".", regex=False).any()):
            unclear = "cannot be read: is the comma a decimal mark? Use one mark, and no thousands separator"
            self.reject(text.index.isin(commas.index), column, unclear)
            numeric = numeric.drop(commas.index)
        values = numeric.str.replace(",", ".").astype(float).reindex(text.index).where(lambda v: v.abs() < 1e100)
        self.reject(text.str.startswith("="), column, "is a formula with no result; save the file from a spreadsheet")
        self.reject(values.isna() & ~text.isin(_MISSING), column, "is not a finite number")
        return values

    def _kelvin(self, column: str) -> pd.Series:
        """A cell's own scale comes first, then the heading's, then what the size of the numbers suggests."""
        text = self.text[column].str.lower().str.replace(_ROOM, "25 c", regex=True)
        parts = text.str.extract(rf"(?s)^(.*?)(?:(?<=\d){_SCALE})?$")
        degrees, scale = self.numbers(column, parts[0]), parts[1].astype(object)
        headed = re.search(rf"(?:^t|temp|[\W_º]){_SCALE}", column.lower())
        scale = scale.fillna(headed[1] if headed else "c" if degrees[scale.isna()].min() < 150 else "k")
        return ((degrees + scale.map({"k": 0, "c": 273.15, "f": 459.67})) / np.where(scale == "f", 1.8, 1)).round(6)

    def merge(self, values: pd.DataFrame) -> pd.DataFrame:
        """Stop at bad rows, keep the temperature range, and average the repeats."""
        temperature = self.named(_TEMPERATURE)[:1]
        kelvin = self._kelvin(*temperature) if temperature else pd.Series(np.nan, self.text.index)
        report = "".join(f"\n  line {line}: {cause}" for (line, _), cause in sorted(self.bad.items()))
        if self.bad and not self.skip_bad:
            raise ValueError(f"{self.path} has bad rows. Correct them, or pass --skip-bad:{report}")
        # A bad value costs only its own cell, so that the molecule keeps its other tasks.
        values = values.drop([line for line, column in self.bad if column not in values])
        cells = values.stack().dropna().rename_axis(["line", "task"]).reset_index(name="value")
        aside = {"without a value": len(values.index.difference([*cells.line, *(line for line, _ in self.bad)]))}
        if self.range and temperature:
            inside = cells.line.map(kelvin).between(*sorted(round(t + 273.15 * (t < 150), 6) for t in self.range))
            aside["outside the temperature range"], cells = cells.line[~inside].nunique(), cells[inside]
        elif self.range:
            self.notes.append(f"{self.path.name} has no temperature column, so the range does not apply to it.")
        if cells.empty:
            raise ValueError(f"{self.path} has no usable value.{report}")
        keys = [cells.line.map(self.smiles), cells.line.map(self.task) if self.task.any() else cells.task]
        repeats = cells.line.map(kelvin).groupby(keys)
        if len(apart := cells.line[repeats.transform("max") - repeats.transform("min") > 10 + 1e-6]):
            lines = f"{self.path}, lines {apart.unique()[:20].tolist()}"
            raise ValueError(f"{lines}: repeats more than 10 K apart are not averaged. Give --temperature LOW HIGH.")
        for name in sorted({*self.named(_CONDITION)} - {*values}):
            if cells.line.map(self.text[name].map(_fold)).replace("", np.nan).groupby(keys[1]).nunique().max() > 1:
                remedy = "Keep one kind, or for a support name the tasks with --task-column and --value-column."
                raise ValueError(f"{self.path} mixes rows with a different {name} in one task. {remedy}")
        merged = cells.value.groupby(keys).mean()
        self.notes += [f"Bad rows or cells set aside: {len(self.bad)}{report}"] * bool(self.bad)
        self.notes += [f"Rows set aside as {why}: {n}" for why, n in aside.items() if n]
        self.notes[:0] = [f"{self.path.name}: {len(merged):,} values; {len(cells) - len(merged):,} repeats averaged."]
        return merged.unstack().rename_axis(index="smiles", columns=None)
