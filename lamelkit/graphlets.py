"""Graphlet fingerprints: counts of every kind of connected fragment of up to a few atoms."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from joblib import cpu_count
from rdkit import Chem
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lamelkit import subgraphs
from lamelkit.molecules import Molecule, as_list, canonical, parse, refuse

_CHUNK = 128
_TOO_MANY = f"it has over {subgraphs.MAX_OCCURRENCES:,} graphlet occurrences; lower max_size"


@dataclass(frozen=True, eq=False, repr=False)
class Fingerprints:
    """Molecules with their graphlet counts. Every estimator takes these in place of SMILES.

    ``smiles`` holds the canonical SMILES of the rows, ``ids`` the sorted 64-bit graphlet ids of
    the columns, and ``counts`` the sparse matrix. Indexing picks rows.
    """

    smiles: np.ndarray
    ids: np.ndarray
    counts: sparse.csr_matrix
    max_size: int

    def __len__(self) -> int:
        return len(self.smiles)

    def __getitem__(self, rows: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return replace(self, smiles=self.smiles[rows], counts=self.counts[rows])

    def __repr__(self) -> str:
        return f"<{len(self):,} molecules × {len(self.ids):,} graphlets of up to {self.max_size}>"

    @property
    def shape(self) -> tuple[int]:
        """The number of molecules, as scikit-learn's splitters ask for it."""
        return (len(self),)

    def present_ids(self) -> np.ndarray:
        """The ids that occur in at least one of these molecules."""
        return self.ids[np.bincount(self.counts.indices, minlength=len(self.ids)) > 0]

    def on(self, ids: np.ndarray) -> sparse.csr_matrix:
        """The counts with the sorted ``ids`` as columns. Other graphlets are dropped."""
        return _move_columns(self.counts, self.ids, ids)

    def up_to(self, max_size: int) -> Self:
        """The same molecules at a smaller graphlet size."""
        if max_size == self.max_size:
            return self
        if max_size > self.max_size:
            return fingerprint(self.smiles, max_size)  # type: ignore[return-value]
        ids = self.ids[graphlet_sizes(self.ids) <= max_size]
        return replace(self, ids=ids, counts=self.counts[:, : len(ids)], max_size=max_size)

    def fragment(self, graphlet_id: int) -> Chem.Mol:
        """One graphlet as an RDKit fragment, cut from the first molecule that has it."""
        rows = self.on(np.array([graphlet_id], np.uint64)).nonzero()[0]
        if not len(rows):
            raise KeyError(f"None of these molecules has the graphlet {graphlet_id}.")
        return _cut_fragment(self.smiles[rows[0]], graphlet_id)


Molecules: TypeAlias = Iterable[Molecule] | Fingerprints


def graphlet_sizes(ids: np.ndarray) -> np.ndarray:
    """The number of atoms in each graphlet."""
    return (ids >> subgraphs.SIZE_SHIFT).astype(int)


