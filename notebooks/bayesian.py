# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   needs: bigsoldb, baselines
# ---

# %% [markdown]
# # Beyond the paper: a Bayesian LAMeL
#
# **This chapter is this project's extension. None of it is in the paper.**
#
# LAMeL loses to a lookup of the molecule's values in other solvents, does not help in water, and
# gives no error bar. Can one model mend all three, and still be read atom by atom?

# %% tags=["parameters"]
shots = [5, 10, 20, 50, 100]
n_seeds = 10
ablation_targets = ["acetone", "toluene", "methyl acetate", "water"]
ablation_seeds = 3

# %%
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from rdkit import Chem
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from sklearn.model_selection import GroupShuffleSplit

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.episodes import METHODS, run_episodes
from lamelkit.kernel import Scaling
from lamelkit.plots import say
from lamelkit.tasks import Task

table = lk.TaskTable.from_frame(lk.load_bigsoldb(min_values=200), max_size=7)

# %% [markdown]
# ## The model
#
# It keeps LAMeL's shape and changes four things. [The method page](../book/method.md) has the
# equations.
#
# 1. **The support tasks are fitted together**, with a learned covariance between them.
# 2. **Each molecule has a term of its own**, for what graphlets cannot see, such as crystal
#    packing. Through it, a measurement in one solvent reaches the prediction in another.
# 3. **Counts are rescaled**, so that the many large graphlets do not drown the small ones.
# 4. **Nothing is tuned on the shots.** The model averages over many hypotheses, from "the target
#    is nearly this support task" to "the support says nothing", by how well each fits the shots.
#
# It is used like LAMeL. A prediction is an intercept, plus atom contributions, plus the term from
# the molecule's own measurements.

# %%
split, test = lk.make_split(table, "acetone", seed=0)
model = lk.BayesianLAMeL(lk.fit_joint_support(split.support)).fit(*split.shots(10))
examples = {"benzoic acid": "OC(=O)c1ccccc1", "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C"}
examples["a silyl ether"] = "C[Si](C)(C)OCc1ccccc1"
explained = {name: model.explain(smiles) for name, smiles in examples.items()}
figure = lk.draw_attributions(explained, label="contribution to log S in acetone (mol/L)")

# %%
parts = {n: (e.intercept, e.atoms.contribution.sum(), e.measured) for n, e in explained.items()}
parts = pd.DataFrame(parts, ["intercept", "atoms", "own measurements"]).T
parts["prediction"] = model.predict(examples.values())
parts["lower"], parts["upper"] = model.predict_interval(examples.values())
parts.round(2)

# %%
leaned = model.task_weights_.sort_values(key=abs, ascending=False)[:3]
say(
    "*Ten shots in acetone, with 90% intervals.* The molecule that no solvent has measured gets no"
    " term of its own, and the widest interval. The largest task weights are {}.",
    ", ".join(f"{weight:+.2f} for {task}" for task, weight in leaned.items()),
)

# %% [markdown]
# ## The paper's test
#
# The support rows, shots and test rows are LAMeL's, whose errors we take from [the BigSolDB
# chapter](bigsoldb.ipynb). To save time, the settings (task means and covariances, feature scaling,
# prior) are learned once for each target, from the first seed's support values alone, and reused
# for the other seeds and for new molecules. They never see a target value.


# %%
def learn(table: lk.TaskTable, targets: list[str], **options: object) -> dict:
    """The settings for each target, from the support of its first split."""
    supports = [lk.make_split(table, target, seed=0)[0].support for target in targets]
    jobs = (delayed(lambda s: lk.fit_joint_support(s, **options).settings)(s) for s in supports)
    return dict(zip(targets, Parallel(-1)(jobs), strict=True))


def bayesian(split: lk.Split, settings: dict, max_size: int = 7) -> lk.BayesianLAMeL:
    return lk.BayesianLAMeL(lk.fit_joint_support(split.support, max_size, settings[split.target]))


# %%
settings = learn(table, list(table.tasks))
run = partial(lk.sweep, shots=shots, seeds=range(n_seeds), ridge_models=False)
method = {"bayesian": partial(bayesian, settings=settings)}
ours = pd.concat(run(table, method, new_molecules=new) for new in (False, True))
earlier = results.load("bigsoldb").query("dataset == 'bigsoldb' and method in @METHODS")
earlier = earlier[earlier.shots.isin(shots) & (earlier.seed < n_seeds)]
main = pd.concat([ours.assign(dataset="bigsoldb"), earlier])
plots.curves(main, by="molecules", sharey=True)

