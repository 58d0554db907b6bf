"""From a user's shots and support to a model, with a measure of how far to trust it."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from tqdm import tqdm

from lamelkit.bayesian import BayesianLAMeL
from lamelkit.graphlets import Fingerprints, fingerprint
from lamelkit.joint_support import fit_joint_support
from lamelkit.lamel import GraphletRidge, LAMeL, MeasuredElsewhere
from lamelkit.measurements import Measurements
from lamelkit.model import LinearPredictor, Model
from lamelkit.ridge import N_FOLDS, shuffled_rank
from lamelkit.support import fit_support
from lamelkit.tasks import TaskTable
from lamelkit.units import CONVERTED, LOG, LOG_S, MOLAR, concentrations

MAX_LEAVE_ONE_OUT = 60


class Fit(NamedTuple):
    """The ``model``, its validation ``errors`` by molecule, the ``task_weights``, and sentences."""

    model: Model
    errors: pd.DataFrame
    task_weights: pd.Series
    notes: list[str]
    verdict: str

    def comparison(self) -> pd.DataFrame:
        """Each method's mean absolute error on the held-out shots."""
        table = self.errors.abs().mean().unstack(0).sort_values("as-split")
        scheme = "leave-one-out" if len(self.errors) <= MAX_LEAVE_ONE_OUT else "five-fold"
        table = table.set_axis(["support as it is", "molecule hidden"], axis=1).rename_axis(columns=f"{scheme} MAE")
        return table.rename({"mean": "mean of the shots", "elsewhere": "measured elsewhere"})


def fit_model(shots: Measurements, support: Measurements, method: str = "bayesian") -> Fit:
    """Fit ``bayesian``, ``lamel`` or ``ridge``, and validate it beside the baselines.

    Each shot is predicted from the others (past 60 shots, in five folds): once with the support as
    it is, and once with the molecule hidden from it. A task that the shots copy is left out.
    """
    y, notes = shots.values.iloc[:, 0], [*shots.notes, *support.notes]
    _check(y, method, expect_log_s=support.unit == LOG_S and not shots.unit)
    size = 7 if method == "bayesian" else 5
    table, X = TaskTable.from_frame(support.values, size), fingerprint(y.index, size)
    copied = _copied_tasks(y, table.to_frame(), converted=CONVERTED in shots.unit)
    notes += [f"Left out {name}: the shots copy its values, which would flatter the model." for name in copied]
    if not (table := table.select(name for name in table.tasks if name not in copied)).tasks:
        raise ValueError(f"No support task is left: the shots copy {copied}, or all were dropped.")

    with tqdm(total=2 * N_FOLDS, desc="fitting and validating", disable=None, leave=False) as progress:
        fitted = clone((estimators := _estimators(table, method))[method]).fit(X, y)
        progress.update(N_FOLDS)
        found = _validate(estimators, table, X, y, progress)

    measured, weights = table.to_frame().count(axis=1), getattr(fitted, "task_weights_", pd.Series(dtype=float))
    notes.append(f"Support tasks: {', '.join(table.tasks)}.")
    if method != "ridge" and (unused := [name for name in table.tasks if name not in weights]):
        notes.append(f"Too few or only equal values to use: {', '.join(unused)}.")
    if method == "bayesian":
        predictor = fitted.predictor_
        seen = np.union1d(table.molecules[np.isin(table.molecules.smiles, measured.index)].compact().ids, X.ids)
    else:
        spreads = np.sqrt(np.mean(found["as-split", method] ** 2)), y.std()
        halves = stats.t.ppf(0.95, len(y) - 1) * np.array([spreads[0], 2 * max(spreads)])
        predictor, seen = LinearPredictor(fitted.ids_, fitted.coef_, *halves), fitted.ids_
    unit = shots.unit or support.unit or "the units of the shots"
    model = Model(method, str(y.name), unit, size, predictor, seen, np.array(measured.index), measured.to_numpy())
    return Fit(model, found, weights.sort_values(key=abs, ascending=False), notes, _verdict(found, method))


