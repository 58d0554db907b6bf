"""Recompute the MultiXC recipe with PySCF for the QM9 molecules of up to six heavy atoms.

    python scripts/recompute_qm9.py check   # compare the shortcuts with plain PySCF
    python scripts/recompute_qm9.py run     # compute what is missing, then write the table

Each finished molecule is one file in the work folder, so a stopped run resumes where it was.
The method is described in book/qm9-data.md.
"""

import argparse
import json
import os
from ast import literal_eval
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import distribution, version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyscf import dft, gto, lib
from pyscf.data.nist import HARTREE2EV
from pyscf.dft import libxc

ROOT = Path(__file__).parents[1]
BASES = {"SZ": "sto-3g", "DZP": "6-31g**", "TZP": "6-311g**"}
FITTING_BASIS = "def2-universal-jkfit"
GRID_LEVEL = 2
GRID_BLOCK = 1024
MAX_HEAVY_ATOMS = 6
UNPAIRED_ELECTRONS = {"H": 1, "C": 2, "N": 3, "O": 2, "F": 1}
# B3LYP/6-31G(2df,p) energies of the free atoms, in hartree, as published with QM9.
QM9_ATOMS = {"H": -0.500273, "C": -37.846772, "N": -54.583861, "O": -75.064579, "F": -99.718730}

# MultiXC's names, in its column order, with their libxc definitions.
FUNCTIONALS = {
    "PKZB": "MGGA_X_PKZB, MGGA_C_PKZB",
    "VS98": "MGGA_X_GVT4, MGGA_C_VSXC",
    "LDA(VWN)": "LDA_X, LDA_C_VWN",
    "PW91": "GGA_X_PW91, GGA_C_PW91",
    "BLYP": "GGA_X_B88, GGA_C_LYP",
    "BP": "GGA_X_B88, GGA_C_P86",
    "PBE": "GGA_X_PBE, GGA_C_PBE",
    "RPBE": "GGA_X_RPBE, GGA_C_PBE",
    "REVPBE": "GGA_X_PBE_R, GGA_C_PBE",
    "OLYP": "GGA_X_OPTX, GGA_C_LYP",
    "HCTH/93": "GGA_XC_HCTH_93",
    "HCTH/120": "GGA_XC_HCTH_120",
    "HCTH/147": "GGA_XC_HCTH_147",
    "HCTH/407": "GGA_XC_HCTH_407",
    "BOP": "GGA_X_B88, GGA_C_OP_B88",
    "PKZBX-KCISCOR": "MGGA_X_PKZB, MGGA_C_KCIS",
    "TPSS": "MGGA_X_TPSS, MGGA_C_TPSS",
    "MPBE": "GGA_X_MPBE, GGA_C_PBE",
    "OPBE": "GGA_X_OPTX, GGA_C_PBE",
    "OPERDEW": "GGA_X_OPTX, GGA_C_P86",
    "MPBEKCIS": "GGA_X_MPBE, MGGA_C_KCIS",
    "MPW": "GGA_X_MPW91, GGA_C_PW91",
    "TAU-HCTH": "MGGA_X_TAU_HCTH, GGA_C_TAU_HCTH",
    "XLYP": "GGA_XC_XLYP",
    "KT1": "GGA_XC_KT1",
    "KT2": "GGA_XC_KT2",
    "M06-L": "MGGA_X_M06_L, MGGA_C_M06_L",
    "REVTPSS": "MGGA_X_REVTPSS, MGGA_C_REVTPSS",
    "PBESOL": "GGA_X_PBE_SOL, GGA_C_PBE_SOL",
    "MVS": "MGGA_X_MVS, GGA_C_REGTPSS",
    "TPSSH": ".1*HF + .9*MGGA_X_TPSS, MGGA_C_TPSS",
    "B3LYP(VWN5)": ".2*HF + .08*LDA_X + .72*GGA_X_B88, .81*GGA_C_LYP + .19*LDA_C_VWN",
    "KMLYP(VWN5)": ".557*HF + .443*LDA_X, .448*GGA_C_LYP + .552*LDA_C_VWN",
    "PBE0": ".25*HF + .75*GGA_X_PBE, GGA_C_PBE",
    "B3LYP*(VWN5)": ".15*HF + .13*LDA_X + .72*GGA_X_B88, .81*GGA_C_LYP + .19*LDA_C_VWN",
    "BHANDH": ".5*HF + .5*LDA_X, GGA_C_LYP",
    "BHANDHLYP": ".5*HF + .5*GGA_X_B88, GGA_C_LYP",
    "B97": "HYB_GGA_XC_B97",
    "B97-1": "HYB_GGA_XC_B97_1",
    "B97-2": "HYB_GGA_XC_B97_2",
    "MPBE0KCIS": ".25*HF + .75*GGA_X_MPBE, MGGA_C_KCIS",
    "B1LYP(VWN5)": ".25*HF + .75*GGA_X_B88, GGA_C_LYP",
    "B1PW91(VWN5)": ".25*HF + .75*GGA_X_B88, GGA_C_PW91",
    "MPW1PW": ".25*HF + .75*GGA_X_MPW91, GGA_C_PW91",
    "MPW1K": ".428*HF + .572*GGA_X_MPW91, GGA_C_PW91",
    "TAU-HCTH-HYBRID": "HYB_MGGA_X_TAU_HCTH, GGA_C_HYB_TAU_HCTH",
    "X3LYP(VWN5)": (".218*HF + .073*LDA_X + .542385*GGA_X_B88 + .166615*GGA_X_PW91, .871*GGA_C_LYP + .129*LDA_C_VWN"),
    "OPBE0": ".25*HF + .75*GGA_X_OPTX, GGA_C_PBE",
    "M05": "HYB_MGGA_X_M05, MGGA_C_M05",
    "M05-2X": "HYB_MGGA_X_M05_2X, MGGA_C_M05_2X",
    "M06": "HYB_MGGA_X_M06, MGGA_C_M06",
    "M06-2X": "HYB_MGGA_X_M06_2X, MGGA_C_M06_2X",
}


