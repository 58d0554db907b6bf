"""The paper's LAMeL, and the baselines that it is held against."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lamelkit.attributions import Attribution, attribute
from lamelkit.graphlets import Fingerprints, Molecules, fingerprint
from lamelkit.molecules import Molecule
from lamelkit.ridge import assign_folds, ridge_cv
from lamelkit.support import Support, widen
from lamelkit.tasks import TaskTable, as_table


def check_shots(X: Molecules, y: Any, max_size: int, keep_order: bool = False) -> tuple[Fingerprints, np.ndarray]:
    """Unless ``keep_order``, the shots are sorted and repeats are averaged."""
    shots, values = fingerprint(X, max_size).compact(), np.asarray(y, dtype=float).ravel()
    if not 0 < len(shots) == len(values):
        raise ValueError(f"Give one value a molecule, not {len(values)} for {len(shots)}.")
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(f"The values in rows {bad.tolist()} are missing or infinite.")
    _, first, which = np.unique(shots.smiles, return_index=True, return_inverse=True)
    return (shots, values) if keep_order else (shots[first], np.bincount(which, values) / np.bincount(which))


class LinearGraphletModel(RegressorMixin, BaseEstimator):
    ids_: np.ndarray
    coef_: np.ndarray
    max_size_: int

    def predict(self, X: Molecules) -> np.ndarray:
        """Graphlet counts times ``coef_``, whose columns are ``ids_``. Unseen graphlets count zero."""
        check_is_fitted(self)
        return fingerprint(X, self.max_size_, identify=False).on(self.ids_) @ self.coef_

    def explain(self, molecule: Molecule) -> Attribution:
        """One prediction, split over the molecule's atoms and bonds."""
        return attribute(molecule, self.ids_, self.coef_)


class GraphletRidge(LinearGraphletModel):
    """Ridge on the shots alone, with ``alpha_`` from cross-validation. ``paper`` is as in :func:`fit_support`."""

    def __init__(self, max_size: int = 5, paper: bool = False) -> None:
        self.max_size, self.paper = max_size, paper

    def fit(self, X: Molecules, y: Any) -> Self:
        shots, values = check_shots(X, y, self.max_size, keep_order=self.paper)
        fit = ridge_cv(shots.counts, values[:, None], assign_folds(shots.smiles, self.paper), self.paper)
        self.ids_, self.coef_, self.alpha_, self.max_size_ = shots.ids, fit.coef[:, 0], fit.alpha[0], self.max_size
        return self


class LAMeL(LinearGraphletModel):
    """Adapt a fitted :class:`Support` to a few shots. ``parallel`` or ``perpendicular`` can skip that step.

    ``coef_`` is the sum of ``beta_mean_`` (β̄, the mean support model), ``beta_parallel_`` (β∥ = Σ cₜ(βₜ − β̄), with c
    in ``task_weights_``) and ``beta_perpendicular_`` (β⊥, a ridge fit of what is left). Their columns are ``ids_``,
    the graphlets of support and shots. The two α are ``alpha_parallel_`` and ``alpha_perpendicular_``.
    """

    def __init__(self, support: Support, parallel: bool = True, perpendicular: bool = True) -> None:
        self.support, self.parallel, self.perpendicular = support, parallel, perpendicular

    def fit(self, X: Molecules, y: Any) -> Self:
        if not isinstance(support := self.support, Support):
            raise TypeError("LAMeL takes a fitted support: LAMeL(fit_support(table)).")
        shots, values = check_shots(X, y, support.max_size, keep_order=support.paper)

        def step(features: np.ndarray, left: np.ndarray, on: bool) -> tuple[np.ndarray, float]:
            fit = on and ridge_cv(features, left[:, None], assign_folds(shots.smiles, support.paper), support.paper)
            return (fit.coef[:, 0], fit.alpha[0]) if fit else (np.zeros(features.shape[1]), np.inf)

        by_task, mean = shots.on(support.ids) @ support.coef.T, support.coef.mean(axis=0)
        deviations, left = by_task - by_task.mean(axis=1, keepdims=True), values - by_task.mean(axis=1)
        weights, self.alpha_parallel_ = step(deviations, left, self.parallel)
        own, self.alpha_perpendicular_ = step(shots.counts, left - deviations @ weights, self.perpendicular)

        self.ids_, self.max_size_ = np.union1d(support.ids, shots.ids), support.max_size
        self.beta_mean_ = widen(mean, support.ids, self.ids_)
        self.beta_parallel_ = widen(weights @ (support.coef - mean), support.ids, self.ids_)
        self.beta_perpendicular_ = widen(own, shots.ids, self.ids_)
        self.coef_ = self.beta_mean_ + self.beta_parallel_ + self.beta_perpendicular_
        self.task_weights_ = pd.Series(weights, list(support.tasks))
        return self


class MeasuredElsewhere(RegressorMixin, BaseEstimator):
    """The mean of a molecule's own ``support`` values, each less its task's mean (0 if none), plus an offset."""

    def __init__(self, support: TaskTable | pd.DataFrame) -> None:
        self.support = support

    def fit(self, X: Molecules, y: Any) -> Self:
        frame, (shots, values) = as_table(self.support, None, default=1).to_frame(), check_shots(X, y, max_size=1)
        self.elsewhere_ = (frame - frame.mean()).mean(axis=1)
        self.offset_ = np.mean(values - self.elsewhere_.reindex(shots.smiles, fill_value=0))
        return self

    def predict(self, X: Molecules) -> np.ndarray:
        return self.offset_ + self.elsewhere_.reindex(fingerprint(X, max_size=1).smiles, fill_value=0).to_numpy()
