"""All support tasks as one Gaussian process over molecules and tasks.

In standard units, task t's value for molecule m is ``intercept[t] + features(m) · coef[:, t] + own[m, t]``.
Coefficients vary across tasks with the covariance ``smooth``; own terms, which include the noise, with ``own``.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse.linalg import LinearOperator, cg

from lamelkit.covariance import Conditioned, Factors, factorise
from lamelkit.graphlets import Fingerprints, locate
from lamelkit.kernel import MAX_LANDMARKS, Basis, Scaling, novelty
from lamelkit.ridge import gram


class Variation(NamedTuple):
    """An unmeasured molecule's error has the covariance ``floor * own + growth * novelty(steepness) * smooth``."""

    smooth: Factors
    own: Factors
    floor: float = 1.0
    growth: float = 0.0
    steepness: float = 1.0


def solve(basis: Basis, values: np.ndarray, variation: Variation, rough: bool) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean: weights on ``basis.vectors``, and the own terms, gaps included."""
    given, filled = Conditioned(variation.own, ~np.isnan(values)), np.nan_to_num(values)
    # These axes solve a table without gaps in one step, and precondition any other.
    root = matrix_root(variation.smooth.matrix())
    strength, rotation = np.linalg.eigh(root.T @ given.mean_inverse() @ root)
    root, prior_share = root @ rotation, 1 / (1 + np.outer(basis.values, np.maximum(strength, 0)))
    step = np.sqrt(basis.values[:, None] * prior_share)

    def pull(residuals: np.ndarray) -> np.ndarray:
        return (step * (basis.vectors.T @ given.solve(residuals) @ root)).ravel()

    def product(unknowns: np.ndarray) -> np.ndarray:
        return prior_share.ravel() * unknowns + pull(basis.vectors @ (step * unknowns.reshape(step.shape)) @ root.T)

    # The unknowns are in posterior standard deviations, so even the rough tolerance is far below the noise.
    system, tolerance = LinearOperator((step.size,) * 2, product, dtype=float), 0.03 if rough else 0.001
    unknowns, _ = cg(system, pull(filled), rtol=0, atol=tolerance * np.sqrt(step.size), maxiter=500)
    weights = (step * unknowns.reshape(step.shape)) @ root.T
    return weights, given.complete(filled - basis.vectors @ weights)


def matrix_root(covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(variances, 0))


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Each support task as a function of any molecule, in standard units."""

    scaling: Scaling
    variation: Variation
    spread: float
    landmarks: Fingerprints
    dual: np.ndarray  # (landmarks, tasks)
    intercept: np.ndarray
    smiles: np.ndarray
    own: np.ndarray  # (smiles, tasks)
    measured: np.ndarray  # (smiles, tasks)

    @classmethod
    def fit(cls, basis: Basis, values: np.ndarray, variation: Variation, rough: bool = False) -> Self:
        weights, own = solve(basis, values, variation, rough)
        additive = basis.spread, basis.molecules[:MAX_LANDMARKS].compact(), *basis.on_landmarks(weights)
        return cls(basis.scaling, variation, *additive, basis.molecules.smiles, own, ~np.isnan(values))

    @cached_property
    def _derived(self) -> tuple[np.ndarray, np.ndarray, pd.Index, Factors]:
        """Coefficients, how many landmarks have each graphlet, the rows, and a typical molecule's error."""
        smooth, own, floor, growth, steepness = self.variation
        features = self.scaling.features(self.landmarks).counts
        holders = features.getnnz(axis=0)
        typical = growth * np.median(novelty(features, holders, steepness)) / self.spread
        error = factorise(floor * own.matrix() + typical * smooth.matrix())
        return features.T @ self.dual, np.append(holders, 0), pd.Index(self.smiles), error

    def own_terms(self, molecules: Fingerprints) -> np.ndarray:
        rows = self._derived[2].get_indexer(molecules.smiles)
        return self.own[rows] * (rows >= 0)[:, None]

    def coef(self, ids: np.ndarray) -> np.ndarray:
        columns = locate(ids, self.landmarks.ids)
        return self._derived[0][columns] * (columns >= 0)[:, None]

    def values(self, features: Fingerprints) -> np.ndarray:
        """(molecules, tasks): the measurement where there is one, else its best estimate."""
        return self.intercept + features.on(self.landmarks.ids) @ self._derived[0] + self.own_terms(features)

    def doubt(self, features: Fingerprints, weights: np.ndarray) -> np.ndarray:
        """The variance of ``values @ weights``, as (molecules, columns of ``weights``)."""
        (smooth, own, floor, growth, steepness), (_, holders, index, error) = self.variation, self._derived
        strange = novelty(features.counts, holders[locate(features.ids, self.landmarks.ids)], steepness) / self.spread
        of_own, of_smooth = ((weights * (part.matrix() @ weights)).sum(axis=0) for part in (own, smooth))
        variance, rows = floor * of_own + growth * np.outer(strange, of_smooth), index.get_indexer(features.smiles)
        variance[rows >= 0] = Conditioned(error, self.measured[rows[rows >= 0]]).doubt(weights)
        return variance

    def evidence(self, features: Fingerprints) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values, kernel, and the doubt of the mean task and of a task's deviation from it."""
        each = np.eye(len(self.intercept))
        doubt = self.doubt(features, np.column_stack([each.mean(axis=1), each]))
        doubts = np.column_stack([doubt[:, 0], np.maximum(doubt[:, 1:].mean(axis=1) - doubt[:, 0], 0)])
        return self.values(features), gram(features.counts) / self.spread, doubts