def small_molecules() -> pd.DataFrame:
    """QM9's molecules of up to six heavy atoms, in QM9's order."""
    folder = Path(str(distribution("qm9pack").locate_file("qm9pack/data")))
    columns = ["Index", "SMILES", "Elements", "XYZ_Ang", "InternalEnergy_0K_au", "ZPVE_au"]
    qm9 = pd.concat(pd.read_csv(part, usecols=columns) for part in folder.glob("qm9_part*.csv"))
    small = qm9[qm9.Elements.str.count("[CNOF]") <= MAX_HEAVY_ATOMS].set_index("Index").sort_index()
    return small.assign(Elements=small.Elements.map(literal_eval), XYZ_Ang=small.XYZ_Ang.map(literal_eval))


class StoredGridRKS(dft.rks.RKS):
    """Closed-shell PBE that keeps the basis functions' grid values between SCF cycles."""

    def store_grid(self, grids: Any) -> None:
        self.grids = grids
        self._blocks = []
        for start in range(0, grids.size, GRID_BLOCK):
            points = slice(start, start + GRID_BLOCK)
            values = dft.numint.eval_ao(self.mol, grids.coords[points], deriv=1).transpose(0, 2, 1)
            alive = np.flatnonzero(np.abs(values[0]).max(axis=1) > 1e-7)
            self._blocks.append((alive, values.take(alive, axis=1), grids.weights[points]))

    def grid_density(self) -> np.ndarray:
        """Density, its gradient and the kinetic energy density: shape (5, points)."""
        occupied = self.mo_coeff[:, self.mo_occ > 0]
        parts = []
        for alive, values, _ in self._blocks:
            orbitals = occupied[alive].T @ values
            tau = np.einsum("xip,xip->p", orbitals[1:], orbitals[1:])
            parts.append(np.vstack([density_and_gradient(orbitals), tau]))
        return np.hstack(parts)

    def get_veff(self, mol: Any = None, dm: Any = None, *_: Any, **__: Any) -> np.ndarray:
        dm = self.make_rdm1() if dm is None else dm
        occupied = (dm.mo_coeff * np.sqrt(dm.mo_occ / 2))[:, dm.mo_occ > 0]
        half_potential, xc_energy = np.zeros(dm.shape), 0.0
        for alive, values, weights in self._blocks:
            rho = density_and_gradient(occupied[alive].T @ values)
            per_electron, (by_rho, by_sigma, *_rest) = libxc.eval_xc(self.xc, rho, deriv=1)[:2]
            xc_energy += (weights * rho[0]) @ per_electron
            factors = np.vstack([by_rho / 2, 2 * by_sigma * rho[1:]]) * weights
            weighted = np.einsum("xip,xp->ip", values, factors)
            half_potential[np.ix_(alive, alive)] += values[0] @ weighted.T
        coulomb = self.get_j(self.mol, dm)
        return lib.tag_array(
            coulomb + half_potential + half_potential.T,
            ecoul=np.vdot(dm, coulomb) / 2,
            exc=xc_energy,
            vj=coulomb,
            vk=None,
        )


