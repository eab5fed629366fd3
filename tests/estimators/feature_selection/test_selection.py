import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import haogua as hg
from cases import mixed_table


def kept(selector):
    return list(selector.get_feature_names_out())


def naive_relief(X, y, is_category, k):
    """Every pair's differences, with the rows tied for the last places sharing them."""
    differences = np.empty((len(X), len(X), X.shape[1]))
    for feature, column in enumerate(X.T):
        known = column[~np.isnan(column)]
        choices = [known if np.isnan(cell) else np.array([cell]) for cell in column]
        for row, other in np.ndindex(len(X), len(X)):
            gaps = np.abs(choices[row][:, None] - choices[other])
            differences[row, other, feature] = (gaps > 0 if is_category[feature] else gaps / np.ptp(known)).mean()
    distances, shares = differences.sum(axis=2).round(9), np.zeros((len(X), len(X)))
    for row, group in ((row, group) for row in range(len(X)) for group in set(y)):
        others = np.flatnonzero((y == group) & (np.arange(len(X)) != row))
        own, count = distances[row, others], min(k, len(others))
        reach = np.sort(own)[count - 1]
        places = (own < reach) + (own == reach) * (count - (own < reach).sum()) / (own == reach).sum()
        factor = 1 if group == y[row] else np.mean(y == group) / np.mean(y != y[row])
        shares[row, others] = factor * places / count
    as_miss = y[:, None] != y
    misses, hits = shares * as_miss, shares * ~as_miss
    return np.einsum("ro,rof->f", misses / misses.sum() - hits / hits.sum(), differences)


@pytest.mark.parametrize("k", [1, 4, 15])
def test_relief_agrees_with_a_naive_version_on_mixed_incomplete_and_tied_rows(k):
    random = np.random.default_rng(0)
    X, y = random.integers(3, size=(30, 7)) * [1, 1, 2.5, 1, 1, 1, 1], random.integers(3, size=30)
    X[random.random(X.shape) < [0.2, 0, 0.2, 0, 0, 0, 0]] = np.nan
    selector = hg.Relief(n_neighbors=k, categorical=[0, 1]).fit(X, y)
    assert_allclose(selector.feature_importances_, naive_relief(X, y, np.arange(7) < 2, k), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["numbers", "categories", "incomplete"])
def test_relief_finds_an_xor_pair_among_twenty_noise_columns(form, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (600, 22))
    y = (X[:, 4] > 0) ^ (X[:, 17] > 0)
    if form == "incomplete":
        X[random.random(X.shape) < 0.1] = np.nan
    selector = hg.Relief().fit(np.where(X > 0, "是", "否") if form == "categories" else X, y)
    assert set(np.argsort(selector.feature_importances_)[-2:]) == {4, 17}
    assert {"x4", "x17"} <= set(kept(selector))
    assert len(kept(selector)) <= 3


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    "selector",
    [
        hg.Relief(),
        hg.LasVegasWrapper(patience=20),
        hg.StepwiseSelector(direction="backward"),
        hg.StepwiseSelector(criterion="information_gain"),
        hg.StepwiseSelector(criterion="bic", direction="both"),
        hg.EmbeddedSelector("lasso"),
        hg.EmbeddedSelector("forest"),
    ],
    ids=repr,
)
def test_every_selector_keeps_the_columns_that_matter(selector, classes):
    X, score = mixed_table(300)
    selector.set_params(random_state=0).fit(X, np.where(score > 2.5, "高", "低") if classes else score)
    assert {"工龄", "色泽"} <= set(kept(selector)) < set(X.columns)
    assert all(name in selector.explain().to_text("zh") for name in kept(selector))


def test_the_kept_columns_come_back_in_the_users_library_with_their_types():
    X, score = mixed_table(200)
    X = X.with_columns(pl.col("工龄").cast(pl.Int16), pl.col("色泽").cast(pl.Enum(["青绿", "乌黑", "浅白"])))
    selector, names = hg.Relief(2).fit(X, score), ["工龄", "色泽"]
    assert selector.transform(X.select(reversed(X.columns))).equals(X[names])
    assert selector.transform(X).schema == X[names].schema
    frame = X.to_pandas().set_axis(range(200, 0, -1))
    pd.testing.assert_frame_equal(selector.transform(frame), frame[names])
    arrow = pa.Table.from_pandas(frame, preserve_index=False)
    assert selector.transform(arrow).equals(arrow.select(names))


