# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Many solvents: BigSolDB
#
# Can the paper's solubility tables be reproduced, and is the gain they show worth having? This
# chapter covers SI sections 3 to 3.2, on BigSolDB 2.0 by Krasnov and colleagues. It then adds two
# checks that the SI lacks: molecules that no solvent has seen, and baselines with no fingerprint.

# %% tags=["parameters"]
from_raw_file = False  # True downloads the 18 MB file from Zenodo and filters it
n_seeds = 10

# %%
import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns
from chemicals.identifiers import CAS_from_any
from chemicals.permittivity import permittivity_data_CRC
from IPython.display import display
from scipy.stats import spearmanr

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.datasets import fetch
from lamelkit.episodes import METHODS
from lamelkit.plots import say

seeds = range(n_seeds)

# %% [markdown]
# ## From measurements to tasks
#
# The raw file has one row for each measurement, most of them temperature series. The authors keep
# one value near room temperature for each pair of solute and solvent:

# %%
print(inspect.getsource(lk.filter_bigsoldb))

# %% [markdown]
# By default the chapter starts from the table that the authors published after this step. The
# filter was worked out from their code. A test compares its output on the raw file with their
# table, but that test needs the network and **has not been run yet**.

# %%
if from_raw_file:
    solubility = lk.filter_bigsoldb(pd.read_csv(fetch("BigSolDBv2.0.csv")))
else:
    solubility = lk.load_bigsoldb()
sizes = solubility.count()

# %%
counts = results.published("counts").set_index("minimum").rename(columns={"values": "paper"})
counts.insert(0, "solvents", [(sizes >= minimum).sum() for minimum in counts.index])
counts.insert(1, "values", [sizes[sizes >= minimum].sum() for minimum in counts.index])
counts.assign(excess=counts.paper - counts["values"])

# %% [markdown]
# *SI Table 1: what is left when solvents with fewer than `minimum` values are dropped.* The paper's
# count is higher by the same amount in every row, and that amount is the number of solutes, as if
# the column of SMILES had been counted with the rest. The SI heads the first column "solvents per
# solute", but its differences match a minimum of values per solvent.
#
# How good is an ordinary ridge model for one solvent, given 80% of its values?

# %%
fifty = lk.TaskTable.from_frame(solubility.loc[:, sizes >= 20], max_size=5)
options = {"seeds": seeds, "whole_support": True, "ridge_models": False, "n_jobs": 1}
alone = pd.concat(
    lk.sweep(fifty, {"ridge-full": METHODS["ridge"]}, [name], [int(0.8 * sizes[name])], **options)
    for name in fifty.tasks
)
quality = alone.groupby("target")[["mae", "r2"]].median()
kept = pd.concat(quality[sizes[quality.index] >= n].assign(minimum=n) for n in (20, 100, 200, 400))

# %% tags=["hide-input"]
left, middle, right = plots.panels(3, columns=3)
minimums = np.arange(0, 701)
left.plot(minimums, [(sizes >= minimum).sum() for minimum in minimums], color="black")
left.set(xlabel="minimum values", ylabel="solvents")
for ax, column, label in [(middle, "mae", plots.SOLUBILITY_ERROR), (right, "r2", "test R²")]:
    sns.boxplot(
        kept.reset_index(), x="minimum", y=column, color=plots.STYLES["ridge"][1], fill=False, ax=ax
    )
    ax.set(xlabel="minimum values", ylabel=label)

# %% [markdown]
# *Left: SI Figure 5. Middle and right: SI Figure 6, with each solvent's median over the seeds.*
# Solvents drop out quickly as the minimum rises. Small tasks give erratic models, and from 200
# values on the spread narrows, as the SI says. Even the large tasks leave most of the variance
# unexplained: this is a hard problem for a linear model.
#
# ## The paper's tables
#
# SI Tables 2-4 use the 14 solvents with at least 200 values and graphlets of up to five atoms. We
# run all 14 as targets, each with the other 13 as support.

# %%
table = fifty.select(sizes.index[sizes >= 200])
methods = ["lamel", "ridge", "mean", "elsewhere"]
as_split = lk.sweep(table, methods, shots=[5, *range(10, 101, 10)], seeds=seeds)
comparison = results.beside_paper(as_split)
printed = ["water", "toluene", "methyl acetate"]
shown = as_split[as_split.target.isin(printed) & (as_split.shots >= 10)]
plots.curves(shown, ["lamel", "ridge"], paper=results.published(), columns=3)

# %%
gaps = (comparison["ours"] - comparison["paper"]).abs()
say(
    f"*SI Tables 2-4: our curves, and the paper's means as rings.* Over all {len(gaps)} means the"
    f" largest difference is **{gaps.mae.max():.3f}** log units, and the paper rounds to 0.01."
    f" The standard errors differ by at most {gaps['sem'].max():.3f}, and the ends of the"
    f" intervals by at most {gaps[['ci_low', 'ci_high']].max().max():.3f}."
    " Each cell below is the mean MAE ± its standard error, with the 95% interval."
)

# %%
for solvent in printed:
    display(plots.paper_table(comparison, solvent))

# %% [markdown]
# ## All fourteen solvents

# %%
plots.curves(as_split, ["lamel", "ridge"], columns=4)

# %%
gain = results.paired(as_split, "lamel", "ridge", by=["shots", "target"])
verdicts = gain.verdict.unstack("shots")[[5, 10, 20, 50, 100]]
verdicts.apply(pd.Series.value_counts).fillna(0).astype(int)