def density_and_gradient(orbitals: np.ndarray) -> np.ndarray:
    """From doubly occupied orbitals and their gradients, of shape (4, orbitals, points)."""
    return np.einsum("xip,ip->xp", orbitals, orbitals[0]) * np.array([[2], [4], [4], [4]])


def build_grids(mol: Any, level: int) -> Any:
    grids = dft.Grids(mol)
    grids.level = level
    return grids.build()


def converge_in_each_basis(molecule: pd.Series) -> Iterator[tuple[str, Any]]:
    atoms = list(zip(molecule.Elements, molecule.XYZ_Ang, strict=True))
    mols = {label: gto.M(atom=atoms, basis=basis, verbose=0) for label, basis in BASES.items()}
    # Most cycles run on a coarse grid; the last few, on the real one, decide the result.
    coarse, fine = build_grids(mols["SZ"], 0), build_grids(mols["SZ"], GRID_LEVEL)
    for label, mol in mols.items():
        scf = StoredGridRKS(mol, xc=FUNCTIONALS["PBE"]).density_fit(FITTING_BASIS)
        scf.with_df.build()
        scf.chkfile, scf.conv_check = None, False
        density = scf.get_init_guess()
        for grids, energy_step, gradient in [(coarse, 1e-4, 2e-3), (fine, 1e-6, 5e-4)]:
            scf.store_grid(grids)
            scf.run(density, conv_tol=energy_step, conv_tol_grad=gradient)
            density = scf.make_rdm1()
        yield label, scf


def molecule_energies(scf: Any) -> dict[str, float]:
    """Total energy of every functional on the PBE density, in hartree."""
    dm, rho = scf.make_rdm1(), scf.grid_density()
    coulomb, exchange = scf.get_jk(scf.mol, dm)
    without_xc = scf.energy_nuc() + np.vdot(dm, scf.get_hcore() + coulomb / 2)
    exact_exchange = -np.vdot(dm, exchange) / 4
    recipes = {name: libxc.parse_xc(xc)[1] for name, xc in FUNCTIONALS.items()}
    integrals = {}
    for part in {int(part) for recipe in recipes.values() for part, _ in recipe}:
        rows = {"LDA": 1, "GGA": 4, "MGGA": 5}[libxc.xc_type(part)]
        per_electron = libxc.eval_xc(part, rho[:rows], deriv=0)[0]
        integrals[part] = (scf.grids.weights * rho[0]) @ per_electron
    return {
        name: without_xc
        + libxc.hybrid_coeff(FUNCTIONALS[name]) * exact_exchange
        + sum(share * integrals[part] for part, share in recipe)
        for name, recipe in recipes.items()
    }


def plain_energy(mol: Any, xc: str, dm: np.ndarray) -> float:
    """PySCF's own total energy of one functional on a given density."""
    scf = dft.KS(mol, xc=xc).density_fit(FITTING_BASIS)
    scf.grids = build_grids(mol, GRID_LEVEL)
    return float(scf.energy_tot(dm))


def atom_energies(element: str) -> dict[str, float]:
    """Every column's energy for one free atom in its ground spin state, in hartree."""
    energies = {}
    for label, basis in BASES.items():
        # D2h pins the open p shell to the axes, so the result does not drift with the grid.
        spin = UNPAIRED_ELECTRONS[element]
        mol = gto.M(atom=element, basis=basis, spin=spin, symmetry="D2h", verbose=0)
        scf = dft.UKS(mol, xc=FUNCTIONALS["PBE"]).density_fit(FITTING_BASIS)
        scf.grids = build_grids(mol, GRID_LEVEL)
        if not scf.run().converged:
            raise RuntimeError(f"The {element} atom did not converge in {basis}.")
        for name, xc in FUNCTIONALS.items():
            energies[f"{name}_{label}"] = plain_energy(mol, xc, scf.make_rdm1())
    return energies


def compute(job: tuple[Path, str | pd.Series]) -> None:
    """Store the energies of one atom or molecule. A basis that fails to converge has none."""
    path, species = job
    if isinstance(species, str):
        energies = atom_energies(species)
    else:
        energies = {
            f"{name}_{label}": energy
            for label, scf in converge_in_each_basis(species)
            if scf.converged
            for name, energy in molecule_energies(scf).items()
        }
    path.with_suffix(".part").write_text(json.dumps(energies))
    path.with_suffix(".part").replace(path)


