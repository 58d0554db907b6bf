"""Reading molecules strictly, and naming them: a molecule is its canonical isomeric SMILES."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.MolStandardize import rdMolStandardize

Molecule: TypeAlias = str | Chem.Mol

MAX_ATOMS, _MAX_CHARACTERS = 2_500, 50_000
_ONE_SMILES = re.compile(r"[!-~]+(\s+\|[ -~]*\|)?")


class MoleculeError(ValueError):
    """Some molecules cannot be used. The message lists each with its row and the cause."""


def parse(molecule: Molecule) -> Chem.Mol:
    """A sanitised RDKit molecule, or a ``ValueError`` that gives the cause."""
    if isinstance(molecule, Chem.Mol):
        if any(bond.HasQuery() for bond in molecule.GetBonds()):
            raise ValueError("it has query bonds, so it is a pattern and not one molecule")
        mol = Chem.Mol(molecule)
        Chem.SanitizeMol(mol)  # a kekulised ring must count as the aromatic one
    else:
        mol = _parse_smiles(molecule.strip() if isinstance(molecule, str) else "")
    if not 0 < mol.GetNumAtoms() <= MAX_ATOMS:
        raise ValueError(f"it has {mol.GetNumAtoms():,} atoms, and the limit is 1 to {MAX_ATOMS:,}")
    return mol


def _parse_smiles(text: str) -> Chem.Mol:
    if not text:
        raise ValueError("there is no SMILES")
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"the SMILES is longer than the limit of {_MAX_CHARACTERS:,} characters")
    # RDKit would stop at a space or a non-ASCII character and read a smaller molecule.
    if not _ONE_SMILES.fullmatch(text):
        raise ValueError(f"a SMILES has no {'spaces' if text.isascii() else 'non-ASCII characters'}")
    with rdBase.BlockLogs():
        if (mol := Chem.MolFromSmiles(text)) is None:
            draft = Chem.MolFromSmiles(text, sanitize=False)
            faults = Chem.DetectChemistryProblems(draft) if draft else []
            raise ValueError(faults[0].Message().strip() if faults else "it is not valid SMILES")
    if "~" in text.partition("|")[0]:
        raise ValueError("it has query bonds, so it is a pattern and not one molecule")
    return mol


def canonical(mol: Chem.Mol) -> str:
    """The molecule's identity. Stereoisomers, racemates and salt forms stay apart."""
    if mol.GetNumAtoms() != mol.GetNumHeavyAtoms():
        with rdBase.BlockLogs():
            mol = Chem.RemoveHs(mol)
    smiles = Chem.MolToSmiles(mol)
    if re.search(r":\d+]", smiles):  # atom-map numbers are labels, not chemistry
        mol = Chem.Mol(mol)
        for atom in mol.GetAtoms():
            atom.SetAtomMapNum(0)
        Chem.AssignStereochemistry(mol, cleanIt=True, force=True)
        smiles = Chem.MolToSmiles(mol)
    groups = mol.GetStereoGroups() if "@" in smiles else []  # RDKit is slow to iterate over even an empty one
    if len(groups) and any(group.GetGroupType() != Chem.STEREO_ABSOLUTE for group in groups):
        return Chem.MolToCXSmiles(mol, Chem.SmilesWriteParams(), Chem.CXSmilesFields.CX_ENHANCEDSTEREO)
    return smiles


def parent(smiles: str) -> str:
    """What the salt forms and stereoisomers of a canonical SMILES have in common."""
    if not re.search(r"[.@/\\+-]", smiles):
        return smiles
    with rdBase.BlockLogs():
        largest = max(Chem.GetMolFrags(parse(smiles), asMols=True), key=Chem.Mol.GetNumHeavyAtoms)
        return Chem.MolToSmiles(rdMolStandardize.Uncharger().uncharge(largest), isomericSmiles=False)


def as_list(molecules: Iterable[Any]) -> list[Molecule]:
    """One molecule a row, from a sequence or from the single column of a table."""
    if isinstance(molecules, Molecule):
        raise TypeError("Give a list of molecules, also when there is only one.")
    shape: Any = getattr(molecules, "shape", ())
    if len(shape) == 2 and shape[1] != 1:
        raise ValueError(f"Give one column of SMILES or Mol objects, not {shape[1]} columns.")
    return list(np.asarray(molecules)[:, 0] if len(shape) == 2 else molecules)


def refuse(molecules: list[Molecule], problems: dict[int, str]) -> None:
    """Raise one error for all the bad rows, if there are any."""
    lines = []
    for row, cause in sorted(problems.items()):
        name = molecules[row]
        if isinstance(name, Chem.Mol):
            name = Chem.MolToSmiles(name) if name.GetNumAtoms() <= MAX_ATOMS else "Mol"
        lines.append(f"  row {row}, {str(name)[:200]!r}: {cause}")
    if lines:
        raise MoleculeError("\n".join(["Correct or remove these molecules:", *lines]))
