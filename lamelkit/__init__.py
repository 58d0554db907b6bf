"""Few-shot prediction of molecular properties by linear meta-learning."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `lamelkit --help` does not wait for RDKit and Numba.
_PUBLIC = {
    "attributions": ["Attribution", "attribute"],
    "bayesian": ["BayesianLAMeL"],
    "datasets": ["DataUnavailableError", "filter_bigsoldb", "load_bigsoldb", "load_boobier", "load_qm9"],
    "drawing": ["draw_attributions", "draw_graphlets"],
    "episodes": ["Split", "make_split", "sweep"],
    "fitting": ["Fit", "fit_model"],
    "graphlets": ["Fingerprints", "GraphletFingerprint", "fingerprint"],
    "joint_support": ["JointSupport", "fit_joint_support"],
    "lamel": ["GraphletRidge", "LAMeL", "MeasuredElsewhere"],
    "measurements": ["Measurements", "read_shots", "read_support"],
    "model": ["Model", "load_model"],
    "molecules": ["MoleculeError"],
    "ridge": ["ridge_cv"],
    "screening": ["predict_file"],
    "support": ["Support", "fit_support"],
    "tasks": ["TaskTable"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'lamelkit' has no attribute {name!r}")
    return getattr(import_module(f"lamelkit.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
