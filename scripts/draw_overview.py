"""Draw the picture of the front page and the README from the committed results."""

import matplotlib.pyplot as plt
import pandas as pd

from lamelkit import plots, results
from lamelkit.datasets import SOURCES

episodes = pd.concat(map(results.load, ["bayesian", "bigsoldb"]))
episodes = episodes.query("dataset == 'bigsoldb' and shots in [5, 10, 20, 50, 100]")
titles = {"as-split": "the paper's test", "new": "molecules that no solvent has measured"}
methods = ["ridge", "lamel", "elsewhere", "bayesian"]
plots.curves(episodes.replace({"molecules": titles}), methods, by="molecules", sharey=True)
plt.savefig(SOURCES / "book" / "figures" / "overview.png", dpi=130)
