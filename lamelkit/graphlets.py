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

_CHUNK = 32
_TOO_MANY = f"it has over {subgraphs.MAX_OCCURRENCES:,} graphlet occurrences; lower max_size"


@dataclass(frozen=True, eq=False, repr=False)
class Fingerprints:
    """Sparse ``counts``, with canonical ``smiles`` as rows and sorted 64-bit graphlet ``ids`` as columns.

    Every estimator takes these in place of SMILES. Indexing picks rows.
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

    @property
    def shape(self) -> tuple[int]:  # makes scikit-learn's splitters index this as an array
        return (len(self),)

    def compact(self) -> Self:
        """Without the columns of graphlets that none of these molecules has."""
        present = self.counts.getnnz(axis=0) > 0
        return replace(self, ids=self.ids[present], counts=self.counts[:, present])

    def on(self, ids: np.ndarray) -> sparse.csr_matrix:
        """The counts with the sorted ``ids`` as columns. Other graphlets are dropped."""
        columns = locate(self.ids, ids)
        kept = columns >= 0
        starts = np.append(0, np.cumsum(kept))
        return self.counts @ sparse.csr_matrix((np.ones(starts[-1]), columns[kept], starts), (len(kept), len(ids)))

    def fragment(self, column: int) -> Chem.Mol:
        """The graphlet that a column counts, cut from the first molecule that has it."""
        mol = parse(self.smiles[self.counts[:, column].nonzero()[0][0]])
        members, ids = occurrences(mol, graphlet_sizes(self.ids)[column])[-1]
        fragment = Chem.RWMol(Chem.AddHs(mol))
        for index in np.setdiff1d(range(fragment.GetNumAtoms()), members[ids == self.ids[column]][0])[::-1]:
            fragment.RemoveAtom(int(index))
        for atom in fragment.GetAtoms():  # keep only what a graphlet knows of its atoms
            bare = Chem.Atom(atom.GetAtomicNum())
            bare.SetFormalCharge(atom.GetFormalCharge())
            bare.SetNoImplicit(True)
            fragment.ReplaceAtom(atom.GetIdx(), bare)
        fragment.UpdatePropertyCache(strict=False)
        return fragment.GetMol()


Molecules: TypeAlias = Iterable[Molecule] | Fingerprints


def graphlet_sizes(ids: np.ndarray) -> np.ndarray:
    return (ids >> subgraphs.SIZE_SHIFT).astype(int)


def locate(ids: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each id in the sorted array ``among``, or -1."""
    positions = np.searchsorted(among, ids)
    return np.where(np.append(among, np.uint64(0))[positions] == ids, positions, -1)


def try_fingerprint(molecules: list, max_size: int, identify: bool = True) -> tuple[Fingerprints, dict[int, str]]:
    """Fingerprints in which an unusable row stays empty, and the cause for each such row."""
    if max_size not in range(1, subgraphs.MAX_SIZE + 1):
        raise ValueError(f"max_size must be from 1 to {subgraphs.MAX_SIZE}, not {max_size!r}.")
    problems, jobs, names = {}, [], np.fromiter(molecules, object)
    with ThreadPoolExecutor(cpu_count()) as pool:  # RDKit holds the interpreter: it parses here, while these count
        for start in range(0, max(len(molecules), 1), _CHUNK):
            mols = []
            for row, molecule in enumerate(molecules[start : start + _CHUNK], start):
                try:
                    mols.append(parse(molecule))
                except ValueError as error:
                    problems[row] = str(error)
                    mols.append(Chem.Mol())
            if identify:
                names[start : start + _CHUNK] = list(map(canonical, mols))
            jobs.append(pool.submit(subgraphs.count, *subgraphs.to_graphs(mols), int(max_size)))
    found, counts, kinds = map(np.concatenate, zip(*(job.result() for job in jobs), strict=True))
    columns, ids = pd.factorize(found, sort=True)
    matrix = sparse.csr_matrix((counts.astype(float), columns, np.append(0, np.cumsum(kinds))), (len(kinds), len(ids)))
    problems = dict.fromkeys(np.flatnonzero(kinds == 0).tolist(), _TOO_MANY) | problems
    # The round trip sorts each row's columns, so that sums do not depend on atom order.
    return Fingerprints(names, ids, matrix.tocsc().tocsr(), max_size), problems


def fingerprint(molecules: Molecules, max_size: int = 5, identify: bool = True) -> Fingerprints:
    """Count the graphlets of 1 to ``max_size`` atoms (at most 7), hydrogens included, in SMILES or ``Mol``.

    Without ``identify``, which is quicker, ``smiles`` holds the molecules as they were given.
    """
    if isinstance(molecules, Fingerprints) and max_size <= molecules.max_size:
        ids = molecules.ids[graphlet_sizes(molecules.ids) <= max_size]
        counts = molecules.counts if max_size == molecules.max_size else molecules.counts[:, : len(ids)]
        return Fingerprints(molecules.smiles, ids, counts, max_size)
    molecules = as_list(molecules.smiles if isinstance(molecules, Fingerprints) else molecules)
    fingerprints, problems = try_fingerprint(molecules, max_size, identify)
    refuse(molecules, problems)
    return fingerprints


def occurrences(mol: Chem.Mol, max_size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size, every occurrence's atoms (numbered as by ``AddHs``) and its graphlet id."""
    levels = subgraphs.occurrences(*subgraphs.to_graphs([mol])[:2], max_size)
    refuse([mol], {} if levels else {0: _TOO_MANY})
    return levels


class GraphletFingerprint(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from SMILES or ``Mol`` to sparse counts of the graphlets that ``fit`` saw.

    The columns follow ``ids_``, and an id is the same on every machine. ``fitted_.fragment(column)`` shows one.
    """

    def __init__(self, max_size: int = 5) -> None:
        self.max_size = max_size

    def fit(self, X: Molecules, y: Any = None) -> Self:
        self.fitted_ = fingerprint(X, self.max_size, identify=False)
        self.ids_ = self.fitted_.ids
        return self

    def fit_transform(self, X: Molecules, y: Any = None) -> sparse.csr_matrix:
        return self.fit(X).fitted_.counts

    def transform(self, X: Molecules) -> sparse.csr_matrix:
        check_is_fitted(self)
        return fingerprint(X, self.max_size, identify=False).on(self.ids_).sorted_indices()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"{graphlet:016x}" for graphlet in self.ids_], dtype=object)
