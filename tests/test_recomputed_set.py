import json

import pytest

import lamelkit as lk
from lamelkit.datasets import SOURCES


def test_it_is_complete_and_in_the_published_scheme():
    energies = lk.load_qm9()
    record = json.loads((SOURCES / "data" / "qm9_recomputed.json").read_text())
    assert list(energies) == [f"{name}_{basis}" for basis in ("SZ", "DZP", "TZP") for name in record["functionals"]]
    assert energies.shape == (783, 156)
    assert list(energies.index[energies.isna().any(axis=1)]) == record["not_converged"]


@pytest.mark.parametrize(("smiles", "kcal"), [("C", 420), ("C#C", 405), ("C#N", 313), ("C=O", 375)])
def test_b3lyp_is_near_experimental_atomization_energies(smiles, kcal):
    assert -23.06 * lk.load_qm9()["B3LYP(VWN5)_TZP"][smiles] == pytest.approx(kcal, rel=0.02)