def locate(ids: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each id in the sorted array ``among``, or -1."""
    positions = np.searchsorted(among, ids)
    return np.where(np.append(among, np.uint64(0))[positions] == ids, positions, -1)


def _move_columns(counts: sparse.csr_matrix, old: np.ndarray, new: np.ndarray) -> sparse.csr_matrix:
    if counts.nnz < len(old):
        columns = locate(old[counts.indices], new)
    else:
        columns = locate(old, new)[counts.indices]
    kept = columns >= 0
    starts = np.append(0, np.cumsum(kept))[counts.indptr]
    return sparse.csr_matrix(
        (counts.data[kept], columns[kept], starts), (len(starts) - 1, len(new))
    )


def _count(
    molecules: list[Molecule], max_size: int, names: np.ndarray | None = None
) -> tuple[np.ndarray, sparse.csr_matrix, dict[int, str]]:
    """Ids, counts and the cause for each unusable row, which stays empty. Fills in ``names``."""
    if max_size not in range(1, subgraphs.MAX_SIZE + 1):
        raise ValueError(f"max_size must be from 1 to {subgraphs.MAX_SIZE}, not {max_size!r}.")
    problems, jobs = {}, []
    # RDKit holds the interpreter, so this thread parses while the others enumerate.
    with ThreadPoolExecutor(cpu_count()) as pool:
        for start in range(0, max(len(molecules), 1), _CHUNK):
            mols = []
            for row, molecule in enumerate(molecules[start : start + _CHUNK], start):
                try:
                    mols.append(parse(molecule))
                except ValueError as error:
                    problems[row] = str(error)
                    mols.append(Chem.Mol())
            if names is not None:
                names[start : start + _CHUNK] = list(map(canonical, mols))
            jobs.append(pool.submit(subgraphs.count, subgraphs.to_graphs(mols), int(max_size)))
    found, counts, kinds = map(np.concatenate, zip(*(job.result() for job in jobs), strict=True))
    problems = dict.fromkeys(np.flatnonzero(kinds == 0).tolist(), _TOO_MANY) | problems
    columns, ids = pd.factorize(found, sort=True)
    layout = (counts.astype(float), columns, np.append(0, np.cumsum(kinds)))
    # The round trip sorts each row's columns, so that sums do not depend on atom order.
    return ids, sparse.csr_matrix(layout, (len(kinds), len(ids))).tocsc().tocsr(), problems


def try_fingerprint(
    molecules: list[Molecule], max_size: int
) -> tuple[Fingerprints, dict[int, str]]:
    """Like :func:`fingerprint`, but an unusable row stays empty and its cause is returned."""
    names = np.empty(len(molecules), object)
    ids, counts, problems = _count(molecules, max_size, names)
    return Fingerprints(names, ids, counts, max_size), problems


def fingerprint(molecules: Molecules, max_size: int = 5) -> Fingerprints:
    """Count the graphlets of 1 to ``max_size`` atoms, hydrogens included, in SMILES or ``Mol``.

    >>> fingerprint(["OCC", "CCO"], max_size=2).counts.toarray().sum(axis=1).tolist()
    [17.0, 17.0]
    """
    if isinstance(molecules, Fingerprints):
        return molecules.up_to(max_size)
    molecules = as_list(molecules)
    fingerprints, problems = try_fingerprint(molecules, max_size)
    refuse(molecules, problems)
    return fingerprints


def occurrences(mol: Chem.Mol, max_size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size, every occurrence's atoms (numbered as by ``AddHs``) and its graphlet id."""
    graph = subgraphs.to_graphs([mol])
    levels = subgraphs.occurrences(graph.atoms, graph.bonds, max_size)
    refuse([mol], {} if levels else {0: _TOO_MANY})
    return levels


def _cut_fragment(molecule: Molecule, graphlet_id: int) -> Chem.Mol:
    mol, wanted = parse(molecule), np.array([graphlet_id], np.uint64)
    members, ids = occurrences(mol, graphlet_sizes(wanted)[0])[-1]
    atoms, mol, fragment = members[ids == wanted][0].tolist(), Chem.AddHs(mol), Chem.RWMol()
    for position, index in enumerate(atoms):
        atom = Chem.Atom(mol.GetAtomWithIdx(index).GetAtomicNum())
        atom.SetFormalCharge(mol.GetAtomWithIdx(index).GetFormalCharge())
        atom.SetNoImplicit(True)
        fragment.AddAtom(atom)
        for earlier in range(position):
            if bond := mol.GetBondBetweenAtoms(atoms[earlier], index):
                fragment.AddBond(earlier, position, bond.GetBondType())
    for atom in fragment.GetAtoms():
        atom.SetIsAromatic(False)  # a graphlet knows aromatic bonds, not aromatic atoms
    fragment.UpdatePropertyCache(strict=False)
    return fragment.GetMol()


class GraphletFingerprint(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from SMILES or ``Mol`` to sparse graphlet counts.

    The columns are the graphlets of 1 to ``max_size`` atoms (at most 7) that ``fit`` saw, in the
    order of ``ids_``. An id is the same in every run and on every machine.

    >>> GraphletFingerprint(max_size=2).fit_transform(["CO", "CCO"]).shape
    (2, 7)
    """

    def __init__(self, max_size: int = 5) -> None:
        self.max_size = max_size

    def fit(self, X: Iterable[Molecule], y: Any = None) -> Self:
        """Learn the columns."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Molecule], y: Any = None) -> sparse.csr_matrix:
        """Learn the columns and return the counts, in one pass."""
        molecules = as_list(X)
        ids, counts, problems = _count(molecules, self.max_size)
        refuse(molecules, problems)
        by_column = counts.tocsc()
        self.ids_ = ids
        self.examples_ = [molecules[row] for row in by_column.indices[by_column.indptr[:-1]]]
        return counts

    def transform(self, X: Iterable[Molecule]) -> sparse.csr_matrix:
        """Count the known graphlets."""
        check_is_fitted(self)
        molecules = as_list(X)
        ids, counts, problems = _count(molecules, self.max_size)
        refuse(molecules, problems)
        return _move_columns(counts, ids, self.ids_)

    def fragment(self, column: int) -> Chem.Mol:
        """The graphlet that a column counts, as an RDKit fragment."""
        return _cut_fragment(self.examples_[column], self.ids_[column])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The ids, in hexadecimal."""
        return np.array([f"{graphlet:016x}" for graphlet in self.ids_], dtype=object)
