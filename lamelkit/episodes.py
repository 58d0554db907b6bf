"""The paper's N-shot protocol."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import train_test_split

from lamelkit.graphlets import Fingerprints
from lamelkit.lamel import GraphletRidge, LAMeL, MeasuredElsewhere
from lamelkit.support import fit_supports
from lamelkit.tasks import Shared, Task, TaskTable


@dataclass(frozen=True, eq=False)
class Split(Shared):
    """What a method may see: the ``support`` table, its fitted ``models`` in a sweep, and the ``pool`` of shots."""

    target: str
    seed: int
    support: TaskTable
    pool: Task
    models: Any = None

    def shots(self, number: int) -> tuple[Fingerprints, np.ndarray]:
        """The molecules and values of the paper's draw of ``number`` shots."""
        if number > len(self.pool.rows):
            raise ValueError(f"{self.target} has {len(self.pool.rows)} training rows, not {number}.")
        drawn = self.pool.take(random.Random(self.seed).sample(range(len(self.pool.rows)), number))
        return self.support.molecules[drawn.rows], drawn.values


METHODS: dict[str, Callable[[Split], Any]] = {
    "lamel": lambda split: LAMeL(split.models),
    "ridge": lambda split: GraphletRidge(split.support.molecules.max_size, paper=True),
    "mean": lambda split: DummyRegressor(),
    "elsewhere": lambda split: MeasuredElsewhere(split.support),
}


def make_split(
    table: TaskTable, target: str, seed: int, new_molecules: bool = False, whole_support: bool = False
) -> tuple[Split, Task]:
    """The paper's split for one target and seed, and the target's test rows.

    Each task is cut 80/20, and a support task keeps its 80% unless ``whole_support``. ``new_molecules`` then
    removes the test molecules from every support task.
    """

    def cut(task: Task, state: int) -> list[Task]:
        return list(map(task.take, train_test_split(np.arange(len(task.rows)), train_size=0.8, random_state=state)))

    pool, test = cut(table.tasks[target], seed + 123)
    others = enumerate((name, task) for name, task in table.large_tasks().items() if name != target)
    support = replace(table, tasks={name: t if whole_support else cut(t, seed + i + 2)[0] for i, (name, t) in others})
    hidden = support.hide(table.molecules.smiles[test.rows]) if new_molecules else support
    return Split(target, seed, hidden, pool), test


def sweep(
    table: TaskTable,
    methods: Mapping[str, Callable[[Split], Any]] | Iterable[str] = ("lamel", "ridge"),
    targets: Iterable[str] | None = None,
    shots: Sequence[int] = (5, 10, 20, 50, 100),
    seeds: Iterable[int] = range(10),
    support_tasks: Sequence[str] | None = None,
    ridge_models: bool = True,
    n_jobs: int = -1,
    **splitting: bool,
) -> pd.DataFrame:
    """Run targets × methods × shots × seeds through joblib, and return one row an episode.

    A method is a function from a :class:`Split` to an estimator, or one of ``lamel`` and ``ridge`` (with the paper's
    settings), ``mean`` and ``elsewhere``. The support is all other tasks, or ``support_tasks``. Its models are fitted
    first, each once; turn ``ridge_models`` off if no method uses them. Other options go to :func:`make_split`.
    """
    methods = methods if isinstance(methods, Mapping) else {name: METHODS[name] for name in methods}
    cases = product(table.tasks if targets is None else targets, seeds)
    jobs = [make_split(table.select([*(support_tasks or table.tasks), t]), t, seed, **splitting) for t, seed in cases]
    supports = [split.support for split, _ in jobs]
    models = fit_supports(supports, True, Parallel(n_jobs)) if ridge_models else [None] * len(jobs)
    ready = ((replace(split, models=fitted), test) for (split, test), fitted in zip(jobs, models, strict=True))
    episodes = pd.concat(Parallel(n_jobs)(delayed(run_episodes)(*job, methods, shots) for job in ready))
    return episodes.reset_index(drop=True).assign(molecules="new" if splitting.get("new_molecules") else "as-split")


def run_episodes(split: Split, test: Task, methods: Mapping, shots: Sequence[int]) -> pd.DataFrame:
    """Score each method at each shot count on one split."""
    molecules, draws, rows = split.support.molecules[test.rows], list(map(split.shots, shots)), []
    for (name, estimator), (X, y) in product({name: method(split) for name, method in methods.items()}.items(), draws):
        started, model = perf_counter(), clone(estimator).fit(X, y)
        row = {"target": split.target, "method": name, "shots": len(y), "seed": split.seed}
        row["seconds"] = perf_counter() - started
        errors = model.predict(molecules) - test.values
        row |= {"mae": np.abs(errors).mean(), "rmse": np.sqrt(np.mean(errors**2))}
        row["r2"] = 1 - np.mean(errors**2) / (test.values.var() or np.nan)
        if hasattr(model, "predict_interval"):
            lower, upper = model.predict_interval(molecules)
            row["coverage90"] = np.mean((lower <= test.values) & (test.values <= upper))
        rows.append(row)
    return pd.DataFrame(rows)
