"""A large one-hot encoding is held in sparse form, and must give what the dense matrix gives."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import silhouette_samples

import haogua as hg
from haogua.algorithms.cluster import metrics
from haogua.estimators.base import sparse_points
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.unsupervised.cluster import cluster_table
from haogua.workflows.unsupervised.options import Request


def table(n_numbers, n_rows=400):
    random = np.random.default_rng(0)
    groups = random.integers(3, size=n_rows)
    columns = {f"x{n}": 1e6 + 6 * groups + random.normal(size=n_rows) for n in range(n_numbers)}
    for name in "abcd":
        codes = np.where(random.random(n_rows) < 0.7, groups, random.integers(15, size=n_rows))
        columns[name] = [f"level {code}" if code < 14 else None for code in codes]
    return pl.DataFrame(columns)


def test_cluster_finds_the_same_in_either_form(tmp_path, monkeypatch):
    table(2).write_csv(path := tmp_path / "table.csv")
    dense = cluster_table(str(path), Request("kmeans"), None, ReadOptions())
    monkeypatch.setattr(sparse_points, "_MIN_CELLS", 0)
    assert sparse_points.is_mostly_zeros(dense.read.table, dense.model.learned_.state.design)
    sparse = cluster_table(str(path), Request("kmeans"), None, ReadOptions())
    assert (sparse.model.n_clusters_, sparse.are_real) == (dense.model.n_clusters_, dense.are_real) == (3, True)
    np.testing.assert_array_equal(sparse.model.labels_, dense.model.labels_)
    np.testing.assert_allclose(sparse.model.learned_.state.means, dense.model.learned_.state.means, atol=1e-9)
    np.testing.assert_allclose(sparse.coords, dense.coords, atol=1e-8)
    assert sparse.evaluation.metrics == pytest.approx(dense.evaluation.metrics)


@pytest.mark.parametrize("n_numbers", [0, 2])
def test_the_labels_are_those_of_predict_at_any_thread_count(n_numbers, monkeypatch):
    monkeypatch.setattr(sparse_points, "_MIN_CELLS", 0)
    X = table(n_numbers, 9000)
    one, two = (hg.KMeans(6, n_init=1, scale=True, n_jobs=n_jobs, random_state=0).fit(X) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    monkeypatch.undo()
    np.testing.assert_array_equal(one.labels_, two.predict(X))


def test_silhouettes_in_tiles_equal_scikit_learns(monkeypatch):
    for name, size in ("_TILE_ROWS", 16), ("_TILE_COLUMNS", 7), ("_MAX_SUMS", 200):
        monkeypatch.setattr(metrics, name, size)
    random = np.random.default_rng(0)
    points, labels, rows = random.normal(size=(100, 3)), np.r_[9, random.integers(4, size=99)], random.permutation(100)
    np.testing.assert_allclose(metrics.silhouettes(points, labels, rows), silhouette_samples(points, labels)[rows])
