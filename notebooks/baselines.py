# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Would something else do as well?
#
# LAMeL beats a ridge fit of the shots. Is that because ridge is linear, or would any use of the
# other solvents do the same? This chapter covers SI section 5, which tries gradient-boosted trees
# and a single ridge model for all solvents. We add the two plain baselines of [the BigSolDB
# chapter](bigsoldb.ipynb). Every method sees the same shots and test rows.

# %% tags=["parameters"]
targets = ["acetone", "toluene", "methyl acetate", "water"]
shots = [5, 10, 20, 40, 80, 160]
n_seeds = 10
flaml_trials = 10  # used when flaml_seconds is None
flaml_seconds = None  # the SI's setting is 45
flaml_seeds = 3  # the SI's setting is 10

# %%
import warnings
from copy import copy
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from flaml import AutoML
from lightgbm import LGBMRegressor
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.datasets import SOURCES
from lamelkit.episodes import METHODS
from lamelkit.plots import say
from lamelkit.ridge import gram

table = lk.TaskTable.from_frame(lk.load_bigsoldb(min_values=200), max_size=5)

# %% [markdown]
# ## Trees on the shots alone
#
# The first baseline is LightGBM with the SI's fixed settings. Two of them need a word. The SI's
# `colsample_by_tree` is not a LightGBM option, and we take it to mean `colsample_bytree`. And
# `subsample` has no effect unless `subsample_freq` is set, which the SI does not do; nor do we.


# %%
class FixedTrees(BaseEstimator):
    def make(self) -> LGBMRegressor:
        size = {"num_leaves": 31, "n_estimators": 300, "min_child_samples": 20}
        sampling = {"subsample": 0.8, "colsample_bytree": 0.8, "random_state": 0}
        return LGBMRegressor(learning_rate=0.003, n_jobs=1, verbose=-1, **size, **sampling)

    def fit(self, X: lk.Fingerprints, y: np.ndarray) -> Self:
        X = X.compact()
        self.ids_, self.model_ = X.ids, self.make()
        self.model_.fit(X.counts, y)
        return self

    def predict(self, X: lk.Fingerprints) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about feature names
            return self.model_.predict(X.on(self.ids_))


# %% [markdown]
# The second lets FLAML tune LightGBM for MAE, by cross-validation on the shots. The SI gives it 45
# seconds a run, which would take three hours here and depends on the machine. The book gives it a
# fixed number of trials instead.


# %%
class TunedTrees(FixedTrees):
    def __init__(self, trials: int | None, seconds: float | None) -> None:
        self.trials, self.seconds = trials, seconds

    def make(self) -> AutoML:
        budget = {"time_budget": self.seconds} if self.seconds else {"max_iter": self.trials}
        options = {"estimator_list": ["lgbm"], "eval_method": "cv", "seed": 0, "n_jobs": 1}
        return AutoML(task="regression", metric="mae", verbose=0, **options, **budget)


budget = f"{flaml_seconds} seconds" if flaml_seconds else f"{flaml_trials} trials"
say(f"**On this page FLAML had {budget} a run, on {flaml_seeds} seeds.**")

# %% [markdown]
# ## One ridge model for all solvents
#
# SI equation 1 pools every training value, and adds a one-hot code of the solvent to each
# fingerprint. All solvents then share one coefficient vector and differ by an offset. We choose α
# once for each target, by cross-validation on the support rows of the first seed.
#
# Refitting some 5,000 rows for each episode would be slow, and needless. The support is factorised
# once, and the shots then update that solution exactly. A molecule's repeated fingerprint is stored
# once, by working in a basis of the molecules' span.

# %%
values, vectors = np.linalg.eigh(gram(table.molecules.counts))
coordinates = vectors[:, values > 1e-6] * np.sqrt(values[values > 1e-6])
row_of = {smiles: row for row, smiles in enumerate(table.molecules.smiles)}


def pooled_rows(support: lk.TaskTable) -> tuple[np.ndarray, np.ndarray]:
    rows, y = (np.concatenate(parts) for parts in zip(*support.tasks.values(), strict=True))
    sizes = [len(task.rows) for task in support.tasks.values()]
    codes = np.repeat(np.eye(len(sizes), len(sizes) + 1), sizes, axis=0)  # the last is the target's
    return np.hstack([coordinates[rows], codes]), y


def choose_alpha(target: str) -> float:
    X, y = pooled_rows(lk.make_split(table, target, seed=0)[0].support)
    return lk.ridge_cv(X, y[:, None], np.random.default_rng(0).permutation(len(y)) % 5).alpha[0]


joint_alpha = {target: choose_alpha(target) for target in targets}


# %%
class JointRidge(BaseEstimator):
    def __init__(self, support: lk.TaskTable, alpha: float) -> None:
        X, y = pooled_rows(support)
        self.code = np.eye(len(support.tasks) + 1)[-1]
        self.factor = cho_factor(X.T @ X + alpha * np.eye(X.shape[1]))
        self.support_coef = cho_solve(self.factor, X.T @ y)

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def design(self, X: lk.Fingerprints) -> np.ndarray:
        return np.hstack(
            [coordinates[[row_of[s] for s in X.smiles]], np.tile(self.code, (len(X), 1))]
        )

    def fit(self, X: lk.Fingerprints, y: np.ndarray) -> Self:
        rows = self.design(X)
        gain = cho_solve(self.factor, rows.T, check_finite=False)
        surprise = np.linalg.solve(rows @ gain + np.eye(len(y)), y - rows @ self.support_coef)
        self.coef_ = self.support_coef + gain @ surprise
        return self

    def predict(self, X: lk.Fingerprints) -> np.ndarray:
        return self.design(X) @ self.coef_


