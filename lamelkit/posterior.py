"""The posterior of a new task, given the support's surfaces Z and a few shots.

    y = offset + scale · (Z·start + Z·c + slope · mean(Z) + features · β⊥ + noise)

``start`` picks the mean task, one task, or nothing. A *hypothesis* fixes the prior variances of c,
β⊥ and the noise. The offset, c, the slope and β⊥ are integrated exactly; start, scale and
hypothesis are summed over grids, weighted by how well each accounts for the shots.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import logsumexp, softmax
from threadpoolctl import ThreadpoolController

SCALE_STEP = 0.2  # of the logarithm; the slope term covers the distance between two steps
TRUSTED_SHOTS = 5  # how many shots the model's own idea of its error is worth
SURPRISE = 0.1  # prior probability of each thing the support cannot foresee, such as other units
one_thread = ThreadpoolController().wrap(limits=1)  # on small matrices, threads only get in each other's way


class Posterior(NamedTuple):
    """Mean and covariance of the weights on (1, Z, kernel with the shots), and further variances."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: float
    perpendicular: float  # multiplies a molecule's kernel with itself
    shares: np.ndarray  # the probability of each likely hypothesis
    widths: np.ndarray  # its typical variance, relative to the mixture's


def hypotheses(smallest: float) -> np.ndarray:
    """Rows of (noise, β⊥, c) variances: half-decades of misfit up to 10, then rows that ignore the support (c = 0)."""
    levels = 10 ** np.arange(1, np.log10(np.clip(smallest, 1e-8, 0.1)), -0.5)
    grid = product(levels, [0.1, 0.5, 0.9, 0.99], [0.03, 0.3, 3])
    alone = [(1, share, 0) for share in (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 0.9999)]
    return np.array([(level * (1 - share), level * share, c) for level, share, c in [*grid, *alone]])


