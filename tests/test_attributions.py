import numpy as np
import pytest
from minervachem.fingerprinters import GraphletFingerprinter
from minervachem.graphlet_dags import GraphletDAG
from rdkit import Chem

import lamelkit as lk
from lamelkit.drawing import _fold_hydrogens
from lamelkit.graphlets import occurrences

BONDED = ["CC(=O)Nc1ccc(O)cc1", "C12C3C1C23", "CC#N", "[NH3]->[Pt](Cl)Cl", "O"]
SALTS = ["CC(=O)[O-].[Na+]", "[Na+].[Cl-]", "[He]"]


def random_model(smiles, size=5):
    molecule = lk.fingerprint([smiles], size)
    coef = np.random.default_rng(0).normal(size=len(molecule.ids))
    return molecule.ids, coef, (molecule.counts @ coef)[0]


@pytest.mark.parametrize("smiles", BONDED + SALTS)
@pytest.mark.parametrize("size", [1, 2, 7])
def test_both_views_and_their_drawings_sum_to_the_prediction(smiles, size):
    ids, coef, prediction = random_model(smiles, size)
    found = lk.attribute(smiles, ids, coef)
    assert [found.prediction, found.bonds.contribution.sum()] == pytest.approx([prediction] * 2)
    for view in ("atoms", "bonds"):
        _, atoms, bonds = _fold_hydrogens(found, view)
        assert sum(atoms.values()) + sum(bonds.values()) == pytest.approx(prediction)


@pytest.mark.parametrize("smiles", BONDED)
def test_equals_minervachems_projection(smiles):
    ids, coef, _ = random_model(smiles)
    mol, weight = Chem.AddHs(Chem.MolFromSmiles(smiles)), dict(zip(ids, coef, strict=True))
    by_atoms = {
        frozenset(atoms): weight[graphlet]
        for level in occurrences(mol, 5)
        for atoms, graphlet in zip(*level, strict=True)
    }
    _, bits = GraphletFingerprinter(max_len=5, useHs=True)(mol)
    coefficients = {bit: by_atoms[frozenset(next(iter(sets)))] for bit, sets in bits.items()}
    dag = GraphletDAG(mol, bi=bits, bit_to_coef_map=coefficients)
    found = lk.attribute(smiles, ids, coef)
    np.testing.assert_allclose(found.atoms.contribution, dag.project_to_layer(1))
    np.testing.assert_allclose(found.bonds.contribution, dag.project_to_layer(2))


@pytest.mark.parametrize("smiles", BONDED + SALTS)
def test_atom_order_does_not_matter(smiles):
    ids, coef, _ = random_model(smiles)
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
    order = np.random.default_rng(1).permutation(mol.GetNumAtoms()).tolist()
    plain, mixed = (lk.attribute(m, ids, coef) for m in (mol, Chem.RenumberAtoms(mol, order)))
    np.testing.assert_allclose(mixed.atoms.contribution, plain.atoms.contribution[order])
    np.testing.assert_allclose(sorted(mixed.bonds.contribution), sorted(plain.bonds.contribution))


def test_a_drawing_has_a_colour_bar_and_shows_titles_as_text():
    found = lk.attribute(SALTS[0], *random_model(SALTS[0])[:2])
    figure = lk.draw_attributions({r"$\oops$": found}, "bonds", normalise=True)
    figure.canvas.draw()
    assert figure.axes[-1].get_xlim() == (-1, 1)
