"""Tables of distances, and the other metrics, in every model that takes `metric`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster, manifold, metrics, neighbors
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import haogua as hg

pytestmark = pytest.mark.filterwarnings("ignore:The graph of neighbours")

_random = np.random.default_rng(0)
y = np.arange(70) % 3
X = _random.normal(size=(70, 3)) + 4 * np.eye(3)[y] * [1, 1.3, 1.6]
X[9] = X[3]
NEW = _random.normal(size=(8, 3)) + 4 * np.eye(3)[y[:8]]

MODELS = [
    hg.KNeighborsClassifier("cv"),
    hg.KNeighborsRegressor(weights="distance"),
    hg.DBSCAN(1.7),  # no two clusters are of one size, which the two would number differently
    hg.AgglomerativeClustering(3, linkage="average"),
    hg.Isomap(4),
    hg.Isomap(None, radius=3.0),
    hg.MDS(method="classical"),
    hg.MDS(n_landmarks=40, random_state=0),
    hg.TSNE(max_iter=20, random_state=0),
]

CITIES = ["北京", "上海", "广州", "成都"]
KM = np.array([[0, 1068, 1889, 1518], [1068, 0, 1212, 1660], [1889, 1212, 0, 1238], [1518, 1660, 1238, 0.0]])
LOWER = np.where(np.tri(4, k=-1), KM, np.nan)


def output(model, table):
    return model.transform(table) if hasattr(model, "transform") else model.predict(table)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("has_weights", [False, True])
def test_a_table_of_distances_gives_the_model_of_its_metric(model, has_weights, tmp_path):
    weights = {"sample_weight": np.arange(70) % 4} if has_weights and "Agg" not in str(model) else {}
    direct = clone(model).set_params(metric="manhattan").fit(X, y, **weights)
    given = clone(model).set_params(metric="precomputed").fit(cdist(X, X, "cityblock"), y, **weights)
    hg.save(given, tmp_path / "model.haogua")
    loaded = hg.load(tmp_path / "model.haogua")
    for rows in X, NEW:
        assert_allclose(output(loaded, cdist(rows, X, "cityblock")), output(direct, rows), atol=1e-6)
    assert str(loaded.explain()) == str(given.explain())
    assert direct.explain().to_html(lang="zh") != given.explain().to_html(lang="zh")
    if hasattr(model, "explain_prediction"):
        assert str(given.explain_prediction(cdist(NEW, X, "cityblock")[0]))


def test_cross_validation_cuts_rows_and_columns():
    scores = cross_val_score(hg.KNeighborsRegressor(metric="precomputed"), cdist(X, X), X[:, 0])
    assert_allclose(scores, cross_val_score(hg.KNeighborsRegressor(), X, X[:, 0]))


def test_the_number_of_clusters_is_chosen_by_the_given_distances():
    model = hg.AgglomerativeClustering("auto", metric="precomputed", linkage="complete").fit(cdist(X, X, "canberra"))
    best = model.explain()["choice"]["silhouette"].max()
    assert best == pytest.approx(metrics.silhouette_score(X, model.labels_, metric="canberra"))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(KM, CITIES, CITIES),
        pd.DataFrame(KM, CITIES),
        pd.DataFrame(LOWER.T, CITIES, CITIES),
        pd.DataFrame(np.tril(KM), CITIES, CITIES),
        pd.DataFrame(KM, CITIES, CITIES)[CITIES[::-1]],
        pl.DataFrame({"城市": CITIES} | dict(zip(CITIES, LOWER.T, strict=True))).fill_nan(None),
        [[city, *KM[row, : row + 1]] for row, city in enumerate(CITIES)],
    ],
)
def test_distances_as_people_type_them(table):
    model = hg.MDS(method="classical", dissimilarity="precomputed")
    coordinates, working = model.fit_transform(table), model.explain()
    assert_allclose(pdist(coordinates), pdist(manifold.ClassicalMDS(metric="precomputed").fit_transform(KM)))
    centring = np.eye(4) - 1 / 4
    assert working["inner_products"]["item"].to_list() == working["coordinates"]["item"].to_list() == CITIES
    assert_allclose(working["inner_products"].select(CITIES), -centring @ KM**2 @ centring / 2)
    assert_allclose(working["squares"]["mean"], (KM**2).mean(axis=1))


def test_a_file_with_one_triangle_is_clustered_by_name(tmp_path):
    (tmp_path / "km.csv").write_text("city,A,B,C\nA,-,,\nB,5,-,\nC,9,2,-\n")
    model = hg.AgglomerativeClustering(metric="precomputed", linkage="single").fit(hg.read_table(tmp_path / "km.csv"))
    assert model.explain()["merges"]["members"].to_list() == ["{A} + {B, C}", "{B} + {C}"]
    assert model.predict({"C": [7], "A": [1], "B": [6]}).tolist() == [0]


def changed(row, column, value):
    table = pd.DataFrame(KM.copy(), CITIES, CITIES)
    table.iloc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X, "70 rows and 3 columns"),
        (KM[:3], "3 rows and 4 columns"),
        (changed(1, 2, -5), 'row 2, column "广州" holds -5'),
        (changed(1, 2, np.nan), "missing"),
        (changed(1, 2, 2121), 'symmetric.*"上海" to "广州"'),
        (changed(2, 2, 1), '"广州" to itself'),
        (pd.DataFrame(LOWER[1:, :-1], CITIES[1:], CITIES[:-1]), "name different items"),
        (sparse.csr_array(KM), "not zeros"),
    ],
)
def test_what_is_no_table_of_distances_is_refused(table, message):
    with pytest.raises(hg.InputError, match=message):
        hg.DBSCAN(metric="precomputed").fit(table)


def test_neighbours_take_one_way_distances_and_check_new_rows():
    model = hg.KNeighborsRegressor(1, metric="precomputed").fit(changed(1, 2, 10), [1, 2, 3, 4])
    assert model.kneighbors()[1].ravel().tolist() == [1, 2, 1, 2]
    for rows, message in (KM[:, :3], "all the training items"), (-KM[:1], "Negative"), (sparse.csr_array(KM), "sparse"):
        with pytest.raises(hg.InputError, match=message):
            model.predict(rows)
    with pytest.raises(hg.InputError, match="scale"):
        model.set_params(scale=True).fit(KM, [1, 2, 3, 4])


@pytest.mark.parametrize("metric", ["sqeuclidean", "correlation", "haversine"])
def test_further_metrics_equal_scikit_learns(metric):
    points = X[10:, :2] / 8 if metric == "haversine" else np.c_[X, X[::-1]][10:]
    model = hg.KNeighborsClassifier(metric=metric).fit(points, y[10:])
    peer = neighbors.KNeighborsClassifier(metric=metric).fit(points, y[10:])
    for mode in "distance", "connectivity":
        for rows in None, points[:5] * 0.9 + points[5:10] * 0.1:
            assert_allclose(*(own.kneighbors_graph(rows, mode=mode).toarray() for own in (model, peer)), atol=1e-10)
    radius = 1.01 * float(np.median(peer.kneighbors()[0]))
    assert_array_equal(
        *(kind(radius, metric=metric).fit(points).core_sample_indices_ for kind in (hg.DBSCAN, cluster.DBSCAN))
    )


def test_haversine_refuses_degrees():
    with pytest.raises(hg.InputError, match="radians"):
        hg.DBSCAN(metric="haversine").fit([[39.9, 116.4], [31.2, 121.5]])


@pytest.mark.parametrize(
    "settings",
    [{"n_neighbors": 30, "metric": "cosine"}, {"n_neighbors": 30, "p": 3}, {"n_neighbors": None, "radius": 5.5}],
)
def test_isomap_equals_scikit_learns(settings):
    model, peer = hg.Isomap(**settings).fit(X[10:]), manifold.Isomap(**settings).fit(X[10:])
    assert_allclose(np.abs(model.transform(NEW)), np.abs(peer.transform(NEW)), atol=1e-8)
    assert model.reconstruction_error() == pytest.approx(peer.reconstruction_error())


@pytest.mark.parametrize("init", ["classical_mds", "random"])
def test_mds_of_distances_reaches_scikit_learns_stress(init):
    distances, settings = cdist(X, X, "cityblock"), {"metric": "precomputed", "normalized_stress": True}
    model = hg.MDS(init=init, n_init=4 if init == "random" else 1, random_state=0, **settings).fit(distances)
    mapped = pdist(model.embedding_)
    assert model.stress_ == pytest.approx(np.linalg.norm(mapped - pdist(X, "cityblock")) / np.linalg.norm(mapped))
    assert model.stress_ < 1.02 * manifold.MDS(init="classical_mds", **settings).fit(distances).stress_
    assert np.median(np.abs(model.transform(distances + 1e-6) - model.embedding_)) < 0.05


@pytest.mark.parametrize("kind", [hg.MDS, hg.Isomap, hg.TSNE])
def test_maps_take_gowers_distance_on_a_mixed_table(kind, tmp_path):
    penguins = hg.datasets.load("penguins")[::4]
    model = kind(metric="gower", random_state=0).fit(penguins.drop("species"))
    hg.save(model, tmp_path / "map.haogua")
    coordinates = hg.load(tmp_path / "map.haogua").transform(penguins)
    assert_array_equal(coordinates, model.embedding_)
    assert cross_val_score(hg.KNeighborsClassifier(), coordinates, penguins["species"]).mean() > 0.8
    assert "Gower" in str(model.explain())


def test_tsne_starts_where_it_is_told_and_stops_when_it_has_settled():
    start = X[:, :2].copy()
    assert_allclose(hg.TSNE(init=start, max_iter=1, learning_rate=1e-9).fit_transform(X), start, atol=1e-6)
    assert hg.TSNE(min_grad_norm=1e3).fit(X).n_iter_ == 151
    assert hg.TSNE(n_iter_without_progress=60, learning_rate=1e-300).fit(X).n_iter_ == 301
    with pytest.raises(hg.InputError, match="70 rows and 2 columns"):
        hg.TSNE(init=X).fit(X)


@pytest.mark.filterwarnings("ignore:.*connected components", "ignore:The connectivity graph")
@pytest.mark.parametrize("linkage", ["ward", "average", "complete", "single"])
@pytest.mark.parametrize("k", [2, 25])
def test_merges_along_a_graph_equal_scikit_learns(linkage, k):
    settings = {"n_clusters": 4, "linkage": linkage, "compute_distances": True, "compute_full_tree": True}
    settings["connectivity"] = neighbors.kneighbors_graph(X[10:], k)
    model, peer = (
        kind(**settings).fit(X[10:]) for kind in (hg.AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert_allclose(model.distances_, peer.distances_)
    assert metrics.adjusted_rand_score(model.labels_, peer.labels_) == 1


@pytest.mark.parametrize(
    "model", [hg.KNeighborsClassifier(metric="precomputed"), hg.SVC(kernel="precomputed")], ids=repr
)
def test_what_fits_on_a_part_of_a_square_table_is_named_as_the_cause(model):
    with pytest.raises(hg.InputError, match="bagging"):
        hg.BaggingClassifier(model).fit(cdist(X, X), y)
