import numpy as np
import pytest

import haogua as hg
from haogua.algorithms.data.design import learn_design
from haogua.algorithms.linear import gram
from haogua.algorithms.linear.terms import plain_design


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(110_000, 20))
    y = X @ np.linspace(-1, 1, 20) + random.logistic(size=len(X)) > 0.5
    return X * np.logspace(-3, 3, 20) + 50, y, random.uniform(1, 3, len(X))


@pytest.mark.parametrize(
    "model",
    [hg.LinearRegression(), hg.LogisticRegression(), hg.LogisticRegression(np.inf), hg.LogisticRegression(scale=True)],
    ids=repr,
)
def test_kernels_give_the_plain_fit_and_the_same_bits_on_any_threads(table, model, monkeypatch):
    def figures(n_jobs):
        model.set_params(n_jobs=n_jobs).fit(*table)
        return np.hstack([model.intercept_, model.coef_.ravel(), model.standard_errors_.ravel(), model.aic_])

    assert gram.is_worth_a_kernel(table[0])
    compiled = figures(1)
    np.testing.assert_array_equal(figures(3), compiled)
    monkeypatch.setattr(gram, "_CELLS_WORTH_A_KERNEL", np.inf)
    np.testing.assert_allclose(compiled, figures(1), rtol=1e-8)


def test_separation_is_found_in_a_large_table(table):
    X, y, _ = table
    rare = y & (np.arange(len(y)) % 1000 == 1)
    with pytest.warns(hg.HaoguaWarning, match="x20"):
        model = hg.LogisticRegression(np.inf).fit(np.column_stack([X, rare]), y)
    without = hg.LogisticRegression(np.inf).fit(X[~rare], y[~rare])
    np.testing.assert_allclose(model.standard_errors_[0], [*without.standard_errors_[0], np.nan], rtol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32])
def test_the_plain_design_is_the_general_one(table, layout):
    values, weights = layout(table[0]), table[2]
    design, matrix = plain_design(values, weights, 2)
    general = learn_design(values, np.zeros(20, np.int64), weights, scale=False)
    for name, figures in vars(general).items():
        np.testing.assert_allclose(getattr(design, name), figures, rtol=1e-12)
    np.testing.assert_array_equal(matrix, values)
    values = values.copy(order="K")
    values[-1, 3] = np.nan
    assert plain_design(values, weights, 2) is None