# %%
results.means(main, ["molecules", "method"]).sort_index()

# %% [markdown]
# *Mean MAE in log mol/L over the 14 solvents.* At 10 shots the error is about half of LAMeL's, and
# the model beats the lookup at every shot count. Five shots are worth more than LAMeL's hundred.
# For new molecules the gain is smaller, but 10 shots still beat LAMeL's hundred.

# %%
plots.curves(
    main[main.molecules == "as-split"], ["bayesian", "lamel", "ridge", "elsewhere"], columns=4
)

# %% [markdown]
# *Each solvent, as split.* From 10 shots on, the Bayesian model has the lowest error in every
# solvent, water included. At 5 shots in water it about matches the plain methods. It gains most for
# the alcohols, which have close relatives in the support.
#
# [The baselines chapter](baselines.ipynb) ran joint ridge, LAMeL's strongest rival in the SI, on
# four of these solvents.

# %%
pooled = results.load("baselines").query("method == 'joint'")
results.paired(pd.concat([main, pooled]), "bayesian", "joint", "target")

# %% [markdown]
# *Mean MAE over the shot counts that both chapters use.* The Bayesian model is ahead in all four.
#
# ## Where the gain comes from
#
# We go from LAMeL to the full model one ingredient at a time, on four solvents and three seeds.


# %%
def without_own_terms(split: lk.Split, settings: dict, max_size: int) -> lk.BayesianLAMeL:
    """The same fit, made to treat every molecule as one that it has no record of."""
    support = bayesian(split, settings, max_size).support
    surfaces = replace(support.surfaces, smiles="hidden " + support.surfaces.smiles)
    return lk.BayesianLAMeL(replace(support, surfaces=surfaces))


raw_five = learn(table, ablation_targets, max_size=5, scalings=[Scaling(power=1, decay=1)])
five = learn(table, ablation_targets, max_size=5)
steps = {
    "lamel-size7": METHODS["lamel"],
    "joint-raw-size5": partial(without_own_terms, settings=raw_five, max_size=5),
    "joint-scaled-size5": partial(without_own_terms, settings=five, max_size=5),
    "joint-scaled-size7": partial(without_own_terms, settings=settings, max_size=7),
    "bayesian-size5": partial(bayesian, settings=five, max_size=5),
}
small = partial(run, targets=ablation_targets, seeds=range(ablation_seeds))
ablation = small(table, steps, ridge_models=True).assign(dataset="bigsoldb")

# %%
same = main.query(
    "molecules == 'as-split' and target in @ablation_targets and seed < @ablation_seeds"
)
ladder = {
    "lamel": "LAMeL, size 5",
    "joint-raw-size5": "+ joint fit, intercept, Bayesian adaptation",
    "joint-scaled-size5": "+ rescaled counts",
    "joint-scaled-size7": "+ size 7",
    "bayesian": "+ the molecule's own values: the full model",
    "lamel-size7": "for comparison: LAMeL, size 7",
    "bayesian-size5": "for comparison: the full model, size 5",
}
results.means(pd.concat([same, ablation])).loc[list(ladder)].rename(index=ladder)

# %% [markdown]
# *MAE in log mol/L, by shots.* Two steps do most of the work: the first, which matters most with
# few shots, and the molecule's own values, which matter most once there are enough shots to learn
# which solvents to trust. Rescaling and size 7 each add a few hundredths. Size 7 alone does nothing
# for LAMeL, and it adds next to nothing once the molecule's own values are in.
#
# ## Are the intervals honest?
#
# Here we add a harder setting. A fifth of the target's Murcko scaffolds are set aside for testing,
# and every molecule with one of them is removed from the shots and from the support.

# %%
scaffolds = np.array([MurckoScaffoldSmiles(smiles) for smiles in table.molecules.smiles])


