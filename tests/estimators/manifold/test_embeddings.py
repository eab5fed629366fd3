from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import softmax
from scipy.stats import entropy, spearmanr
from sklearn import manifold
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

import haogua as hg
from haogua.algorithms.manifold.tsne_fft import fft_field
from haogua.algorithms.manifold.tsne_gradient import calibrate, exact_field

ROLL, TURN = make_swiss_roll(1000, random_state=0)
CLOUD = np.random.default_rng(0).normal(size=(150, 5)) * [5, 3, 2, 1, 1]
MAPS = [
    *(partial(hg.MDS, method=method) for method in ("classical", "stress", "linear")),
    hg.Isomap,
    hg.LocallyLinearEmbedding,
    hg.LaplacianEigenmaps,
    *(partial(hg.TSNE, method=method, max_iter=150) for method in ("exact", "fft")),
]


def assert_equal_but_for_signs(ours, theirs, tolerance=1e-7):
    signs = np.sign((ours * theirs).sum(axis=0))
    assert_allclose(ours * signs, theirs, atol=tolerance * np.abs(theirs).max())


def gaussian_chances(squares, perplexity):
    def proba(precision):
        return softmax(np.where(squares > 0, -precision * squares, -np.inf))

    return proba(brentq(lambda precision: entropy(proba(precision)) - np.log(perplexity), 1e-6, 1e3))


def follows(places, truth):
    return max(abs(spearmanr(axis, truth).statistic) for axis in places.T)


def test_classical_scaling_equals_scikit_learn():
    ours, theirs = hg.MDS(3, method="classical").fit(CLOUD), manifold.ClassicalMDS(3).fit(CLOUD)
    assert_equal_but_for_signs(ours.embedding_, theirs.embedding_)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)


def test_stress_is_lowest_when_free_then_when_linear_and_no_higher_than_scikit_learns():
    models = [hg.MDS(method=method).fit(CLOUD) for method in ("stress", "linear", "classical")]
    stresses = [((pdist(model.embedding_) - pdist(CLOUD)) ** 2).sum() for model in models]
    assert_allclose([model.stress_ for model in models], stresses)
    assert stresses[0] < stresses[1] < stresses[2]
    assert stresses[0] < 1.005 * manifold.MDS(init="classical_mds").fit(CLOUD).stress_
    assert_allclose(models[1].embedding_, (CLOUD - CLOUD.mean(axis=0)) @ models[1].components_.T, atol=1e-9)
    for nudge in np.random.default_rng(0).normal(0, 0.01, (20, 5, 2)):
        assert ((pdist(CLOUD @ (models[1].components_.T + nudge)) - pdist(CLOUD)) ** 2).sum() > stresses[1]


@pytest.mark.parametrize("n_rows", [200, 700])
@pytest.mark.parametrize("name", ["Isomap", "LocallyLinearEmbedding"])
def test_isomap_and_lle_equal_scikit_learn_for_old_rows_and_new(name, n_rows):
    ours = getattr(hg, name)(10).fit(ROLL[:n_rows])
    theirs = getattr(manifold, name)(n_neighbors=10, eigen_solver="dense").fit(ROLL[:n_rows])
    assert_equal_but_for_signs(ours.embedding_, theirs.embedding_, 1e-5)
    assert_equal_but_for_signs(ours.transform(ROLL[900:]), theirs.transform(ROLL[900:]), 1e-5)


@pytest.mark.parametrize("n_rows", [200, 700])
def test_eigenmaps_equal_scikit_learns_on_the_same_heat_weights(n_rows):
    X = ROLL[:n_rows]
    graph = kneighbors_graph(X, 10, mode="distance")
    graph.data = np.maximum(np.exp(-0.05 * graph.data**2), 1e-3)
    theirs = manifold.spectral_embedding(graph.maximum(graph.T), n_components=2, random_state=0)
    assert_equal_but_for_signs(hg.LaplacianEigenmaps(gamma=0.05).fit_transform(X), theirs, 1e-6)


@pytest.mark.parametrize(
    "model",
    [
        hg.Isomap(),
        hg.Isomap(n_landmarks=50, random_state=0),
        hg.LocallyLinearEmbedding(),
        hg.LocallyLinearEmbedding(n_landmarks=900, random_state=0),
        hg.LaplacianEigenmaps(),
    ],
    ids=repr,
)
def test_a_swiss_roll_is_unrolled(model):
    new, new_turn = make_swiss_roll(200, random_state=1)
    assert follows(hg.PCA(2).fit_transform(ROLL), TURN) < 0.5
    assert follows(model.fit_transform(ROLL), TURN) > 0.98
    assert follows(model.transform(new), new_turn) > 0.98


def test_landmarks_cost_little_stress():
    X = ROLL[:400]
    stresses = [
        ((pdist(hg.MDS(n_landmarks=count, random_state=0).fit_transform(X)) - pdist(X)) ** 2).sum()
        for count in (400, 150)
    ]
    assert stresses[1] < 1.15 * stresses[0]


def test_two_components_are_reported_and_joined():
    x = np.array([0.0, 1, 2, 3, 100, 101, 102, 103])
    with pytest.warns(hg.HaoguaWarning, match="2 pieces"):
        model = hg.Isomap(2, n_components=1).fit(x[:, None])
    assert_equal_but_for_signs(model.embedding_, x[:, None] - x.mean())
    assert "2 pieces" in str(model.explain())


