"""`evaluate_clusters`: internal scores of a clustering and, if the true classes are known, external ones."""

from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, rand_score
from sklearn.metrics.cluster import contingency_matrix

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.metrics import silhouettes, sums_of_squares
from haogua.algorithms.data.sparse_points import SparsePoints
from haogua.display.blocks import Block, Note, Text
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.points import design_of_points
from haogua.estimators.base.sparse_points import compact_points
from haogua.estimators.base.text import with_text_features
from haogua.estimators.base.training import RowMetadata, Unlabelled
from haogua.explain.cluster.scores import contingency_blocks, score_grid, silhouette_verdict
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import as_coded, cells_of
from haogua.tables.encoding import Encoded, encode_to_fit
from haogua.tables.frames import as_column, source_of
from haogua.tables.levels import level_text

_MAX_DISTANCES = 100_000_000
_MIN_SAMPLED = 2000
_MAX_CONTINGENCY_CELLS = 1_000_000


class ClusterEvaluation(Working):
    """The working of `evaluate_clusters`. `metrics` has None for one that is undefined."""

    def __init__(self, metrics: dict[str, float | None], verdict: Phrase, scores: list[Block]) -> None:
        self.metrics, self.verdict, self.scores = metrics, verdict, scores
        super().__init__(Phrase("segments.evaluation"), [Note(verdict, "verdict"), *scores])


def evaluate_clusters(
    X: Any, labels: Any, truth: Any = None, *, scale: bool = False, categorical: Any = None
) -> ClusterEvaluation:
    """Score the clusters of a table. `.metrics` has `silhouette`, `calinski_harabasz`, `r2` and `adjusted_r2`.

    Parameters
    ----------
    labels : numbers or text
        Each row's cluster. -1 or a missing cell marks noise, which those four scores leave out.
    truth : numbers, text or None
        Each row's true class. It adds `purity`, `nmi`, `rand` and `adjusted_rand`, in which noise counts as one more
        cluster, and rows without a class are left out.
    scale, categorical
        As for `KMeans`. Give those that the clusters were found with.
    """
    refuse_other_orders(X=X, labels=labels, truth=truth)
    table = X if isinstance(X, Encoded) else encode_to_fit(source_of(X), categorical)
    table = with_text_features(table, np.ones(table.n_rows))
    n_rows = len(table.values)
    rows = Unlabelled(table, RowMetadata(np.ones(n_rows)), np.ones(n_rows, bool))
    return evaluate_points(compact_points(table, design_of_points(rows.as_sharded(), scale=scale)), labels, truth)


def evaluate_points(points: Floats | SparsePoints, labels: Any, truth: Any) -> ClusterEvaluation:
    n_rows = len(points)
    clusters, names = coded_labels(labels, n_rows, "labels", noise="-1")
    blocks: list[Block] = []
    if n_noise := int(np.count_nonzero(clusters < 0)):
        blocks.append(Note(Phrase("segments.noise_left_out", count=n_noise)))
    n_sampled = max(_MIN_SAMPLED, _MAX_DISTANCES // n_rows)
    if n_sampled < n_rows - n_noise:
        blocks.append(Note(Phrase("segments.silhouette_sampled", count=n_sampled)))
    clustered = points[np.flatnonzero(clusters >= 0)] if n_noise else points
    metrics = _internal_scores(clustered, clusters[clusters >= 0], len(names), n_sampled)
    if truth is not None:
        classes, class_names = coded_labels(truth, n_rows, "truth")
        if not class_names:
            raise InputError("segments.no_truth")
        clusters, classes = clusters[classes >= 0], classes[classes >= 0]
        counts = contingency_matrix(clusters, classes, sparse=True)
        metrics |= {
            "purity": float(counts.max(axis=1).sum() / len(classes)),
            "nmi": float(normalized_mutual_info_score(classes, clusters)),
            "rand": float(rand_score(classes, clusters)),
            "adjusted_rand": float(adjusted_rand_score(classes, clusters)),
        }
        if counts.shape[0] * counts.shape[1] <= _MAX_CONTINGENCY_CELLS:
            rows: list[Text] = [names[own] if own >= 0 else Phrase("cluster.noise") for own in np.unique(clusters)]
            blocks += contingency_blocks(rows, class_names, counts.toarray())
    verdict = silhouette_verdict(metrics["silhouette"], len(names))
    return ClusterEvaluation(metrics, verdict, [score_grid(metrics), *blocks])


def coded_labels(labels: Any, n_rows: int, name: str, noise: str | None = None) -> tuple[Integers, list[str]]:
    """Each row's position among the labels that occur, or -1 for a missing cell or `noise`."""
    column = as_column(labels)
    if column.shape != (n_rows,):
        raise InputError("segments.labels_shape", name=name, rows=n_rows, shape=str(column.shape))
    cells = as_coded(cells_of(column, name))
    texts = {code: level_text(cells.distinct[code]) for code in np.unique(cells.codes[cells.codes >= 0]).tolist()}
    # Zero-padded, so that 2 comes before 10.
    names = sorted(set(texts.values()).difference([noise]), key=lambda text: (text.zfill(20 * text.isdecimal()), text))
    position_of = {text: position for position, text in enumerate(names)}
    positions = np.full(len(cells.distinct) + 1, -1)
    positions[list(texts)] = [position_of.get(text, -1) for text in texts.values()]
    return positions[cells.codes], names


def _internal_scores(
    points: Floats | SparsePoints, labels: Integers, k: int, n_sampled: int
) -> dict[str, float | None]:
    n_rows = len(labels)
    between, within = sums_of_squares(points, labels) if k else (0.0, 0.0)
    rows = np.random.default_rng(0).permutation(n_rows)[:n_sampled]
    total, is_scored = between + within, 1 < k < n_rows
    return {
        "silhouette": float(silhouettes(points, labels, rows).mean()) if is_scored else None,
        "calinski_harabasz": between / (k - 1) / (within / (n_rows - k)) if is_scored and within else None,
        "r2": between / total if total else None,
        "adjusted_r2": 1 - within / total * (n_rows - 1) / (n_rows - k) if total and k < n_rows else None,
    }
