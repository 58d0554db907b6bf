"""The compiled enumeration of a molecule's connected induced subgraphs.

Sets of atoms grow one atom at a time. A set is found again by the XOR of its atoms' keys. Its
graphlet id hashes its atoms, its bonds and the ids of all its connected subsets that are one atom
smaller, so no canonical atom order is needed. Saved models hold these ids: never change the hash.
"""

import numpy as np
from numba import njit
from rdkit import Chem

MAX_SIZE = 7
MAX_OCCURRENCES = 4_000_000
SIZE_SHIFT = np.uint64(61)  # an id's top three bits are the graphlet's size


def to_graphs(mols: list[Chem.Mol]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rows of (element, charge, hydrogens) and of (atom, atom, bond type), and where each molecule's rows start."""
    atoms = (atom for mol in mols for atom in map(mol.GetAtomWithIdx, range(mol.GetNumAtoms())))
    labels = np.array([n for a in atoms for n in (a.GetAtomicNum(), a.GetFormalCharge(), a.GetTotalNumHs())], np.int64)
    bonds = [np.empty((0, 3), np.int64), *map(_bond_table, mols)]
    atom_starts = np.cumsum([0, *(mol.GetNumAtoms() for mol in mols)])
    return labels.reshape(-1, 3), np.concatenate(bonds), atom_starts, np.cumsum(list(map(len, bonds)))


def _bond_table(mol: Chem.Mol) -> np.ndarray:
    # One matrix is far quicker than a call per bond, but it grows as atoms² and hides rare types.
    common = _common_bonds(Chem.GetAdjacencyMatrix(mol, True, 0, True)) if mol.GetNumAtoms() <= 200 else None
    if common is not None and len(common) == mol.GetNumBonds():
        return common
    rows = [(b.GetBeginAtomIdx(), b.GetEndAtomIdx(), int(b.GetBondType())) for b in mol.GetBonds()]
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


@njit(cache=True)
def _common_bonds(orders: np.ndarray) -> np.ndarray:
    table, found = np.empty((np.count_nonzero(orders), 3), np.int64), 0
    for i in range(len(orders)):
        for j in range(i):
            if orders[i, j] == orders[j, i] and orders[i, j] in (1.0, 1.5, 2.0, 3.0):
                table[found] = i, j, 12 if orders[i, j] == 1.5 else int(orders[i, j])  # RDKit's BondType values
                found += 1
    return table[:found]


@njit(cache=True)
def _mix(value: int) -> np.uint64:
    """The splitmix64 finaliser."""
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit(cache=True)
def _with_hydrogens(atoms: np.ndarray, bonds: np.ndarray) -> tuple:
    """Atom terms, and each atom's neighbours with bond terms, in the atom order of ``AddHs``."""
    carriers = np.repeat(np.arange(len(atoms)), atoms[:, 2])
    terms = np.full(len(atoms) + len(carriers), _mix(1))
    for atom in range(len(atoms)):
        terms[atom] = _mix(atoms[atom, 0] + 256 * atoms[atom, 1])
    edges = np.vstack((bonds, np.column_stack((carriers, np.arange(len(atoms), len(terms)), np.ones_like(carriers)))))
    starts = np.zeros(len(terms) + 1, np.int64)
    starts[1:] = np.cumsum(np.bincount(edges[:, :2].copy().ravel(), minlength=len(terms)))
    free = starts.copy()
    neighbours, bond_terms = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint64)
    for u, v, kind in edges:
        for here, there in ((u, v), (v, u)):
            neighbours[free[here]] = there
            bond_terms[free[here]] = _mix(terms[u] + terms[v] + np.uint64(kind))
            free[here] += 1
    return terms, starts, neighbours, bond_terms


@njit(cache=True)
def _new_table(entries: int) -> np.ndarray:
    return np.full(1 << int(np.log2(entries + 1) + 1.5), -1, np.int32)


