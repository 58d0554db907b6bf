"""The posterior of a new task, given the support's surfaces Z and a few shots.

    y = offset + scale · (Z·start + Z·c + slope · mean(Z) + features · β⊥ + noise)

``start`` picks the mean task, one task, or nothing. A *hypothesis* fixes the prior variances of c,
β⊥ and the noise. The offset, c, the slope and β⊥ are integrated exactly; start, scale and
hypothesis are summed over grids, weighted by how well each accounts for the shots.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import logsumexp, softmax

SCALE_STEP = 0.2  # of the logarithm; the slope term covers the distance between two steps
TRUSTED_SHOTS = 10  # how many shots the model's own idea of its error is worth
SURPRISE = 0.1  # prior probability of each thing the support cannot foresee, such as other units


class Posterior(NamedTuple):
    """Mean and covariance of the weights on (1, Z, kernel with the shots), and further variances."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: float
    perpendicular: float  # multiplies a molecule's kernel with itself
    shares: np.ndarray  # the probability of each likely hypothesis
    widths: np.ndarray  # its typical variance, relative to the mixture's


def hypotheses(smallest: float) -> np.ndarray:
    """Rows of (noise, β⊥, c) variances: half-decades of misfit from ``smallest`` up to 10.

    The last rows, with c = 0, ignore the support altogether.
    """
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
    """Shots, with what the support says of them, scored under every hypothesis, start and scale."""

    def __init__(
        self,
        values: np.ndarray,
        kernel: np.ndarray,
        doubt: np.ndarray,
        y: np.ndarray,
        units: np.ndarray,
        grid: np.ndarray,
    ) -> None:
        self.values, self.kernel, self.doubt, self.y, self.grid, n_tasks = values, kernel, doubt, y, grid, len(units)
        self.starts = np.vstack([np.full(n_tasks, 1 / n_tasks), np.eye(n_tasks), np.zeros(n_tasks)])
        self.kinds = np.repeat(range(3), [1, n_tasks, 1])  # the mean task, one task, nothing
        self.deviation_prior = (np.eye(n_tasks) - 1 / n_tasks) / n_tasks
        self.slope_prior = np.full((n_tasks, n_tasks), (SCALE_STEP / 2 / n_tasks) ** 2)
        self._deviation, self._slope = values @ self.deviation_prior @ values.T, values @ self.slope_prior @ values.T
        self.scales, prior = scale_prior(y, units)
        columns = np.column_stack([y - y.mean(), values @ self.starts.T])
        base = np.log(prior / np.bincount(self.kinds)[self.kinds, None] + 1e-300) - (len(y) - 1) * np.log(
            abs(self.scales)
        )
        self.log_weight = np.empty((len(grid), *prior.shape))
        for row, hypothesis in enumerate(grid):
            whitener, *_, log_volume = self._whiten(hypothesis)
            white = whitener @ columns
            products, lengths = white[:, 0] @ white, (white**2).sum(axis=0)
            misfit = lengths[0] / self.scales**2 - 2 * products[1:, None] / self.scales
            self.log_weight[row] = base - (misfit + lengths[1:, None]) / 2 - log_volume
        self.log_weight[grid[:, 2] == 0, :-1] = -1e300  # without the support, the only start is nothing

    def _whiten(self, hypothesis: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        """A whitening of the shots that ignores any offset; the offset's estimator and variance; the log volume."""
        noise, perpendicular, deviation = hypothesis
        covariance = perpendicular * self.kernel + deviation * self._deviation + (deviation > 0) * self._slope
        covariance.flat[:: len(self.y) + 1] += (
            noise + self.doubt @ [deviation > 0, deviation] + 1e-13 * covariance.max()
        )
        lower, _ = lapack.dpotrf(covariance, lower=True)
        inverse, _ = lapack.dtrtri(lower, lower=True)
        ones = inverse.sum(axis=1)
        offset = ones @ inverse / (ones @ ones)
        log_volume = np.log(lower.diagonal()).sum() + np.log(ones @ ones) / 2
        return inverse - np.outer(ones, offset), offset, 1 / (ones @ ones), log_volume

    def log_evidence(self) -> np.ndarray:
        """(hypotheses, kinds of start)."""
        return np.transpose([logsumexp(self.log_weight[:, self.kinds == k], (1, 2)) for k in range(3)])

    def posterior(self, prior: np.ndarray) -> Posterior:
        """The mixture's mean and covariance, given prior weights shaped like ``log_evidence``."""
        peaks = (self.log_weight.max(axis=2) + np.log(prior)[:, self.kinds]).max(axis=1)
        likely = np.flatnonzero(peaks > peaks.max() + np.log(1e-3))
        weights = softmax(self.log_weight[likely] + np.log(prior)[likely][:, self.kinds, None])
        values, (n_shots, n_tasks) = self.values, self.values.shape
        size, tasks = 1 + n_tasks + n_shots, slice(1, 1 + n_tasks)
        means, covariance = np.empty((len(likely), size)), np.zeros((size, size))
        widths, shares, squares = np.empty(len(likely)), weights.sum(axis=(1, 2)), weights @ self.scales**2
        misses = 0.0  # the sum of squared leave-one-out errors, each in its own standard deviations
        for row, hypothesis in enumerate(self.grid[likely]):
            whitener, offset, offset_variance, _ = self._whiten(hypothesis)
            widths[row] = squares[row].sum() / shares[row] / ((whitener**2).sum() + 1e-12)
            of_tasks = hypothesis[2] * self.deviation_prior + (hypothesis[2] > 0) * self.slope_prior
            cross = np.vstack([np.zeros(n_shots), of_tasks @ values.T, hypothesis[1] * np.eye(n_shots)])
            white = cross @ whitener.T
            gain = np.vstack([offset, white[1:] @ whitener])
            # What the start contributes, after the shots have corrected it.
            carried = np.eye(size, n_tasks, k=-1) - gain @ values
            start = (weights[row] @ self.scales / shares[row]) @ self.starts
            start_spread = (self.starts.T * squares[row]) @ self.starts - shares[row] * np.outer(start, start)
            means[row] = gain @ (self.y - self.y.mean()) + carried @ start
            left_out = whitener.T @ (whitener @ (self.y - self.y.mean() - values @ start))
            misses += shares[row] ** 2 / squares[row].sum() * (left_out**2 / ((whitener**2).sum(axis=0) + 1e-12)).sum()
            within = -(white @ white.T)
            within[tasks, tasks] += of_tasks
            within[0] = within[:, 0] = -cross @ offset
            within[0, 0] = offset_variance
            covariance += squares[row].sum() * within + carried @ start_spread @ carried.T
        mean = shares @ means
        covariance += (means - mean).T * shares @ (means - mean)
        mean[0] += self.y.mean()
        noise, perpendicular, _ = squares.sum(axis=1) @ self.grid[likely]
        # No hypothesis is exactly right, so with more shots their own errors take over the width.
        fix = (misses + TRUSTED_SHOTS) / (n_shots + TRUSTED_SHOTS) if n_shots > 1 else 1
        return Posterior(mean, fix * covariance, fix * noise, fix * perpendicular, shares, widths / (shares @ widths))
