"""Rescaled graphlet counts, and the eigenvectors of the kernel that they give."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from lamelkit.graphlets import Fingerprints, graphlet_sizes
from lamelkit.ridge import gram

MAX_LANDMARKS = 2_500


class Scaling(NamedTuple):
    """A graphlet's feature is ``count ** power * decay ** size``."""

    power: float
    decay: float

    def features(self, molecules: Fingerprints) -> Fingerprints:
        counts = molecules.counts.copy()
        counts.data = counts.data**self.power * (self.decay ** graphlet_sizes(molecules.ids))[counts.indices]
        return replace(molecules, counts=counts)


# The first is near to plain ridge on small graphlets, and so safe when the support has no preference.
SCALINGS = [Scaling(*pair) for pair in [(1, 0.65), (1, 0.4), (1, 0.2), (0.5, 0.8), (0.5, 0.6), (0.5, 0.4)]]


def novelty(features: sparse.csr_matrix, holders: np.ndarray, steepness: float) -> np.ndarray:
    """Squared length of the features, each discounted by the number of molecules that have it."""
    return features.power(2) @ (1.0 + holders) ** -steepness


class Basis:
    """The kernel between molecules, centred and divided by ``spread`` to a mean diagonal of 1.

    It equals ``vectors * values @ vectors.T``, where the last vector is a constant with room for
    any intercept. Past ``MAX_LANDMARKS`` rows the kernel is projected on the first rows, the
    landmarks, so that memory grows in step with the number of molecules.
    """

    def __init__(self, molecules: Fingerprints, scaling: Scaling) -> None:
        self.molecules, self.scaling, features = molecules, scaling, scaling.features(molecules).counts
        n_rows, landmarks = features.shape[0], features[:MAX_LANDMARKS]
        self._with_centre = landmarks @ np.asarray(features.mean(axis=0)).ravel()
        kernel = gram(landmarks)
        centre = kernel.mean(axis=0)
        kernel -= centre + centre[:, None] - centre.mean()
        self.spread = max(kernel.diagonal().mean(), 0.02 * centre.mean())  # molecules may be all alike
        values, vectors = _positive_eigenpairs(kernel / self.spread)
        self._to_landmarks = vectors / values / self.spread
        if n_rows > MAX_LANDMARKS:
            self._to_landmarks *= np.sqrt(values)
            starts, columns = range(0, n_rows, 1000), landmarks.T.tocsr()
            blocks = ((features[i : i + 1000] @ columns).toarray() for i in starts)
            projected = np.vstack([block @ self._to_landmarks for block in blocks])
            projected -= projected.mean(axis=0)
            values, rotation = _positive_eigenpairs(projected.T @ projected)
            rotation /= np.sqrt(values)
            vectors, self._to_landmarks = projected @ rotation, self._to_landmarks @ rotation
        self.values = np.append(values, 100 * n_rows)
        self.vectors = np.column_stack([vectors, np.full(n_rows, n_rows**-0.5)])

    def on_landmarks(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights on ``vectors``, as weights on the landmarks' features and an intercept."""
        dual = self._to_landmarks @ weights[:-1]
        return dual, self.vectors[0, -1] * weights[-1] - self._with_centre @ dual

    def split_variance(self, scores: np.ndarray, fidelity: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each column, the variance that graphlets explain, the rest, and the log evidence.

        ``fidelity`` is the share of a smooth trend that survives the gaps into the column.
        """
        logits, along, found = np.arange(-6, 20, 0.5), (self.vectors.T @ scores)[:-1] ** 2, []
        n_free, n_outside = len(scores) - 1, len(scores) - len(self.values)
        outside = np.maximum(scores.var(axis=0) * len(scores) - along.sum(axis=0), 0)
        for column, smooth in enumerate(np.minimum(fidelity, 1)):
            noise = 1 - smooth * expit(logits)
            spectrum = np.outer(1 - noise, self.values[:-1]) + noise[:, None]
            total = ((1 / spectrum) @ along[:, column] + outside[column] / noise) / n_free + 1e-30
            loss = n_free * np.log(total) + np.log(spectrum).sum(axis=1) + n_outside * np.log(noise)
            posterior = softmax(np.log(expit(logits) * expit(-logits)) - loss / 2)  # a uniform prior on the share
            logit, variance = posterior @ logits, np.exp(posterior @ np.log(total))
            found.append((variance * expit(logit), variance * expit(-logit), -posterior @ loss / 2))
        return tuple(np.transpose(found))


def _positive_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-11 * len(matrix)
    return values[kept], vectors[:, kept]
