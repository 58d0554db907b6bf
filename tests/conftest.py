import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

import lamelkit as lk


def pytest_addoption(parser):
    parser.addoption("--built", type=Path, help="check the results of this build of the book")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "test_fresh_results.py" and not config.getoption("--built")) or None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test whose data cannot be had skips. In CI, only tests marked `network` may skip."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(lk.DataUnavailableError):
        reason = f"{item.name} needs {str(call.excinfo.value).split()[0]}"
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], reason)
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("network"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def bigsoldb():
    return lk.load_bigsoldb(min_values=200)


@pytest.fixture(scope="session")
def chains():
    """300 distinct synthetic molecules, strung together from a few groups."""
    rng, found = np.random.default_rng(0), set()
    links = ["C", "CC", "C(C)", "C(O)", "C(=O)", "CN", "CO", "C(Cl)", "c1ccc(cc1)", "C=C"]
    while len(found) < 300:
        found.add(Chem.CanonSmiles("C" + "".join(rng.choice(links, rng.integers(1, 6)))))
    return list(rng.permutation(sorted(found)).astype(object))


@pytest.fixture(scope="session")
def synthetic(chains):
    """Six related synthetic tasks with gaps: two shared linear factors, a molecule term, noise."""
    rng, counts = np.random.default_rng(1), lk.fingerprint(chains, 2).counts
    factors = counts @ rng.normal(size=(counts.shape[1], 2))
    factors = factors / factors.std(axis=0) + 0.3 * rng.normal(size=factors.shape)
    values = factors @ [np.ones(6), np.linspace(-0.6, 0.6, 6)] + 0.1 * rng.normal(size=(300, 6))
    values[rng.random(values.shape) < 0.4] = np.nan
    return pd.DataFrame(values, chains, list("abcdef"))


@pytest.fixture(scope="session")
def table(synthetic):
    return lk.TaskTable.from_frame(synthetic, max_size=3)
