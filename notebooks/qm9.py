# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Borrowing between DFT methods
#
# In SI section 4 a task is a density functional with a basis set, and LAMeL's error at 10 shots is
# 6 to 36 times below ridge's. Does so large a gain hold up, and where does it come from?
#
# The paper uses QM9-MultiXC, by Nandi, Vegge and Bhowmik, which this project has not had access to.
# The chapter runs on a **recomputed subset**: the same recipe, carried out with PySCF for the QM9
# molecules of up to six heavy atoms. [Its page](../book/qm9-data.md) has the method. If you have
# the published `molecules_qm9.csv`, give its path below. The loader follows that file's documented
# layout, but it has not met the real file.

# %% tags=["parameters"]
published_file = None  # the path of molecules_qm9.csv
targets = ["M06-L_SZ", "TPSSH_DZP", "MPBE0KCIS_TZP"]
cheap_level = "PBE_SZ"
shots = [5, 10, 20, 50, 100, 250]
n_seeds = 10

# %%
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from IPython.display import display
from sklearn.base import BaseEstimator

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.graphlets import try_fingerprint
from lamelkit.plots import say

layout = {"columns": 3, "sharey": True, "subplot_kw": {"yscale": "log"}}
curves = partial(plots.curves, ylabel="test MAE (eV)", **layout)

# %%
energies = lk.load_qm9(published_file)
_, unreadable = try_fingerprint(list(energies.index), max_size=1)
energies = energies.iloc[np.delete(np.arange(len(energies)), list(unreadable))]
others = [name for name in energies if name not in targets]
support_tasks = np.random.default_rng(0).choice(others, 5, replace=False).tolist()
say(
    f"This run uses **{'the published file' if published_file else 'the recomputed subset'}**:"
    f" {len(energies):,} molecules ({len(unreadable)} unreadable) and {energies.shape[1]} tasks."
    " The five support tasks, drawn once at random, are {}.",
    ", ".join(support_tasks),
)

# %% [markdown]
# ## The paper's experiment
#
# The values are atomization energies in eV, and the graphlets have up to five atoms. The support
# tasks use all their data. Shots and test molecules are drawn as for the solvents.

# %%
functionals = [name.rpartition("_")[0] for name in support_tasks]
by_basis = {
    basis: sorted({f"{f}_{basis}" for f in functionals} - {*targets})
    for basis in ("SZ", "DZP", "TZP")
}
needed = {*targets, cheap_level}.union(*by_basis.values())
table = lk.TaskTable.from_frame(energies[sorted(needed)], max_size=5)
protocol = {"targets": targets, "shots": shots, "seeds": range(n_seeds), "whole_support": True}
run = partial(lk.sweep, table, support_tasks=support_tasks, **protocol)
main = run(["lamel", "ridge", "elsewhere"])
curves(main, ["lamel", "ridge"], paper=results.published())

# %%
at_ten = main[main.shots == 10].pivot_table("mae", "target", "method").loc[targets]
say(
    "*SI Figure 9 and Tables 6-8: our curves, and the paper's means as rings.* At 10 shots LAMeL's"
    " error is below ridge's by a factor of {}.",
    ", ".join(f"{ratio:.0f} for {name}" for name, ratio in (at_ten.ridge / at_ten.lamel).items()),
)

# %%
comparison = results.beside_paper(main)
for target in comparison.index.unique("target"):
    display(plots.paper_table(comparison, target))

# %% [markdown]
# *Mean MAE in eV ± its standard error, with the 95% interval.* On the recomputed subset these
# cannot equal the paper's. Its molecules are smaller, so energies and errors are too. Its support
# has a few hundred molecules and not 130,000. It uses Gaussian basis sets in place of ADF's Slater
# ones. And the SI does not name its five support tasks. The main finding carries over all the same:
# LAMeL is far ahead of ridge for every target, at every shot count.
#
# ## Does a cheap basis predict an expensive one?
#
# We keep the five functionals, and give all of them the same basis set.

# %%
bases = pd.concat(
    run(["lamel"], support_tasks=tasks).assign(method=f"support-{basis}")
    for basis, tasks in by_basis.items()
)
curves(bases)