def correlated():
    random = np.random.default_rng(1)
    X = random.normal(size=(60, 6)) + random.normal(size=(60, 1))
    return X, X @ [1, 0, 0.5, 0, 0, -0.4] + random.normal(size=60)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise_agrees_with_scikit_learn(direction):
    shared = {"direction": direction, "n_features_to_select": 3, "cv": KFold(3)}
    peer = SequentialFeatureSelector(LinearRegression(), scoring="neg_mean_squared_error", **shared).fit(*correlated())
    assert kept(hg.StepwiseSelector(LinearRegression(), **shared).fit(*correlated())) == kept(peer)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_each_steps_criterion_is_that_of_statsmodels(criterion):
    (X, y), used = correlated(), []
    wins = hg.StepwiseSelector(criterion=criterion).fit(X, y).explain()["wins"]
    assert len(wins) > 1
    for name, score in wins["column", "score"].rows():
        used.append(int(name[1:]))
        assert score == pytest.approx(getattr(sm.OLS(y, sm.add_constant(X[:, used])).fit(), criterion))


def test_information_gains_are_the_textbooks_and_an_identifier_loses():
    loans = hg.datasets.load("loan")
    X = loans[:, :-1].cast(pl.String)
    working = hg.StepwiseSelector(criterion="information_gain", random_state=0).fit(X, loans[:, -1]).explain()
    assert_allclose(sorted(working["trials"].filter(step=1)["gain"]), [0.083, 0.324, 0.363, 0.420, 0.971], atol=1e-3)
    assert_allclose(working["wins"]["gain"], [0.420, 0.971], atol=1e-3)


def test_the_las_vegas_errors_are_cross_validated_on_fixed_folds():
    X, y = correlated()
    selector = hg.LasVegasWrapper(KNeighborsClassifier(3), patience=6, cv=KFold(3), random_state=0).fit(X, y > 0)
    trials = selector.explain()["trials"]
    for names, error in trials["columns", "score"].rows():
        columns = X[:, [int(name[1:]) for name in names]]
        assert error == pytest.approx(1 - cross_val_score(KNeighborsClassifier(3), columns, y > 0, cv=KFold(3)).mean())
    assert kept(selector) == trials.sort(pl.col("score").round(9), "size", "step")["columns"][0].to_list()


def test_selecting_inside_the_folds_leaves_noise_at_chance():
    random, scores = np.random.default_rng(0), []
    for _ in range(4):
        X, y = random.normal(size=(100, 200)), np.arange(100) < 10
        pipeline = make_pipeline(hg.Relief(10), hg.LogisticRegression())
        scores.append(cross_val_score(pipeline, X, y, scoring="roc_auc").mean())
    assert np.mean(scores) == pytest.approx(0.5, abs=0.15)


def test_a_count_or_a_threshold_replaces_the_default_rule():
    X, y = correlated()
    assert len(kept(hg.EmbeddedSelector(n_features_to_select=5, random_state=0).fit(X, y))) == 5
    assert len(kept(hg.Relief(0.5).fit(X, y))) == 3
    nothing_passes = hg.Relief(threshold=9).fit(X, y)
    assert kept(nothing_passes) == [f"x{nothing_passes.feature_importances_.argmax()}"]
    assert "No column passed" in str(nothing_passes.explain())


def test_a_criterion_that_the_model_lacks_is_refused():
    X, y = correlated()
    with pytest.raises(hg.InputError, match=r"AIC needs.*C=inf"):
        hg.StepwiseSelector(hg.LogisticRegression(), criterion="aic").fit(X, y > 0)


def test_relief_sees_a_category_on_which_all_near_rows_agree():
    penguins = hg.datasets.load("penguins").drop_nulls("body_mass_g")
    assert {"species", "sex"} <= set(kept(hg.Relief().fit(penguins.drop("body_mass_g"), penguins["body_mass_g"])))


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.7, 0.2, 0.1]])
def test_relief_keeps_no_noise_for_classes_of_unequal_size(shares):
    random = np.random.default_rng(0)
    y = random.choice(len(shares), 600, p=shares)
    X = np.c_[y + random.normal(0, 0.7, 600), random.integers(3, size=(600, 6)), random.normal(size=(600, 6))]
    assert hg.Relief(categorical=list(range(1, 7))).fit(X, y).get_support(indices=True).tolist() == [0]
