"""LAMeL's first step: one ridge model for each support task."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from lamelkit.graphlets import Fingerprints, locate
from lamelkit.ridge import N_FOLDS, assign_folds, ridge_cv
from lamelkit.tasks import Task, TaskTable, as_table

TaskModel = tuple[np.ndarray, np.ndarray, float]  # graphlet ids, their coefficients, α


@dataclass(frozen=True, eq=False, repr=False)
class Support:
    """Fitted support models: ``coef`` has a row for each of ``tasks`` and a column for each id.

    It is immutable, and scikit-learn's ``clone`` passes it on without refitting it.
    """

    tasks: tuple[str, ...]
    ids: np.ndarray
    coef: np.ndarray
    alphas: np.ndarray
    max_size: int
    paper: bool

    def __post_init__(self) -> None:
        for array in (self.ids, self.coef, self.alphas):
            array.flags.writeable = False

    def __repr__(self) -> str:
        return f"<support of {len(self.tasks)} tasks on {len(self.ids):,} graphlets>"

    def __sklearn_clone__(self) -> Self:
        return self

    def select(self, names: Iterable[str]) -> Self:
        """Only these tasks' models."""
        names = tuple(names)
        rows = [self.tasks.index(name) for name in names]
        return replace(self, tasks=names, coef=self.coef[rows], alphas=self.alphas[rows])


def fit_support(
    table: TaskTable | pd.DataFrame, max_size: int | None = None, paper: bool = False
) -> Support:
    """Fit a cross-validated ridge model to each task of a table.

    A frame has SMILES as its index, a column a task, and NaN for gaps; ``max_size`` is then 5
    unless given. A task with fewer than five values cannot fill five folds and is left out.
    ``paper`` switches these fits, and any :class:`LAMeL` on them, to the paper's ordered folds and
    R² rule, with which results depend on row order.
    """
    table = as_table(table, max_size, default=5)
    tasks = large_enough(table)
    models: dict[str, TaskModel] = {}
    for names in group_by_rows(tasks):
        fits = fit_tasks(table.molecules, [tasks[name] for name in names], paper)
        models.update(zip(names, fits, strict=True))
    return assemble({name: models[name] for name in tasks}, table.molecules.max_size, paper)


def large_enough(table: TaskTable) -> dict[str, Task]:
    tasks = {name: task for name, task in table.tasks.items() if len(task.rows) >= N_FOLDS}
    if not tasks:
        raise ValueError(f"The support needs at least one task with {N_FOLDS} or more values.")
    return tasks


def group_by_rows(tasks: dict) -> list[list]:
    """The keys of the tasks that have the same rows, and so can share their decompositions."""
    groups = defaultdict(list)
    for key, task in tasks.items():
        groups[task.rows.tobytes()].append(key)
    return list(groups.values())


def fit_tasks(molecules: Fingerprints, tasks: list[Task], paper: bool) -> list[TaskModel]:
    """Ridge models for tasks on the same rows."""
    rows = tasks[0].rows
    # A fixed order keeps even the rounding independent of the order of the input.
    order = np.arange(len(rows)) if paper else np.argsort(molecules.smiles[rows], kind="stable")
    molecules = molecules[rows[order]]
    values, ids = np.column_stack([task.values[order] for task in tasks]), molecules.present_ids()
    fit = ridge_cv(molecules.on(ids), values, assign_folds(molecules.smiles, paper), paper)
    return [(ids, coef, alpha) for coef, alpha in zip(fit.coef.T, fit.alpha, strict=True)]


def assemble(models: dict[str, TaskModel], max_size: int, paper: bool) -> Support:
    ids = np.sort(pd.unique(np.concatenate([model[0] for model in models.values()])))
    coef = np.zeros((len(models), len(ids)))
    for row, (own_ids, own_coef, _) in enumerate(models.values()):
        coef[row, locate(own_ids, ids)] = own_coef
    alphas = np.array([model[2] for model in models.values()])
    return Support(tuple(models), ids, coef, alphas, max_size, paper)
