"""The table of molecules by tasks, with gaps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lamelkit.graphlets import Fingerprints, fingerprint
from lamelkit.ridge import N_FOLDS


class Shared:
    """An immutable value that scikit-learn's ``clone`` passes on, instead of copying or unfitting it."""

    def __sklearn_clone__(self) -> Self:
        return self


class Task(NamedTuple):
    """The measured rows of a :class:`TaskTable`, in order, and their values."""

    rows: np.ndarray
    values: np.ndarray

    def take(self, positions: Any) -> "Task":
        return Task(self.rows[positions], self.values[positions])


@dataclass(frozen=True, eq=False, repr=False)
class TaskTable(Shared):
    """Fingerprinted ``molecules`` and, in ``tasks``, the rows and values that each task has."""

    molecules: Fingerprints
    tasks: dict[str, Task]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, max_size: int = 5, merge: bool = True) -> Self:
        """From SMILES as the index, a column a task and NaN for gaps. ``merge`` averages repeats of a molecule."""
        molecules, frame = fingerprint(frame.index, max_size), frame.astype(float)
        if np.isinf(frame).any(axis=None) or not frame.columns.is_unique:
            raise ValueError("Tasks need distinct names and finite values. Use NaN for a gap.")
        if merge and (repeated := pd.Index(molecules.smiles).duplicated()).any():
            frame, molecules = frame.groupby(molecules.smiles, sort=False).mean(), molecules[~repeated]
        tasks = {str(name): Task(np.flatnonzero(y.notna()), y.dropna().to_numpy()) for name, y in frame.items()}
        return cls(molecules, {name: task for name, task in tasks.items() if len(task.rows)})

    def task(self, name: str) -> tuple[Fingerprints, np.ndarray]:
        """One task's molecules and values, ready for ``fit``."""
        return self.molecules[self.tasks[name].rows], self.tasks[name].values

    def select(self, names: Iterable[str]) -> Self:
        """Only these tasks."""
        return replace(self, tasks={name: self.tasks[name] for name in names})

    def hide(self, smiles: Iterable[str]) -> Self:
        """Without any value of the molecules with these canonical SMILES."""
        shown = ~pd.Index(self.molecules.smiles).isin(list(smiles))
        return replace(self, tasks={name: task.take(shown[task.rows]) for name, task in self.tasks.items()})

    def large_tasks(self) -> dict[str, Task]:
        """The tasks with enough values to fill five folds. No support uses the others."""
        if tasks := {name: task for name, task in self.tasks.items() if len(task.rows) >= N_FOLDS}:
            return tasks
        raise ValueError(f"The support needs at least one task with {N_FOLDS} or more values.")

    def to_frame(self) -> pd.DataFrame:
        """The measured molecules, each once and sorted by canonical SMILES, with NaN for gaps."""
        matrix = np.full((len(self.molecules), len(self.tasks)), np.nan)
        for column, task in enumerate(self.tasks.values()):
            matrix[task.rows, column] = task.values
        return pd.DataFrame(matrix, self.molecules.smiles, list(self.tasks)).dropna(how="all").groupby(level=0).mean()


def as_table(table: TaskTable | pd.DataFrame, max_size: int | None, default: int) -> TaskTable:
    """A table at ``max_size``; without one, a frame gets ``default`` and a table keeps its own."""
    if isinstance(table, pd.DataFrame):
        return TaskTable.from_frame(table, max_size or default)
    return replace(table, molecules=fingerprint(table.molecules, max_size)) if max_size else table
