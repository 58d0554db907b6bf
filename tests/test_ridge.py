import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

from lamelkit import ridge
from lamelkit.ridge import ALPHAS, assign_folds, ridge_cv


def problem(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.poisson(rng.random(columns) ** 3 * 3, (rows, columns)).astype(float)
    return X, X @ rng.normal(size=(columns, 2)) + rng.normal(size=(rows, 2)) * [0.3, 4]


@pytest.mark.parametrize("shape", [(23, 60), (60, 12), (20, 21), (12, 1)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_paper_rule_equals_grid_search(shape, layout):
    X, Y = problem(*shape)
    fit = ridge_cv(layout(X), Y, assign_folds(np.arange(len(X)), paper=True), paper=True)
    for output, y in enumerate(Y.T):
        search = GridSearchCV(Ridge(fit_intercept=False, solver="svd"), {"alpha": ALPHAS}).fit(X, y)
        scores = search.cv_results_["mean_test_score"]
        np.testing.assert_allclose(1 - fit.loss[:, output], scores, rtol=1e-5, atol=1e-7)
        assert fit.alpha[output] == search.best_params_["alpha"]
        np.testing.assert_allclose(fit.coef[:, output], search.best_estimator_.coef_, atol=1e-6)


@pytest.mark.parametrize("shape", [(7, 30), (40, 9), (2, 5)])
def test_default_rule_is_pooled_squared_error(shape):
    X, Y = problem(*shape)
    fit = ridge_cv(X, Y, assign_folds(np.arange(len(X)), paper=True))
    for alpha, loss in zip(ALPHAS, fit.loss, strict=True):
        model, folds = Ridge(alpha, fit_intercept=False, solver="svd"), KFold(min(5, len(X)))
        expected = ((cross_val_predict(model, X, Y, cv=folds) - Y) ** 2).mean(axis=0)
        np.testing.assert_allclose(loss, expected, rtol=1e-5)
    assert list(fit.alpha) == list(ALPHAS[fit.loss.argmin(axis=0)])


def test_paper_rule_takes_the_first_alpha_below_ten_rows():
    X, Y = problem(9, 20)
    assert list(ridge_cv(X, Y, assign_folds(np.arange(9), True), paper=True).alpha) == [1e-6, 1e-6]


def test_the_gram_matrix_is_the_smaller_one_and_has_a_limit(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_GRAM_SIZE", 10)
    assert ridge_cv(*problem(50, 10), np.arange(50) % 5).coef.shape == (10, 2)
    with pytest.raises(ValueError, match="both past"):
        ridge_cv(*problem(50, 11), np.arange(50) % 5)


def test_default_folds_follow_the_molecule(chains):
    names = np.array(chains[:20] * 2)
    order = np.random.default_rng(0).permutation(40)
    folds = assign_folds(names)
    assert list(folds[:20]) == list(folds[20:])
    assert list(assign_folds(names[order])) == list(folds[order])
    assert list(np.bincount(folds)) == [8] * 5
