"""The paper's two estimators: LAMeL, and ridge on the shots alone."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lamelkit.attributions import Attribution, attribute
from lamelkit.graphlets import Fingerprints, Molecules, fingerprint, locate
from lamelkit.molecules import Molecule
from lamelkit.ridge import assign_folds, ridge_cv
from lamelkit.support import Support


def read_shots(
    X: Molecules, y: ArrayLike, max_size: int, keep_order: bool = False
) -> tuple[Fingerprints, np.ndarray]:
    """Checked shots. Unless ``keep_order``, they are sorted and repeats are averaged."""
    shots, values = fingerprint(X, max_size), np.asarray(y, dtype=float)
    if not len(shots) or values.shape not in [(len(shots),), (len(shots), 1)]:
        raise ValueError(f"Give one value a molecule, not {values.size} for {len(shots)}.")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(f"The values in rows {bad.tolist()} are missing or infinite.")
    if keep_order:
        return shots, values.ravel()
    _, first, which = np.unique(shots.smiles, return_index=True, return_inverse=True)
    return shots[first], np.bincount(which, values.ravel()) / np.bincount(which)


def widen(coef: np.ndarray, ids: np.ndarray, to: np.ndarray) -> np.ndarray:
    """Coefficients (..., ids) on the larger set of ids ``to``, with zeros for the new ones."""
    wide = np.zeros((*coef.shape[:-1], len(to)))
    wide[..., locate(ids, to)] = coef
    return wide


class LinearGraphletModel(RegressorMixin, BaseEstimator):
    """A prediction that is graphlet counts times ``coef_``, whose columns are ``ids_``."""

    ids_: np.ndarray
    coef_: np.ndarray
    max_size_: int

    def predict(self, X: Molecules) -> np.ndarray:
        """Predict for SMILES, ``Mol`` objects or fingerprints. Unseen graphlets count zero."""
        check_is_fitted(self)
        return fingerprint(X, self.max_size_).on(self.ids_) @ self.coef_

    def explain(self, molecule: Molecule) -> Attribution:
        """One prediction, split over the molecule's atoms and bonds."""
        check_is_fitted(self)
        return attribute(molecule, self.ids_, self.coef_)


class GraphletRidge(LinearGraphletModel):
    """Cross-validated ridge on the shots alone: the paper's "non-meta" baseline.

    ``paper`` selects the paper's ordered folds and R² rule. The chosen α is ``alpha_``.
    """

    def __init__(self, max_size: int = 5, paper: bool = False) -> None:
        self.max_size = max_size
        self.paper = paper

    def fit(self, X: Molecules, y: ArrayLike) -> Self:
        """Fit the shots."""
        shots, values = read_shots(X, y, self.max_size, keep_order=self.paper)
        self.ids_, self.max_size_ = shots.present_ids(), self.max_size
        folds = assign_folds(shots.smiles, self.paper)
        fit = ridge_cv(shots.on(self.ids_), values[:, None], folds, self.paper)
        self.coef_, self.alpha_ = fit.coef[:, 0], fit.alpha[0]
        return self


class LAMeL(LinearGraphletModel):
    """Adapt the models of a fitted :class:`Support` to a few shots.

    The coefficients are β̄ + β∥ + β⊥. β̄ is the mean support model. β∥ = Σ cₜ(βₜ − β̄) moves it
    along the support tasks, and β⊥ is a ridge fit of what is left. Setting ``parallel`` or
    ``perpendicular`` to false skips that step.

    Attributes:
        ids_: The graphlets of the support and the shots, which index all the vectors.
        coef_: The sum of the next three.
        beta_mean_: β̄.
        beta_parallel_: β∥.
        beta_perpendicular_: β⊥.
        task_weights_: c, as a series by support task.
        alpha_parallel_: The α chosen for c.
        alpha_perpendicular_: The α chosen for β⊥.
    """

    def __init__(self, support: Support, parallel: bool = True, perpendicular: bool = True) -> None:
        self.support = support
        self.parallel = parallel
        self.perpendicular = perpendicular

    def fit(self, X: Molecules, y: ArrayLike) -> Self:
        """Adapt to the shots. The support is not refitted."""
        support = self.support
        if not isinstance(support, Support):
            raise TypeError("LAMeL takes a fitted support: LAMeL(fit_support(table)).")
        shots, values = read_shots(X, y, support.max_size, keep_order=support.paper)
        folds = assign_folds(shots.smiles, support.paper)

        def step(features: np.ndarray, left: np.ndarray, on: bool) -> tuple[np.ndarray, float]:
            if not on:
                return np.zeros(features.shape[1]), np.inf
            fit = ridge_cv(features, left[:, None], folds, support.paper)
            return fit.coef[:, 0], fit.alpha[0]

        by_task = shots.on(support.ids) @ support.coef.T
        by_mean = by_task.mean(axis=1)
        deviations, left = by_task - by_mean[:, None], values - by_mean
        weights, self.alpha_parallel_ = step(deviations, left, self.parallel)
        shot_ids, left = shots.present_ids(), left - deviations @ weights
        own, self.alpha_perpendicular_ = step(shots.on(shot_ids), left, self.perpendicular)

        self.ids_, self.max_size_ = np.union1d(support.ids, shot_ids), support.max_size
        mean = support.coef.mean(axis=0)
        shared = np.array([mean, weights @ support.coef - weights.sum() * mean])
        self.beta_mean_, self.beta_parallel_ = widen(shared, support.ids, self.ids_)
        self.beta_perpendicular_ = widen(own, shot_ids, self.ids_)
        self.coef_ = self.beta_mean_ + self.beta_parallel_ + self.beta_perpendicular_
        self.task_weights_ = pd.Series(weights, list(support.tasks))
        return self
