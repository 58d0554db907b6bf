"""Learning the Bayesian model's settings from a support table, and fitting the table with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from lamelkit.covariance import Conditioned, Factors, estimate, unexplained
from lamelkit.graphlets import Fingerprints
from lamelkit.joint import Surfaces, Variation, solve
from lamelkit.kernel import MAX_LANDMARKS, SCALINGS, Basis, Scaling, novelty
from lamelkit.posterior import SURPRISE, Episode, hypotheses
from lamelkit.ridge import N_FOLDS, shuffled_rank
from lamelkit.tasks import Shared, TaskTable, as_table

MAX_MOLECULES, MAX_TASKS = 50_000, 500
_SCALING_MOLECULES, _REHEARSED_TASKS, _REHEARSED_SHOTS = 1_000, 16, 20  # these only bound the time


class Settings(NamedTuple):
    """Everything that is learned from the support, besides the fit itself."""

    tasks: list[str]
    means: np.ndarray
    scales: np.ndarray
    scaling: Scaling
    variation: Variation
    grid: np.ndarray
    prior: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class JointSupport(Shared):
    """Support tasks fitted together, and the ``settings`` that were learned from them."""

    settings: Settings
    surfaces: Surfaces


def fit_joint_support(
    table: TaskTable | pd.DataFrame, max_size: int = 7, settings: Settings | None = None, scalings: Sequence = SCALINGS
) -> JointSupport:
    """Fit all tasks together, in any units, for :class:`BayesianLAMeL`. Constant and very small tasks are left out.

    Most of the time goes into learning the settings, which include a choice among the feature ``scalings``.
    To refit the same tasks on other rows, pass the ``settings`` of an earlier fit.
    """
    table = as_table(table, max_size, default=7)
    tasks = settings.tasks if settings else sorted(n for n, task in table.large_tasks().items() if np.ptp(task.values))
    if not 0 < len(tasks) <= MAX_TASKS or len(frame := table.select(tasks).to_frame()) > MAX_MOLECULES:
        raise ValueError(f"The support needs 1 to {MAX_TASKS} tasks that vary, on at most {MAX_MOLECULES:,} molecules.")
    # The order depends on identities alone, and tasks take turns, so that the first rows cover them all.
    frame = frame.iloc[np.argsort(shuffled_rank(frame.index))]
    frame = frame.iloc[np.argsort(frame.notna().cumsum().where(frame.notna()).min(axis=1).to_numpy(), kind="stable")]
    row_of = {name: row for row, name in enumerate(table.molecules.smiles)}
    molecules, values = table.molecules[[row_of[name] for name in frame.index]], frame.to_numpy()
    if settings:
        basis = Basis(molecules, settings.scaling)
    else:
        settings, basis = _learn(tasks, molecules, values, scalings)
    standard = np.round((values - settings.means) / settings.scales, 8)
    return JointSupport(settings, Surfaces.fit(basis, standard, settings.variation))


def _learn(tasks: list[str], molecules: Fingerprints, values: np.ndarray, scalings: Sequence) -> tuple[Settings, Basis]:
    means, scales = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    values = np.round((values - means) / scales, 8)  # so that what follows is the same, bit for bit, in any units
    shift, factors = estimate(values[:MAX_LANDMARKS])
    stretch = np.sqrt(factors.matrix().diagonal())
    means, scales, values = means + shift * scales, scales * stretch, (values - shift) / stretch
    total, few = Factors(factors.loadings / stretch[:, None], factors.unique / stretch**2), slice(_SCALING_MOLECULES)
    evidence = [_split(Basis(molecules[few], scaling), values[few], total)[1] for scaling in scalings]
    evidence[0] += np.log(20)  # the first stands unless the support clearly prefers another
    basis = Basis(molecules, scalings[evidence.index(max(evidence))])
    variation = _calibrate(basis, values, _split(basis, values, total)[0])
    grid = hypotheses(unexplained(total.matrix()).min() / 10)
    prior = _rehearse(basis, values, scales, variation, grid)
    return Settings(tasks, means, scales, basis.scaling, variation, grid, prior), basis


def _split(basis: Basis, values: np.ndarray, total: Factors) -> tuple[Variation, float]:
    """Divide each source of variation into a graphlet part and an own part; and the log evidence."""
    given, sources = Conditioned(total, ~np.isnan(values)), np.hstack([total.loadings, np.diag(total.unique**0.5)])
    overlap = sources.T @ given.mean_inverse() @ sources
    seen = np.maximum(overlap.diagonal(), 1e-12)
    scores = given.solve(np.nan_to_num(values)) @ sources / np.sqrt(seen)
    smooth, own, evidence = basis.split_variance(scores, (overlap**2).sum(axis=1) / seen)
    importance = (sources**2).sum(axis=0) * seen
    return Variation(total.scaled(smooth), total.scaled(own)), np.average(evidence, weights=importance)


def _calibrate(basis: Basis, values: np.ndarray, variation: Variation) -> Variation:
    """Fit the error of new molecules to the errors of held-out ones."""
    errors, strange = np.empty_like(values), {steepness: np.empty(len(values)) for steepness in (1.0, 2.0, 4.0)}
    features = basis.scaling.features(basis.molecules).counts
    for held in np.arange(len(values)) % N_FOLDS == np.arange(N_FOLDS)[:, None]:
        weights, _ = solve(basis, np.where(held[:, None], np.nan, values), variation, rough=True)
        errors[held] = values[held] - basis.vectors[held] @ weights
        holders = features[:MAX_LANDMARKS][~held[:MAX_LANDMARKS]].getnnz(axis=0)
        for steepness, column in strange.items():
            column[held] = novelty(features[held], holders, steepness) / basis.spread
    (rows, tasks), fits = np.nonzero(~np.isnan(errors)), []
    smooth, own = (part.matrix().diagonal()[tasks] for part in variation[:2])
    for steepness, share in product(strange, np.logspace(-1, 2, 13)):
        growing = smooth * strange[steepness][rows]
        ratio = share * own.mean() / growing.mean()
        floor = np.mean(errors[rows, tasks] ** 2 / (own + ratio * growing))
        fits.append((np.log(floor * (own + ratio * growing)).sum(), floor, floor * ratio, steepness))
    return Variation(*variation[:2], *min(fits)[1:])


def _rehearse(basis: Basis, table: np.ndarray, units: np.ndarray, variation: Variation, grid: np.ndarray) -> np.ndarray:
    """The prior over hypotheses and kinds of start that best explains support tasks treated as targets."""
    sizes, found = (~np.isnan(table)).sum(axis=0), []
    chosen = np.flatnonzero(sizes >= min(2 * _REHEARSED_SHOTS, sizes.max()))
    for task in chosen[:: -(-len(chosen) // _REHEARSED_TASKS)] if len(sizes) > 1 else []:
        others = np.arange(len(sizes)) != task
        smooth, own = (Factors(part.loadings[others], part.unique[others]) for part in variation[:2])
        surfaces = Surfaces.fit(basis, table[:, others], variation._replace(smooth=smooth, own=own), rough=True)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(table[:, task])))[: 8 * _REHEARSED_SHOTS]
        for part in np.array_split(rows, max(len(rows) // _REHEARSED_SHOTS, 1)):
            shots = surfaces.evidence(basis.scaling.features(basis.molecules[part].compact()))
            found.append(Episode(shots, table[part, task] * units[task], units[others], grid).log_evidence())
    prior = uniform = np.full((len(grid), 3), 1 / (3 * len(grid)))
    for _ in range(5 if found else 0):  # a few steps of expectation-maximisation
        prior = (1 - SURPRISE) * softmax(found + np.log(prior), axis=(1, 2)).mean(axis=0) + SURPRISE * uniform
    # A support that says nothing about the target does not say how predictable it is, either.
    alone = grid[:, 2] == 0
    prior[alone, 2] = max(prior[alone, 2].sum(), SURPRISE / 2) / alone.sum()
    return prior