# %% [markdown]
# *LAMeL with support from one basis set.* The minimal basis, SZ, is a poor guide to the other two,
# and they to it: at 10 shots the error is several times that of a matching basis. DZP predicts TZP
# almost as well as TZP does, so there the cheaper basis is enough. The paper's errors are also much
# lower for its SZ target than for the other two, which is the pattern that support from SZ gives
# here.
#
# ## How much support data is enough?
#
# Now the support tasks get only a random part of the molecules.


# %%
def smaller_support(split: lk.Split, size: int) -> lk.LAMeL:
    hidden = np.random.default_rng(split.seed).permutation(table.molecules.smiles)[size:]
    return lk.LAMeL(lk.fit_support(split.support.hide(hidden), paper=True))


sizes = [size for size in (25, 50, 100, 200, 400, 2000, 10_000) if size < len(energies)]
thinned = {f"support-of-{size}": partial(smaller_support, size=size) for size in sizes}
amounts = run(thinned, shots=[10, 50], ridge_models=False)
results.means(pd.concat([amounts, main[(main.method == "lamel") & main.shots.isin([10, 50])]]))

# %% [markdown]
# *Mean MAE in eV over the three targets, by shots; `lamel` has all the molecules.* The error keeps
# falling with every doubling, and has not levelled off at the whole set. A hundred molecules
# already put LAMeL well ahead of ridge at 10 shots. Some of the last gain comes from the test
# molecules themselves entering the support, which we take apart below.
#
# ## Stronger baselines
#
# A computational chemist would not fit thousands of coefficients to ten energies. The natural
# things to try are a smaller fingerprint, and Δ-learning: compute every molecule at one cheap level
# and learn only the difference. We add "measured elsewhere", as for the solvents.


# %%
class DeltaLearning(BaseEstimator):
    def __init__(self, cheap: pd.Series) -> None:
        self.cheap = cheap

    def fit(self, X: lk.Fingerprints, y: np.ndarray) -> Self:
        self.ridge_ = lk.GraphletRidge(3, paper=True).fit(X, y - self.cheap[X.smiles].to_numpy())
        return self

    def predict(self, X: lk.Fingerprints) -> np.ndarray:
        return self.cheap[X.smiles].to_numpy() + self.ridge_.predict(X)


cheap = table.select([cheap_level]).to_frame()[cheap_level]
rivals = {
    "ridge-size3": lambda _: lk.GraphletRidge(3, paper=True),
    "delta": lambda _: DeltaLearning(cheap),
}
stronger = run(rivals, ridge_models=False)
curves(pd.concat([main, stronger]))

# %% [markdown]
# *Δ-learning uses graphlets of up to three atoms, and needs the cheap energy of each test
# molecule.* Part of the headline gain is a weak baseline: with few shots, ridge at size 3 has
# little more than half the error of ridge at size 5, or less. Δ-learning is the real rival. At 10
# shots its error is four to five times LAMeL's, but it keeps learning, and for the target that
# shares its basis it is ahead from 50 shots on. The lookup that won for solubility is poor here,
# because methods differ by an amount that grows with the molecule, and it can only add a constant.
#
# ## Molecules that nobody has computed
#
# So far the support tasks have had every test molecule. We remove them.

# %%
new = run(["lamel"], new_molecules=True)
everything = pd.concat([main, stronger, new])
results.means(everything, ["molecules", "method"])

# %% [markdown]
# *Mean MAE in eV over the three targets. Ridge uses no support, so its rows hold for both
# settings.* Most of the gain survives: at 10 shots LAMeL is still more than ten times better than
# either ridge, with no calculation on the test molecule at all. But its error now levels off near
# 0.2 eV, which is how well graphlets can predict an unseen molecule. The much smaller errors above
# arise because a support model with more coefficients than molecules all but memorises their
# energies.
#
# ## What held
#
# The large gain over ridge holds, also for new molecules. It is large because energies at different
# levels of theory are almost proportional, and because ridge with ten shots and thousands of
# features is very weak. Against Δ-learning the gain is a small factor. These are small molecules
# and recomputed energies, so the factors will differ on the published set.

# %% tags=["hide-input"]
dataset = "qm9-multixc" if published_file else "qm9-recomputed"
results.save("qm9", pd.concat([everything, bases, amounts]).assign(dataset=dataset))
