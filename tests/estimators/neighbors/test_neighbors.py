import numpy as np
import polars as pl
import pytest
from sklearn import neighbors

import haogua as hg
from cases import mixed_table, target_for

RANDOM = np.random.default_rng(0)
X, QUERIES = np.split(RANDOM.normal(size=(240, 4)) * [1, 2, 3, 4], [200])
NUMBERS = X[:, 0] + RANDOM.normal(size=200)
CLASSES = np.digitize(NUMBERS, [-1, 1])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "mahalanobis"])
def test_predictions_equal_scikit_learns(metric, weights):
    options = {"metric": metric, "weights": weights, "p": 3}
    theirs = {**options, "metric_params": {"VI": np.linalg.inv(np.cov(X.T))} if metric == "mahalanobis" else None}
    peer = neighbors.KNeighborsClassifier(algorithm="brute", **theirs).fit(X, CLASSES)
    numbers = neighbors.KNeighborsRegressor(algorithm="brute", **theirs).fit(X, NUMBERS).predict(QUERIES)
    for algorithm in "kd_tree", "brute":
        model = hg.KNeighborsClassifier(algorithm=algorithm, **options).fit(X, CLASSES)
        np.testing.assert_allclose(model.predict_proba(QUERIES), peer.predict_proba(QUERIES), atol=1e-9)
        np.testing.assert_array_equal(model.predict(QUERIES), peer.predict(QUERIES))
        np.testing.assert_allclose(model.kneighbors(QUERIES), peer.kneighbors(QUERIES), atol=1e-9)
        np.testing.assert_allclose(model.kneighbors(), peer.kneighbors(), atol=1e-9)
        regressor = hg.KNeighborsRegressor(algorithm=algorithm, **options).fit(X, NUMBERS)
        np.testing.assert_allclose(regressor.predict(QUERIES), numbers)


def test_identical_rows_share_the_vote_in_any_order():
    y = np.array(["no"] * 5 + ["yes"] * 15)
    for labels in y, RANDOM.permutation(y):
        model = hg.KNeighborsClassifier(5).fit(np.ones((20, 2)), labels)
        assert model.predict([[1, 1]]).tolist() == ["yes"]
        assert model.predict_proba([[1, 1]]).tolist() == [[0.25, 0.75]]


def test_different_rows_at_the_last_distance_share_what_is_left():
    ring = np.r_[np.eye(30), -np.eye(30)]
    model = hg.KNeighborsRegressor(3, scale=True).fit(np.r_[np.zeros((1, 30)), ring], [90, *range(60)])
    assert model.predict(np.zeros((1, 30))) == pytest.approx((90 + 2 * 29.5) / 3)
    assert model.explain_prediction(np.zeros(30))["neighbors"]["share"].to_list() == pytest.approx(
        [1 / 3] + [1 / 90] * 60
    )


def test_a_k_beyond_the_table_takes_every_row():
    assert hg.KNeighborsRegressor(50).fit([[0], [1], [5]], [1, 2, 6]).predict([[0]]) == pytest.approx(3)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("kind", [hg.KNeighborsClassifier, hg.KNeighborsRegressor])
def test_errors_by_k_equal_refitting_without_each_row(kind, weights):
    rows, y = X[:30, :2].round(), CLASSES[:30]
    model = kind("cv", weights=weights).fit(rows, y)
    curve = model.explain()["error_by_k"]
    for k, error in curve[[0, 3, 14]].rows():
        alone = [
            kind(k, weights=weights).fit(np.delete(rows, row, 0), np.delete(y, row)).predict(rows[[row]])[0]
            for row in range(30)
        ]
        assert error == pytest.approx(np.mean(alone != y if kind is hg.KNeighborsClassifier else (alone - y) ** 2))
    assert curve.filter(k=model.n_neighbors_)["error"].item() == pytest.approx(curve["error"].min())


def test_rows_entered_three_times_do_not_make_one_neighbour_look_perfect():
    model = hg.KNeighborsClassifier("cv").fit(np.tile(X, (3, 1)), np.tile(np.arange(200) % 2, 3))
    assert model.explain()["error_by_k"]["error"].min() > 0.35


def test_the_working_numbers_rows_as_the_table_does():
    model = hg.KNeighborsClassifier(2, weights="distance")
    model.fit({"x": [0, 1, 3, 9]}, ["甲", "乙", "甲", "乙"], sample_weight=[0, 1, 1, 1])
    working = model.explain_prediction({"x": 0})
    assert working["neighbors"].rows() == [(2, 1, "乙", pytest.approx(0.75)), (3, 3, "甲", pytest.approx(0.25))]
    assert working["cells"].rows() == [("x", "0", "1", "3")]
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[1, 2]]


def test_gower_learns_a_mixed_table_and_saves(tmp_path):
    (table, score), (fresh, fresh_score) = mixed_table(300), mixed_table(100, seed=1)
    model = hg.KNeighborsRegressor(metric="gower").fit(table, score)
    hg.save(model, tmp_path / "model.haogua")
    assert hg.load(tmp_path / "model.haogua").score(fresh, fresh_score) > 0.6
    distances, rows = model.kneighbors(fresh[0], 1)
    assert distances[0, 0] == pytest.approx(hg.distance(fresh[0], table[int(rows[0, 0])], "gower", among=table))


def test_a_column_that_drowns_the_others_is_named():
    table, score = mixed_table(100)
    model = hg.KNeighborsClassifier()
    assert '"入职" makes up' in str(model.fit(table, target_for(model, score)).explain())
    assert "makes up" not in str(model.set_params(scale=True).fit(table, target_for(model, score)).explain())


def test_plain_defaults_learn_from_seventeen_rows():
    decides = np.arange(17) % 2
    table = pl.DataFrame({"纹理": np.array(["清晰", "模糊"])[decides], "密度": np.random.default_rng(0).random(17)})
    assert hg.KNeighborsClassifier().fit(table, decides).score(table, decides) == 1


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_mahalanobis_distances_are_the_same_in_any_unit(unit):
    model, units = hg.KNeighborsRegressor(metric="mahalanobis"), [unit, 1, 1, 1]
    expected = model.fit(X, NUMBERS).kneighbors(QUERIES)
    np.testing.assert_allclose(model.fit(X * units, NUMBERS).kneighbors(QUERIES * units), expected)