# %% [markdown]
# *The number of solvents where LAMeL is better or worse than ridge, by a paired 95% interval.* From
# 10 shots on LAMeL wins in most organic solvents and clearly loses in none. In water it never gets
# ahead.
#
# ## Does polarity predict the gain?
#
# SI Table 5 lists dielectric constants for the 50 solvents with at least 20 values. We look them up
# in the CRC table of the `chemicals` package, and take the paper's value where it has none.


# %%
def crc_constant(solvent: str) -> float:
    try:
        return permittivity_data_CRC.Permittivity[CAS_from_any(solvent)]
    except (KeyError, ValueError):
        return np.nan


paper = results.published("dielectric").set_index("solvent").dielectric_constant
looked_up = paper.index.to_series().map(crc_constant)
dielectric = looked_up.fillna(paper)
say(
    f"`chemicals` has {looked_up.count()} of the {len(paper)}, and"
    f" {np.isclose(looked_up, paper).sum()} equal the paper's."
    f" From the paper come {', '.join(paper.index[looked_up.isna()])}."
)

# %% [markdown]
# If LAMeL helps most for solvents that resemble the others, its gain should fall off towards the
# ends of this scale. We run all 50 as targets at 10 shots, each with the other 49 as support. The
# relative gain is (ridge − LAMeL) / ridge.

# %%
wide = lk.sweep(fifty, shots=[10], seeds=seeds)
errors = wide.pivot_table("mae", "target", "method").loc[dielectric.index]
relative = 100 * (1 - errors.lamel / errors.ridge)

# %% tags=["hide-input"]
left, right = plots.panels(2, sharey=True)
left.figure.set_size_inches(8, 9)
labels = [f"{name} ({value:.1f})" for name, value in dielectric.items()]
left.barh(labels, dielectric, color="grey")
left.set(xlabel="dielectric constant", ylim=(len(labels), -1))
right.barh(labels, relative, color=plots.STYLES["lamel"][1])
right.set(xlabel="LAMeL's gain over ridge at 10 shots (%)")
left.tick_params(axis="y", labelsize=9)

# %%
trend = spearmanr(dielectric, relative)
level = spearmanr(solubility.mean()[relative.index], relative)
extremes = spearmanr((np.log(dielectric) - np.log(dielectric).median()).abs(), relative)
say(
    "*Left: SI Table 5 and Figure 7. Right: our addition.* The rank correlation between the gain"
    f" and the dielectric constant is {trend.statistic:.2f} (p = {trend.pvalue:.1g}). With the"
    f" distance from the median solvent, on a log scale, it is {extremes.statistic:.2f}"
    f" (p = {extremes.pvalue:.2f}), and with the solvent's mean log S it is {level.statistic:.2f}."
)

# %% [markdown]
# Polarity does carry some signal: the gain is smallest in the most polar solvents, and there is no
# matching drop at the nonpolar end. It is a weak guide for any one solvent, though, and the gain
# also follows plain solubility. Ridge has no intercept and shrinks towards log S = 0, which suits
# good solvents such as DMF and NMP and leaves LAMeL less to win there.
#
# ## New molecules, and two plain baselines
#
# A split by solvent does not make the test *molecules* new.

# %%
splits = [lk.make_split(table, target, seed) for target in table.tasks for seed in seeds]
known = [
    np.isin(table.molecules.smiles[test.rows], split.support.to_frame().index)
    for split, test in splits
]
say(f"{np.concatenate(known).mean():.0%} of the test molecules have a value in some support task.")

# %% [markdown]
# That is a real use, a known compound in a new solvent, but it invites a simpler method. "Measured
# elsewhere" averages the molecule's values in the support solvents, each relative to that solvent's
# mean, and adds an offset from the shots. The other baseline predicts the mean of the shots for
# everything. We also repeat the experiment with the test molecules removed from all support tasks.

# %%
new = lk.sweep(table, methods, shots=[5, 10, 20, 50, 100], seeds=seeds, new_molecules=True)
both = pd.concat([as_split[as_split.shots.isin(new.shots)], new])
plots.curves(both, by="molecules", sharey=True)

# %%
results.means(both, ["molecules", "method"])

# %% [markdown]
# *Mean MAE in log mol/L over the 14 solvents.* Where the molecule has been measured elsewhere,
# looking it up beats LAMeL at every shot count, and 5 shots of it beat 100 shots of LAMeL. For new
# molecules the lookup has nothing to use, and LAMeL is the best of the four from 10 shots on, while
# losing only a little. So LAMeL's gain over ridge is real structure-property knowledge, and it
# makes little use of the molecule's own measurements.
#
# At 5 shots both LAMeL and ridge are worse than the mean of the shots. That is the paper's rule for
# α, which at 5 shots always takes the smallest. lamelkit's default rule repairs much of it:

# %%
sound = {"lamel-default": lambda split: lk.LAMeL(replace(split.models, paper=False))}
repaired = lk.sweep(table, sound, shots=[5, 10, 20], seeds=seeds)
results.paired(pd.concat([as_split, repaired]), "lamel-default", "lamel")

# %% [markdown]
# *The same support models, adapted with the default folds and score.*
#
# ## What held
#
# The paper's three tables reproduce to their rounding, and LAMeL beats ridge in most organic
# solvents, also for new molecules. It does not help in water. The SI's comparison leaves out a
# baseline that wins whenever the molecule has been measured in another solvent, which is almost
# always the case in this test. All of it rests on one value for each pair, taken from different
# laboratories at temperatures up to 10 K apart.

# %% tags=["hide-input"]
episodes = pd.concat([as_split, new, repaired, alone]).assign(dataset="bigsoldb")
results.save("bigsoldb", pd.concat([episodes, wide.assign(dataset="bigsoldb-50")]))
