# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own data
#
# You have a dozen measurements and a list of molecules. What can be predicted, and how far should
# you trust it? This chapter is a template: change the parameters below and run it again, in
# JupyterLab or from a shell.
#
# ```bash
# papermill notebooks/your_data.ipynb mine.ipynb -p shots_file measured.csv \
#     -p molecules_file todo.csv -p predictions_file out.csv
# ```
#
# [The command line](../book/command-line.md) does the same without a notebook, and that page
# describes the files and options.

# %% tags=["parameters"]
shots_file = None  # your measurements; None takes twelve from a solvent held out of BigSolDB
support = "bigsoldb"  # or "boobier", "qm9" (the recomputed DFT subset), or a file
molecules_file = None  # the molecules to predict; None takes the examples below
predictions_file = None  # a CSV to write, with the rows of molecules_file and their predictions
explain = None  # SMILES to look at closely; None takes the first three molecules
method = "bayesian"  # or "lamel", "ridge"
shots_options = {}  # for read_shots, such as {"target": "solubility", "unit": "mg/mL"}
support_options = {}  # for read_support, such as {"drop": ["water"]}

# %%
from itertools import compress, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lamelkit as lk
from lamelkit import plots, results
from lamelkit.outputs import check_output
from lamelkit.plots import say
from lamelkit.tables import open_table

# %% [markdown]
# ## What was read
#
# Without a file of yours, the chapter writes one: twelve solubilities in 2-butanone, drawn at
# random. That solvent is then left out of the support, so it stands for a new one.

# %%
if predictions_file:
    if molecules_file is None:
        raise ValueError("predictions_file needs a molecules_file.")
    check_output(Path(predictions_file), filter(None, [shots_file, support, molecules_file]))
with TemporaryDirectory() as folder:
    if shots_file is None:
        shots_file = Path(folder, "butanone.csv")
        lk.load_bigsoldb()["2-butanone"].dropna().sample(12, random_state=0).to_csv(shots_file)
        held_out = {"drop": ["2-butanone"]} if support == "bigsoldb" else {}
        support_options = held_out | support_options
    shots = lk.read_shots(shots_file, **shots_options)
others = lk.read_support(support, **support_options)

# %%
fit = lk.fit_model(shots, others, method)
model, unit = fit.model, fit.model.unit
for note in fit.notes:
    say("- {}", note)

# %% [markdown]
# Read these notes first. They count the repeats that were averaged and the rows that were set
# aside, and they name any support task that was left out because your values copy it.
#
# ## Does the support help?
#
# Each shot is predicted from the others. That is done twice: with the support as it is, and with
# the molecule hidden from the support. The first tells you about molecules that have been measured
# in other tasks, and the second about molecules that have not.

# %%
say("Mean absolute errors, in {}:", unit)
fit.comparison() if len(fit.errors) else None

# %%
say("**{}**", fit.verdict)

# %% [markdown]
# With a dozen shots these errors are themselves uncertain, by a quarter or so. The sentence above
# allows for that: it claims a difference only when the 90% interval of a paired t-test excludes
# zero.

# %% tags=["hide-input"]
measured = shots.values.iloc[:, 0]
if len(fit.errors):
    titles = {"as-split": "support as it is", "new": "molecule hidden"}
    for ax, setting in zip(plots.panels(2, sharey=True), titles, strict=True):
        ax.scatter(measured, measured + fit.errors[setting, method], color=plots.STYLES[method][1])
        ax.axline((measured.mean(),) * 2, slope=1, color="grey", linewidth=1)
        ax.set(
            title=titles[setting], xlabel=f"measured ({unit})", ylabel="predicted from the others"
        )

# %% [markdown]
# *Each shot, held out. A point far from the line is worth checking for a typing error.*
#
# ## Which tasks did it lean on?

# %% tags=["hide-input"]
if len(fit.task_weights):
    leading = fit.task_weights[:8][::-1]
    _, ax = plt.subplots(figsize=(6.5, 3))
    ax.barh(range(len(leading)), leading, color=plots.STYLES[method][1])
    ax.set_yticks(range(len(leading)), leading.index, parse_math=False)
    ax.set(
        xlabel=f"weight ({unit} per standard deviation of the task)"
        if method == "bayesian"
        else "weight c"
    )

# %% [markdown]
# *The largest weights.* Similar tasks share their weight, so read these as a family. If they make
# no chemical sense, be wary of the model.
#
# ## Predictions

