# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The method, step by step
#
# You have measured twenty solubilities in toluene, and other people have measured thousands in
# other solvents. How does LAMeL turn the two into a model of toluene? This chapter covers SI
# section 1: the features, the three steps of the fit, and the rules by which it is scored.

# %% tags=["parameters"]
example = "CC(=O)Nc1ccc(O)cc1"  # paracetamol
target = "toluene"
n_shots = 20
seed = 1

# %%
from contextlib import redirect_stdout

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from minervachem.fingerprinters import GraphletFingerprinter
from rdkit import Chem

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.plots import say
from lamelkit.ridge import ALPHAS, assign_folds

# %% [markdown]
# ## A molecule as counts of graphlets
#
# A *graphlet* is a connected set of atoms, hydrogens included, with all the bonds among them. Atoms
# are told apart by element and formal charge, and bonds by type. Stereochemistry and isotopes are
# ignored. A molecule's fingerprint counts each kind of graphlet up to a chosen size.

# %%
fingerprinter = lk.GraphletFingerprint(max_size=3)
counts = fingerprinter.fit_transform([example]).toarray()[0]
fragments = [fingerprinter.fitted_.fragment(column) for column in range(len(counts))]
figure = lk.draw_graphlets(fragments, [f"× {count:.0f}" for count in counts], columns=7)
# %% [markdown]
# *Every graphlet of up to three atoms in the example, with its count. A dashed line marks an
# aromatic bond.* The first entries are the molecular formula, the next ones count bonds, and the
# rest count angles. Larger graphlets spell out functional groups and their surroundings.
#
# The paper computes these with MinervaChem. lamelkit has its own, compiled enumerator, so the two
# had better agree. They name their columns differently; the sorted counts must be the same.

# %%
checks = []
for size in (3, 5, 7):
    with redirect_stdout(None):
        theirs, _ = GraphletFingerprinter(max_len=size, useHs=True)(Chem.MolFromSmiles(example))
    ours = lk.fingerprint([example], size).counts.data
    checks.append((size, len(ours), int(ours.sum()), sorted(ours) == sorted(theirs.values())))
pd.DataFrame(checks, columns=["size", "kinds", "occurrences", "equal"]).set_index("size")

# %% [markdown]
# They are. The test suite makes the stricter comparison, column by column across many molecules,
# including cages, salts and metal complexes.
#
# ## Three steps
#
# Every model here is linear: a prediction is the fingerprint $x$ times a coefficient vector
# $\beta$, with no intercept. Each *support task* $t$, a solvent with plenty of data, gets its own
# ridge fit $\beta_t$. The *target* task has only a few measurements, the *shots* $(X, y)$, and its
# vector is built in three steps:
#
# $$\beta^* = \bar\beta + \beta_\parallel + \beta_\perp$$
#
# 1. **Start from the mean.** $\bar\beta$ is the average of the support vectors.
# 2. **Move along the support.** Ridge-regress $y - X\bar\beta$ on one feature per support task,
#    $X(\beta_t - \bar\beta)$. The weights $c_t$ give
#    $\beta_\parallel = \sum_t c_t(\beta_t - \bar\beta)$.
# 3. **Fit what is left.** Ridge-regress the remaining error on $X$ itself, to get $\beta_\perp$.
#
# Real vectors have thousands of entries. In this synthetic toy they have two, so they can be drawn.
# Five support tasks lie on a line, and the target lies a little off it.

# %%
rng = np.random.default_rng(3)
toy_support = np.array([2.0, 1.5]) + np.outer(np.linspace(-1, 1, 5), [1.2, -0.5])
toy_truth = np.array([3.9, 1.6])
toy_X = rng.normal(size=(12, 2))
toy_y = toy_X @ toy_truth + rng.normal(scale=0.3, size=12)


