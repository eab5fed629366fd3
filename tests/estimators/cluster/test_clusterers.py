import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster, mixture
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import haogua as hg
from haogua.algorithms.cluster import dbscan
from haogua.algorithms.cluster.assignment import Assignment, prepare_points

BLOBS, BLOB_CLASSES = make_blobs(400, 3, centers=4, cluster_std=[1, 1.5, 0.5, 1], random_state=2)
NOISE = np.random.default_rng(0).normal(size=(2000, 6))


@pytest.mark.parametrize(("k", "tol", "max_iter"), [(1, 0, 300), (5, 1e-4, 300), (70, 0, 300), (130, 0, 3)])
def test_kmeans_equals_scikit_learn_from_the_same_start(k, tol, max_iter):
    settings = {"init": NOISE[:k], "n_init": 1, "tol": tol, "max_iter": max_iter}
    weights = 1 + np.arange(len(NOISE)) % 3
    ours, theirs = (own.KMeans(k, **settings).fit(NOISE, sample_weight=weights) for own in (hg, cluster))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(NOISE + 0.1), theirs.predict(NOISE + 0.1))
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert_allclose(ours.transform(NOISE), theirs.transform(NOISE), atol=1e-6)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)
    assert ours.score(NOISE) == pytest.approx(theirs.score(NOISE))


@pytest.mark.parametrize(("unit", "offset", "outlier"), [(1, 0, 0), (1, 1.7e9, 0), (2.0**-100, 0, 0), (1, 0, 2.0**40)])
def test_bounds_never_change_the_nearest_centre_even_at_ties(unit, offset, outlier):
    random = np.random.default_rng(0)
    points, centres = (random.integers(8, size=(n, 3)) * float(unit) + offset for n in (500, 70))
    points[0] += outlier
    assignment = Assignment(prepare_points(points), 1)
    for _ in range(12):
        assert_array_equal(assignment.to(centres)[1:], cdist(points, centres, "sqeuclidean").argmin(axis=1)[1:])
        centres[random.integers(70, size=5)] += random.integers(-1, 2, (5, 3)) * unit / 4


def test_restarts_keep_the_best_and_auto_finds_the_number():
    assert (
        hg.KMeans(12, random_state=0).fit(NOISE).inertia_ < hg.KMeans(12, n_init=1, random_state=0).fit(NOISE).inertia_
    )
    X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9], [9, 9], [20, 4]], random_state=0)
    for model in (
        hg.KMeans("auto", random_state=0),
        hg.GaussianMixture("auto", random_state=0),
        hg.AgglomerativeClustering("auto"),
    ):
        assert adjusted_rand_score(y, model.fit_predict(X)) == 1
        assert 5 in model.explain()["choice"]["clusters"]


def test_an_empty_cluster_takes_the_farthest_row():
    model = hg.KMeans(2, init=[[0.0], [1000.0]]).fit([[0.0], [1.0], [2.0], [30.0]])
    assert model.cluster_centers_.tolist() == [[1], [30]]


def test_a_centre_takes_a_categorys_most_common_level():
    X = pl.DataFrame({"重量": [1.0, 2, 3, 11, 12, 13], "色泽": ["青绿", "青绿", "乌黑", "乌黑", "乌黑", "青绿"]})
    model = hg.KMeans(2, init=X[[2, 5]]).fit(X)
    assert_allclose(model.cluster_centers_, [[2, 0, 1], [12, 1, 0]])
    assert model.inertia_ == pytest.approx(4 + 2 * 2)
    assert model.explain_prediction(X[2])["row"].rows() == [("重量", "3", "2"), ("色泽", "乌黑", "青绿")]


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_the_mixture_reaches_scikit_learns_likelihood(shape):
    settings = {"covariance_type": shape, "tol": 1e-12, "max_iter": 1000, "reg_covar": 1e-6, "random_state": 0}
    ours = hg.GaussianMixture(4, **settings).fit(BLOBS)
    theirs = mixture.GaussianMixture(4, n_init=5, **settings).fit(BLOBS)  # its first start ends at a poorer maximum
    assert_allclose(ours.score_samples(BLOBS), theirs.score_samples(BLOBS), atol=1e-4)
    for name in "score", "bic", "aic":
        assert getattr(ours, name)(BLOBS) == pytest.approx(getattr(theirs, name)(BLOBS), rel=1e-9)
    assert_allclose(np.sort(ours.covariances_, None), np.sort(theirs.covariances_, None), atol=1e-4)
    assert ours.covariances_.shape == theirs.covariances_.shape
    assert (np.diff(ours.explain()["likelihoods"]["likelihood"]) > -1e-9).all()


