"""Two baselines that use no fingerprint."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from lamelkit.graphlets import Fingerprints, Molecules, fingerprint
from lamelkit.lamel import read_shots
from lamelkit.tasks import TaskTable, as_table


class MeanOfShots(RegressorMixin, BaseEstimator):
    """Predict the mean of the shots for every molecule."""

    def fit(self, X: Molecules, y: ArrayLike) -> Self:
        """Take the mean."""
        self.mean_ = read_shots(X, y, max_size=1)[1].mean()
        return self

    def predict(self, X: Molecules) -> np.ndarray:
        """The mean, once a molecule."""
        return np.full(len(_identities(X)), self.mean_)


class MeasuredElsewhere(RegressorMixin, BaseEstimator):
    """Predict from the molecule's own values in the ``support`` table's tasks.

    The prediction is the mean of those values, each less its task's mean (0 if there are none),
    plus an offset fitted to the shots.
    """

    def __init__(self, support: TaskTable | pd.DataFrame) -> None:
        self.support = support

    def fit(self, X: Molecules, y: ArrayLike) -> Self:
        """Fit the offset."""
        frame = as_table(self.support, None, default=1).to_frame()
        self.elsewhere_ = (frame - frame.mean()).mean(axis=1)
        shots, values = read_shots(X, y, max_size=1)
        self.offset_ = np.mean(values - self._look_up(shots))
        return self

    def predict(self, X: Molecules) -> np.ndarray:
        """Look the molecules up."""
        return self.offset_ + self._look_up(X)

    def _look_up(self, X: Molecules) -> np.ndarray:
        return self.elsewhere_.reindex(_identities(X), fill_value=0).to_numpy()


def _identities(X: Molecules) -> np.ndarray:
    return (X if isinstance(X, Fingerprints) else fingerprint(X, max_size=1)).smiles
