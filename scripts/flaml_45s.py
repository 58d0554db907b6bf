"""Run the baselines chapter with the SI's 45 s FLAML budget, and store what that changes.

It takes about five core-minutes, and the result depends on the speed of the machine.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import papermill

ROOT = Path(__file__).parents[1]
EPISODES = {"targets": ["acetone"], "shots": [40, 160], "n_seeds": 3, "flaml_seeds": 3}

with TemporaryDirectory() as folder:
    os.environ["LAMELKIT_RESULTS"] = folder
    notebook = ROOT / "notebooks" / "baselines.ipynb"
    papermill.execute_notebook(notebook, None, EPISODES | {"flaml_seconds": 45})
    long_run = pd.read_csv(Path(folder, "baselines.csv")).query("method == 'flaml'")

long_run.assign(method="flaml-45s").to_csv(ROOT / "data" / "flaml_45s.csv", index=False)
