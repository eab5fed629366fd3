"""A parameter that is given has its effect, or a warning says why not."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import haogua as hg
from haogua.algorithms.tree.model.flat import LEAF

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(1500, 5)), RANDOM.normal(size=1500)
CLASSES = X[:, 0] + NOISE > 1


@pytest.mark.parametrize("given", [{"n_iter_no_change": 10}, {"validation_fraction": 0.2}, {"tol": 1e-4}])
def test_a_setting_of_early_stopping_turns_it_on(given):
    assert hg.GradientBoostingRegressor(2000, random_state=0, **given).fit(X, NOISE).n_estimators_ < 200
    assert hg.GradientBoostingRegressor(300, early_stopping=False, **given).fit(X, NOISE).n_estimators_ == 300


def test_boosted_trees_grow_to_a_limit_that_is_given():
    def count_leaves(y, **given):
        tree = hg.GradientBoostingRegressor(1, **given).fit(X, y).learned_.state.trees[0]
        return (tree.nodes["kind"] == LEAF).sum()

    assert count_leaves(X[:, 0].argsort().argsort(), max_depth=5, l2_regularization=0) == 2**5
    assert count_leaves(NOISE, max_depth=16) > 2 * count_leaves(NOISE, max_depth=7)
    assert count_leaves(X[:, 0], max_leaf_nodes=250, l2_regularization=0) == 250


def test_beta_is_not_overruled_by_the_default_metric():
    found = [
        hg.AutoClassifier(beta=beta, candidates=["logistic"], random_state=0).fit(X, CLASSES).predict(X).sum()
        for beta in (0.3, None, 5)
    ]
    assert found[0] < found[1] < found[2] / 2


def test_starting_centres_and_names_of_bins_give_their_number():
    assert hg.KMeans("auto", init=X[:13]).fit(X).n_clusters_ == 13
    assert set(hg.Discretizer(names=["low", "high"]).fit_transform({"x": NOISE})["x"]) == {"low", "high"}


def test_a_loose_tolerance_stops_a_linear_svm_sooner():
    tight, loose = (hg.SVC(kernel="linear", tol=tol).fit(X, CLASSES) for tol in (1e-3, 0.1))
    assert loose.n_iter_[0] < tight.n_iter_[0]
    np.testing.assert_allclose(loose.coef_, tight.coef_, atol=0.01)


@pytest.mark.parametrize(
    ("model", "cure"),
    [
        (hg.GradientBoostingRegressor(5, quantile=0.9), {"loss": "quantile"}),
        (hg.GradientBoostingRegressor(5, alpha=0.5), {"loss": "huber"}),
        (hg.DecisionTreeRegressor(n_folds=3), {"pruning": "cost_complexity"}),
        (hg.DecisionTreeRegressor(validation_fraction=0.5), {"pruning": "reduced_error"}),
        (hg.Ridge(cv=3), {"alpha": "cv"}),
        (hg.SVR(degree=2), {"kernel": "poly"}),
        (hg.MLPRegressor(validation_fraction=0.3, tol=1), {"early_stopping": True}),
        (hg.MLPRegressor(momentum=0.5, tol=1), {"solver": "sgd"}),
        (hg.MDS(n_init=2), {"init": "random"}),
        (hg.Scaler(feature_range=(-1, 1)), {"method": "minmax"}),
        (hg.OutlierSmoother(n_bins=3), {"action": "bin_means"}),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("error::haogua.HaoguaWarning")
def test_a_parameter_without_effect_is_named_with_its_cure(model, cure):
    with pytest.warns(hg.HaoguaWarning, match=f"has no effect while {next(iter(cure))} is left"):
        model.fit(X[:100], NOISE[:100])
    model.set_params(**cure).fit(X[:100], NOISE[:100])


@pytest.mark.filterwarnings("ignore::haogua.HaoguaWarning")
def test_a_search_may_give_a_parameter_to_fits_that_have_no_use_for_it():
    model, grid = hg.GradientBoostingRegressor(5, alpha=0.8), {"loss": ["squared_error", "huber"]}
    assert np.isfinite(GridSearchCV(model, grid, cv=2).fit(X, NOISE).cv_results_["mean_test_score"]).all()


def test_a_network_that_runs_out_of_epochs_says_so():
    with pytest.warns(hg.HaoguaWarning, match="Raise max_iter"):
        hg.MLPRegressor(max_iter=3).fit(X, X[:, 0])
