import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import lamelkit as lk
from lamelkit import joint, joint_support, kernel, posterior
from lamelkit.covariance import Conditioned, estimate, factorise
from lamelkit.posterior import Episode, hypotheses, scale_prior


@pytest.fixture(scope="module")
def frame(synthetic):
    return synthetic.drop(columns="e")


@pytest.fixture(scope="module")
def support(frame):
    return lk.fit_joint_support(frame, 4)


@pytest.fixture(scope="module")
def target(synthetic):
    return synthetic.e.dropna()


def error(support, target, shots=10, estimator=lk.BayesianLAMeL):
    """Mean absolute error over five disjoint draws of shots."""
    test, draws = target[100:], [target[start : start + shots] for start in range(0, 100, 20)]
    return np.mean([np.abs(estimator(support).fit(d.index, d).predict(test.index) - test) for d in draws])


def test_the_joint_fit_equals_a_dense_gaussian_process(frame):
    small = frame[:60].dropna(how="all")
    fitted = lk.fit_joint_support(small, 3)
    surfaces, settings = fitted.surfaces, fitted.settings
    features = surfaces.scaling.features(lk.fingerprint(frame.index[:90], 3))
    rows = pd.Index(features.smiles).get_indexer(surfaces.smiles)
    centred = features.counts.toarray() - features.counts[rows].toarray().mean(axis=0)
    between = np.kron(centred @ centred.T / surfaces.spread + 100, settings.variation.smooth.matrix())
    between += np.kron(np.eye(90), settings.variation.own.matrix())
    values = ((small.reindex(frame.index[:90]) - settings.means) / settings.scales).to_numpy().ravel()
    seen = ~np.isnan(values)
    expected = between[:, seen] @ np.linalg.solve(between[seen][:, seen], values[seen])
    np.testing.assert_allclose(surfaces.values(features).ravel(), expected, atol=2e-3)


def test_the_posterior_equals_a_brute_force_mixture(monkeypatch):
    monkeypatch.setattr(posterior, "TRUSTED_SHOTS", 1e12)  # leaves the width uncorrected
    rng = np.random.default_rng(0)
    values, features, doubt = rng.normal(size=(7, 3)), rng.normal(size=(7, 9)), rng.random((7, 2)) / 10
    gram, y, grid = features @ features.T / 9, values[:6, 0] + rng.normal(size=6) / 3, hypotheses(0.1)[::7]
    episode = Episode((values[:6], gram[:6, :6], doubt[:6]), y, np.ones(3), grid)
    found = episode.posterior(np.ones((len(grid), 3)))

    scales, prior = scale_prior(y, np.ones(3))
    parts = []
    for noise, perpendicular, deviation in grid:
        shared = values @ (deviation * (np.eye(3) - 1 / 3) / 3 + (deviation > 0) * (0.1 / 3) ** 2) @ values.T
        shape = shared + perpendicular * gram + np.diag(noise + np.append(doubt[:6] @ [deviation > 0, deviation], 0))
        for start, row, share in zip(
            episode.starts, prior, np.append((deviation > 0) / np.array([1, 3, 3, 3]), 1), strict=True
        ):
            for scale, probability in zip(scales, row * share, strict=True):
                mean, covariance = scale * values @ start, scale**2 * shape + 1e6  # a nearly flat offset
                gain = np.linalg.solve(covariance[:6, :6], covariance[:6, 6])
                weight = probability * stats.multivariate_normal.pdf(y, mean[:6], covariance[:6, :6])
                parts.append((weight, mean[6] + gain @ (y - mean[:6]), covariance[6, 6] - gain @ covariance[:6, 6]))
    weights, means, variances = np.transpose(parts)
    mean = np.average(means, weights=weights)
    design = np.concatenate([[1], values[6], gram[6, :6]])
    variance = design @ found.covariance @ design + found.perpendicular * gram[6, 6] + found.noise
    assert design @ found.mean == pytest.approx(mean, rel=1e-3)
    assert variance == pytest.approx(np.average(variances + (means - mean) ** 2, weights=weights), rel=1e-2)


def test_many_shots_correct_a_wrong_width(monkeypatch):
    """One hypothesis of pure noise, pinned to a scale of 1, meets values with a scale of 3."""
    monkeypatch.setattr(posterior, "scale_prior", lambda *_: (np.ones(1), np.ones((3, 1))))
    y = 3 * np.random.default_rng(0).normal(size=200)
    episode = Episode((np.zeros((200, 1)), np.zeros((200, 200)), np.zeros((200, 2))), y, np.ones(1), np.eye(1, 3))
    assert episode.posterior(np.ones((1, 3))).noise == pytest.approx(y.var(), rel=0.05)


def test_the_task_covariance_is_recovered_through_gaps():
    rng = np.random.default_rng(0)
    truth = np.array([[1, 0.9, -0.5], [0.9, 1, -0.3], [-0.5, -0.3, 1]])
    values = rng.multivariate_normal([0.3, 0, 0], truth, 3000)
    values[values[:, 1] > 0.5, 0] = np.nan  # gaps that depend on another task bias the plain mean
    means, factors = estimate(values)
    np.testing.assert_allclose(factors.matrix(), truth, atol=0.07)
    np.testing.assert_allclose(means, [0.3, 0, 0], atol=0.05)
    left = Conditioned(factorise(truth), np.array([[False, True, False]])).doubt(np.eye(3))
    np.testing.assert_allclose(left, [[1 - 0.81, 0, 1 - 0.09]], atol=1e-6)