def test_many_components_are_joined_by_their_shortest_edges():
    x = np.cumsum(np.tile([0.0, 1], 20) + np.ravel([[gap, 0] for gap in np.random.default_rng(0).uniform(5, 50, 20)]))
    with pytest.warns(hg.HaoguaWarning, match="20 pieces"):
        assert_equal_but_for_signs(hg.Isomap(1, n_components=1).fit_transform(x[:, None]), x[:, None] - x.mean())


@pytest.mark.parametrize("build", MAPS)
def test_training_rows_get_their_coordinates_back_and_new_rows_ignore_their_batch(build):
    X = np.vstack([CLOUD[:100], CLOUD[[7, 7]]])
    model = build(random_state=0).fit(X)
    assert_array_equal(model.embedding_[[100, 101]], model.embedding_[[7, 7]])
    batch = model.transform(CLOUD)
    assert_array_equal(batch[:100], model.embedding_[:100])
    for row in 100, 149:
        assert_allclose(model.transform(CLOUD[[row]]), batch[[row]], rtol=1e-9)
    assert np.isfinite(model.transform(CLOUD[:3] * 1e30)).all()


@pytest.mark.parametrize("build", MAPS)
def test_a_row_beside_a_training_row_lands_near_it(build):
    model = build(random_state=0).fit(CLOUD)
    moves = np.linalg.norm(model.transform(CLOUD + 1e-6) - model.embedding_, axis=1)
    assert np.median(moves) < 0.1 * np.median(pdist(model.embedding_))


@pytest.mark.parametrize("build", MAPS)
def test_three_rows_of_fifty_duplicates_get_three_finite_points(build):
    places = build(random_state=0).fit_transform(np.repeat([[0.0, 0], [1, 0], [0, 3]], 50, axis=0))
    assert np.isfinite(places).all()
    assert len(np.unique(places, axis=0)) == 3
    with pytest.raises(hg.InputError, match="two different rows"):
        build().fit(np.ones((5, 2)))


def test_a_row_without_weight_is_embedded_as_a_new_one():
    model = hg.Isomap().fit(CLOUD, sample_weight=np.arange(150) > 0)
    assert_allclose(model.embedding_, hg.Isomap().fit(CLOUD[1:]).transform(CLOUD))


def test_maps_far_from_the_origin_keep_small_distances():
    X = 1.7e9 + np.array([[0.0], [1], [3]])
    for model in hg.MDS(1), hg.Isomap(n_components=1):
        assert_allclose(pdist(model.fit_transform(X)), [1, 3, 2], rtol=1e-6)


def test_calibration_reaches_the_perplexity_in_any_units():
    distances = np.sort(cdist(CLOUD, CLOUD), axis=1)[:, 1:]
    for unit in 1e-30, 1, 1e30:
        proba, widths = calibrate(distances * unit, 20, 1)
        assert_allclose(np.exp(entropy(proba, axis=1)), 20, rtol=1e-4)
        assert_allclose(proba[:, 1] / proba[:, 0], np.exp(-np.diff(distances**2)[:, 0] / 2 / (widths / unit) ** 2))


@pytest.mark.parametrize(("spread", "error"), [(1, 0.003), (5, 0.03), (25, 0.06)])
def test_the_mesh_is_close_to_the_exact_repulsion(spread, error):
    """A sparse map has weak forces, beside which the mesh's own error is larger."""
    places = np.random.default_rng(0).normal(0, spread, (3000, 3)) * [1, 1, 0]
    for approximate, exact in zip(fft_field(places)(places), exact_field(places, 1)(places), strict=True):
        assert np.linalg.norm(approximate - exact) < error * np.linalg.norm(exact)


@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_the_reported_divergence_is_that_of_the_map(n_components):
    model = hg.TSNE(n_components, random_state=0).fit(CLOUD)
    one_way = np.array([gaussian_chances(squares, 30) for squares in cdist(CLOUD, CLOUD, "sqeuclidean")])
    p = squareform(one_way + one_way.T)
    assert model.kl_divergence_ == pytest.approx(entropy(p, 1 / (1 + pdist(model.embedding_, "sqeuclidean"))), abs=1e-3)


def test_tsne_keeps_the_digits_neighbours_as_well_as_scikit_learn():
    X = load_digits().data[:800]
    ours, theirs = hg.TSNE(random_state=0).fit_transform(X), manifold.TSNE(random_state=0).fit_transform(X)
    assert manifold.trustworthiness(X, ours) >= manifold.trustworthiness(X, theirs) - 0.005


def test_held_out_digits_land_among_their_own_class():
    X, y = load_digits(return_X_y=True)
    held_out = np.arange(len(X)) % 5 == 0
    model = hg.TSNE(random_state=0).fit(X[~held_out])
    vote = KNeighborsClassifier().fit(model.embedding_, y[~held_out])
    assert vote.score(model.transform(X[held_out]), y[held_out]) > 0.96


def test_square_matrices_that_would_not_fit_are_refused():
    X = np.arange(21_000.0)[:, None]
    for model, cure in (
        (hg.TSNE(method="exact"), 'GB.*method="fft"'),
        (hg.TSNE(3), "n_components=2"),
        (hg.MDS(n_landmarks=21_000), "GB.*n_landmarks"),
    ):
        with pytest.raises(hg.InputError, match=cure):
            model.fit(X)
