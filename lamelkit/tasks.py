"""The table of molecules by tasks, with gaps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from lamelkit.graphlets import Fingerprints, fingerprint


class Task(NamedTuple):
    """The measured rows of a :class:`TaskTable`, in order, and their values."""

    rows: np.ndarray
    values: np.ndarray

    def take(self, positions: np.ndarray) -> "Task":
        return Task(self.rows[positions], self.values[positions])


@dataclass(frozen=True, eq=False, repr=False)
class TaskTable:
    """Fingerprinted ``molecules`` and, in ``tasks``, the values that each task has for them."""

    molecules: Fingerprints
    tasks: dict[str, Task]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, max_size: int = 5, merge: bool = True) -> Self:
        """From a frame with SMILES as its index, a column a task, and NaN for a gap.

        Rows of the same molecule are averaged, unless ``merge`` is false.
        """
        if not frame.columns.is_unique:
            raise ValueError("Two tasks have the same name. Rename one.")
        if (
            len(text := frame.select_dtypes(exclude="number").columns)
            or frame.index.dtype.kind == "i"
        ):
            raise ValueError(
                f"Put the SMILES in the index, and numbers in all columns: {list(text)}"
            )
        molecules = fingerprint(frame.index, max_size)
        if merge and len(set(molecules.smiles)) < len(molecules):
            frame = frame.groupby(molecules.smiles, sort=False).mean()
            molecules = molecules[~pd.Index(molecules.smiles).duplicated()]
        tasks, all_rows = {}, np.arange(len(frame))
        for name, column in frame.items():
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if np.isinf(values).any():
                raise ValueError(f"The task {name} has infinite values. Use NaN for a gap.")
            task, measured = Task(all_rows, values), ~np.isnan(values)
            if measured.any():
                tasks[str(name)] = task if measured.all() else task.take(measured)
        return cls(molecules, tasks)

    def __repr__(self) -> str:
        values = sum(len(task.rows) for task in self.tasks.values())
        return f"<{len(self.tasks)} tasks with {values:,} values, on {self.molecules}>"

    def __sklearn_clone__(self) -> Self:
        return self

    def task(self, name: str) -> tuple[Fingerprints, np.ndarray]:
        """One task's molecules and values, ready for ``fit``."""
        return self.molecules[self.tasks[name].rows], self.tasks[name].values

    def select(self, names: Iterable[str]) -> Self:
        """Only these tasks."""
        return replace(self, tasks={name: self.tasks[name] for name in names})

    def drop(self, *names: str) -> Self:
        """All tasks but these."""
        if unknown := set(names) - set(self.tasks):
            raise ValueError(f"No task is named {sorted(unknown)}. There are {list(self.tasks)}.")
        return self.select(name for name in self.tasks if name not in names)

    def hide(self, smiles: Iterable[str]) -> Self:
        """Without any value of the molecules with these canonical SMILES."""
        shown = ~pd.Index(self.molecules.smiles).isin(list(smiles))
        tasks = {name: task.take(shown[task.rows]) for name, task in self.tasks.items()}
        return replace(self, tasks={name: task for name, task in tasks.items() if len(task.rows)})

    def to_frame(self) -> pd.DataFrame:
        """The measured molecules, each once and sorted by canonical SMILES, with NaN for gaps."""
        matrix = np.full((len(self.molecules), len(self.tasks)), np.nan)
        for column, task in enumerate(self.tasks.values()):
            matrix[task.rows, column] = task.values
        frame = pd.DataFrame(matrix, self.molecules.smiles, list(self.tasks)).dropna(how="all")
        return frame.sort_index() if frame.index.is_unique else frame.groupby(level=0).mean()


def as_table(table: TaskTable | pd.DataFrame, max_size: int | None, default: int) -> TaskTable:
    """A table at ``max_size``; without one, a frame gets ``default`` and a table keeps its own."""
    if isinstance(table, pd.DataFrame):
        return TaskTable.from_frame(table, max_size or default)
    return replace(table, molecules=table.molecules.up_to(max_size)) if max_size else table
