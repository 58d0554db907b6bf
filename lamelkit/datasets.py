"""The public data sets, as frames with SMILES as the index and one column a task."""

import os
from pathlib import Path

import pandas as pd
import pooch

from lamelkit.graphlets import fingerprint
from lamelkit.sources import source_path

_AUTHORS = (
    "https://raw.githubusercontent.com/lanl/minervachem/"
    "5c36a32c4617274dea97be5c28217e82d0d445f2/lamel/processed_databases/"
)
FILES = {
    "BigSolDBv2_processed.csv": (
        _AUTHORS + "BigSolDBv2_processed.csv",
        "f325473445c1fb0c53c70888a2bd55aaddece54affe536ba4f7c12ed02044b2b",
    ),
    "boobier_dataset.csv": (
        _AUTHORS + "boobier_dataset.csv",
        "75c8870edca6a897060025e0c1029bc05a6fd08eab2ead5b990564b67fa180e2",
    ),
    "BigSolDBv2.0.csv": (
        "https://zenodo.org/api/records/15094979/files/BigSolDBv2.0.csv/content",
        "879f55f39db977e295c705e304d011d89d6e10da1daaa3f069181108c1de38b0",
    ),
}


class DataUnavailableError(OSError):
    """A data file is not on this machine and could not be downloaded."""


def fetch(name: str) -> Path:
    """The path of a data file: in ``LAMELKIT_DATA``, in the user's cache, or downloaded.

    Downloads go to ``LAMELKIT_DATA``, or to the cache if that is unset or read-only.
    """
    url, checksum = FILES[name]
    cache = Path(pooch.os_cache("lamelkit"))
    local = Path(os.environ.get("LAMELKIT_DATA") or cache).expanduser()
    # pooch would overwrite a file that fails its checksum, and this one may be the user's.
    for path in (local / name, cache / name):
        if path.exists():
            if pooch.file_hash(path) != checksum:
                raise ValueError(f"{path} is not the published file. Replace it with {url}")
            return path
    folder = local if os.access(local, os.W_OK) else cache
    try:
        download = pooch.HTTPDownloader(timeout=5)
        return Path(pooch.retrieve(url, checksum, name, folder, downloader=download))
    except OSError as error:
        raise DataUnavailableError(
            f"{name} could not be downloaded ({type(error).__name__}). Get it from {url} and put "
            f"it in {local}, or set LAMELKIT_DATA to the folder that holds it."
        ) from None


def _read_solubilities(name: str) -> pd.DataFrame:
    frame = pd.read_csv(fetch(name), index_col="SMILES").filter(like="LogS_")
    return frame.rename(columns=lambda column: column.removeprefix("LogS_"))


def load_bigsoldb(min_values: int = 0) -> pd.DataFrame:
    """The LAMeL authors' cut of BigSolDB 2.0, in log mol/L: 1,408 solutes by 70 solvents.

    Only solvents with at least ``min_values`` values are kept; 200 gives the 14 of the SI's tables.
    """
    frame = _read_solubilities("BigSolDBv2_processed.csv")
    return frame.loc[:, frame.count() >= min_values]


def load_boobier(merge: bool = True) -> pd.DataFrame:
    """Boobier et al.'s solubilities in four solvents, in log mol/L.

    The LAMeL authors' table lists many molecules more than once. They are averaged here, unless
    ``merge`` is false, which gives the authors' rows.
    """
    frame = _read_solubilities("boobier_dataset.csv")
    if not merge:
        return frame
    identities = fingerprint(frame.index, max_size=1).smiles
    return frame.groupby(identities, sort=False).mean().rename_axis("SMILES")


def filter_bigsoldb(measurements: pd.DataFrame) -> pd.DataFrame:
    """The authors' cut of raw BigSolDB 2.0: each pair's first log S from 290 K to 300 K."""
    rows = measurements.dropna(subset="LogS(mol/L)")
    rows = rows[rows["Temperature_K"].between(290, 300)]
    rows = rows.drop_duplicates(["SMILES_Solute", "Solvent"])
    table = rows.pivot(index="SMILES_Solute", columns="Solvent", values="LogS(mol/L)")
    return table.rename_axis(index="SMILES", columns=None)


def load_qm9(path: str | Path | None = None) -> pd.DataFrame:
    """Atomization energies in eV, a column for each functional and basis set.

    Without ``path`` this is the recomputed subset that ships with lamelkit, not the published
    QM9-MultiXC. ``path`` takes the published ``molecules_qm9.csv``. Its layout is known from its
    authors' scripts only: this loader has not met the real file.
    """
    frame = pd.read_csv(path or source_path("data", "qm9_recomputed.csv"))
    energies = frame.filter(regex=r"_(SZ|DZP|TZP)$")
    if "smiles" not in frame or energies.empty:
        raise ValueError(f"{path} needs a column `smiles` and columns such as `PBE_TZP`.")
    return energies.set_axis(frame["smiles"].rename("SMILES"))
