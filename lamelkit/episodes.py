"""The paper's N-shot protocol."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import product
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from lamelkit.baselines import MeanOfShots, MeasuredElsewhere
from lamelkit.graphlets import Fingerprints
from lamelkit.lamel import GraphletRidge, LAMeL
from lamelkit.support import Support, TaskModel, assemble, fit_tasks, group_by_rows, large_enough
from lamelkit.tasks import Task, TaskTable


@dataclass(frozen=True, eq=False)
class Split:
    """What a method may see for one target and seed. The test values are not in it.

    ``support`` is the support table, ``pool`` the target's training rows, from which shots are
    drawn, and ``models`` the paper's ridge fits of the support, if the sweep made them.
    """

    target: str
    seed: int
    support: TaskTable
    pool: Task
    models: Support | None = None

    def shots(self, number: int) -> tuple[Fingerprints, np.ndarray]:
        """The molecules and values of the paper's draw of ``number`` shots."""
        if number > len(self.pool.rows):
            raise ValueError(
                f"{self.target} has {len(self.pool.rows)} training rows, not {number}."
            )
        drawn = self.pool.take(random.Random(self.seed).sample(range(len(self.pool.rows)), number))  # type: ignore[arg-type]
        return self.support.molecules[drawn.rows], drawn.values


Method: TypeAlias = Callable[[Split], Any]

METHODS: dict[str, Method] = {
    "lamel": lambda split: LAMeL(split.models),  # type: ignore[arg-type]
    "ridge": lambda split: GraphletRidge(split.support.molecules.max_size, paper=True),
    "mean": lambda split: MeanOfShots(),
    "elsewhere": lambda split: MeasuredElsewhere(split.support),
}


def _cut(task: Task, state: int) -> list[Task]:
    parts = train_test_split(np.arange(len(task.rows)), train_size=0.8, random_state=state)
    return [task.take(part) for part in parts]


def make_split(
    table: TaskTable,
    target: str,
    seed: int,
    new_molecules: bool = False,
    support_tasks: Sequence[str] | None = None,
    whole_support: bool = False,
) -> tuple[Split, Task]:
    """The paper's split for one target and seed, and the target's test rows.

    The target and each support task are cut 80/20, and a support task keeps its 80% unless
    ``whole_support``. ``new_molecules`` then removes the test molecules from every support task.
    """
    pool, test = _cut(table.select([target]).tasks[target], seed + 123)
    names = [name for name in support_tasks or table.tasks if name != target]
    support = table.select(names)
    if not whole_support:
        tasks = large_enough(support).items()
        kept = {name: _cut(task, seed + i + 2)[0] for i, (name, task) in enumerate(tasks)}
        support = replace(support, tasks=kept)
    if new_molecules:
        support = support.hide(table.molecules.smiles[test.rows])
    return Split(target, seed, support, pool), test


def sweep(
    table: TaskTable,
    methods: Mapping[str, Method] | Iterable[str] = ("lamel", "ridge"),
    targets: Iterable[str] | None = None,
    shots: Sequence[int] = (5, 10, 20, 50, 100),
    seeds: Iterable[int] = range(10),
    *,
    new_molecules: bool = False,
    support_tasks: Sequence[str] | None = None,
    whole_support: bool = False,
    ridge_models: bool = True,
    n_jobs: int = -1,
) -> pd.DataFrame:
    """Run targets × methods × shots × seeds, and return one row an episode.

    A method is a function from a :class:`Split` to a scikit-learn estimator, or the name of one
    in ``METHODS``: ``lamel`` and ``ridge`` with the paper's settings, ``mean`` and ``elsewhere``.
    Each distinct support model is fitted once, before the episodes; turn ``ridge_models`` off if
    no method uses ``split.models``. The other options are those of :func:`make_split`.

    The columns are ``target, method, molecules, shots, seed, mae, rmse, r2``, the ``seconds``
    that ``fit`` took, and ``coverage90`` for estimators with a ``predict_interval``.
    """
    if not isinstance(methods, Mapping):
        methods = {name: METHODS[name] for name in methods}
    jobs = [
        make_split(table, target, seed, new_molecules, support_tasks, whole_support)
        for target, seed in product(table.tasks if targets is None else targets, seeds)
    ]
    splits = [split for split, _ in jobs]
    with Parallel(n_jobs) as parallel:
        ready = _with_models(splits, parallel) if ridge_models else splits
        parts = parallel(
            delayed(run_episodes)(split, test, methods, shots)
            for split, (_, test) in zip(ready, jobs, strict=True)
        )
    results = pd.concat(parts, ignore_index=True)
    results.insert(2, "molecules", "new" if new_molecules else "as-split")
    return results


def _with_models(splits: list[Split], parallel: Parallel) -> Iterable[Split]:
    """Fit each distinct (task, rows) once. A cache would not reach across worker processes."""
    needs, distinct = [], {}
    for split in splits:
        tasks = large_enough(split.support)
        keys = {name: (name, blake2b(task.rows.tobytes()).digest()) for name, task in tasks.items()}
        distinct.update({keys[name]: task for name, task in tasks.items()})
        needs.append(keys)
    groups, molecules = group_by_rows(distinct), splits[0].support.molecules
    fits = parallel(delayed(fit_tasks)(molecules, [distinct[k] for k in g], True) for g in groups)
    models: dict[tuple, TaskModel] = {}
    for group, fit in zip(groups, fits, strict=True):
        models.update(zip(group, fit, strict=True))

    def complete(split: Split, keys: dict) -> Split:
        own = {name: models[key] for name, key in keys.items()}
        return replace(split, models=assemble(own, molecules.max_size, paper=True))

    return map(complete, splits, needs)


def run_episodes(
    split: Split, test: Task, methods: Mapping[str, Method], shots: Sequence[int]
) -> pd.DataFrame:
    """Score each method at each shot count on one split: the job that :func:`sweep` hands out."""
    molecules, truth = split.support.molecules[test.rows], test.values
    draws, rows = [split.shots(number) for number in shots], []
    for name, method in methods.items():
        estimator = method(split)
        for X, y in draws:
            model, started = clone(estimator), perf_counter()
            model.fit(X, y)
            seconds = perf_counter() - started
            errors = model.predict(molecules) - truth
            row = {"target": split.target, "method": name, "shots": len(y), "seed": split.seed}
            row |= {"mae": np.abs(errors).mean(), "rmse": np.sqrt(np.mean(errors**2))}
            row |= {"r2": 1 - np.mean(errors**2) / (truth.var() or np.nan), "seconds": seconds}
            if hasattr(model, "predict_interval"):
                lower, upper = model.predict_interval(molecules)
                row["coverage90"] = np.mean((lower <= truth) & (truth <= upper))
            rows.append(row)
    return pd.DataFrame(rows)
