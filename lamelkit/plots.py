"""The book's look: importing this module sets the style of plots and tables."""

import re
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from matplotlib.axes import Axes

from lamelkit.datasets import SOURCES

# The Okabe-Ito palette, which is safe for colour-blind readers.
STYLES = {
    "lamel": ("LAMeL", "#0072B2", "o"),
    "ridge": ("ridge", "#D55E00", "s"),
    "mean": ("mean of the shots", "#999999", "v"),
    "elsewhere": ("measured elsewhere", "#009E73", "^"),
    "bayesian": ("Bayesian LAMeL", "#CC79A7", "D"),
    "joint": ("joint ridge", "#E69F00", "P"),
    "lightgbm": ("LightGBM, fixed", "#56B4E9", "X"),
    "flaml": ("LightGBM, FLAML", "#000000", "*"),
}
_VARIANTS = [("#332288", "<"), ("#88CCEE", ">"), ("#882255", "p"), ("#999933", "h"), ("#44AA99", "d")]
SOLUBILITY_ERROR = "test MAE (log mol/L)"

plt.style.use(SOURCES / "book" / "plots.mplstyle")
pd.set_option("display.precision", 3, "display.html.use_mathjax", False, "display.max_colwidth", 200)


def say(template: str, *values: object) -> None:
    """Show a computed sentence. ``values`` fill its ``{}`` and stay plain text, whoever wrote them."""
    plain = [re.sub(r"[^\w .,]|_", lambda match: f"&#{ord(match[0])};", str(v)) for v in values]
    display(Markdown(template.format(*plain) if values else template))


def panels(count: int, columns: int = 2, **options: Any) -> list[Axes]:
    """A figure of ``count`` axes that fits the page."""
    columns, rows = min(columns, count), -(-count // columns)
    size = (6.5, 4) if count == 1 else (8, 0.9 + rows * (2.6 if columns < 3 else 1.9))
    axes = list(plt.subplots(rows, columns, figsize=size, squeeze=False, **options)[1].flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def curves(
    results: pd.DataFrame,
    methods: Sequence[str] | None = None,
    by: str = "target",
    paper: pd.DataFrame | None = None,
    ylabel: str = SOLUBILITY_ERROR,
    **layout: Any,
) -> None:
    """MAE against shots, a panel for each value of ``by``, with a standard error over seeds; ``paper`` as rings."""
    variants, names = cycle(_VARIANTS), methods or results.method.unique()
    styles = {name: STYLES.get(name) or (name, *next(variants)) for name in names}
    groups = list(results.groupby(by, sort=False))
    axes = panels(len(groups), **layout)
    for ax, (title, group) in zip(axes, groups, strict=True):
        for name, (label, colour, marker) in styles.items():
            own = group[group.method == name].groupby(["shots", "seed"]).mae.mean().groupby("shots")
            mean, error, line = own.mean(), own.sem(), "-" if name in STYLES else "--"
            ax.plot(mean, line, color=colour, marker=marker, markersize=4, label=label)
            ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
            if paper is not None:
                theirs = paper[(paper.target == title) & (paper.method == name)]
                ring = {"facecolors": "none", "edgecolors": colour, "label": f"{label}, paper"}
                ax.scatter(theirs.shots, theirs.mae, s=70, **ring)  # type: ignore[arg-type]
        ax.set(title=title, xscale="log")
        ticks = np.unique(group.shots)
        ticks = ticks if len(ticks) < 8 else np.intersect1d(ticks, [5, 10, 20, 50, 100])
        ax.set_xticks(ticks, map(str, ticks))
        ax.set_xticks([], minor=True)
    figure = plt.gcf()
    figure.supxlabel("shots")
    figure.supylabel(ylabel)
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3 if len(labels) > 4 else 4)


def paper_table(comparison: pd.DataFrame, target: str) -> pd.DataFrame:
    """One target of :func:`lamelkit.results.beside_paper`, laid out as the SI prints it."""
    text = "{mae:.2f} ± {sem:.2f} ({ci_low:.2f}, {ci_high:.2f})"
    rows, cases = comparison.loc[target], product(["lamel", "ridge"], ["ours", "paper"])
    cells = {(STYLES[name][0], by): rows[by].loc[name].apply(text.format_map, axis=1) for name, by in cases}
    return pd.DataFrame(cells).sort_index().rename_axis(columns=[target, None])
