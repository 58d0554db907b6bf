"""Few-shot prediction of molecular properties by linear meta-learning."""

import lazy_loader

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
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=_PUBLIC)
