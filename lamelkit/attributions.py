"""Splitting a prediction over a molecule's atoms or bonds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from rdkit import Chem

from lamelkit.graphlets import graphlet_sizes, locate, occurrences
from lamelkit.molecules import Molecule, parse


@dataclass(frozen=True, eq=False)
class Attribution:
    """A prediction as ``intercept`` + contributions + ``measured``, exactly.

    ``atoms`` has each ``element`` and ``contribution``, numbered as in ``mol``, which has its hydrogens. ``bonds`` has
    the same total by bond, from ``begin`` to ``end``; an atom without bonds, such as the ion of a salt, keeps its share
    in a row that begins and ends on it. ``intercept`` is the same for every molecule, and ``measured`` comes from this
    molecule's own values in the support tasks.
    """

    mol: Chem.Mol
    atoms: pd.DataFrame
    bonds: pd.DataFrame
    intercept: float = 0.0
    measured: float = 0.0

    @property
    def prediction(self) -> float:
        """The sum of all parts."""
        return self.intercept + self.atoms.contribution.sum() + self.measured


def attribute(molecule: Molecule, ids: np.ndarray, coef: np.ndarray) -> Attribution:
    """Project any coefficient vector, indexed by the sorted graphlet ``ids``, onto a molecule.

    Each occurrence of a graphlet carries its coefficient, and hands it down in equal shares to its
    connected subsets that are one atom smaller, until it reaches bonds or atoms. In the bond view,
    an atom's own coefficient goes to its bonds in proportion to their orders.
    """
    if np.shape(coef) != np.shape(ids):
        raise ValueError(f"Give one coefficient an id, not {np.size(coef)} for {len(ids)}.")
    mol = parse(molecule)
    levels = occurrences(mol, graphlet_sizes(ids).max(initial=2))
    mol, sets = Chem.AddHs(mol), [members for members, _ in levels]
    weights = [np.append(coef, 0.0)[locate(found, ids)] for _, found in levels]
    keys = np.random.default_rng(0).integers(1, 2**64, mol.GetNumAtoms(), dtype=np.uint64)
    for upper in range(len(sets) - 1, 1, -1):
        weights[upper - 1] += _hand_down(weights[upper], keys[sets[upper]], keys[sets[upper - 1]])

    ends, n_atoms = np.sort(sets[1], axis=1), mol.GetNumAtoms()
    bonds = [mol.GetBondBetweenAtoms(*pair) for pair in ends.tolist()]
    orders = np.array([bond.GetBondTypeAsDouble() for bond in bonds])
    valences = np.bincount(ends.ravel(), orders.repeat(2), n_atoms)
    alone = np.flatnonzero(valences == 0)
    per_order = weights[0] / np.where(valences > 0, valences, np.inf)
    by_bond = weights[1] + orders * per_order[ends].sum(axis=1)
    by_atom = weights[0] + np.bincount(ends.ravel(), weights[1].repeat(2) / 2, n_atoms)

    order = np.argsort([bond.GetIdx() for bond in bonds]).astype(int)
    bond_table = pd.DataFrame(np.vstack([ends[order], np.c_[alone, alone]]), columns=["begin", "end"])
    bond_table["contribution"] = np.append(by_bond[order], weights[0][alone])
    elements = [atom.GetSymbol() for atom in mol.GetAtoms()]
    return Attribution(mol, pd.DataFrame({"element": elements, "contribution": by_atom}), bond_table)


def _hand_down(weights: np.ndarray, larger: np.ndarray, smaller: np.ndarray) -> np.ndarray:
    """What each smaller set receives. A set is a row of its atoms' keys, and is known by their XOR."""
    one_atom_less = np.bitwise_xor.reduce(larger, axis=1, keepdims=True) ^ larger
    known = pd.Index(np.bitwise_xor.reduce(smaller, axis=1))
    heirs = known.get_indexer(one_atom_less.ravel()).reshape(larger.shape)
    giver, position = np.nonzero(heirs >= 0)
    shares = weights[giver] / np.bincount(giver)[giver]
    return np.bincount(heirs[giver, position], shares, len(smaller))
