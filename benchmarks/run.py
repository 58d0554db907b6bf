"""Run the benchmarks on Linux, and write the tables of book/benchmarks.md to data/benchmarks/.

python benchmarks/run.py [peers] [scale] [bayesian] [commands] [book]
"""

import json
import os
import re
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from cases import timed

import lamelkit as lk

HERE = Path(__file__).parent


def measure(*case: object, cores: int = 2, **variables: str) -> dict:
    """One case, in a new process that is pinned to ``cores`` cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    command = [sys.executable, HERE / "cases.py", *map(str, case)]
    pin = {"preexec_fn": lambda: os.sched_setaffinity(0, allowed), "env": os.environ | variables}
    found = json.loads(subprocess.check_output(command, **pin).splitlines()[-1])
    print(case, found, flush=True)
    return found


def row(name: str, found: dict, **more: str) -> dict:
    cells = {"job": name, "seconds": f"{found['seconds']:.3g}", "peak MB": f"{found.get('megabytes', 0):,.0f}"}
    return {key: "" if cell == "0" else cell for key, cell in cells.items()} | more


def peers() -> list[dict]:
    rows = []
    for name, case in [
        ("fingerprints, size 5", ["fingerprints", 5]),
        ("fingerprints, size 7", ["fingerprints", 7]),
        ("one episode", ["episode"]),
    ]:
        ours, theirs = measure(*case, cores=1), measure(f"peer_{case[0]}", *case[1:], cores=1)
        if ours["check"] != theirs["check"]:
            raise SystemExit(f"The results differ: {ours['check']} against {theirs['check']}")
        for who, found in {"lamelkit": ours, "peer": theirs}.items():
            speed = f"{theirs['seconds'] / found['seconds']:,.0f}×"
            rows.append(row(f"{name}: {who}", found, speed=speed, **{"start-up (s)": f"{found['start_up']:.1f}"}))
    rows.append(row("RDKit alone: parse and add hydrogens", measure("parsing", cores=1)))
    with TemporaryDirectory() as empty:
        cold = measure("fingerprints", 5, cores=1, NUMBA_CACHE_DIR=empty)
    return [*rows, {"job": "lamelkit's first use, which compiles", "start-up (s)": f"{cold['start_up']:.1f}"}]


def scale() -> list[dict]:
    jobs = {"fingerprints": "qm9_fingerprints", "228 support models": "qm9_support"}
    return [
        row(f"{name}, {n:,} molecules", measure(case, n))
        for name, case in jobs.items()
        for n in (1_300, 13_000, 130_831)
    ]


def bayesian() -> list[dict]:
    found = measure("joint_support")
    return [
        row("fit BigSolDB, settings included", found),
        row("adapt to 100 shots, from SMILES", {"seconds": found["adapt"]}),
        row("adapt to 100 shots, from fingerprints", {"seconds": found["ready"]}),
        row("explain sildenafil, size 7", {"seconds": found["explain"]}),
        row("fit 20,000 molecules, settings included", measure("large_joint_support")),
    ]


def commands() -> list[dict]:
    solubility, program = lk.load_bigsoldb(), Path(sys.executable).with_name("lamelkit")
    rows = [row("`lamelkit --help`", {"seconds": timed(lambda: subprocess.check_output([program, "--help"]), 7)[0]})]
    with TemporaryDirectory() as folder:
        shots, model, molecules, out = (Path(folder, name) for name in ("shots.csv", "model", "in.csv", "out.csv"))
        solubility["2-butanone"].dropna().sample(12, random_state=0).to_csv(shots)
        rows.append(row("fit, 12 shots", measure("command", "fit", shots, "--support", "bigsoldb", "-o", model)))
        for n in (100_000, 1_000_000):
            molecules.write_text("\n".join(["smiles", *islice(cycle(solubility.index), n)]))
            found = measure("command", "predict", model, molecules, "-o", out)
            rows.append(row(f"predict, {n:,} rows", found, **{"rows a second": f"{n / found['seconds']:,.0f}"}))
    return rows


def book() -> list[dict]:
    out = HERE.parent / "_build" / "benchmark"
    command = [HERE.parent / ".venv" / "bin" / "lamelkit", "book", "--strict", "--out", out]
    seconds, printed = timed(lambda: subprocess.check_output(command, text=True))
    chapters = [{"job": name, "seconds": took} for name, took in re.findall(r"(\w+): done in (\d+) s", printed)]
    return [*chapters, {"job": "the whole book, pages included", "seconds": f"{seconds:.0f}"}]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, scale, bayesian, commands, book)}
    for name in sys.argv[1:] or parts:
        pd.DataFrame(parts[name]()).to_csv(HERE.parent / "data" / "benchmarks" / f"{name}.csv", index=False)
