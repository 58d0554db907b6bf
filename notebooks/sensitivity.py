# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Which parts matter?
#
# LAMeL has three terms and any number of support tasks. Which of the terms do the work, and does it
# matter how many tasks there are, or which? This chapter covers SI section 6, Figures 12-14. The SI
# leaves several definitions to the main text; each is marked below as this project's reading.

# %% tags=["parameters"]
targets = ["acetone", "toluene", "methyl acetate", "water"]
shots = [5, 10, 20, 40, 80, 160]
n_seeds = 10

# %%
from functools import partial
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
import seaborn as sns
from scipy.stats import spearmanr
from sklearn.metrics.pairwise import cosine_similarity

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.episodes import METHODS
from lamelkit.support import widen

table = lk.TaskTable.from_frame(lk.load_bigsoldb(min_values=200), max_size=5)
run = partial(lk.sweep, table, targets=targets, shots=shots, seeds=range(n_seeds))

# %% [markdown]
# ## One term at a time
#
# We read "parallel only" as β̄ + β∥. "Perpendicular only" can mean two things: β⊥ from the full
# fit, used with nothing else, or a fit that skips the parallel step and goes from β̄ straight to
# β⊥. We show both, and β̄ with no shots at all.


# %%
class PerpendicularAlone(lk.LAMeL):
    def fit(self, X: lk.Fingerprints, y: np.ndarray) -> Self:
        self.coef_ = super().fit(X, y).beta_perpendicular_
        return self


parts = {
    "lamel": METHODS["lamel"],
    "ridge": METHODS["ridge"],
    "mean-support": lambda split: lk.LAMeL(split.models, parallel=False, perpendicular=False),
    "parallel-only": lambda split: lk.LAMeL(split.models, perpendicular=False),
    "skip-parallel": lambda split: lk.LAMeL(split.models, parallel=False),
    "perpendicular-alone": lambda split: PerpendicularAlone(split.models),
}
ablation = run(parts)
plots.curves(ablation)


# %%
def against(episodes: pd.DataFrame, reference: str, names: list[str]) -> pd.DataFrame:
    """Paired MAE differences from 10 shots on; a star marks a 95% interval that excludes zero."""
    text = "{0.difference:+.3f} ± {0.se:.3f}"
    columns = {}
    for name in names:
        found = results.paired(episodes[episodes.shots >= 10], name, reference, "target")
        columns[name] = found.apply(text.format, axis=1) + np.where(
            found.verdict == "unclear", "", " *"
        )
    return pd.DataFrame(columns).loc[targets].T


against(ablation, "lamel", list(parts)[1:])

# %% [markdown]
# *SI Figure 12; then each variant's MAE less full LAMeL's, from 10 shots on, with its standard
# error. A star marks a 95% interval that excludes zero.* β⊥ alone is poor at every shot count, but
# it has to be: it was fitted to a remainder. On the fair reading, skipping the parallel step costs
# about 0.06 in acetone and toluene and nothing measurable in the other two.
#
# In the three organic solvents, dropping β⊥ changes nothing, and most of the gain over ridge is
# already in β̄, which uses no shots. Water is the reverse. There β̄ is a bad start, and β⊥ is what
# brings LAMeL back to the level of ridge.
#
# ## How many support tasks?


# %%
def random_support(split: lk.Split, number: int) -> lk.LAMeL:
    chosen = np.random.default_rng(split.seed).permutation(split.models.tasks)[:number]
    return lk.LAMeL(split.models.select(chosen))


counts = {f"{number}-random": partial(random_support, number=number) for number in (3, 5, 10)}
full = ablation[ablation.method == "lamel"]
by_count = run(counts)
plots.curves(pd.concat([by_count, full]))

# %%
against(pd.concat([by_count, full]), "lamel", list(counts))

# %% [markdown]
# *SI Figure 13, where "LAMeL" uses all 13 tasks; then the differences from it.* The differences are
# small, and most are within the noise. Not all are: three tasks are clearly worse than 13 for
# acetone, and five for toluene. The spikes at 5 shots with five tasks, and at 10 with ten, come
# where the parallel step has about as many unknowns as shots and a small α lets it fit them
# exactly.
#
# ## Which support tasks?
#
# We read the SI's two similarities as the cosine between two tasks' ridge vectors, and the cosine
# between their mean fingerprints. The first looks at the values. The second only asks whether the
# same kinds of molecule were measured.


# %%
def mean_fingerprint(molecules: lk.Fingerprints) -> np.ndarray:
    return np.asarray(molecules.counts.mean(axis=0)).ravel()


names = list(table.tasks)
vectors = {
    "regression": lk.fit_support(table, paper=True).coef,
    "fingerprint": [mean_fingerprint(table.task(name)[0]) for name in names],
}
similarity = {kind: pd.DataFrame(cosine_similarity(v), names, names) for kind, v in vectors.items()}
axes = plots.panels(2, sharey=True)
axes[0].figure.set_size_inches(8, 5)
for ax, (kind, matrix) in zip(axes, similarity.items(), strict=True):
    bar = {"location": "top", "label": f"{kind} similarity (cosine)"}
    sns.heatmap(
        matrix,
        mask=np.eye(len(names)),
        cmap="cividis",
        cbar_kws=bar,
        xticklabels=1,
        yticklabels=1,
        ax=ax,
    )