@njit(cache=True, inline="always")
def _slot(table: np.ndarray, keys: np.ndarray, key: np.uint64) -> int:
    """Where ``key`` is, or belongs, in an open-addressing table of positions in ``keys``."""
    mask = len(table) - 1
    slot = np.int64(key & np.uint64(mask))
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@njit(cache=True)
def _grow(graph: tuple, atom_keys: np.ndarray, level: tuple, room: int) -> tuple:
    """The sets one atom larger than ``level``'s. Stops at ``room + 1`` sets."""
    terms, starts, neighbours, bond_terms = graph
    members, keys, labels, ids = level
    size = members.shape[1]
    exits = -2 * (size - 1) * len(members)
    for atom in members.ravel():
        exits += starts[atom + 1] - starts[atom]
    most = min(exits // 2, room + 1)  # each larger set is reached from at least two smaller ones
    table, new_members = _new_table(most), np.empty((most, size + 1), np.int32)
    new_keys, new_labels, new_ids = np.empty((3, most), np.uint64)
    inside, tried, found = np.full(len(terms), -1), np.full(len(terms), -1), 0
    for s in range(len(members)):
        for i in range(size):
            inside[members[s, i]] = tried[members[s, i]] = s
        inherited = _mix(ids[s])
        for i in range(size):
            for edge in range(starts[members[s, i]], starts[members[s, i] + 1]):
                atom = neighbours[edge]
                if tried[atom] == s:
                    continue
                tried[atom] = s
                key = keys[s] ^ atom_keys[atom]
                slot = _slot(table, new_keys, key)
                if table[slot] < 0:
                    if found > room:
                        return new_members, new_keys, new_labels, new_ids
                    label = labels[s] + terms[atom]
                    for back in range(starts[atom], starts[atom + 1]):
                        if inside[neighbours[back]] == s:
                            label += bond_terms[back]
                    for j in range(size):
                        new_members[found, j] = members[s, j]
                    new_members[found, size], table[slot] = atom, found
                    new_keys[found], new_labels[found], new_ids[found] = key, label, label
                    found += 1
                new_ids[table[slot]] += inherited
    return new_members[:found], new_keys[:found], new_labels[:found], new_ids[:found]


@njit(cache=True, nogil=True)
def occurrences(atoms: np.ndarray, bonds: np.ndarray, max_size: int) -> list:
    """For each size from 1, the atoms and the id of every occurrence. Empty past the limit."""
    graph = _with_hydrogens(atoms, bonds)
    terms = graph[0]
    atom_keys = np.array([_mix(atom) for atom in range(len(terms))])
    level = (np.arange(len(terms), dtype=np.int32).reshape(-1, 1), atom_keys, terms, terms.copy())
    found, room = [], MAX_OCCURRENCES
    for size in range(1, max_size + 1):
        ids = level[3]
        for s in range(len(ids)):
            ids[s] = (_mix(ids[s]) >> np.uint64(3)) | (np.uint64(size) << SIZE_SHIFT)
        found.append((level[0], ids))
        room -= len(ids)
        if room < 0:
            return found[:0]
        if size < max_size:
            level = _grow(graph, atom_keys, level, room)
    return found


@njit(cache=True, nogil=True)
def count(atoms: np.ndarray, bonds: np.ndarray, atom_starts: np.ndarray, starts: np.ndarray, max_size: int) -> tuple:
    """Each molecule's distinct ids and their counts, end to end, and how many it has."""
    kinds = np.zeros(len(atom_starts) - 1, np.int64)
    ids, counts, used = np.empty(1 << 16, np.uint64), np.zeros(1 << 16, np.int32), 0
    for m in range(len(kinds)):
        own_atoms, own_bonds = atoms[atom_starts[m] : atom_starts[m + 1]], bonds[starts[m] : starts[m + 1]]
        for _, level_ids in occurrences(own_atoms, own_bonds, max_size):
            while used + len(level_ids) > len(ids):
                ids, counts = np.append(ids, ids), np.append(counts, np.zeros_like(counts))
            table = _new_table(len(level_ids))
            for graphlet in level_ids:
                slot = _slot(table, ids, graphlet)
                if table[slot] < 0:
                    table[slot], ids[used] = used, graphlet
                    used += 1
                    kinds[m] += 1
                counts[table[slot]] += 1
    return ids[:used].copy(), counts[:used].copy(), kinds
