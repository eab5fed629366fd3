import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg
from haogua.workflows.common.pipeline import as_reported, model_working

_random = np.random.default_rng(0)
X = pl.DataFrame(_random.normal(size=(60, 4)), list("abcd"))
Y = X["a"] + X["b"] + _random.normal(size=60)


class Chooser(SelectKBest):
    def __init__(self, k):
        super().__init__(f_regression, k=k)


class NotAnImputer(StandardScaler):
    pass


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
        ([KNNImputer()], False),
        ([Chooser(k=2)], False),
        ([NotAnImputer()], True),
        ([StandardScaler(), "passthrough"], True),
        ([VarianceThreshold()], True),
        ([hg.PCA(2)], True),
    ],
)
def test_a_pipeline_has_tests_only_if_its_steps_leave_them_valid(steps, valid):
    assert has_tests(as_reported(make_pipeline(*steps, hg.LinearRegression()).fit(X, Y))[-1]) == valid
    assert has_tests(as_reported(make_pipeline(*steps, hg.LogisticRegression(np.inf)).fit(X, Y > 0))[-1]) == valid


def test_a_report_and_a_saved_pipeline_show_no_tests_and_leave_the_model_alone(tmp_path):
    pipeline = make_pipeline(hg.Relief(), hg.LinearRegression())
    best = GridSearchCV(pipeline, {"relief__n_neighbors": [3]}, cv=2).fit(X, Y).best_estimator_
    hg.save(best, tmp_path / "model.haogua")
    for working in model_working(hg.load(tmp_path / "model.haogua")), hg.report(best, X, Y), hg.report(pipeline, X, Y):
        assert "tests" not in working
        assert "came from feature selection" in working.to_html()
    assert has_tests(best[-1])


@pytest.mark.parametrize(
    "last",
    [
        hg.AutoRegressor(candidates=[("line", hg.LinearRegression())]),
        hg.HurdleRegressor(hg.LogisticRegression(np.inf), hg.LinearRegression()),
        make_pipeline(hg.Scaler(), hg.LinearRegression()),
    ],
)
def test_a_model_inside_the_last_step_has_no_tests_either(last):
    y = Y.clip(lower_bound=0) if isinstance(last, hg.HurdleRegressor) else Y
    assert "tests" in model_working(make_pipeline(hg.Scaler(), last).fit(X, y))
    assert "tests" not in model_working(make_pipeline(hg.Relief(2), last).fit(X, y))


def test_a_pipeline_gives_the_same_file_on_any_number_of_threads(tmp_path):
    table, y, files = _random.normal(size=(6000, 12)), _random.normal(size=6000), set()
    for n_jobs in (1, 2, 2, 2):
        bagging = hg.BaggingRegressor(hg.LinearRegression(), n_estimators=8, n_jobs=n_jobs, random_state=0)
        hg.save(make_pipeline(hg.Imputer(), bagging).fit(table, y), tmp_path / "m.haogua")
        files.add((tmp_path / "m.haogua").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize(
    "step", [hg.LinearDiscriminantAnalysis(), hg.MetricLearner("sums"), LinearDiscriminantAnalysis()]
)
def test_no_tests_on_columns_that_were_made_with_the_target(step):
    model = as_reported(make_pipeline(step, StandardScaler(), hg.LogisticRegression(np.inf)).fit(X, Y > 0))[-1]
    assert not has_tests(model)
    assert "with the help of the target" in model.explain().to_text(width=500)


def test_no_tests_on_bins_that_were_cut_by_the_target():
    model = as_reported(make_pipeline(hg.Discretizer("entropy"), hg.LogisticRegression(np.inf)).fit(X, Y > 0))[-1]
    assert "with the help of the target" in model.explain().to_text(width=500)


def test_no_tests_on_resampled_rows():
    model = hg.ResampledClassifier(hg.LogisticRegression(np.inf), random_state=0).fit(X, Y > 1)
    assert "the rows were resampled" in model.explain().to_text(width=500)


def test_a_prior_for_a_column_that_selection_dropped_can_be_ignored():
    model = hg.BayesianLinearRegression({name: hg.Normal(0, 2) for name in X.columns})
    with pytest.raises(hg.InputError, match="ignore_absent=True"):
        make_pipeline(hg.Relief(2), model).fit(X, Y)
    model.set_params(ignore_absent=True)
    assert make_pipeline(hg.Relief(2), model).fit(X, Y)[-1].coef_names_ == ["a", "b"]
