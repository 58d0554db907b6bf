import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import lamelkit as lk
from lamelkit.ridge import ALPHAS


@pytest.fixture(scope="module")
def support(table):
    return lk.fit_support(table.select("abcde"))


def test_the_three_steps_equal_scikit_learn(table):
    def fit(X, y):
        search = GridSearchCV(Ridge(fit_intercept=False, solver="svd"), {"alpha": ALPHAS})
        return search.fit(X, y).best_estimator_.coef_

    table = lk.TaskTable(lk.fingerprint(table.molecules, 2), table.tasks)
    models = np.array([fit(X.counts.toarray(), y) for X, y in map(table.task, "abc")])
    shots, y = (part[:15] for part in table.task("f"))
    X, mean = shots.counts.toarray(), models.mean(axis=0)
    weights = fit(X @ (models - mean).T, y - X @ mean)
    parallel = weights @ (models - mean)
    perpendicular = fit(X, y - X @ (mean + parallel))

    model = lk.LAMeL(lk.fit_support(table.select("abc"), paper=True)).fit(shots, y)
    np.testing.assert_allclose(model.task_weights_, weights, atol=1e-5)
    np.testing.assert_allclose(model.beta_mean_, mean, atol=1e-5)
    np.testing.assert_allclose(model.beta_parallel_, parallel, atol=1e-5)
    np.testing.assert_allclose(model.beta_perpendicular_, perpendicular, atol=1e-5)
    expected = table.molecules.counts @ (mean + parallel + perpendicular)
    np.testing.assert_allclose(model.predict(table.molecules.smiles), expected, atol=1e-5)


def run_episode(table, target, shots):
    split, test = lk.make_split(table, target, seed=1)
    models = lk.LAMeL(lk.fit_support(split.support, paper=True)), lk.GraphletRidge(paper=True)
    fitted = [model.fit(*split.shots(shots)) for model in models]
    errors = [model.predict(table.molecules[test.rows]) - test.values for model in fitted]
    return *fitted, np.abs(errors).mean(axis=1).round(2).tolist()


def test_the_authors_toluene_episode(bigsoldb):
    lamel, ridge, errors = run_episode(lk.TaskTable.from_frame(bigsoldb), "toluene", 20)
    alphas = lamel.alpha_parallel_, lamel.alpha_perpendicular_, ridge.alpha_
    assert alphas == pytest.approx((0.190546, 1e6, 109_647.8), rel=1e-5)
    assert errors == [0.88, 1.54]


def test_the_authors_acetone_example():
    table = lk.TaskTable.from_frame(lk.load_boobier(merge=False), merge=False)
    assert run_episode(table, "acetone", 50)[2] == [0.71, 0.81]


def test_graphlets_that_only_the_shots_have_are_learned(support):
    plain, silanes = (["C" * n + end for n in range(2, 12)] for end in ("", "[SiH3]"))
    start = lk.LAMeL(support, parallel=False, perpendicular=False).fit(["C"], [0])
    model = lk.LAMeL(support, parallel=False)
    model.fit(plain + silanes, start.predict(plain + silanes) + np.repeat([0, 5], 10))
    new = ["C" * 13 + "[SiH3]"]
    assert model.predict(new) - start.predict(new) == pytest.approx(5, abs=0.01)


def test_cross_validation_reuses_the_support(support, synthetic):
    shots = synthetic.f.dropna()[:40]
    assert clone(lk.LAMeL(support)).support is support
    assert cross_val_score(lk.LAMeL(support), shots.index, shots).mean() > 0.5
    by_smiles = cross_val_score(lk.LAMeL(support), shots.index, shots)
    assert cross_val_score(lk.LAMeL(support), lk.fingerprint(shots.index), shots) == pytest.approx(by_smiles)
    with pytest.raises(ValueError, match="read-only"):
        support.coef[0, 0] = 1


@pytest.mark.parametrize("seed", range(3))
def test_row_order_does_not_matter_by_default(synthetic, support, seed):
    shots, rest = synthetic.f.dropna()[:12], synthetic.index[-20:]
    mixed = shots.sample(frac=1, random_state=seed)
    other = lk.fit_support(synthetic.drop(columns="f").sample(frac=1, random_state=seed), 3)
    for first, second in [(lk.LAMeL(support), lk.LAMeL(other)), (lk.GraphletRidge(),) * 2]:
        expected = first.fit(shots.index, shots).predict(rest)
        np.testing.assert_array_equal(second.fit(mixed.index, mixed).predict(rest), expected)


@pytest.mark.parametrize("number", [1, 2, 4, 5])
def test_very_few_shots_give_finite_predictions(support, table, number):
    X, y = table.task("f")
    assert np.isfinite(lk.LAMeL(support).fit(X[:number], y[:number]).predict(X)).all()


@pytest.mark.parametrize(("y", "cause"), [([1, np.nan], r"rows \[1\]"), ([1], "one value a mol")])
def test_bad_values_are_refused(support, y, cause):
    with pytest.raises(ValueError, match=cause):
        lk.LAMeL(support).fit(["C", "CC"], y)


def test_tasks_too_small_for_five_folds_are_left_out(synthetic):
    tiny = synthetic[["a"]].assign(tiny=synthetic.b.dropna()[:4])
    assert lk.fit_support(tiny, 2).tasks == ("a",)
    with pytest.raises(ValueError, match="5 or more values"):
        lk.fit_support(tiny[["tiny"]])


def test_repeats_in_a_table_are_averaged():
    frame = pd.DataFrame({"a": [1.0, 3.0, 7.0]}, ["CCO", "OCC", "C"])
    assert lk.TaskTable.from_frame(frame).to_frame().a.to_dict() == {"C": 7, "CCO": 2}


def test_measured_elsewhere_by_hand():
    support = pd.DataFrame({"a": [1, 3, np.nan], "b": [10, np.nan, 14]}, ["C", "CC", "OCC"])
    model = lk.MeasuredElsewhere(support).fit(["C"], [5])
    assert list(model.predict(["CC", "CCO", "N"])) == [7.5, 8.5, 6.5]
