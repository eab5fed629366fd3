import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg

_random = np.random.default_rng(0)
X = pl.DataFrame(_random.normal(size=(60, 4)), list("abcd"))
Y = X["a"] + X["b"] + _random.normal(size=60)


def has_tests(model):
    assert ("tests" in model.explain()) == np.isfinite(model.p_values_).any()
    return "tests" in model.explain()


@pytest.mark.parametrize(
    ("steps", "valid"),
    [
        ([hg.Relief(2)], False),
        ([hg.Relief(2), StandardScaler()], False),
        ([SelectKBest(f_regression, k=2)], False),
        ([make_column_transformer((make_pipeline(SelectKBest(f_regression, k=1)), ["a", "c"]))], False),
        ([SimpleImputer()], False),
        ([hg.Imputer()], False),
        ([StandardScaler(), "passthrough"], True),
        ([VarianceThreshold()], True),
        ([hg.PCA(2)], True),
    ],
)
def test_a_pipeline_has_tests_only_if_its_steps_leave_them_valid(steps, valid):
    assert has_tests(make_pipeline(*steps, hg.LinearRegression()).fit(X, Y)[-1]) == valid
    assert has_tests(make_pipeline(*steps, hg.LogisticRegression(np.inf)).fit(X, Y > 0)[-1]) == valid


def test_no_tests_inside_a_search_a_selector_or_a_saved_pipeline(tmp_path):
    pipeline = make_pipeline(hg.Relief(), hg.LinearRegression())
    best = GridSearchCV(pipeline, {"relief__n_neighbors": [3]}, cv=2).fit(X, Y).best_estimator_
    hg.save(best, tmp_path / "model.haogua")
    assert "feature selection" in hg.load(tmp_path / "model.haogua")[-1].explain().to_text(width=500)
    assert not has_tests(RFE(hg.LinearRegression()).fit(X.to_numpy(), Y).estimator_)


@pytest.mark.parametrize("table", [X, X.to_pandas(), X.to_numpy()], ids=["polars", "pandas", "numpy"])
def test_a_selectors_output_is_known_and_its_input_is_not_affected(table):
    selected = hg.Relief(4).fit_transform(table, Y)
    assert not has_tests(hg.LinearRegression().fit(selected, Y))
    assert has_tests(hg.LinearRegression().fit(table, Y))


@pytest.mark.parametrize(
    "step", [hg.LinearDiscriminantAnalysis(), hg.MetricLearner("sums"), LinearDiscriminantAnalysis()]
)
def test_no_tests_on_columns_that_were_made_with_the_target(step):
    model = make_pipeline(step, StandardScaler(), hg.LogisticRegression(np.inf)).fit(X, Y > 0)[-1]
    assert not has_tests(model)
    assert "with the help of the target" in model.explain().to_text(width=500)


def test_no_tests_on_bins_that_were_cut_by_the_target():
    model = make_pipeline(hg.Discretizer("entropy"), hg.LogisticRegression(np.inf)).fit(X, Y > 0)[-1]
    assert "with the help of the target" in model.explain().to_text(width=500)


def test_no_tests_on_resampled_rows():
    model = hg.ResampledClassifier(hg.LogisticRegression(np.inf), random_state=0).fit(X, Y > 1)
    assert "the rows were resampled" in model.explain().to_text(width=500)


def test_a_prior_for_a_column_that_selection_dropped_is_no_error():
    model = hg.BayesianLinearRegression({name: hg.Normal(0, 2) for name in X.columns})
    assert make_pipeline(hg.Relief(2), model).fit(X, Y)[-1].coef_names_ == ["a", "b"]
