"""The public data sets, as frames with SMILES as the index and one column a task."""

import os
from pathlib import Path

import pandas as pd
import pooch

from lamelkit.graphlets import fingerprint

# The book's sources and data/: inside a wheel, or else at the root of the checkout.
SOURCES = next(Path(__file__).parent.glob("_sources"), Path(__file__).parents[1])
_AUTHORS = "https://raw.githubusercontent.com/lanl/minervachem/5c36a32c4617274dea97be5c28217e82d0d445f2/lamel"
_PROCESSED, _ZENODO = _AUTHORS + "/processed_databases/{}", "https://zenodo.org/api/records/15094979/files/{}/content"
FILES = {
    "BigSolDBv2_processed.csv": (_PROCESSED, "f325473445c1fb0c53c70888a2bd55aaddece54affe536ba4f7c12ed02044b2b"),
    "boobier_dataset.csv": (_PROCESSED, "75c8870edca6a897060025e0c1029bc05a6fd08eab2ead5b990564b67fa180e2"),
    "BigSolDBv2.0.csv": (_ZENODO, "879f55f39db977e295c705e304d011d89d6e10da1daaa3f069181108c1de38b0"),
}


class DataUnavailableError(OSError):
    """A data file is not on this machine and could not be downloaded."""


def fetch(name: str) -> Path:
    """A data file, from ``LAMELKIT_DATA`` or the user's cache. A download goes to the first that is writable."""
    url, checksum, cache = FILES[name][0].format(name), FILES[name][1], Path(pooch.os_cache("lamelkit"))
    local = Path(os.environ.get("LAMELKIT_DATA") or cache).expanduser()
    for path in filter(Path.exists, [local / name, cache / name]):
        if pooch.file_hash(path) != checksum:  # pooch would overwrite it, and it may be the user's
            raise ValueError(f"{path} is not the published file. Replace it with {url}")
        return path
    try:
        folder = local if os.access(local, os.W_OK) else cache
        return Path(pooch.retrieve(url, checksum, name, folder, downloader=pooch.HTTPDownloader(timeout=5)))
    except OSError as error:
        remedy = f"Get it from {url} and put it in {local}, or set LAMELKIT_DATA to the folder that holds it."
        raise DataUnavailableError(f"{name} could not be downloaded ({type(error).__name__}). {remedy}") from None


def _solubilities(name: str) -> pd.DataFrame:
    return pd.read_csv(fetch(name), index_col="SMILES").filter(like="LogS_").rename(columns=lambda name: name[5:])


def load_bigsoldb(min_values: int = 0) -> pd.DataFrame:
    """The LAMeL authors' cut of BigSolDB 2.0, in log mol/L. ``min_values=200`` keeps the 14 solvents of the SI."""
    return _solubilities("BigSolDBv2_processed.csv").dropna(axis="columns", thresh=min_values)


def load_boobier(merge: bool = True) -> pd.DataFrame:
    """Boobier et al.'s four solvents, in log mol/L. ``merge`` averages the repeats in the LAMeL authors' rows."""
    frame = _solubilities("boobier_dataset.csv")
    return frame.groupby(fingerprint(frame.index, max_size=1).smiles, sort=False).mean() if merge else frame


def filter_bigsoldb(measurements: pd.DataFrame) -> pd.DataFrame:
    """The authors' cut of raw BigSolDB 2.0: each pair's first log S from 290 K to 300 K."""
    rows = measurements.dropna(subset="LogS(mol/L)").query("290 <= Temperature_K <= 300")
    rows = rows.drop_duplicates(["SMILES_Solute", "Solvent"])
    table = rows.pivot(index="SMILES_Solute", columns="Solvent", values="LogS(mol/L)")
    return table.rename_axis(index="SMILES", columns=None)


def load_qm9(path: str | Path | None = None) -> pd.DataFrame:
    """Atomization energies in eV, by functional and basis: the recomputed subset that ships with lamelkit.

    ``path`` reads QM9-MultiXC's published ``molecules_qm9.csv`` instead. This loader has not met the real file.
    """
    frame = pd.read_csv(path or SOURCES / "data" / "qm9_recomputed.csv")
    if "smiles" not in frame or (energies := frame.set_index("smiles").filter(regex=r"_(SZ|DZP|TZP)$")).empty:
        raise ValueError(f"{path} needs a column `smiles` and columns such as `PBE_TZP`.")
    return energies
