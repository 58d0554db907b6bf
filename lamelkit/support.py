"""LAMeL's first step: one ridge model for each support task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from lamelkit.graphlets import Fingerprints, locate
from lamelkit.ridge import assign_folds, ridge_cv
from lamelkit.tasks import Shared, Task, TaskTable, as_table


@dataclass(frozen=True, eq=False, repr=False)
class Support(Shared):
    """Fitted support models: ``coef`` has a row for each of ``tasks`` and a column for each of ``ids``."""

    tasks: tuple[str, ...]
    ids: np.ndarray
    coef: np.ndarray
    max_size: int
    paper: bool

    def select(self, names: Iterable[str]) -> Self:
        """Only these tasks' models."""
        names = tuple(names)
        return replace(self, tasks=names, coef=self.coef[[self.tasks.index(name) for name in names]])


def fit_support(table: TaskTable | pd.DataFrame, max_size: int | None = None, paper: bool = False) -> Support:
    """Fit a cross-validated ridge model to each task that has at least five values.

    A frame is read by :meth:`TaskTable.from_frame`, at size 5 by default. ``paper`` switches these fits, and any
    :class:`LAMeL` on them, to the paper's ordered folds and R² rule, with which results depend on row order.
    """
    return next(fit_supports([as_table(table, max_size, default=5)], paper, Parallel(1)))


def fit_supports(tables: list[TaskTable], paper: bool, parallel: Parallel) -> Iterator[Support]:
    """The supports of several cuts of one table. Each distinct (task, rows) is fitted once."""
    molecules, groups = tables[0].molecules, defaultdict[bytes, dict[str, Task]](dict)
    needs = [{name: blake2b(task.rows.tobytes()).digest() for name, task in t.large_tasks().items()} for t in tables]
    for table, keys in zip(tables, needs, strict=True):
        for name, key in keys.items():
            groups[key][name] = table.tasks[name]
    fits = dict(zip(groups, parallel(delayed(_fit)(molecules, g, paper) for g in groups.values()), strict=True))

    def assemble(keys: dict[str, bytes]) -> Support:
        ids = np.sort(pd.unique(np.concatenate([fits[key][0] for key in set(keys.values())])))
        coef = np.array([widen(fits[key][1][name], fits[key][0], ids) for name, key in keys.items()])
        ids.flags.writeable = coef.flags.writeable = False
        return Support(tuple(keys), ids, coef, molecules.max_size, paper)

    return map(assemble, needs)  # only this step is lazy: fitting inside another Parallel would block Dask


def _fit(molecules: Fingerprints, tasks: dict[str, Task], paper: bool) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Tasks on the same rows, which share their decompositions."""
    rows = next(iter(tasks.values())).rows
    # A fixed order keeps even the rounding independent of the order of the input.
    order = np.arange(len(rows)) if paper else np.argsort(molecules.smiles[rows], kind="stable")
    molecules, values = molecules[rows[order]].compact(), np.column_stack([t.values[order] for t in tasks.values()])
    fit = ridge_cv(molecules.counts, values, assign_folds(molecules.smiles, paper), paper)
    return molecules.ids, dict(zip(tasks, fit.coef.T, strict=True))


def widen(coef: np.ndarray, ids: np.ndarray, to: np.ndarray) -> np.ndarray:
    """Coefficients (..., ids) on the larger set of ids ``to``, with zeros for the new ones."""
    wide = np.zeros((*coef.shape[:-1], len(to)))
    wide[..., locate(ids, to)] = coef
    return wide