def test_a_mixture_of_categories_is_a_distribution_and_sums_out_a_missing_cell():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"a": random.choice(["甲", "乙"], 80), "b": random.choice(["x", "y", "z"], 80)})
    model = hg.GaussianMixture(2, random_state=0).fit(X)
    every = X.unique().sort("a", "b")
    chances = np.exp(model.score_samples(every))
    assert chances.sum() == pytest.approx(1)
    assert np.exp(model.score_samples(every[0].with_columns(b=pl.lit(None, pl.String)))) == pytest.approx(
        chances[:3].sum()
    )


def test_a_mixture_is_not_drawn_to_an_idle_category_or_stopped_by_a_redundant_column():
    X = pl.DataFrame(BLOBS * 1e8).with_columns(copy=pl.nth(0), idle=np.random.default_rng(0).choice(["甲", "乙"], 400))
    assert adjusted_rand_score(BLOB_CLASSES, hg.GaussianMixture(4, random_state=0).fit_predict(X)) > 0.95
    with pytest.warns(hg.HaoguaWarning, match="max_iter"):
        hg.GaussianMixture(4, max_iter=1).fit(X)


@pytest.mark.parametrize(("yes", "no"), [("√", None), (True, False)])
def test_a_mixture_learns_from_ticks_and_booleans_without_collapsing_onto_them(yes, no):
    random, groups = np.random.default_rng(0), np.arange(400) % 2
    marks = [yes if own else no for own in random.random(400) < 0.1 + 0.8 * groups]
    model = hg.GaussianMixture("auto", random_state=0).fit({"x": 6 * groups + random.normal(size=400), "mark": marks})
    assert model.n_clusters_ == 2
    chances = model.predict_proba({"x": [3.0, 3.0], "mark": [yes, no]})[:, model.means_.argmax()]
    assert chances[0] > 0.75 > 0.25 > chances[1]
    assert np.exp(hg.GaussianMixture().fit({"mark": marks}).score_samples({"mark": [yes, no]})).sum() == pytest.approx(
        1
    )


def assert_same_cores_and_noise(ours, theirs):
    """A border row within reach of two clusters goes by the order of the rows in scikit-learn."""
    cores = theirs.core_sample_indices_
    assert adjusted_rand_score(ours.labels_[cores], theirs.labels_[cores]) == 1
    assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)


@pytest.mark.parametrize(
    ("metric", "eps"), [("manhattan", 0.5), ("chebyshev", 0.3), ("cosine", 0.005), ("gower", 0.03)]
)
def test_dbscan_takes_other_distances(metric, eps, tmp_path):
    X = NOISE[:600, :3]
    distances = (
        cdist(*[X / np.ptp(X, axis=0) / 3] * 2, "cityblock")
        if metric == "gower"
        else pairwise_distances(X, metric=metric)
    )
    hg.save(hg.DBSCAN(eps, metric=metric).fit(X), tmp_path / "model.haogua")
    ours, theirs = hg.load(tmp_path / "model.haogua"), cluster.DBSCAN(eps, metric="precomputed").fit(distances)
    assert ours.n_clusters_ > 1
    assert_same_cores_and_noise(ours, theirs)
    cores, reached = ours.core_sample_indices_, ours.labels_ >= 0
    assert_array_equal(ours.predict(X)[reached], ours.labels_[cores[distances[:, cores].argmin(axis=1)]][reached])


def test_the_order_of_the_rows_changes_no_label_of_dbscan():
    X, order = (NOISE[:300, :2] * 6).round(), np.random.default_rng(0).permutation(300)
    model = hg.DBSCAN(1, min_samples=4).fit(X)
    assert_array_equal(hg.DBSCAN(1, min_samples=4).fit_predict(X[order]), model.labels_[order])
    assert (np.diff(np.bincount(model.labels_[model.core_sample_indices_])) <= 0).all()


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "cosine"])
def test_merges_by_other_distances_equal_scikit_learns(metric):
    ours = hg.AgglomerativeClustering(4, metric=metric, linkage="average").fit(BLOBS)
    theirs = cluster.AgglomerativeClustering(4, metric=metric, linkage="average", compute_distances=True).fit(BLOBS)
    assert_allclose(ours.distances_, theirs.distances_, atol=1e-12)
    assert adjusted_rand_score(ours.predict(BLOBS), theirs.labels_) == 1