# %% [markdown]
# As a check, here is one episode done the slow way, with scikit-learn on the pooled fingerprints.

# %%
split, test = lk.make_split(table, targets[0], seed=0)
tasks, alpha = (
    [*split.support.tasks.values(), split.pool.take(np.arange(10))],
    joint_alpha[targets[0]],
)
codes = np.eye(len(tasks))


def with_code(rows: np.ndarray, task: int) -> sparse.csr_matrix:
    return sparse.hstack([table.molecules.counts[rows], np.tile(codes[task], (len(rows), 1))])


slow = Ridge(alpha, fit_intercept=False, solver="lsqr", tol=1e-12, max_iter=10_000)
slow.fit(
    sparse.vstack([with_code(task.rows, number) for number, task in enumerate(tasks)]),
    np.concatenate([task.values for task in tasks]),
)
quick = JointRidge(split.support, alpha).fit(table.molecules[tasks[-1].rows], tasks[-1].values)
quick_values, slow_values = (
    quick.predict(table.molecules[test.rows]),
    slow.predict(with_code(test.rows, -1)),
)
np.testing.assert_allclose(quick_values, slow_values, atol=1e-4)
say(
    "The two agree within 0.0001 log units. The α chosen are {}.",
    ", ".join(f"{alpha:.3g} for {target}" for target, alpha in joint_alpha.items()),
)

# %% [markdown]
# ## Results

# %%
methods = METHODS | {
    "lightgbm": lambda split: FixedTrees(),
    "joint": lambda split: JointRidge(split.support, joint_alpha[split.target]),
}
tuned = {"flaml": lambda split: TunedTrees(flaml_trials, flaml_seconds)}
run = partial(lk.sweep, table, targets=targets, shots=shots)
episodes = pd.concat(
    [run(methods, seeds=range(n_seeds)), run(tuned, seeds=range(flaml_seeds), ridge_models=False)]
)
plots.curves(episodes, ["lamel", "lightgbm", "flaml", "mean"])

# %%
later = episodes[episodes.shots >= 10]
pd.concat(
    {
        other: results.paired(later, "lamel", other, "target").iloc[:, 2:]
        for other in ("lightgbm", "flaml")
    }
).round(3)

# %% [markdown]
# *SI Figure 10; then LAMeL's MAE less that of the trees, averaged from 10 shots on. FLAML's curve
# rests on fewer seeds, and its comparison uses only those.* With the fixed settings a leaf needs 20
# rows, so below 40 shots no split is possible and the model is exactly the mean of the shots.
# Tuning hardly changes the picture. LAMeL is ahead in the three organic solvents, though three
# seeds are too few to be sure of that against FLAML in toluene. In water they tie.

# %%
long_run = pd.read_csv(SOURCES / "data" / "flaml_45s.csv")
same = episodes.merge(long_run[["target", "shots", "seed"]])
results.means(pd.concat([same[same.method.isin(["lamel", "flaml"])], long_run])).round(2)

# %% [markdown]
# *What the SI's 45 seconds change: test MAE in acetone, mean of three seeds. This table is a stored
# run of this notebook, made by `scripts/flaml_45s.py`.* The longer search makes no difference at 40
# shots and gains a little at 160. It leaves the trees well behind LAMeL at both.

# %%
plots.curves(episodes, ["lamel", "joint", "elsewhere"])

# %%
results.paired(later, "joint", "lamel", "target")

# %% [markdown]
# *SI Figure 11, with "measured elsewhere" added; then joint ridge against LAMeL from 10 shots on.*
# The SI's account holds in all four solvents: joint ridge is better in acetone and methyl acetate,
# level in toluene and worse in water. Its curves are nearly flat, because the shots mostly just set
# the offset. It also has no trouble at 5 shots.
#
# ## Accuracy and cost

# %%
summary = results.means(episodes)
summary["ms to adapt"] = 1000 * episodes[episodes.shots == 40].groupby("method").seconds.median()
summary.sort_values(40).rename(index=lambda name: plots.STYLES[name][0]).round(2)

# %% [markdown]
# *Mean MAE over the four solvents by shots, and the median time of `fit` at 40 shots on one core,
# with fingerprints and support ready.* No fingerprint model beats the lookup before 80 shots. All
# but the trees adapt in milliseconds, joint ridge included: the SI counts the need to refit it as a
# drawback, but one factorisation serves any new task.
#
# ## What held
#
# LAMeL's gain is not a matter of linear against nonlinear: trees on the shots alone do no better
# than ridge. The gain comes from the other solvents, and simple pooling gets as much or more of it
# when the target resembles them. LAMeL's advantage over pooling is that it can walk away from the
# support, as it must in water. [The Bayesian chapter](bayesian.ipynb) tries to have both.

# %% tags=["hide-input"]
results.save("baselines", episodes.assign(dataset="bigsoldb"))