# %%
agreement = {}
for target in targets:
    first, second = (matrix[target].drop(target) for matrix in similarity.values())
    shared = set(first.nlargest(4).index) & set(second.nlargest(4).index)
    agreement[target] = spearmanr(first, second).statistic, len(shared)
pd.DataFrame(agreement, ["rank correlation", "shared among the top four"]).T.round(2)

# %% [markdown]
# *Both similarities, from all values, and how far their rankings agree for each target. Note the
# two colour scales.* Regression vectors set water apart and group the alcohols. Mean fingerprints
# are all nearly parallel, because every solvent was measured on much the same kind of solute. The
# two rankings agree only in part.
#
# Now we keep only the four most, middle or least similar tasks. The SI ranks them with the target's
# whole training split. Someone with ten shots does not have that, so we also rank with the shots
# alone.


# %%
def rank_tasks(split: lk.Split, kind: str, X: lk.Fingerprints, y: np.ndarray) -> np.ndarray:
    """The support tasks, from the most to the least similar to the target's rows."""
    models = split.models
    if kind == "regression":
        ridge = lk.GraphletRidge(paper=True).fit(X, y)
        own, others = widen(ridge.coef_, ridge.ids_, X.ids), widen(models.coef, models.ids, X.ids)
    else:
        own, others = (
            mean_fingerprint(X),
            [mean_fingerprint(split.support.task(t)[0]) for t in models.tasks],
        )
    return np.array(models.tasks)[np.argsort(-cosine_similarity([own], others)[0])]


def by_training_split(split: lk.Split, kind: str, start: int) -> lk.LAMeL:
    ranked = rank_tasks(split, kind, split.support.molecules[split.pool.rows], split.pool.values)
    return lk.LAMeL(split.models.select(ranked[start : start + 4]))


# %%
class ByShots(lk.LAMeL):
    def __init__(self, split: lk.Split, kind: str, start: int) -> None:
        super().__init__(split.models)
        self.split, self.kind, self.start = split, kind, start

    def fit(self, X: lk.Fingerprints, y: np.ndarray) -> Self:
        ranked = rank_tasks(self.split, self.kind, X, y)
        self.support = self.split.models.select(ranked[self.start : self.start + 4])
        return super().fit(X, y)


starts, chosen = {"most": 0, "middle": 4, "least": 9}, {}
for kind, (level, start) in product(similarity, starts.items()):
    chosen[f"{level}-{kind}"] = partial(by_training_split, kind=kind, start=start)
    chosen[f"{level}-{kind}-shots"] = partial(ByShots, kind=kind, start=start)
by_similarity = run(chosen)
rankings = ["regression", "fingerprint", "regression-shots", "fingerprint-shots"]

# %% tags=["hide-input"]
shown = []
for kind in similarity:
    labels = {f"{level}-{kind}": f"{level} similar" for level in starts} | {"lamel": "lamel"}
    rows = pd.concat([by_similarity, full]).assign(method=lambda d, to=labels: d.method.map(to))
    shown.append(rows.dropna(subset="method").assign(panel=lambda d, k=kind: d.target + f", {k}"))
shown = pd.concat(shown).sort_values(
    "target", key=lambda column: column.map(targets.index), kind="stable"
)
plots.curves(shown, by="panel", sharey="row")

# %%
against(pd.concat([by_similarity, full]), "lamel", sorted(chosen, key=lambda name: "shots" in name))

# %% [markdown]
# *SI Figure 14, ranked with the training split; then the differences from using all 13 tasks. Rows
# that end in `shots` rank with the shots alone.* No choice of four tasks is clearly better than
# using all 13.

# %%
pd.concat(against(by_similarity, f"least-{name}", [f"most-{name}"]) for name in rankings)

# %% [markdown]
# *The four most similar tasks less the four least similar.* With the whole training split,
# similarity does matter in acetone. With the shots alone, the regression ranking loses that
# advantage, and even reverses it: a ridge vector from a few shots is too noisy to rank by.
#
# ## What held
#
# The SI makes six claims in words.
#
# - *Perpendicular-only does poorly with few shots.* Holds for β⊥ alone, and only mildly when it
#   starts from β̄.
# - *Parallel-only gives most of the gain.* Holds in the organic solvents, and most of that is β̄.
# - *The full model improves on parallel-only.* Holds in water only, where it does not beat ridge.
# - *The number of tasks makes no visible difference.* Nearly: three to five can cost about 0.05.
# - *Similar tasks give comparable or better results.* Mostly comparable, never clearly better.
# - *The two similarities rank tasks differently.* Holds.
#
# For a user the advice is simple: keep all the support tasks. These conclusions rest on four
# solvents and ten seeds, and the tables hold many comparisons, so expect a star or two by chance.

# %% tags=["hide-input"]
episodes = pd.concat([ablation, by_count, by_similarity])
results.save("sensitivity", episodes.assign(dataset="bigsoldb"))
