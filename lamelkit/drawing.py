"""RDKit drawings of graphlets and attributions, as Matplotlib figures."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from rdkit import Chem
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from lamelkit.attributions import Attribution

# Light at both ends, so that black atom labels stay readable on top.
_DIVERGING = LinearSegmentedColormap.from_list("", ["#3C8DCC", "#F4F4F4", "#EE7733"])


def _grid(titles: Sequence[str], columns: int, aspect: float) -> tuple[Figure, list[Any]]:
    columns, rows = min(columns, len(titles)), -(-len(titles) // columns)
    width = min(8 / columns, 4)
    size = (columns * width, rows * (width * aspect + 0.3) + 0.5)
    figure, grid = plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")
    for ax in grid.flat:
        ax.set_axis_off()
    for ax, title in zip(grid.flat, titles, strict=False):
        ax.set_title(title, fontsize=10, parse_math=False)
    return figure, list(grid.flat)[: len(titles)]


def _render(mol: Chem.Mol, ax: Any, size: tuple[int, int], prepare: bool, **highlights: Any) -> None:
    canvas = rdMolDraw2D.MolDraw2DCairo(*size)
    options = canvas.drawOptions()
    options.useBWAtomPalette()
    options.prepareMolsBeforeDrawing, options.fixedBondLength = prepare, 55
    options.highlightRadius, options.highlightBondWidthMultiplier = 0.42, 18
    canvas.DrawMolecule(mol, **highlights)
    canvas.FinishDrawing()
    ax.imshow(plt.imread(BytesIO(canvas.GetDrawingText())))


def draw_graphlets(fragments: Sequence[Chem.Mol], titles: Sequence[str], columns: int = 6) -> Figure:
    """A grid of fragments with every atom labelled. A dashed line marks an aromatic bond."""
    figure, axes = _grid(titles, columns, aspect=0.62)
    for ax, fragment in zip(axes, map(Chem.Mol, fragments), strict=True):
        rdDepictor.Compute2DCoords(fragment)
        for atom in fragment.GetAtoms():
            charge = f"<sup>{atom.GetFormalCharge():+}</sup>" if atom.GetFormalCharge() else ""
            atom.SetProp("atomLabel", atom.GetSymbol() + charge)
        _render(fragment, ax, (210, 130), prepare=False)
    return figure


def _fold_hydrogens(attribution: Attribution, view: str) -> tuple[Chem.Mol, dict, dict]:
    """The skeletal formula, with what its hydrogens had moved onto the atoms that carry them."""
    numbered = Chem.Mol(attribution.mol)
    for atom in numbered.GetAtoms():
        atom.SetIntProp("number", atom.GetIdx())
    skeleton = Chem.RemoveHs(numbered)
    place = {atom.GetIntProp("number"): atom.GetIdx() for atom in skeleton.GetAtoms()}
    for atom in numbered.GetAtoms():
        if atom.GetIdx() not in place:
            place[atom.GetIdx()] = place[atom.GetNeighbors()[0].GetIdx()]
    by_atom = [(i, i, value) for i, value in attribution.atoms.contribution.items()]
    atoms: dict[int, float] = {}
    bonds = {}
    for begin, end, value in {"atoms": by_atom, "bonds": attribution.bonds.itertuples(False)}[view]:
        if place[begin] == place[end]:
            atoms[place[begin]] = atoms.get(place[begin], 0) + value
        else:
            bonds[skeleton.GetBondBetweenAtoms(place[begin], place[end]).GetIdx()] = value
    return skeleton, atoms, bonds


def draw_attributions(
    attributions: Mapping[str, Attribution], view: str = "atoms", label: str = "contribution", normalise: bool = False
) -> Figure:
    """Draw titled attributions on one colour scale, with its bar. ``normalise`` scales the values to [-1, 1].

    The ``view`` is ``atoms`` or ``bonds``. A hydrogen's share, or its bond's, is drawn on the atom that carries it.
    """
    folded = [_fold_hydrogens(attribution, view) for attribution in attributions.values()]
    values = [value for _, *parts in folded for part in parts for value in part.values()]
    limit = np.abs(values).max() or 1.0
    figure, axes = _grid(list(attributions), columns=3, aspect=0.66)
    for ax, (skeleton, *parts) in zip(axes, folded, strict=True):
        atoms, bonds = ({k: _DIVERGING(0.5 + v / limit / 2) for k, v in p.items()} for p in parts)
        rdDepictor.Compute2DCoords(skeleton)
        highlights = {"highlightAtoms": list(atoms), "highlightAtomColors": atoms}
        highlights |= {"highlightBonds": list(bonds), "highlightBondColors": bonds}
        _render(skeleton, ax, (480, 320), prepare=True, **highlights)
    scale = ScalarMappable(Normalize(-1, 1) if normalise else Normalize(-limit, limit), _DIVERGING)
    bar = figure.colorbar(scale, ax=axes, location="bottom", shrink=0.6, aspect=35, pad=0.02)
    bar.set_label(label, parse_math=False)
    return figure