def scaffold_split(target: str, seed: int) -> tuple:
    task, cutter = table.tasks[target], GroupShuffleSplit(1, test_size=0.2, random_state=seed)
    pool, test = map(task.take, next(cutter.split(task.rows, groups=scaffolds[task.rows])))
    hidden = table.molecules.smiles[np.isin(scaffolds, scaffolds[test.rows])]
    support = lk.make_split(table, target, seed)[0].support.hide(hidden)
    return lk.Split(target, seed, support, pool), test


def error_and_coverage(episodes: pd.DataFrame, error: str) -> pd.DataFrame:
    columns = [error, "coverage90"]
    return episodes.pivot_table(columns, "method", "shots")[columns].round(3).fillna("")


rivals = {
    "lamel": lambda split: lk.LAMeL(lk.fit_support(split.support, 5, paper=True)),
    "mean": METHODS["mean"],
}
splits = [scaffold_split(*case) for case in product(table.tasks, range(ablation_seeds))]
jobs = (delayed(run_episodes)(*pair, method | rivals, [10, 50]) for pair in splits)
by_scaffold = pd.concat(Parallel(-1)(jobs)).assign(dataset="bigsoldb-scaffolds", molecules="new")
error_and_coverage(by_scaffold, "mae")

# %%
levels = [0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99]


def coverage(split: lk.Split, test: Task) -> list[float]:
    model = bayesian(split, settings).fit(*split.shots(10))
    bounds = (model.predict_interval(split.support.molecules[test.rows], level) for level in levels)
    return [np.mean((lower <= test.values) & (test.values <= upper)) for lower, upper in bounds]


_, ax = plt.subplots(figsize=(5, 4.2))
cuts = {"as split": partial(lk.make_split, table), "new scaffolds": scaffold_split}
cuts["new molecules"] = partial(lk.make_split, table, new_molecules=True)
for name, cut in cuts.items():
    held = pd.DataFrame(
        Parallel(-1)(delayed(coverage)(*cut(t, s)) for s, t in enumerate(table.tasks))
    )
    ax.errorbar(levels, held.mean(), held.sem(), marker="o", markersize=3, label=name)
ax.axline((0.5, 0.5), slope=1, color="grey", linewidth=0.8)
ax.set(xlabel="stated probability", ylabel="share of test values inside")
ax.legend()
plt.show()

# %%
by_solvent = ours.groupby(["molecules", "target"]).coverage90.mean().groupby("molecules")
results.means(ours, "molecules", "coverage90").assign(**{"worst solvent": by_solvent.min()})

# %% [markdown]
# *First, error and 90% coverage on new scaffolds, over the 14 solvents and three seeds. Then the
# calibration at 10 shots, on one split of each solvent. Last, the share of test values inside the
# 90% interval over all the episodes above.* The 90% intervals hold about 90% in all three settings.
# Narrower intervals hold more than they claim, which is the mark of errors with heavier tails than
# the model assumes.
#
# ## When the support is useless
#
# Three ways to mislead it: shuffle each support task's values, flip the target's sign, or give the
# target in other units. Errors are converted back to log mol/L.


# %%
class Disguised(lk.BayesianLAMeL):
    def __init__(self, support: lk.JointSupport, factor: float) -> None:
        self.support, self.factor = support, factor

    def fit(self, X: lk.Fingerprints, y: np.ndarray) -> Self:
        return super().fit(X, self.factor * y + 7)

    def predict(self, X: lk.Fingerprints) -> np.ndarray:
        return (super().predict(X) - 7) / self.factor

    def predict_interval(self, X: lk.Fingerprints) -> np.ndarray:
        return np.sort((np.array(super().predict_interval(X)) - 7) / self.factor, axis=0)


# %%
tricks = {
    name: lambda split, factor=factor: Disguised(bayesian(split, settings).support, factor)
    for name, factor in [("bayesian-flipped", -1), ("bayesian-other-units", 1000)]
}
rng = np.random.default_rng(0)
noise = replace(
    table, tasks={n: t._replace(values=rng.permutation(t.values)) for n, t in table.tasks.items()}
)
of_noise = learn(noise, ablation_targets)
tricks["bayesian-shuffled"] = lambda split: bayesian(
    lk.make_split(noise, split.target, split.seed)[0], of_noise
)
misled = small(table, tricks).assign(dataset="bigsoldb")
results.means(pd.concat([same[same.method.isin(["bayesian", "ridge", "mean"])], misled]))