def test_it_beats_lamel_and_its_intervals_hold(support, frame, target):
    assert error(support, target) < 0.8 * error(lk.fit_support(frame, 4), target, estimator=lk.LAMeL)
    lower, upper = lk.BayesianLAMeL(support).fit(target.index[:30], target[:30]).predict_interval(target.index[30:])
    assert 0.82 < target[30:].between(lower, upper).mean() < 0.98


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (1e-6, 3e-4), (-2.5, 40)])
@pytest.mark.parametrize("shots", [1, 12])
def test_a_change_of_all_units_carries_through(support, frame, target, factor, shift, shots):
    X, y, rest = target.index[:shots], target[:shots], target.index[50:]
    mean, std = lk.BayesianLAMeL(support).fit(X, y).predict(rest, return_std=True)
    other = lk.BayesianLAMeL(lk.fit_joint_support(frame * factor + shift, 4)).fit(X, y * factor + shift)
    new_mean, new_std = other.predict(rest, return_std=True)
    np.testing.assert_allclose([(new_mean - shift) / factor, new_std / abs(factor)], [mean, std], atol=1e-7)


def test_row_and_task_order_do_not_matter(support, frame, target):
    shots, mixed = target[:12], target[:12].sample(frac=1, random_state=0)
    other = lk.fit_joint_support(frame.sample(frac=1, random_state=0).iloc[:, ::-1], 4)
    expected = lk.BayesianLAMeL(support).fit(shots.index, shots).predict(target.index, True)
    np.testing.assert_array_equal(lk.BayesianLAMeL(other).fit(mixed.index, mixed).predict(target.index, True), expected)


def test_a_tasks_scale_gives_it_no_weight(frame, target):
    even = frame.assign(x=np.random.default_rng(0).normal(size=len(frame)))
    uneven = even.assign(a=even.a * 1e-4, x=even.x * 1e6)
    errors = [error(lk.fit_joint_support(table, 4), target) for table in (even, uneven)]
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


def test_a_misleading_support_is_no_worse_than_the_plain_methods(support, frame, target):
    mean = np.mean([np.abs(target[100:] - target[start : start + 10].mean()) for start in range(0, 100, 20)])
    plain = min(mean, error(5, target, estimator=lk.GraphletRidge))
    shuffled = frame.apply(np.random.default_rng(0).permutation)
    assert error(lk.fit_joint_support(shuffled, 4), target) < 1.05 * plain
    assert error(support, -target) < plain
    assert error(support, 1000 * target) < 1000 * plain


@pytest.mark.parametrize("pattern", ["one task", "copies", "disjoint", "five values", "many", "one fingerprint"])
def test_odd_supports_give_finite_results(frame, target, pattern):
    rng, a = np.random.default_rng(0), frame.a.dropna()[:80]
    odd = {
        "one task": lambda: a.to_frame(),
        "copies": lambda: pd.DataFrame({"a": a, "same": a, "negative": -a, "constant": 1.0}),
        "disjoint": lambda: pd.DataFrame({"a": a[:40], "b": a[40:]}),
        "five values": lambda: a[:5].to_frame(),
        "many": lambda: pd.DataFrame({n: (a + rng.normal(size=80) / 5).sample(9, random_state=n) for n in range(120)}),
        "one fingerprint": lambda: pd.DataFrame({"a": np.arange(5.0)}, [f"[{n}CH4]" for n in range(11, 16)]),
    }[pattern]()
    support = lk.fit_joint_support(odd, 3)
    for y in (target[:1], target[:2], target[:30], target[:6] * 0):
        mean, std = lk.BayesianLAMeL(support).fit(y.index, y).predict(target.index, return_std=True)
        assert np.abs(mean).max() < 100
        assert 0 < std.min() <= std.max() < 1e4


def test_landmarks_stand_in_for_a_large_support(support, frame, target, monkeypatch):
    for module in (kernel, joint, joint_support):
        monkeypatch.setattr(module, "MAX_LANDMARKS", 120)
    projected = lk.fit_joint_support(frame, 4)
    assert len(projected.surfaces.landmarks) == 120
    assert error(projected, target) < 1.1 * error(support, target)


def test_intervals_widen_with_novelty(support, frame, target):
    model = lk.BayesianLAMeL(support).fit(target.index[:15], target[:15])
    known = frame.count(axis=1).idxmax()
    _, std = model.predict([known, "CCCCCCC(O)CCCN", "Cl[Si](Cl)(Br)[Si](F)(F)F"], return_std=True)
    assert std[0] < std[1] < std[2]


def test_an_explanation_sums_to_the_prediction(support, target):
    model = lk.BayesianLAMeL(support).fit([*target.index[:9], "C[SiH3]"], target[:10])
    molecules = [target.index[50], "CC[SiH3]", "CC(=O)[O-].[Na+]"]
    explained = [model.explain(smiles) for smiles in molecules]
    assert [found.prediction for found in explained] == pytest.approx(model.predict(molecules), abs=1e-9)
    assert [found.measured != 0 for found in explained] == [True, False, False]
    assert len({found.intercept for found in explained}) == 1


def test_it_names_the_task_that_it_leans_on(support, frame):
    shots = frame.a.dropna()[:40]
    assert lk.BayesianLAMeL(support).fit(shots.index, shots).task_weights_.idxmax() == "a"


def test_cross_validation_reuses_the_support(support, target):
    assert clone(lk.BayesianLAMeL(support)).support is support
    assert cross_val_score(lk.BayesianLAMeL(support), target.index[:50], target[:50]).mean() > 0.8


def test_limits_are_refused(frame, monkeypatch):
    monkeypatch.setattr(joint_support, "MAX_MOLECULES", 100)
    with pytest.raises(ValueError, match="at most 100 molecules"):
        lk.fit_joint_support(frame, 2)
