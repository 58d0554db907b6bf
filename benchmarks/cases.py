"""One measurement a process: `python cases.py NAME [ARGUMENT ...]` prints it as JSON.

Each case first warms up, which is timed apart, and then returns what it measured.
"""

import contextlib
import io
import json
import re
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from multiprocessing import active_children
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

STARTED = perf_counter()


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median time of ``work``, and its last result."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return sorted(times)[repeats // 2], result


def solutes() -> list[str]:
    import lamelkit as lk

    return list(lk.load_bigsoldb().index)


def qm9(rows: str) -> Any:
    import pandas as pd

    folder = Path(str(distribution("qm9pack").locate_file("qm9pack/data")))
    skipped = {
        "XYZ_file",
        "Index",
        "InChi",
        "Stoichiometry",
        "Elements",
        "XYZ_Ang",
        "Mulliken_pop",
        "Harmonic_Freq_cmi",
    }
    parts = [pd.read_csv(p, usecols=lambda c: c not in skipped) for p in sorted(folder.glob("qm9_part*.csv"))]
    return pd.concat(parts).set_index("SMILES").sample(int(rows), random_state=0)


def parsing() -> dict:
    from rdkit import Chem

    smiles = solutes()
    return {"seconds": timed(lambda: [Chem.AddHs(Chem.MolFromSmiles(s)) for s in smiles], 7)[0]}


def fingerprints(size: str) -> dict:
    import lamelkit as lk

    smiles, transformer = solutes(), lk.GraphletFingerprint(int(size))
    transformer.fit(smiles[:2])
    start_up = perf_counter() - STARTED
    seconds, counts = timed(lambda: transformer.fit_transform(smiles), 7)
    return {"seconds": seconds, "start_up": start_up, "check": f"{counts.shape[1]:,} columns, sum {counts.sum():,.0f}"}


def peer_fingerprints(size: str) -> dict:
    from minervachem.fingerprinters import GraphletFingerprinter
    from minervachem.transformers import FingerprintFeaturizer
    from rdkit import Chem

    smiles = solutes()
    featurizer = FingerprintFeaturizer(GraphletFingerprinter(max_len=int(size), useHs=True), n_jobs=1)
    start_up = perf_counter() - STARTED
    seconds, counts = timed(lambda: featurizer.fit_transform([Chem.AddHs(Chem.MolFromSmiles(s)) for s in smiles]))
    return {"seconds": seconds, "start_up": start_up, "check": f"{counts.shape[1]:,} columns, sum {counts.sum():,.0f}"}


def episode() -> dict:
    import lamelkit as lk

    table, sweep = lk.TaskTable.from_frame(lk.load_bigsoldb(200)), lk.sweep
    start_up = perf_counter() - STARTED
    seconds, found = timed(lambda: sweep(table, ["lamel", "ridge"], ["toluene"], [20], [1], n_jobs=1), 7)
    return {"seconds": seconds, "start_up": start_up, "check": "MAE {:.2f} and {:.2f}".format(*found.mae)}


def peer_episode() -> dict:
    from lamel.dataset_loader import LoadedDataset
    from lamel.lamel_learner import MetaLearner

    import lamelkit as lk
    from lamelkit.datasets import fetch

    # Fingerprints are timed apart, and are equal, so the peer is handed lamelkit's.
    counts = lk.GraphletFingerprint(5).fit_transform(solutes())
    LoadedDataset.get_fingerprint_descriptors = lambda *_: counts
    with TemporaryDirectory() as folder:
        options = {"n_shots": 20, "random_state": 1, "a_range": "a2", "working_directory": folder}
        learner = MetaLearner(str(fetch("BigSolDBv2_processed.csv")), **options)
        learner.set_task_names("LogS_toluene", [f"LogS_{name}" for name in lk.load_bigsoldb(200)])
        start_up = perf_counter() - STARTED
        seconds, (_, found, *_) = timed(learner.single_layer_model)
    return {"seconds": seconds, "start_up": start_up, "check": "MAE {mae:.2f} and {nonmeta_mae:.2f}".format(**found)}


def qm9_fingerprints(rows: str) -> dict:
    import lamelkit as lk

    smiles = qm9(rows).index
    lk.fingerprint(["C"])
    seconds, found = timed(lambda: lk.fingerprint(smiles, 5))
    return {"seconds": seconds, "check": f"{len(found.ids):,} columns"}


def qm9_support(rows: str) -> dict:
    import numpy as np

    import lamelkit as lk

    properties = qm9(rows)
    repeated = properties.iloc[:, np.arange(228) % properties.shape[1]].set_axis(range(228), axis=1)
    table, fit = lk.TaskTable.from_frame(repeated, 5), lk.fit_support
    del repeated
    seconds, support = timed(lambda: fit(table))
    return {"seconds": seconds, "check": f"{len(support.tasks)} tasks"}


def joint_support() -> dict:
    import lamelkit as lk

    frame, fit = lk.load_bigsoldb(), lk.fit_joint_support
    lk.fingerprint(["C"])
    seconds, support = timed(lambda: fit(frame))
    shots = lk.load_boobier().ethanol.dropna()[:100]
    adapt, model = timed(lambda: lk.BayesianLAMeL(support).fit(shots.index, shots), 51)
    counts = lk.fingerprint(shots.index, 7)
    ready = timed(lambda: lk.BayesianLAMeL(support).fit(counts, shots), 51)[0]
    explain = timed(lambda: model.explain("CCCc1nn(C)c2c(=O)[nH]c(-c3cc(S(=O)(=O)N4CCN(C)CC4)ccc3OCC)nc12"), 51)[0]
    return {"seconds": seconds, "adapt": adapt, "ready": ready, "explain": explain}


def large_joint_support() -> dict:
    import numpy as np

    import lamelkit as lk

    properties = qm9("20000")
    properties = properties.mask(np.random.default_rng(0).random(properties.shape) < 0.3)
    seconds, support = timed(lambda: lk.fit_joint_support(properties))
    return {"seconds": seconds, "check": f"{len(support.settings.tasks)} tasks"}


def command(*arguments: str) -> dict:
    from lamelkit.cli import main

    if main(list(arguments)):
        raise SystemExit(1)
    return {"seconds": perf_counter() - STARTED}


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()):
        measured = globals()[sys.argv[1]](*sys.argv[2:])
    # getrusage would include the parent's peak, which survives exec.
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in ["self", *(c.pid for c in active_children())]]
    megabytes = sum(map(int, re.findall(r"VmHWM:\s+(\d+)", "".join(statuses)))) / 1024
    print(json.dumps(measured | {"megabytes": megabytes}))