# %%
if molecules_file is None:
    wanted = {
        "paracetamol": "CC(=O)Nc1ccc(O)cc1",
        "4-fluoroacetanilide": "CC(=O)Nc1ccc(F)cc1",
        "triphenylsilanol": "O[Si](c1ccccc1)(c1ccccc1)c1ccccc1",
        "potassium ibuprofenate": "CC(C)Cc1ccc(C(C)C(=O)[O-])cc1.[K+]",
        "a typing error": "CC(=O)Nc1ccc(O)cc",
    }
    smiles, labels = list(wanted.values()), list(wanted)
else:
    table = open_table(Path(molecules_file))
    smiles = labels = ["" if r.problem else r.cells[table.smiles] for r in islice(table.rows, 50)]
if predictions_file:
    say("{}", lk.predict_file(model, molecules_file, predictions_file))
predictions = model.predict(smiles).set_axis(labels)
predictions.round(2)

# %% [markdown]
# *Up to 50 rows; `predictions_file` gets them all.* `lower` and `upper` bound the 90% interval.
# `unseen_share` is the part of the molecule's graphlet occurrences that neither support nor shots
# contain, and `support_values` counts the tasks that have measured it. A molecule with no such
# values and many unseen graphlets is an extrapolation, and its interval widens.
#
# ## A closer look

# %%
usable = list(compress(zip(labels, smiles, strict=True), predictions.prediction.notna()))
chosen = {text: text for text in np.atleast_1d(explain).tolist()} if explain else dict(usable[:3])
if not chosen:
    raise ValueError("None of these molecules could be used. The notes above say why.")
explained = {name: model.explain(text) for name, text in chosen.items()}
figure = lk.draw_attributions(explained, label=f"contribution ({unit})")

# %%
parts = {
    n: (e.intercept, e.atoms.contribution.sum(), e.measured, e.prediction)
    for n, e in explained.items()
}
pd.DataFrame(parts, ["intercept", "atoms", "own measurements", "prediction"]).T.round(2)

# %% [markdown]
# *Orange atoms raise the prediction and blue ones lower it. The three terms add up to it.* It also
# helps to see what the model had to go on. These are the measured molecules nearest to each, by
# Tanimoto similarity of their graphlets of up to five atoms: the nearest shot, and the two nearest
# in the support, with their value in the most heavily weighted task that has one.

# %% tags=["hide-input"]
ranked = [*fit.task_weights.index, *others.values.columns.difference(fit.task_weights.index)]
sources = [(shots.values, 1), (others.values[ranked].dropna(how="all"), 2)]
queries, analogues = lk.fingerprint(chosen.values()), []
for frame, number in sources:
    known = lk.fingerprint(frame.index)
    shared = (queries.on(known.ids).sign() @ known.counts.sign().T).toarray()
    union = np.add.outer(queries.counts.getnnz(axis=1), known.counts.getnnz(axis=1)) - shared
    for name, similarity in zip(chosen, shared / union, strict=True):
        for row in np.argsort(-similarity, kind="stable")[:number]:
            values = frame.iloc[row].dropna()
            analogues.append(
                (name, known.smiles[row], similarity[row], values.index[0], values.iloc[0])
            )
analogues = pd.DataFrame(analogues, columns=["molecule", "analogue", "similarity", "task", "value"])
analogues.set_index(["molecule", "analogue"]).loc[list(chosen)].round(2)

# %% [markdown]
# ## What to take away
#
# Trust a prediction most when the molecule has support values, the validation says that the support
# helps, and its analogues are close. The intervals assume that your shots resemble the molecules
# you ask about, and the model cannot see stereochemistry, crystal form or conditions that are not
# in the table. `model.save("my.model")` keeps the fit for `lamelkit predict` or `lk.load_model`.

# %% tags=["hide-input"]
if len(fit.errors):
    squared = (fit.errors**2).mean()
    scores = {
        "mae": fit.errors.abs().mean(),
        "rmse": squared**0.5,
        "r2": 1 - squared / measured.var(ddof=0),
    }
    scores = pd.DataFrame(scores).rename({"ridge": "ridge-default", "lamel": "lamel-default"})
    scores = scores.rename_axis(["molecules", "method"]).reset_index()
    results.save(
        "your_data",
        scores.assign(
            dataset="leave-one-out", target=model.target, shots=len(measured) - 1, seed=0
        ),
    )