@pytest.mark.parametrize(("eps", "min_samples"), [(0.15, 5), (0.2, 12), (0.1, 1), (0.001, 9), (10, 5)])
def test_dbscan_equals_scikit_learn(eps, min_samples, monkeypatch):
    monkeypatch.setattr(dbscan, "_PAIRS_PER_BLOCK", 1500)
    X = np.vstack([NOISE[:600, :2], NOISE[:50, :2]])
    for weights in None, 1 + np.arange(len(X)) % 3:
        ours, theirs = (own.DBSCAN(eps, min_samples=min_samples).fit(X, sample_weight=weights) for own in (hg, cluster))
        assert_same_cores_and_noise(ours, theirs)
        assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
        assert_array_equal(ours.predict(X), ours.labels_)
        assert str(ours.explain_prediction(X[0])) and str(ours.explain())


def test_the_suggested_radius_separates_two_moons_in_any_units_and_a_weight_counts_as_duplicates():
    X, y = make_moons(500, noise=0.05, random_state=0)
    for unit in 1e-6, 1e6:
        model = hg.DBSCAN().fit(X * unit)
        assert adjusted_rand_score(y, model.labels_) > 0.9
        assert model.predict([[9 * unit, 0]]).tolist() == [-1]
    weights = np.arange(500) % 3
    weighted, repeated = hg.DBSCAN().fit(X, sample_weight=weights), hg.DBSCAN().fit(X.repeat(weights, axis=0))
    assert_array_equal(weighted.labels_, repeated.predict(X))


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("settings", [{"n_clusters": 6}, {"n_clusters": None, "distance_threshold": 2.0}])
def test_agglomerative_clusters_equal_scikit_learns(linkage, settings):
    ours = hg.AgglomerativeClustering(linkage=linkage, **settings).fit(BLOBS)
    theirs = cluster.AgglomerativeClustering(linkage=linkage, compute_distances=True, **settings).fit(BLOBS)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(ours.distances_, theirs.distances_)
    assert_array_equal(ours.predict(BLOBS + 1e-9), ours.labels_)
    assert ours.explain()["leaves"]["rows"].sum() == len(BLOBS)


def test_the_dendrogram_joins_groups_at_their_distances():
    working = hg.AgglomerativeClustering(2, linkage="single").fit([[0.0], [1.0], [5.0]]).explain()
    chart = working.blocks[-1].blocks[2]
    corners = {(x, y) for series in chart.series[:-1] for x, y in zip(series.x, series.y, strict=True) if x == x}
    assert corners == {(1, 0), (2, 0), (3, 0), (2, 1), (3, 1), (2.5, 1), (2.5, 4), (1, 4), (1.75, 4)}
    assert list(chart.series[-1].y) == [2.5, 2.5]


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (hg.KMeans(3), [[1.0], [2.0]] * 20, "distinct rows is only 2"),
        (hg.KMeans(3, init=[[1.0]]), [[1.0], [2.0], [3.0]], "rows in init is 1"),
        (hg.AgglomerativeClustering(distance_threshold=1), [[1.0], [2.0]], "set the other to None"),
        (hg.AgglomerativeClustering(linkage="average"), np.zeros((50_000, 1)), r"20\.0 GB.*k-means"),
        (hg.AgglomerativeClustering(metric="cosine"), [[1.0], [2.0]], "only Euclidean"),
        (hg.AgglomerativeClustering(), np.zeros((100_001, 1)), "at most 100,000 rows.*k-means"),
    ],
)
def test_impossible_requests_are_refused(model, X, message):
    with pytest.raises(hg.InputError, match=message):
        model.fit(X)


def test_a_date_weighs_no_more_than_one_number():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"入职": np.datetime64("2020-01-01") + random.integers(1000, size=200), "x": NOISE[:200, 0]})
    inertias = [hg.KMeans(1, scale=True).fit(X.select(name)).inertia_ for name in X.columns]
    assert inertias == pytest.approx([200, 200])
