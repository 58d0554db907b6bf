# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Reading the model, atom by atom
#
# LAMeL ends in one coefficient for each fragment, so a prediction can be drawn on the molecule. Do
# those drawings show chemistry that we recognise, and would we see the same picture after another
# random split? This chapter covers SI section 3.3 and its Figure 8, with acetone as the target and
# the other 13 solvents as support.

# %% tags=["parameters"]
target = "acetone"
n_shots = 50  # the SI does not say how many it used
n_seeds = 10
examples = {
    "paracetamol": "CC(=O)Nc1ccc(O)cc1",
    "ibuprofen": "CC(C)Cc1ccc(C(C)C(=O)O)cc1",
    "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
}

# %%
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from rdkit import Chem
from sklearn.decomposition import PCA

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.plots import say
from lamelkit.support import widen

# %%
table = lk.TaskTable.from_frame(lk.load_bigsoldb(min_values=200), max_size=5)
ids, models = table.molecules.ids, []
for seed in range(n_seeds):
    split, _ = lk.make_split(table, target, seed)
    support = lk.fit_support(split.support, paper=True)
    models.append(lk.LAMeL(support).fit(*split.shots(n_shots)))
model = models[0]

# %% [markdown]
# ## From fragments to atoms
#
# Each occurrence of a graphlet carries its coefficient. It hands that down in equal shares to its
# connected subsets that are one atom smaller, and they do the same, until everything sits on atoms
# or on bonds. Nothing is lost on the way.

# %%
name, smiles = next(iter(examples.items()))
explained = model.explain(smiles)
by_element = explained.atoms.groupby("element").contribution.sum()
say(
    f"For {name}, {' and '.join(f'{e} gives {v:+.2f}' for e, v in by_element.items())}."
    f" The sum is {by_element.sum():.3f}, and the prediction is {model.predict([smiles])[0]:.3f}."
)

# %% [markdown]
# This works for any coefficient vector, so we can draw LAMeL's three parts separately.

# %%
parts = {
    r"mean": model.beta_mean_,
    "parallel": model.beta_parallel_,
    "perpendicular": model.beta_perpendicular_,
}
drawings = {
    f"{name}: {part}": lk.attribute(smiles, model.ids_, vector)
    for part, vector in parts.items()
    for name, smiles in examples.items()
}
figure = lk.draw_attributions(drawings, "atoms", label="contribution to log S (mol/L)")
# %% [markdown]
# *β̄, β∥ and β⊥ for the first seed, on one colour scale. Orange raises the predicted solubility and
# blue lowers it; hydrogens are counted with their atom.* The mean support model is mostly blue:
# with no intercept, it can only reach a negative log S by charging for atoms. The parallel step
# rewards methyl groups, as one might expect of a move towards a less polar solvent. The
# perpendicular step is too small to see.
#
# ## The graphlets that matter most
#
# A large coefficient on a rare fragment matters little. We rank the graphlets by the spread of
# their contribution over all solutes: the coefficient times the standard deviation of the count.

# %%
coef = np.array([widen(m.coef_, m.ids_, ids) for m in models])
spread = table.molecules.counts.toarray().std(axis=0)
top = np.argsort(-np.abs(coef.mean(axis=0)) * spread)[:12]
titles = [f"{c.mean():+.3f} ± {c.std(ddof=1):.3f}" for c in coef[:, top].T]
figure = lk.draw_graphlets([table.molecules.fragment(column) for column in top], titles)
# %% [markdown]
# *The twelve leading graphlets, with the mean and standard deviation over seeds of their
# coefficient, in log units for each occurrence.* The list is led by plain atoms and hydrocarbon
# pieces, with opposite signs that largely cancel. Graphlets overlap, so no coefficient means much
# alone: adding one CH₂ changes most of these counts at once. That is the reason to read the model
# on atoms and bonds.
#
# ## Which solvents does it lean on?