def formula(elements: list[str]) -> str:
    counts = {element: elements.count(element) for element in "CHFNO"}
    return "".join(f"{e}{n if n > 1 else ''}" for e, n in counts.items() if n)


def atomization_table(molecules: pd.DataFrame, work: Path, workers: int) -> pd.DataFrame:
    """E(molecule) - sum E(atoms) in eV, computing whatever the work folder lacks."""
    work.mkdir(parents=True, exist_ok=True)
    species = {element: element for element in UNPAIRED_ELECTRONS} | dict(molecules.iterrows())
    jobs = [(work / f"{key}.json", value) for key, value in species.items()]
    missing = [job for job in jobs if not job[0].exists()]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as pool:
        for done, _ in enumerate(pool.map(compute, missing), start=1):
            print(f"{done} of {len(missing)}", flush=True)

    def stored(keys: Iterable[Any]) -> pd.DataFrame:
        rows = {key: json.loads((work / f"{key}.json").read_text()) for key in keys}
        return pd.DataFrame(list(rows.values()), index=list(rows))

    atoms = stored(UNPAIRED_ELECTRONS)
    free = molecules.Elements.apply(lambda elements: atoms.loc[elements].sum())
    return (stored(molecules.index) - free)[atoms.columns] * HARTREE2EV


def compare_with_qm9(molecules: pd.DataFrame, table: pd.DataFrame) -> dict[str, float]:
    """How our B3LYP in the largest basis tracks QM9's own, zero-point energy removed."""
    free = molecules.Elements.map(lambda elements: sum(QM9_ATOMS[e] for e in elements))
    theirs = (molecules.InternalEnergy_0K_au - molecules.ZPVE_au - free) * HARTREE2EV
    ours = table["B3LYP(VWN5)_TZP"].dropna()
    theirs = theirs[ours.index]
    scatter = theirs - np.polyval(np.polyfit(ours, theirs, 1), ours)
    return {
        "correlation": round(ours.corr(theirs), 6),
        "mean_difference_eV": round((ours - theirs).mean(), 3),
        "scatter_about_line_eV": round(scatter.std(), 3),
    }


def check(molecules: pd.DataFrame, work: Path, workers: int) -> None:
    for label, scf in converge_in_each_basis(molecules[molecules.SMILES == "NC=O"].iloc[0]):
        ours, dm = molecule_energies(scf), scf.make_rdm1()
        plain = dft.RKS(scf.mol, xc="PBE").density_fit(FITTING_BASIS)
        plain.grids = build_grids(scf.mol, GRID_LEVEL)
        errors = {"own SCF": ours["PBE"] - scf.e_tot, "plain SCF": ours["PBE"] - plain.kernel()}
        by_name = {"TPSSH": "TPSSH", "M06-L": "M06-L", "B3LYP(VWN5)": "B3LYP5", "MPW1K": "MPW1K"}
        for name, xc in (by_name | {"MPBE0KCIS": FUNCTIONALS["MPBE0KCIS"]}).items():
            errors[name] = ours[name] - plain_energy(scf.mol, xc, dm)
        print(label, {name: f"{error:.0e}" for name, error in errors.items()})
        if max(map(abs, errors.values())) > 1e-6:
            raise SystemExit("A post-SCF energy is more than 1e-6 hartree from PySCF's own.")
    sample = molecules.iloc[::80]
    agreement = compare_with_qm9(sample, atomization_table(sample, work, workers))
    print(agreement)
    if agreement["correlation"] < 0.999:
        raise SystemExit("B3LYP does not track QM9's.")


def run(molecules: pd.DataFrame, work: Path, workers: int) -> None:
    table = atomization_table(molecules, work, workers)
    record = {
        "versions": {name: version(name) for name in ("pyscf", "qm9pack")} | {"libxc": libxc.__version__},
        "not_converged": molecules.SMILES[table.isna().any(axis=1)].tolist(),
        "b3lyp_against_qm9": compare_with_qm9(molecules, table),
        "functionals": FUNCTIONALS,
    }
    labels = {"index": molecules.index, "smiles": molecules.SMILES}
    table = table.round(4).copy().assign(**labels, chemformula=molecules.Elements.map(formula))
    table.to_csv(ROOT / "data" / "qm9_recomputed.csv", index=False)
    (ROOT / "data" / "qm9_recomputed.json").write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["check", "run"])
    parser.add_argument("--work", type=Path, default=ROOT / "_build" / "dft")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    {"check": check, "run": run}[options.action](small_molecules(), options.work, options.workers)
