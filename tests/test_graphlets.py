import networkx as nx
import numpy as np
import pandas as pd
import pytest
from minervachem.fingerprinters import GraphletFingerprinter
from rdkit import Chem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import lamelkit as lk
from lamelkit.graphlets import graphlet_sizes

AWKWARD = [
    "C12C3C4C1C5C2C3C45",  # cubane
    "C1C2CC3CC1CC(C2)C3",  # adamantane
    "C12C3C1C23",  # tetrahedrane
    "[Na+].[Cl-]",
    "CC(=O)[O-].[K+].O",
    "C[N+](C)(C)CC([O-])=O",
    "O=[N+]([O-])c1ccc[nH]1",
    "[NH3]->[Pt](<-[NH3])(Cl)Cl",
    "c1ccccn1->[Cu+2]<-n1ccccc1",
    "Cl[Re]$[Re]Cl",
    "[2H]C([2H])O",
    "[H][H]",
    "[CH3]",
    "CC#N",
]


def sorted_columns(matrix):
    return sorted(map(tuple, np.asarray(matrix, dtype=int).T))


def assert_equals_minervachem(smiles, size):
    fingerprinter = GraphletFingerprinter(max_len=size, useHs=True)
    theirs = pd.DataFrame([dict(fingerprinter(Chem.MolFromSmiles(s))[0]) for s in smiles]).fillna(0)
    ours = lk.GraphletFingerprint(size).fit_transform(smiles)
    assert sorted_columns(ours.toarray()) == sorted_columns(theirs)


@pytest.mark.parametrize("size", [1, 3, 5, 7])
def test_equals_minervachem_on_cages_salts_and_complexes(size):
    assert_equals_minervachem(AWKWARD, size)


@pytest.mark.parametrize(("size", "step"), [(5, 20), (7, 150)])
def test_equals_minervachem_on_real_solutes(bigsoldb, size, step):
    assert_equals_minervachem(bigsoldb.index[::step], size)


def test_totals_on_bigsoldb_are_minervachems(bigsoldb):
    largest = lk.fingerprint(bigsoldb.index, 7)
    counts = [lk.fingerprint(largest, size).counts for size in (3, 5, 7)]
    totals = [(matrix.shape[1], matrix.sum()) for matrix in counts]
    assert totals == [(380, 182_542), (5_194, 670_727), (58_365, 2_816_618)]


def test_all_connected_graphs_of_up_to_seven_nodes_are_told_apart():
    ids = []
    for graph in filter(nx.is_connected, nx.graph_atlas_g()[1:]):
        mol = Chem.RWMol()
        for _ in graph:
            mol.AddAtom(Chem.Atom("Fe"))
        for edge in graph.edges:
            mol.AddBond(*edge, Chem.BondType.SINGLE)
        ids.append(lk.GraphletFingerprint(7).fit([mol]).ids_[-1])
    assert len(set(ids)) == len(ids) == 996


def test_ids_never_change():
    """Saved models hold these ids."""
    names = lk.GraphletFingerprint(7).fit(["[O-]c1ccccc1C#N"]).get_feature_names_out()
    assert list(names[[0, 5, -1]]) == ["2bc835610e872c23", "4e0afeb98d812dd3", "fef12b9b2e33cfeb"]


@pytest.mark.parametrize("seed", range(3))
def test_atom_order_and_input_type_do_not_matter(chains, seed):
    smiles = AWKWARD + chains[:30] + ["c1ccccc1" + "C" * 210]
    mols = [Chem.MolFromSmiles(s) for s in smiles]
    rng = np.random.default_rng(seed)
    mols = [Chem.RenumberAtoms(mol, rng.permutation(mol.GetNumAtoms()).tolist()) for mol in mols]
    mols = [Chem.AddHs(mol) if seed == 1 else mol for mol in mols]
    if seed == 2:
        for mol in mols:
            Chem.Kekulize(mol, clearAromaticFlags=True)
    plain, shuffled = lk.fingerprint(smiles), lk.fingerprint(mols)
    assert list(plain.smiles) == list(shuffled.smiles)
    assert np.array_equal(plain.ids, shuffled.ids)
    assert (plain.counts != shuffled.counts).nnz == 0


def test_a_fragment_has_its_columns_size_and_is_unique():
    fingerprinter = lk.GraphletFingerprint(4).fit(["CC(=O)Nc1ccccc1", "C[NH3+].[Cl-]"])
    fragments = [fingerprinter.fitted_.fragment(column) for column in range(len(fingerprinter.ids_))]
    assert [f.GetNumAtoms() for f in fragments] == list(graphlet_sizes(fingerprinter.ids_))
    assert len({Chem.MolToSmiles(f) for f in fragments}) == len(fragments)


def test_a_fragment_is_what_its_column_counts():
    ethanol = lk.fingerprint(["CCO"], 2)
    names = [Chem.MolToSmiles(ethanol.fragment(column)) for column in range(7)]
    expected = {"C": 2, "O": 1, "[H]": 6, "CC": 1, "CO": 1, "[H]C": 5, "[H]O": 1}
    assert dict(zip(names, ethanol.counts.data, strict=True)) == expected


def test_transform_keeps_the_fitted_columns_in_a_pipeline():
    pipeline = make_pipeline(lk.GraphletFingerprint(1), Ridge(1e-8, solver="lsqr", tol=1e-12))
    pipeline.fit(pd.DataFrame({"smiles": ["C", "CC", "CCC", "C=C"]}), [1, 2, 3, 2])
    assert pipeline.predict(["CCCCCl"]) == pytest.approx([4], abs=1e-4)


def test_every_bad_row_is_named_at_once():
    bad = ["C1CC", "", "CCCl₂", "CC O", None, "C(C)(C)(C)(C)C", "C~C", Chem.MolFromSmarts("CC")]
    with pytest.raises(lk.MoleculeError) as error:
        lk.fingerprint(["CCO", *bad])
    assert [f"row {row}," in str(error.value) for row in range(9)] == [False] + [True] * 8


def test_a_molecule_past_a_limit_is_refused_by_name():
    hedgehog = "[U]" + "(C)" * 60
    with pytest.raises(lk.MoleculeError, match=r"row 1, '\[U\]\(C\).*4,000,000 graphlet occ"):
        lk.fingerprint(["C", hedgehog], 7)
    with pytest.raises(lk.MoleculeError, match="2,501 atoms"):
        lk.fingerprint(["C" * 2501])


def test_two_million_occurrences_are_within_the_limit():
    assert lk.fingerprint(["[U]" + "(C)" * 42], 6).counts.sum() > 2_000_000


@pytest.mark.parametrize("size", [0, 8, 2.5])
def test_untested_sizes_are_refused(size):
    with pytest.raises(ValueError, match="from 1 to 7"):
        lk.fingerprint(["C"], size)


def test_identity_ignores_spelling_but_not_stereochemistry():
    assert len(set(lk.fingerprint(["CCO", "OCC", " [H]OCC ", "[CH3:1]CO", "CCO |$;;x$|"]).smiles)) == 1
    isomers = ["C[C@H](N)O", "C[C@@H](N)O", "CC(N)O", "C[C@H](N)O |&1:1|"]
    assert len(set(lk.fingerprint(isomers).smiles)) == 4