# %% [markdown]
# *MAE by shots, on the four solvents.* With a shuffled support the model falls back to the better
# of ridge and the mean. A flipped sign or other units cost a little with 5 or 10 shots, and nothing
# from 20 on.
#
# ## Other data, nothing changed
#
# The same code now runs on the recomputed DFT subset, with the targets and support of [its
# chapter](qm9.ipynb), and on Boobier's table with repeats merged.

# %%
energies, dft_targets = lk.load_qm9(), ["M06-L_SZ", "TPSSH_DZP", "MPBE0KCIS_TZP"]
dft_support = (
    np.random.default_rng(0).choice(energies.columns.drop(dft_targets), 5, replace=False).tolist()
)
dft = lk.TaskTable.from_frame(energies[dft_targets + dft_support], max_size=7)
dft_settings = dict.fromkeys(dft_targets, lk.fit_joint_support(dft.select(dft_support)).settings)
boobier = lk.TaskTable.from_frame(lk.load_boobier(), max_size=7)


def compare(table: lk.TaskTable, settings: dict, **options: object) -> pd.DataFrame:
    smaller = replace(table, molecules=lk.fingerprint(table.molecules, 5))
    new = run(table, {"bayesian": partial(bayesian, settings=settings)}, **options)
    return pd.concat([new, run(smaller, ["lamel"], ridge_models=True, **options)])


options = {"targets": dft_targets, "support_tasks": dft_support, "whole_support": True}
elsewhere = [
    compare(dft, dft_settings, new_molecules=new, **options).assign(dataset="qm9-recomputed")
    for new in (False, True)
]
elsewhere.append(
    compare(boobier, learn(boobier, list(boobier.tasks))).assign(dataset="boobier-merged")
)
elsewhere = pd.concat(elsewhere)
results.means(elsewhere, ["dataset", "molecules", "method"])

# %%
results.means(elsewhere.dropna(subset="coverage90"), ["dataset", "molecules"], "coverage90")

# %% [markdown]
# *MAE, in eV and in log mol/L; then the share of test values inside the 90% interval.* It is ahead
# of LAMeL on both, at every shot count. The intervals hold, and are a little cautious with 5 shots
# on the DFT subset.
#
# ## A test from outside
#
# Last, all of BigSolDB is the support, and the targets are Boobier's three organic solvents. We
# keep only solutes that BigSolDB lacks, in any stereoisomer. The support has the same three
# solvents, but from other sources.

# %%
everything, outside = lk.load_bigsoldb(), lk.load_boobier().drop(columns="water")
flat = partial(Chem.CanonSmiles, useChiral=False)
outside = outside[~outside.index.map(flat).isin(everything.index.map(flat))].dropna(how="all")
joint, separate = lk.fit_joint_support(everything), lk.fit_support(everything, paper=True)
methods = {
    "bayesian": lambda _: lk.BayesianLAMeL(joint),
    "lamel": lambda _: lk.LAMeL(separate),
    "mean": METHODS["mean"],
}
transfer = run(lk.TaskTable.from_frame(outside, 7), methods, shots=[10, 50], n_jobs=1)
transfer = transfer.assign(dataset="boobier-from-bigsoldb", molecules="new")
error_and_coverage(transfer, "rmse")

# %% [markdown]
# *RMSE in log mol/L.* The gain is modest, as it always is for new molecules, and the intervals
# still hold. For scale, the neural network fastsolv, which needs no shots, reports an RMSE of 0.95
# on its own cut of these data. That is its authors' figure, on other test rows.
#
# ## What held
#
# One additive model roughly halves LAMeL's error on the paper's test, helps in water, gives
# intervals that hold, and does no harm when the support is useless.
#
# The largest gains need the molecule to have been measured somewhere. For a new molecule the error
# stays near 0.7 log units however many shots there are, because that is about what graphlets can
# tell. The term for the molecule's own measurements is also the one part that cannot be drawn on
# atoms. And coverage is an average: any one set of ten shots can give intervals that are too
# narrow.

# %% tags=["hide-input"]
episodes = [ours.assign(dataset="bigsoldb"), ablation, by_scaffold, misled, elsewhere, transfer]
results.save("bayesian", pd.concat(episodes))