def _validate(estimators: dict, table: TaskTable, X: Fingerprints, y: pd.Series, progress: tqdm) -> pd.DataFrame:
    folds = shuffled_rank(X.smiles) % (len(y) if len(y) <= MAX_LEAVE_ONE_OUT else N_FOLDS)
    errors = pd.DataFrame(np.nan, y.index, pd.MultiIndex.from_tuples(product(["as-split", "new"], estimators)))
    method, estimator = next(iter(estimators.items()))
    # Refitting the support is the slow part, so molecules are hidden a fifth at a time.
    for group in range(min(N_FOLDS, len(y)) if len(y) > 1 else 0):
        hidden = _estimators(table.hide(X.smiles[folds % N_FOLDS == group]), method, like=estimator)
        for held, name in product(folds == np.arange(group, folds.max() + 1, N_FOLDS)[:, None], estimators):
            for setting, rival in {"as-split": estimators[name], "new": hidden[name]}.items():
                predicted = clone(rival).fit(X[~held], y[~held]).predict(X[held])
                errors.loc[held, (setting, name)] = predicted - y[held]
        progress.update()
    return errors.dropna()


def _check(y: pd.Series, method: str, expect_log_s: bool) -> None:
    if method not in ("bayesian", "lamel", "ridge"):
        raise ValueError(f"The method is bayesian, lamel or ridge, not {method!r}.")
    if len(y) == 1 and method != "bayesian":
        raise ValueError(f"One shot is too few to give {method} an interval. Use the method bayesian.")
    if len(y) > 1 and y.nunique() == 1:
        raise ValueError(f"All {len(y)} values of {y.name} are equal, so there is nothing to learn.")
    units = concentrations(str(y.name))
    linear = not LOG.search(str(y.name)) and (units or (len(y) >= 5 and y.min() >= 0))
    # Pure water is 55 mol/L, or 1.74 in log S.
    if expect_log_s and (linear or units - {MOLAR} or not y.between(-16, 2).all()):
        raise ValueError(
            f"The support is in {LOG_S}, but {y.name}, from {y.min():g} to {y.max():g}, does not look like log S. "
            "Give --unit: mg/mL, g/L or mol/L to convert, log if it is log S, or other for another property."
        )


def _copied_tasks(y: pd.Series, support: pd.DataFrame, converted: bool) -> list[str]:
    """Tasks that equal the shots to within their rounding, more often than chance could explain."""
    gaps, spread = support.reindex(y.index).sub(y, axis=0).abs(), support.std().to_numpy() + 1e-300
    decimals = np.argmax([*(np.abs(y.round(d) - y) < 1e-9 for d in range(6)), np.ones(len(y))], axis=0)
    tolerance = np.minimum.outer(np.maximum(0.51 * 10.0**-decimals, 0.003 * converted), 0.05 * spread)
    # The odds of these matches between tasks that differ by about a third of their spread.
    odds = np.where(gaps <= tolerance, tolerance / (spread / 3), 1).prod(axis=0)
    return list(support.columns[(odds < 1e-5) & ((gaps <= tolerance).sum() >= 0.8 * gaps.count())])


def _estimators(table: TaskTable, method: str, like: Any = None) -> dict[str, Any]:
    rivals = {"ridge": GraphletRidge(), "mean": DummyRegressor(), "elsewhere": MeasuredElsewhere(table)}
    if method == "bayesian":
        return {method: BayesianLAMeL(fit_joint_support(table, settings=like and like.support.settings))} | rivals
    if like and all(len(task.rows) < N_FOLDS for task in table.tasks.values()):
        return {method: GraphletRidge()} | rivals  # hiding molecules has left LAMeL no support
    return {method: LAMeL(fit_support(table))} | rivals if method == "lamel" else rivals


def _verdict(errors: pd.DataFrame, method: str) -> str:
    if len(errors) < 4:
        return "There are too few shots to tell whether the support helps."
    findings, mae = [], errors["as-split"].abs().mean()
    for setting in ("as-split", "new"):
        sizes = errors[setting].abs()
        gain = sizes[sizes[["ridge", "mean"]].mean().idxmin()] - sizes["elsewhere" if method == "ridge" else method]
        clear = abs(gain.mean()) > stats.t.ppf(0.95, len(gain) - 1) * gain.sem()
        findings.append(("helps" if gain.mean() > 0 else "hurts") if clear else "makes no clear difference")
    verdict = f"Against the better of ridge and the mean, the support {findings[0]} for molecules like your shots. "
    verdict += f"For molecules that it has not measured, it {findings[1]}."
    verdict += " That is for a lookup in the support: ridge does not use it." * (method == "ridge")
    return verdict + " This model does worse than the mean of the shots." * bool(mae[method] > mae["mean"])
