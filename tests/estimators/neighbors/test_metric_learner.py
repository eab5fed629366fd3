import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.pipeline import make_pipeline

import haogua as hg

pytestmark = pytest.mark.parametrize("method", ["lmnn", "sums"])


def hidden_classes(n_rows, seed=0):
    """The class shows only in the difference of two columns, among four of noise."""
    random = np.random.default_rng(seed)
    y, X = np.arange(n_rows) % 3, random.normal(size=(n_rows, 6))
    X[:, 1] = X[:, 0] + 0.2 * y + random.normal(0, 0.04, n_rows)
    return X, y


@pytest.mark.parametrize("n_components", [None, 1])
def test_it_finds_the_direction_that_separates_the_classes(method, n_components):
    (X, y), fresh = hidden_classes(600), hidden_classes(300, seed=1)
    learned = make_pipeline(hg.MetricLearner(method, n_components=n_components), hg.KNeighborsClassifier())
    assert learned.fit(X, y).score(*fresh) > 0.85 > 0.5 > hg.KNeighborsClassifier(scale=True).fit(X, y).score(*fresh)


def test_the_matrix_gives_the_distances_of_the_coordinates_in_any_units(method):
    X, y = hidden_classes(90)
    rescaled = X * [1e4, 1, 1e-3, 1, 1, 1] + 50
    model = hg.MetricLearner(method).fit(rescaled, y)
    distances = pdist(model.transform(rescaled))
    np.testing.assert_allclose(distances, pdist(rescaled, "mahalanobis", VI=model.mahalanobis_matrix_), rtol=1e-6)
    np.testing.assert_allclose(distances, pdist(hg.MetricLearner(method).fit_transform(X, y)), rtol=1e-3)
    by_matrix = hg.KNeighborsClassifier(metric="mahalanobis", metric_params={"VI": model.mahalanobis_matrix_})
    assert by_matrix.fit(rescaled, y).kneighbors()[0].min() == pytest.approx(distances.min())


def test_the_working_gives_the_mean_distances_over_all_pairs(method):
    X, y = hidden_classes(50)
    model = hg.MetricLearner(method).fit(X, y)
    points = model.transform(X)
    squares, alike = ((points[:, None] - points) ** 2).sum(axis=2), y[:, None] == y
    before, after = model.explain()["distances"].rows(named=True)
    assert (after["within"], after["between"]) == pytest.approx((squares[alike].mean(), squares[~alike].mean()))
    assert after["ratio"] > before["ratio"]


def test_two_far_groups_of_three_give_a_valid_metric(method):
    X = np.array([[0, 0], [0, 1], [1, 0], [100, 100], [100, 101], [101, 100]])
    model = hg.MetricLearner(method, n_neighbors=3).fit(X, [0, 0, 0, 1, 1, 1])
    assert np.linalg.eigvalsh(model.mahalanobis_matrix_).min() > 0
    assert pdist(model.transform(X)).min() > 0


def test_a_table_past_twenty_thousand_rows(method):
    X, y = hidden_classes(24_000)
    model = hg.MetricLearner(method, n_components=1, max_iter=2, random_state=0).fit(X[:, :3], y)
    assert abs(np.corrcoef(model.transform(X[:, :3])[:, 0], y)[0, 1]) > 0.9


def test_too_many_components_are_refused(method):
    with pytest.raises(hg.InputError, match="at most 6"):
        hg.MetricLearner(method, n_components=7).fit(*hidden_classes(30))