def toy_ridge(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    return lk.ridge_cv(features, values[:, None], folds=np.arange(12) % 5).coef[:, 0]


# %%
mean = toy_support.mean(axis=0)
directions = toy_support - mean
parallel = toy_ridge(toy_X @ directions.T, toy_y - toy_X @ mean) @ directions
perpendicular = toy_ridge(toy_X, toy_y - toy_X @ (mean + parallel))

# %% tags=["hide-input"]
_, ax = plt.subplots()
ax.plot(*toy_support.T, "o:", color="grey", label="support tasks")
ax.plot(*toy_truth, "*", color="black", markersize=14, label="true target")
path = np.cumsum([[0, 0], mean, parallel, perpendicular], axis=0)
names = [r"$\bar\beta$", r"$\beta_\parallel$", r"$\beta_\perp$"]
arrow = {"arrowstyle": "-|>", "color": plots.STYLES["lamel"][1], "linewidth": 2}
for start, end, name in zip(path, path[1:], names, strict=False):
    ax.annotate("", end, start, arrowprops=arrow)
    ax.annotate(name, (start + end) / 2, (0, -22), textcoords="offset points", size=14)
ax.set(xlim=(0, 4.6), ylim=(0, 2.3), xlabel="coefficient 1", ylabel="coefficient 2", aspect=1)
ax.legend(loc="lower right")
plt.show()
# %% [markdown]
# *The three steps on a synthetic toy.* The first arrow needs no shots. The second stays on the line
# of the support tasks, so it has few unknowns however long the fingerprint is. Only the third is
# free to go anywhere. Despite its name, nothing forces it to be at a right angle.
#
# ## Splits and shots
#
# An *episode* is one target, one number of shots and one seed. The target's values are split 80/20,
# the shots are drawn from the 80%, and the error is measured on the 20%. Each support task is
# fitted on its own 80%. The book repeats this for seeds 0 to 9.
#
# The SI leaves the details open; those here follow the authors' code, and [the method
# page](../book/method.md) lists them. One matters for reading error bars: the test set changes with
# the seed, although the SI calls it fixed.

# %%
table = lk.TaskTable.from_frame(lk.load_bigsoldb(min_values=200), max_size=5)
split, test = lk.make_split(table, target, seed)
X, y = split.shots(n_shots)
X_test = table.molecules[test.rows]
say(
    f"The table has {len(table.tasks)} solvents and {len(table.molecules.ids):,} kinds of graphlet."
    f" For {target}, {len(y)} shots are drawn from {len(split.pool.rows)} training values,"
    f" and {len(test.rows)} values are kept for testing."
)

# %% [markdown]
# ## Choosing α
#
# Every ridge fit picks its own penalty α from 26 values between 10⁻⁶ and 10⁶, by five-fold
# cross-validation on its training rows. The paper cuts the rows into five consecutive runs and
# takes the best mean R². Here is that choice for plain ridge on the shots, beside the pooled
# squared error that lamelkit uses by default.

# %%
rules = {"paper: mean of 1 − R² over folds": True, "default: squared error (log mol/L)²": False}
for ax, (title, paper) in zip(plots.panels(2), rules.items(), strict=True):
    fit = lk.ridge_cv(X.counts, y[:, None], assign_folds(X.smiles, paper), paper)
    ax.semilogx(ALPHAS, fit.loss, ".-", color=plots.STYLES["ridge"][1])
    ax.axvline(fit.alpha[0], color="grey", linestyle=":")
    ax.set(title=title, xlabel="α", ylabel="cross-validated loss")

# %% [markdown]
# *The loss of each α; the dotted line marks the winner.* With so few shots the choice is noisy, and
# the two rules need not agree. The paper's rule also has a blind spot: with fewer than ten shots
# some fold holds a single row, R² is undefined, and the authors' code takes α = 10⁻⁶. `paper=True`
# keeps all of this, because the reproduction needs it. The default rule has no blind spot and does
# not depend on the order of the rows.
#
# ## One real episode
#
# Fit the support once, then adapt it to the shots.

# %%
support = lk.fit_support(split.support, paper=True)
model = lk.LAMeL(support).fit(X, y)
ridge = lk.GraphletRidge(max_size=5, paper=True).fit(X, y)
say(
    f"LAMeL chose α∥ = {model.alpha_parallel_:.6g} and α⊥ = {model.alpha_perpendicular_:.6g};"
    f" plain ridge chose α = {ridge.alpha_:.6g}."
)

# %% [markdown]
# The three parts of the vector are attributes of the model, so we can watch the test predictions
# improve one step at a time.

# %%
test_counts = X_test.on(model.ids_)
steps = {
    "ridge on the shots": ridge.predict(X_test),
    r"$\bar\beta$": test_counts @ model.beta_mean_,
    r"$\bar\beta + \beta_\parallel$": test_counts @ (model.beta_mean_ + model.beta_parallel_),
    r"$\bar\beta + \beta_\parallel + \beta_\perp$": model.predict(X_test),
}
axes = plots.panels(4, sharex=True, sharey=True)
for ax, (title, predicted) in zip(axes, steps.items(), strict=True):
    ax.scatter(
        test.values, predicted, s=12, color=plots.STYLES["ridge" if ax is axes[0] else "lamel"][1]
    )
    ax.axline((0, 0), slope=1, color="grey", linewidth=1)
    ax.set(title=f"{title}: MAE {np.abs(predicted - test.values).mean():.2f}")
    ax.set(xlabel="measured log S (mol/L)", ylabel="predicted")

# %% [markdown]
# *Test molecules after each step; a perfect model would sit on the line.* Ridge has nothing but the
# shots and shrinks its predictions towards zero. The mean of the support does most of the work. The
# parallel step spreads the predictions out, with little gain in MAE, and the last step changes
# almost nothing, because cross-validation gave it the largest α on the grid.
#
# The remaining chapters run thousands of such episodes with one call, `sweep`. It gives the same
# two errors for this one.

# %%
episode = lk.sweep(table, ["lamel", "ridge"], [target], [n_shots], [seed], n_jobs=1)
results.save("setup", episode.assign(dataset="bigsoldb"))
episode.set_index("method")[["mae", "rmse", "r2"]]

# %% [markdown]
# ## What to take away
#
# LAMeL is three ridge regressions in a row, and what it returns is still one coefficient for each
# fragment. In this episode it clearly beats ridge. Look at R², though: both are below zero, so
# neither has a smaller squared error than the mean of the test values. One episode proves little
# either way. The next chapters average over many.