# %%
weights = pd.DataFrame([m.task_weights_ for m in models])
weights = weights[weights.mean().sort_values().index]
_, ax = plt.subplots()
ax.plot(weights.T.to_numpy(), weights.columns, ".", color="silver")
ax.plot(weights.mean(), weights.columns, "o", color=plots.STYLES["lamel"][1])
ax.axvline(0, color="black", linewidth=0.8)
ax.set(xlabel="weight c (dimensionless)")
plt.show()
# %% [markdown]
# *The weights c: a grey dot for each seed, and their mean.* Acetone leans towards ethyl acetate and
# acetonitrile, which like it cannot donate a hydrogen bond, and away from water and toluene. The
# scatter is as large as the means, though, so one fit's weights should not be read closely.
#
# ## Principal components of the support
#
# The SI runs a PCA on the support vectors, "weight-adjusted" by the parallel step. It does not give
# the formula. This project reads it as cₜ(βₜ − β̄), and shows the plain βₜ beside it. A component
# has no sign of its own, so we turn each to make water's score positive.

# %%
solvents = list(model.support.tasks)


def principal_axes(model: lk.LAMeL, adjusted: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    vectors = widen(model.support.coef, model.support.ids, ids)
    if adjusted:
        vectors = model.task_weights_.to_numpy()[:, None] * (vectors - vectors.mean(axis=0))
    pca = PCA(4, svd_solver="full").fit(vectors)
    signs = np.sign(pca.transform(vectors)[solvents.index("water")])
    return (
        pca.components_ * signs[:, None],
        pca.transform(vectors) * signs,
        pca.explained_variance_ratio_,
    )


kinds = {"plain": False, "weight-adjusted": True}
pca = {kind: [principal_axes(m, adjusted) for m in models] for kind, adjusted in kinds.items()}

# %% tags=["hide-input"]
axes = plots.panels(2, columns=1)
axes[0].figure.set_size_inches(7, 7.5)
for ax, (kind, ((_, scores, shares), *_)) in zip(axes, pca.items(), strict=True):
    ax.scatter(*scores[:, :2].T, color=plots.STYLES["lamel"][1], s=18)
    # Labels go in a column at the side, because many solvents almost coincide.
    for place, row in enumerate(np.argsort(scores[:, 1])):
        line = {"arrowstyle": "-", "color": "silver", "linewidth": 0.5, "relpos": (0, 0.5)}
        spot = (1.03, place / len(solvents) + 0.02)
        ax.annotate(
            solvents[row], scores[row, :2], spot, textcoords="axes fraction", arrowprops=line
        )
    ax.set(title=kind, xlabel=f"PC1 ({shares[0]:.0%})", ylabel=f"PC2 ({shares[1]:.0%})")

# %%
explained = {kind: np.mean([shares for *_, shares in runs], axis=0) for kind, runs in pca.items()}
pd.DataFrame(explained, [f"PC{n}" for n in range(1, 5)]).T.round(2)

# %% [markdown]
# *The support solvents on the first two components, for the first seed; and the share of variance
# explained, averaged over the seeds.* In the plain PCA, the first component puts water at one end.
# The weight-adjusted one is more concentrated, but for a dull reason: whichever solvent drew the
# largest weight in that fit becomes the first axis.

# %%
drawings = {}
for kind, ((components, *_), *_) in pca.items():
    for number, component in enumerate(components[:2], start=1):
        largest = max(
            lk.attribute(s, ids, component).bonds.contribution.abs().max()
            for s in examples.values()
        )
        for name, smiles in examples.items():
            drawings[f"{name}: {kind} PC{number}"] = lk.attribute(smiles, ids, component / largest)
figure = lk.draw_attributions(drawings, "bonds", label="scaled contribution", normalise=True)

# %% [markdown]
# *SI Figure 8: the components on bonds, for the first seed, each row scaled to [−1, 1]. A disc
# stands for an atom's bonds to hydrogen.*
#
# ## Polar groups, then rings?
#
# The SI reads its picture as polar groups in PC1 and rings in PC2. Three molecules can suggest
# almost anything, so we test it on every tenth solute. A bond is *polar* if it has a nitrogen or
# oxygen at either end, and a *ring* bond if it is in a ring. For each class we divide its share of
# the absolute contributions by its share of the bonds: above 1, the component dwells on it.


# %%
def on_bonds(vector: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [lk.attribute(mol, ids, vector).bonds.contribution[: mol.GetNumBonds()] for mol in sample]
    )


sample = [Chem.AddHs(Chem.MolFromSmiles(smiles)) for smiles in table.molecules.smiles[::10]]
bonds = [bond for mol in sample for bond in mol.GetBonds()]
ends = np.array([(b.GetBeginAtom().GetSymbol(), b.GetEndAtom().GetSymbol()) for b in bonds])
classes = {
    "polar": np.isin(ends, ["N", "O"]).any(axis=1),
    "ring": np.array([b.IsInRing() for b in bonds]),
}
pictures = {
    f"{kind} PC{number + 1}": np.array([on_bonds(components[number]) for components, *_ in runs])
    for kind, runs in pca.items()
    for number in range(2)
}

# %%
emphasis = {
    (name, group): np.abs(picture[:, members]).mean(axis=1) / np.abs(picture).mean(axis=1)
    for name, picture in pictures.items()
    for group, members in classes.items()
}
emphasis = pd.DataFrame(emphasis)
emphasis.apply(lambda seeds: f"{seeds.mean():.2f} ± {seeds.sem():.2f}").unstack()

# %%
claims = {}
for kind in kinds:
    shift = emphasis[f"{kind} PC1"] - emphasis[f"{kind} PC2"]
    claims[kind, "PC1 dwells more on polar bonds than PC2"] = shift.polar
    claims[kind, "PC2 dwells more on rings than PC1"] = -shift.ring
claims = pd.DataFrame(claims)
pd.DataFrame(
    {"difference": claims.mean(), "se": claims.sem(), "seeds that agree": (claims > 0).sum()}
)

# %% [markdown]
# *Emphasis, with its standard error over the seeds; then the two claims as paired differences.* For
# the plain vectors the SI's reading holds in nearly every seed. For the weight-adjusted vectors,
# which are the ones that the SI describes, both differences point the same way but are within about
# two standard errors of zero.
#
# ## How stable are the pictures?
#
# Last, we correlate the bond values of every pair of seeds, on the same solutes. For components the
# sign is ignored.

# %%
for part in ["coef_", "beta_mean_", "beta_parallel_", "beta_perpendicular_"]:
    pictures[part] = np.array([on_bonds(widen(getattr(m, part), m.ids_, ids)) for m in models])
agreement = {}
for name, picture in pictures.items():
    pairs = np.array([np.corrcoef(a, b)[0, 1] for a, b in combinations(picture, 2)])
    agreement[name] = np.percentile(np.abs(pairs) if "PC" in name else pairs, [10, 50, 90])
pd.DataFrame(agreement, ["10th percentile", "median", "90th percentile"]).T.round(2)

# %% [markdown]
# ## What held
#
# The attributions add up exactly, and the picture of the whole model is fairly stable, because most
# of it is β̄, which hardly changes with the seed. The part that is specific to acetone is less
# stable, and β⊥ does not repeat at all.
#
# "Polar groups, then rings" is a fair description of how the support solvents differ, best seen in
# the plain PCA. It is a tendency, not a clean separation, and the weight-adjusted second component
# changes so much between seeds that one drawing of it says little. All of these are pictures of a
# model with an error of about 0.8 log units, not measurements of a mechanism.

# %% tags=["hide-input"]
episodes = lk.sweep(table, ["lamel"], [target], [n_shots], range(n_seeds))
results.save("interpretability", episodes.assign(dataset="bigsoldb"))
