"""A finished model: predictions with notes, and its file."""

import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from scipy import sparse

from lamelkit.attributions import Attribution, attribute
from lamelkit.bayesian import BayesianPredictor
from lamelkit.covariance import Factors
from lamelkit.graphlets import Fingerprints, graphlet_sizes, locate, try_fingerprint
from lamelkit.joint import Surfaces, Variation
from lamelkit.kernel import Scaling
from lamelkit.molecules import Molecule, as_list, canonical, parent, parse
from lamelkit.outputs import whole_file
from lamelkit.posterior import Posterior
from lamelkit.units import CONVERTED, LOG_S

FORMAT = 1
PART, PARTS_WORTH_WORKERS, MAX_WORKERS = 1_000, 10, 8


class LinearPredictor(NamedTuple):
    """Ridge or LAMeL, with the interval's half-width for a familiar molecule, and what a wholly unseen one adds."""

    ids: np.ndarray
    coef: np.ndarray
    familiar: float
    unseen: float

    def explain(self, molecule: Molecule) -> Attribution:
        return attribute(molecule, self.ids, self.coef)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model of ``target`` in ``unit``, fitted by ``method``. It needs no data set to predict."""

    method: str
    target: str
    unit: str
    max_size: int
    predictor: BayesianPredictor | LinearPredictor
    seen_ids: np.ndarray
    support_smiles: np.ndarray
    support_counts: np.ndarray

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], set[str]]:
        counts = dict(zip(self.support_smiles, self.support_counts.tolist(), strict=True))
        return counts, set(map(parent, counts))

    def predict(self, molecules: Any) -> pd.DataFrame:
        """``prediction``, ``lower``, ``upper`` (90%), ``unseen_share``, ``support_values`` and ``note``.

        There is a row for each SMILES or ``Mol``. An unusable one has only its cause, as the note.
        """
        molecules, empty = as_list(molecules), self._predict([])  # this fills the caches that workers are handed
        parts = [molecules[i : i + PART] for i in range(0, len(molecules), PART)]
        workers = min(cpu_count(), MAX_WORKERS) if len(parts) >= PARTS_WORTH_WORKERS else 1
        return pd.concat(Parallel(workers)(map(delayed(self._predict), parts)) or [empty], ignore_index=True)

    def _predict(self, molecules: list) -> pd.DataFrame:
        predictor, (counts, parents) = self.predictor, self._lookup
        found, problems = try_fingerprint(molecules, self.max_size)
        good = np.delete(np.arange(len(molecules)), list(problems))
        found, new = found[good], locate(found.ids, self.seen_ids) < 0
        unseen = found.counts @ new / (found.counts @ np.ones(len(new)))
        if isinstance(predictor, BayesianPredictor):
            mean, _, half = predictor.predict(found)
        else:
            mean = found.on(predictor.ids) @ predictor.coef
            half = np.sqrt(predictor.familiar**2 + unseen * predictor.unseen**2)
        new_atoms = found.counts @ (new & (graphlet_sizes(found.ids) == 1))
        other_form = [smiles not in counts and parent(smiles) in parents for smiles in found.smiles]
        flags = {
            "has an element or charge that the model has not seen": new_atoms > 0,
            "most of its fragments are new to the model": unseen > 0.5,
            "the support has it only as another salt form or stereoisomer": other_form,
            f"in {LOG_S}": [CONVERTED in self.unit] * len(good),
        }
        notes = ["; ".join(compress(flags, row)) for row in zip(*flags.values(), strict=True)]
        numbers = {"prediction": mean, "lower": mean - half, "upper": mean + half, "unseen_share": unseen}
        table = pd.DataFrame(numbers, good)
        table["support_values"] = pd.array([counts.get(smiles, 0) for smiles in found.smiles], "Int64")
        table = table.reindex(range(len(molecules)))
        table["note"] = pd.Series(dict(zip(good, notes, strict=True)) | problems, dtype=object)
        return table

    def explain(self, molecule: Molecule) -> Attribution:
        """One prediction, split over the molecule's atoms and bonds."""
        return self.predictor.explain(molecule)

    def save(self, path: str | Path) -> None:
        """Write one file of arrays and JSON, whole or not at all."""
        arrays: dict[str, Any] = {}
        header = json.dumps({"lamelkit_model": FORMAT, "model": _pack(self, arrays)})
        with whole_file(Path(path), "xb") as file:
            np.savez_compressed(file, header=np.array(header), **arrays)


# These classes' names and fields are the file format: a change needs a new FORMAT and a migration.
_STORED = [Model, LinearPredictor, BayesianPredictor, Posterior, Surfaces, Variation, Factors, Scaling, Fingerprints]
# Another RDKit release may spell a canonical SMILES differently. A model lists each up to three times.
_respell = lru_cache(2**16)(lambda smiles: canonical(parse(smiles)))


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    if type(value) in _STORED:
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {type(value).__name__: {name: _pack(getattr(value, name), arrays) for name in names}}
    if sparse.issparse(value):
        return {"sparse": [*(_pack(a, arrays) for a in (value.data, value.indices, value.indptr)), value.shape]}
    if isinstance(value, np.ndarray):
        key, smiles = str(len(arrays)), value.dtype == object
        arrays[key] = np.frombuffer("\n".join(value).encode(), np.uint8) if smiles else value
        return {"smiles" if smiles else "array": key}
    return value


def _unpack(value: Any, arrays: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "smiles":
        return np.array(list(map(_respell, arrays[content].tobytes().decode().splitlines())), object)
    if kind == "sparse":
        matrix = sparse.csr_matrix(tuple(_unpack(part, arrays) for part in content[:3]), content[3])
        matrix.check_format()
        return matrix
    stored = {cls.__name__: cls for cls in _STORED}[kind]
    return stored(**{name: _unpack(part, arrays) for name, part in content.items()})


def load_model(path: str | Path) -> Model:
    """Read a file written by :meth:`Model.save`. Nothing in it is executed."""
    with Path(path).open("rb") as file:
        try:
            arrays = np.load(file, allow_pickle=False)
            header = json.loads(arrays["header"].item())
            if header["lamelkit_model"] <= FORMAT:
                model = _unpack(header["model"], arrays)
                model.predict(["C"])  # arrays that do not fit together fail here
                return model
        except Exception:  # zip, NumPy and JSON each fail in their own ways
            raise ValueError(f"{path} is not a lamelkit model, or is damaged.") from None
    raise ValueError(f"{path} has the newer model format {header['lamelkit_model']}. Upgrade lamelkit.")
