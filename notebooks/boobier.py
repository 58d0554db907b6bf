# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Four solvents: the Boobier data
#
# Does borrowing from three solvents help with a fourth, and do larger graphlets help more? This
# chapter redraws SI Figures 1-4, on the solubilities that Boobier, Hose, Blacker and Nguyen
# collected in water, ethanol, benzene and acetone. It then asks what the repeated rows in that
# table do to the result.

# %% tags=["parameters"]
sizes = [3, 5, 7]
shots = [5, 10, 20, 50, 100]
n_seeds = 10

# %%
import numpy as np
import pandas as pd

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.plots import say

# %% [markdown]
# ## The data
#
# To match the paper we start from the LAMeL authors' own table, row for row. Each solvent is the
# target in turn, with the other three as support.

# %%
authors, merged = lk.load_boobier(merge=False), lk.load_boobier()
solvents = sorted(authors)
overview = {"rows": authors.count(), "molecules": merged.count()}
overview |= {"mean log S": authors.mean(), "standard deviation": authors.std()}
pd.DataFrame(overview).loc[solvents]

# %% [markdown]
# Water stands apart. It has the most data, the lowest solubilities and the widest spread, and it
# has many more rows than molecules, which we return to below.
#
# ## Learning curves by graphlet size

# %%
runs = []
for size in sizes:
    table = lk.TaskTable.from_frame(authors, size, merge=False)
    runs.append(
        lk.sweep(table, ["lamel", "ridge"], solvents, shots, range(n_seeds)).assign(size=size)
    )
by_size = pd.concat(runs).sort_values(["target", "size"])
by_size["panel"] = by_size.target + ", size " + by_size["size"].astype(str)
plots.curves(by_size, by="panel", columns=len(sizes), sharey="row")

# %% [markdown]
# *SI Figures 1-4, one a row. Bands are one standard error over the seeds.* The SI prints no values
# for these figures, so there are no paper's points to draw.
#
# The two curves mostly run together. LAMeL is ahead in ethanol at size 5 and behind in water at
# every size. Both methods see the same shots and test rows, so their difference is measured more
# precisely than the bands suggest:

# %%
at_five = by_size[by_size["size"] == 5]
gain = results.paired(at_five, "lamel", "ridge", by=["target", "shots"])
gain["summary"] = [f"{d:+.2f} ± {se:.2f}" for d, se in zip(gain.difference, gain.se, strict=True)]
gain["summary"].unstack()

# %% [markdown]
# *LAMeL's MAE less ridge's at size 5, on the same shots and test rows, with its standard error.
# Negative favours LAMeL.*
#
# In the organic solvents the gain from 10 shots on is small, at most about 0.15 log units, and in
# benzene it is within the noise. In water, three organic solvents are the wrong place to start
# from, and LAMeL needs about 100 shots to draw level with ridge. Do larger graphlets help?

# %%
results.means(by_size, ["method", "size"]).sort_index()

# %% [markdown]
# *MAE in log mol/L, averaged over the four solvents.*
#
# They do not. Sizes 3 and 5 are close, and from 10 shots on size 7 is the worst for both methods.
# Large graphlets are so numerous that, as raw counts, they outweigh the small ones that a few shots
# could pin down.
#
# ## The repeated water rows
#
# The authors' table joins several sources by the text of the SMILES. The same molecule can be
# written in many ways, so it can appear more than once. A split by row then puts one copy in
# training and another in the test set. How often does that happen?

# %%
table = lk.TaskTable.from_frame(authors, 5, merge=False)
names, leaks = table.molecules.smiles, []
for seed in range(n_seeds):
    split, test = lk.make_split(table, "water", seed)
    seen = {f"{number} shots": split.shots(number)[0].smiles for number in shots}
    seen["all training rows"] = names[split.pool.rows]
    leaks.append({key: np.isin(names[test.rows], rows).mean() for key, rows in seen.items()})
(100 * pd.DataFrame(leaks).mean()).round(1).to_frame("% of water test rows also in training")

# %% [markdown]
# With a handful of shots, hardly any test molecule has been seen. With the whole training set, more
# than half have. To see what that is worth, we merge the repeats, which is what `load_boobier()`
# does by default, and run everything again. We also fit ridge to all of water's training rows, as
# happens whenever water is a support task.

# %%
tables = {"boobier": table, "boobier-merged": lk.TaskTable.from_frame(merged, 5)}
clean = lk.sweep(tables["boobier-merged"], ["lamel", "ridge"], solvents, shots, range(n_seeds))
full = []
for name, version in tables.items():
    pool = len(lk.make_split(version, "water", 0)[0].pool.rows)
    run = lk.sweep(version, ["ridge"], ["water"], [pool], range(n_seeds), ridge_models=False)
    full.append(run.assign(dataset=name, method="ridge-full"))
full = pd.concat(full)

# %%
both = pd.concat([at_five.assign(dataset="boobier"), clean.assign(dataset="boobier-merged")])
water = both[both.target == "water"]
titles = {"boobier": "water, the authors' rows", "boobier-merged": "water, repeats merged"}
plots.curves(water.replace({"dataset": titles}), by="dataset", sharey=True)

# %%
errors = full.groupby("dataset").mae.mean()
say(
    f"On all training rows, ridge has an MAE of {errors['boobier']:.2f} with the authors' rows and"
    f" {errors['boobier-merged']:.2f} once repeats are merged."
)

# %% [markdown]
# So the repeats flatter a model trained on all of water, by about a quarter of its error. The
# few-shot curves move much less, relative to their height, and their order stays: merged or not,
# LAMeL does not beat ridge in water.

# %%
results.means(both[both.target != "water"], ["method", "dataset"]).sort_index()

# %% [markdown]
# *MAE averaged over the three organic solvents, where water is only a support task.*
#
# ## What held
#
# On this table LAMeL gives a small gain among the organic solvents and a loss in water, and larger
# graphlets add nothing. The repeated rows matter for any full-data figure on water, but they do not
# change the few-shot comparison. With only three support tasks, the parallel step has just two
# directions to move in. [The next chapter](bigsoldb.ipynb) gives it thirteen tasks.

# %% tags=["hide-input"]
suffix = by_size["size"].map(lambda size: "" if size == 5 else f"-size{size}")
named = by_size.assign(dataset="boobier", method=by_size.method + suffix).drop(
    columns=["panel", "size"]
)
results.save("boobier", pd.concat([named, clean.assign(dataset="boobier-merged"), full]))