def scale_prior(y: np.ndarray, task_scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Signed scales and their prior for each start: near its task's, or in units of their own."""
    centres = np.log(task_scales / task_scales[0]) / SCALE_STEP
    free = np.empty(0)
    if np.ptp(y) > 1e-12 * np.abs(y).max():
        free = np.round(np.log(y.std() / task_scales[0]) / SCALE_STEP) + np.arange(-12, 13)
    steps = np.union1d(np.add.outer(centres.round(), np.arange(-3, 4)), free)
    near = softmax(-(np.subtract.outer(centres, steps) ** 2) / 2, axis=1)
    near = np.vstack([near.mean(axis=0), near, near.mean(axis=0)])
    prior = (1 - SURPRISE) * near + SURPRISE * np.isin(steps, free) * SCALE_STEP / np.log(1e6)
    scales = task_scales[0] * np.exp(steps * SCALE_STEP)
    return np.append(scales, -scales), np.hstack([(1 - SURPRISE) * prior, SURPRISE * prior])


class Episode:
    """Shots, with the ``Surfaces.evidence`` on them, scored under every hypothesis, start and scale."""

    @one_thread
    def __init__(self, evidence: tuple, y: np.ndarray, task_scales: np.ndarray, grid: np.ndarray) -> None:
        (values, self.kernel, doubt), self.y, self.grid, n_tasks = evidence, y, grid, len(task_scales)
        self.values, self.starts = values, np.vstack([np.full(n_tasks, 1 / n_tasks), np.eye(n_tasks + 1, n_tasks)])
        self.kinds = np.repeat(range(3), [1, n_tasks, 1])  # the mean task, one task, nothing
        # By the variance of c: the prior covariance of the task weights, and the shots' covariance from the support.
        deviation, slope = (np.eye(n_tasks) - 1 / n_tasks) / n_tasks, (SCALE_STEP / 2 / n_tasks) ** 2
        self.of_tasks = {c: c * deviation + (c > 0) * slope for c in set(grid[:, 2])}
        self._of_support = {c: values @ of @ values.T + np.diag(doubt @ [c > 0, c]) for c, of in self.of_tasks.items()}
        self.scales, prior = scale_prior(y, task_scales)
        columns = np.vstack([np.ones(len(y)), y - y.mean(), self.starts @ (values - values.mean(axis=0)).T]).T
        products, log_volume = np.empty((3, len(grid), columns.shape[1])), np.empty((len(grid), 1))
        for row, hypothesis in enumerate(grid):
            lower = self._cholesky(*hypothesis)
            white, log_volume[row] = lapack.dtrtrs(lower, columns, lower=True)[0], np.log(lower.diagonal()).sum()
            products[:, row] = *white[:, :2].T @ white, np.einsum("ij,ij->j", white, white)
        # Integrate out the offset, then expand the squared misfit of y / scale - start in powers of the scale.
        ones, with_ones = products[0, :, :1], products[0, :, 1:]
        with_y = products[1, :, 1:] - with_ones[:, :1] * with_ones / ones
        lengths = products[2, :, 2:] - with_ones[:, 1:] ** 2 / ones + 2 * log_volume + np.log(ones)
        terms = np.dstack(np.broadcast_arrays(-lengths / 2, with_y[:, 1:], -with_y[:, :1] / 2))
        self.log_weight = terms @ self.scales ** -np.c_[:3]
        prior = prior / np.bincount(self.kinds)[self.kinds, None]
        self.log_weight += np.log(prior + 1e-300) - (len(y) - 1) * np.log(abs(self.scales))
        self.log_weight[grid[:, 2] == 0, :-1] = -1e300  # without the support, the only start is nothing

    def _cholesky(self, noise: float, perpendicular: float, c: float) -> np.ndarray:
        """The lower factor of the shots' covariance, at a scale of 1."""
        covariance = perpendicular * self.kernel + self._of_support[c]
        covariance.flat[:: len(self.y) + 1] += noise + 1e-13 * covariance.diagonal().max()
        return lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]

    def log_evidence(self) -> np.ndarray:
        """(hypotheses, kinds of start)."""
        return np.transpose([logsumexp(self.log_weight[:, self.kinds == k], (1, 2)) for k in range(3)])

    def posterior(self, prior: np.ndarray) -> Posterior:
        """The mixture's mean and covariance, given prior weights shaped like ``log_evidence``."""
        peaks = (self.log_weight.max(axis=2) + np.log(prior)[:, self.kinds]).max(axis=1)
        # With many shots each hypothesis is dear, and the likely ones agree, so fewer are kept.
        likely = np.flatnonzero(peaks > peaks.max() + np.log(1e-3 if len(self.y) < 20 else 0.05))
        weights = softmax(self.log_weight[likely] + np.log(prior)[likely][:, self.kinds, None])
        shares, squares = weights.sum(axis=(1, 2)), weights @ self.scales**2
        values, y, (n_shots, n_tasks) = self.values, self.y - self.y.mean(), self.values.shape
        size, tasks, widths = 1 + n_tasks + n_shots, slice(1, 1 + n_tasks), np.empty(len(likely))
        (means, from_start), triangle = np.empty((2, len(likely), size)), np.zeros((size, size), order="F")
        misses = 0.0  # the sum of squared leave-one-out errors, each in its own standard deviations
        for row, (noise, perpendicular, c) in enumerate(self.grid[likely]):
            inverse = lapack.dtrtri(self._cholesky(noise, perpendicular, c), lower=True, overwrite_c=True)[0]
            ones, square, of_tasks = inverse.sum(axis=1), squares[row].sum(), self.of_tasks[c]
            offset = ones @ inverse / (ones @ ones)  # the offset's estimator, which the whitener then ignores
            whitener = blas.dger(-1, ones, offset, a=inverse, overwrite_a=True)
            white_y, white_values = whitener @ y, whitener @ values
            # How the weights vary with the whitened shots; and what is left of a start once they have corrected it.
            cross = np.vstack([np.zeros(n_shots), of_tasks @ white_values.T, perpendicular * whitener.T])
            carried = np.eye(size, n_tasks, k=-1) - cross @ white_values
            carried[0], start = -offset @ values, weights[row] @ self.scales @ self.starts / shares[row]
            from_start[row], means[row], means[row, 0] = carried @ start, cross @ white_y, offset @ y
            triangle[tasks, tasks] += square * of_tasks
            triangle[:, 0] += square * np.hstack([1 / (ones @ ones), of_tasks @ carried[0], -perpendicular * offset])
            by_start = np.column_stack([carried @ self.starts[0], carried]) * np.sqrt(squares[row, :-1])
            for factor, part in ((-square, cross), (1, by_start)):  # adds factor * part @ part.T
                blas.dsyrk(factor, part.T, 1, triangle, trans=True, lower=True, overwrite_c=True)
            precisions = np.einsum("ij,ij->j", whitener, whitener) + 1e-12
            left_out = (white_y - white_values @ start) @ whitener
            misses += shares[row] ** 2 / square * (left_out**2 / precisions).sum()
            widths[row] = square / shares[row] / precisions.sum()
        mean = shares @ (means := means + from_start)
        covariance = np.tril(triangle) + np.tril(triangle, -1).T - from_start.T * shares @ from_start
        covariance += (means - mean).T * shares @ (means - mean)
        mean[0] += self.y.mean()
        noise, perpendicular, _ = squares.sum(axis=1) @ self.grid[likely]
        # No hypothesis is exactly right, so with more shots their own errors take over the width.
        fix = (misses + TRUSTED_SHOTS) / (n_shots + TRUSTED_SHOTS) if n_shots > 1 else 1
        return Posterior(mean, fix * covariance, fix * noise, fix * perpendicular, shares, widths / (shares @ widths))
