"""How the tasks of a table with gaps vary together."""

from typing import NamedTuple

import numpy as np

MAX_FACTORS = 20
_EM_STEPS = 60
_JITTER = 1e-9  # keeps copies of a task from making the matrix singular


class Factors(NamedTuple):
    """A covariance between tasks: ``loadings @ loadings.T + diag(unique)``."""

    loadings: np.ndarray
    unique: np.ndarray

    def matrix(self) -> np.ndarray:
        return self.loadings @ self.loadings.T + np.diag(self.unique)

    def scaled(self, variances: np.ndarray) -> "Factors":
        """With the variance of each factor, and then of each unique part, multiplied."""
        shared, unique = np.split(variances, [self.loadings.shape[1]])
        return Factors(self.loadings * np.sqrt(shared), self.unique * unique)


def unexplained(covariance: np.ndarray) -> np.ndarray:
    """The variance that each task keeps when all the others are known."""
    return 1 / np.diag(np.linalg.inv(covariance))


def factorise(covariance: np.ndarray) -> Factors:
    """The leading factors, in closed form. Exact when there are at most ``MAX_FACTORS + 1`` tasks."""
    covariance = covariance + _JITTER * np.eye(len(covariance))
    root, rest = np.sqrt(unexplained(covariance)), max(len(covariance) - MAX_FACTORS, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(root, root))
    floor = values[:rest].mean()
    loadings = root[:, None] * vectors[:, rest:] * np.sqrt(np.maximum(values[rest:] - floor, 0))
    return Factors(loadings, floor * root**2)


class Conditioned:
    """A covariance between tasks, given which of them each molecule has been measured in."""

    def __init__(self, factors: Factors, measured: np.ndarray) -> None:
        self.factors, self.measured, self.precision = factors, measured, measured / factors.unique
        loadings, rank = factors.loadings, factors.loadings.shape[1]
        outer = (loadings[:, :, None] * loadings[:, None, :]).reshape(len(loadings), rank * rank)
        information = (self.precision @ outer).reshape(len(measured), rank, rank) + np.eye(rank)
        # For each molecule, root.T @ root is the covariance of its factors after the measurements.
        lower, self.root = np.linalg.cholesky(information), np.zeros_like(information)
        for i, unit in enumerate(np.eye(rank)):  # the inverse of lower: LAPACK is slow on many small matrices
            self.root[:, i] = (unit - (lower[:, None, i, :i] @ self.root[:, :i])[:, 0]) / lower[:, i, i, None]

    def _shared(self, values: np.ndarray) -> np.ndarray:
        evidence = (self.precision * values) @ self.factors.loadings
        scores = np.einsum("mji,mj->mi", self.root, np.einsum("mij,mj->mi", self.root, evidence))
        return scores @ self.factors.loadings.T

    def mean_shared_doubt(self, weights: np.ndarray) -> np.ndarray:
        total = np.zeros((weights.shape[1],) * 2)
        for rows in np.array_split(np.arange(len(weights)), len(weights) // 200 + 1):
            half = (self.root[rows] @ self.factors.loadings.T * weights[rows, None]).reshape(-1, len(total))
            total += half.T @ half
        return total / len(weights)

    def complete(self, values: np.ndarray) -> np.ndarray:
        """The values, with each gap filled by its expectation."""
        return np.where(self.measured, values, self._shared(values))

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Each row's measured cells times the inverse of their covariance; zero in the gaps."""
        return self.precision * (values - self._shared(values))

    def mean_inverse(self) -> np.ndarray:
        """The mean over the molecules of the matrix that ``solve`` applies."""
        return np.diag(self.precision.mean(axis=0)) - self.mean_shared_doubt(self.precision)

    def doubt(self, weights: np.ndarray) -> np.ndarray:
        """(molecules, columns): the variance that the gaps leave in each weighted sum of tasks."""
        gaps = ~self.measured
        shared = (self.root @ self.factors.loadings.T * gaps[:, None]) @ weights
        return (shared**2).sum(axis=1) + (gaps * self.factors.unique) @ weights**2


def estimate(values: np.ndarray) -> tuple[np.ndarray, Factors]:
    """The means and covariance of standardised tasks with NaN gaps, by expectation-maximisation.

    Pairs of tasks that share few molecules lean on a prior in which all tasks follow one factor.
    """
    measured, filled = ~np.isnan(values), np.nan_to_num(values)
    n_molecules, n_tasks = values.shape
    pairs = (measured.sum(axis=1) ** 2).sum() - measured.sum()
    common = np.clip(((filled.sum(axis=1) ** 2).sum() - (filled**2).sum()) / (pairs + 1), 0, 0.99)
    means, factors = np.zeros(n_tasks), factorise(common + (1 - common) * np.eye(n_tasks))
    prior_rows = n_tasks / 2
    for step in range(_EM_STEPS):
        given = Conditioned(factors, measured)
        if step % 10 == 0:  # the exact mean is dear, and hardly moves between steps
            means = means + np.linalg.solve(given.mean_inverse(), given.solve(filled - means).mean(axis=0))
        completed, leading = given.complete(filled - means), factors.loadings[:, -1:]
        doubt = given.mean_shared_doubt(~measured) + np.diag((~measured).mean(axis=0) * factors.unique)
        scatter = completed.T @ completed / n_molecules + doubt
        prior = leading @ leading.T + np.diag(unexplained(factors.matrix()))
        factors = factorise((n_molecules * scatter + prior_rows * prior) / (n_molecules + prior_rows))
    return means, factors
