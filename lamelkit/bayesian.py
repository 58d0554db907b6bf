"""Bayesian LAMeL: this project's extension of the paper's method."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.base import BaseEstimator, RegressorMixin

from lamelkit.attributions import Attribution, attribute
from lamelkit.graphlets import Fingerprints, Molecules, fingerprint
from lamelkit.joint import Surfaces, matrix_root
from lamelkit.joint_support import JointSupport
from lamelkit.lamel import check_shots
from lamelkit.molecules import Molecule
from lamelkit.posterior import Episode, Posterior, one_thread

MAX_SHOTS = 2_000


class BayesianPredictor(NamedTuple):
    """All that a fitted :class:`BayesianLAMeL` needs in order to predict, as plain arrays."""

    surfaces: Surfaces
    shots: Fingerprints  # as scaled features
    posterior: Posterior

    def predict(self, X: Molecules, level: float = 0.9) -> np.ndarray:
        """Three rows: the mean, the standard deviation and half the width of the interval."""
        (surfaces, shots, posterior), molecules = self, fingerprint(X, self.shots.max_size)
        if len(molecules) > 2_000:  # in parts, to bound the memory
            return np.hstack([self.predict(molecules[i : i + 2_000], level) for i in range(0, len(molecules), 2_000)])
        features, tasks = surfaces.scaling.features(molecules), slice(1, -len(shots))
        kernel = (features.on(shots.ids) @ shots.counts.T).toarray() / surfaces.spread
        design = np.column_stack([np.ones(len(features)), surfaces.values(features), kernel])
        itself = features.counts.power(2) @ np.ones(len(features.ids)) / surfaces.spread
        of_weights = ((design @ posterior.covariance) * design).sum(axis=1)
        of_target = np.maximum(of_weights + posterior.perpendicular * itself, 0) + posterior.noise
        moment = posterior.covariance[tasks, tasks] + np.outer(posterior.mean[tasks], posterior.mean[tasks])
        of_support = surfaces.doubt(features, matrix_root(moment)).sum(axis=1)
        # The hypotheses differ in width, so the interval is that of a mixture of normals.
        deviations = np.sqrt(np.outer(of_target, posterior.widths) + of_support[:, None])
        half = ndtri(0.5 + level / 2) * deviations.min(axis=1)
        for _ in range(12):  # Newton's method, rising to the root of a concave function
            z = half[:, None] / deviations
            density = (np.exp(-(z**2) / 2) / deviations) @ posterior.shares / np.sqrt(2 * np.pi)
            half += (0.5 + level / 2 - ndtr(z) @ posterior.shares) / density
        return np.array([design @ posterior.mean, np.sqrt(of_target + of_support), half])

    def explain(self, molecule: Molecule) -> Attribution:
        (surfaces, shots, posterior), counts = self, fingerprint([molecule], self.shots.max_size)
        (offset,), weights, dual = np.split(posterior.mean, [1, -len(shots)])
        features, own = surfaces.scaling.features(counts), surfaces.own_terms(counts)
        coef = surfaces.coef(features.ids) @ weights + shots.on(features.ids).T @ dual / surfaces.spread
        found = attribute(molecule, counts.ids, coef * features.counts.data / counts.counts.data)
        return replace(found, intercept=offset + surfaces.intercept @ weights, measured=own[0] @ weights)


class BayesianLAMeL(RegressorMixin, BaseEstimator):
    """Adapt a :class:`JointSupport` to 1 to 2,000 shots, with an interval for each prediction and nothing to tune.

    ``task_weights_`` says how far the prediction moves when a support task moves by one of its standard deviations.
    """

    def __init__(self, support: JointSupport) -> None:
        self.support = support

    @one_thread
    def fit(self, X: Molecules, y: Any) -> Self:
        if not isinstance(self.support, JointSupport):
            raise TypeError("Give a jointly fitted support: BayesianLAMeL(fit_joint_support(table)).")
        settings, surfaces = self.support.settings, self.support.surfaces
        shots, values = check_shots(X, y, surfaces.landmarks.max_size)
        if len(shots := surfaces.scaling.features(shots)) > MAX_SHOTS:
            raise ValueError(f"{len(shots):,} shots is past the limit of {MAX_SHOTS:,}.")
        posterior = Episode(surfaces.evidence(shots), values, settings.scales, settings.grid).posterior(settings.prior)
        self.predictor_ = BayesianPredictor(surfaces, shots, posterior)
        self.task_weights_ = pd.Series(posterior.mean[1 : -len(shots)], settings.tasks)
        return self

    def predict(self, X: Molecules, return_std: bool = False) -> Any:
        """The predictions and, with ``return_std``, their standard deviations."""
        mean, std, _ = self.predictor_.predict(X)
        return (mean, std) if return_std else mean

    def predict_interval(self, X: Molecules, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that should hold a new measurement with probability ``level``."""
        if not 0 < level < 1:
            raise ValueError(f"level is a probability such as 0.9, not {level}.")
        mean, _, half = self.predictor_.predict(X, level)
        return mean - half, mean + half

    def explain(self, molecule: Molecule) -> Attribution:
        """One prediction, as intercept + atom contributions + the term from the molecule's own measurements."""
        return self.predictor_.explain(molecule)
