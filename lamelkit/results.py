"""Storing and summarising tables of episodes, as :func:`lamelkit.sweep` returns them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from lamelkit.datasets import SOURCES

EPISODE = ["dataset", "target", "method", "molecules", "shots", "seed"]


def save(chapter: str, results: pd.DataFrame) -> None:
    """Hand a chapter's episodes to the running book build. Outside a build, nothing is written."""
    if results.duplicated(EPISODE).any():
        raise ValueError("Two rows describe the same episode. Give each variant its own name.")
    if folder := os.environ.get("LAMELKIT_RESULTS"):
        table = results.set_index(EPISODE).sort_index().drop(columns="seconds", errors="ignore")
        table.to_csv(Path(folder, f"{chapter}.csv"), float_format="%.5g")


def load(chapter: str) -> pd.DataFrame:
    """A chapter's episodes: from the running build if it made them, else the committed ones."""
    committed = SOURCES / "data" / "results" / f"{chapter}.csv"
    fresh = Path(os.environ.get("LAMELKIT_RESULTS", committed.parent), committed.name)
    return pd.read_csv(fresh if fresh.exists() else committed)


def published(name: str = "mae") -> pd.DataFrame:
    """The paper's numbers: ``mae`` (SI Tables 2-4, 6-8), ``counts`` (1) or ``dielectric`` (5)."""
    return pd.read_csv(SOURCES / "data" / f"published_{name}.csv")


def means(results: pd.DataFrame, rows: str | list[str] = "method", of: str = "mae") -> pd.DataFrame:
    """The mean over targets and seeds, with a column for each shot count."""
    return results.pivot_table(of, rows, "shots", sort=False).sort_index(axis="columns")


def paired(results: pd.DataFrame, method: str, other: str, by: str | list[str] = "shots") -> pd.DataFrame:
    """MAE of ``method`` less that of ``other``, on the episodes that both ran.

    Within each group the differences are averaged by seed, and ``se`` is their standard error.
    The verdict is ``better`` or ``worse`` when the 95% t interval excludes zero.
    """
    keys = [key for key in EPISODE if key in results and key != "method"]
    both = results[results.method.isin([method, other])]
    wide = both.pivot(index=keys, columns="method", values="mae")[[method, other]].dropna()
    wide["difference"] = wide[method] - wide[other]
    groups = wide.groupby([*np.atleast_1d(by), "seed"]).mean().groupby(by)
    table = groups.mean().assign(se=groups["difference"].sem()).rename_axis(columns=None)
    margin = table.se * stats.t.ppf(0.975, groups.size() - 1)
    clear = [table.difference < -margin, table.difference > margin]
    return table.assign(verdict=np.select(clear, ["better", "worse"], "unclear"))


def beside_paper(results: pd.DataFrame) -> pd.DataFrame:
    """Our mean MAE, its standard error (with the paper's ``ddof=0``) and bootstrap 95% interval, beside the paper's."""

    def describe(mae: pd.Series) -> pd.Series:
        resampled = np.random.default_rng(0).choice(mae, (5000, len(mae))).mean(axis=1)
        summary = [mae.mean(), mae.sem(ddof=0), *np.percentile(resampled, [2.5, 97.5])]
        return pd.Series(summary, ["mae", "sem", "ci_low", "ci_high"])

    keys = ["target", "method", "shots"]
    paper = published().set_index(keys).drop(columns=["table", "dataset"])
    ours = results[results.molecules == "as-split"].set_index(keys).mae
    ours = ours[ours.index.isin(paper.index)].groupby(keys).apply(describe).unstack()
    return pd.concat({"ours": ours, "paper": paper}, axis="columns", join="inner")
