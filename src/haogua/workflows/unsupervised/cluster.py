"""The `cluster` workflow: cluster a table, profile each cluster, and test whether the clusters are real."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.cluster.tendency import MIN_ROWS, has_clusters, has_isolated_cluster
from haogua.algorithms.decomposition.pca import principal_components
from haogua.algorithms.runtime.progress import progress_between, progress_part
from haogua.errors import InputError
from haogua.estimators.base.sparse_points import compact_points
from haogua.estimators.base.summaries import summary_for
from haogua.explain.cluster.profiles import traits
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.names import check_name
from haogua.workflows.unsupervised.cluster_rules import ShortRule, short_rule
from haogua.workflows.unsupervised.common import InputTable, OnNote, OnStage, build_methods, read_unlabelled
from haogua.workflows.unsupervised.evaluate_clusters import ClusterEvaluation, evaluate_points
from haogua.workflows.unsupervised.options import CLUSTERERS, Request

_MAX_DESCRIBED = 12


class ClusterProfile(NamedTuple):
    label: int
    n_rows: int
    traits: list[Phrase]
    rule: ShortRule | None


@dataclass(frozen=True)
class Clusters:
    request: Request
    read: InputTable
    model: Any
    evaluation: ClusterEvaluation
    are_real: bool | None
    """Whether the test of clustering tendency found clusters. None if there are too few rows to tell."""
    profiles: list[ClusterProfile]
    """The profiles of the largest clusters."""
    coords: Floats
    share_shown: float
    """The share of the variance in the first two principal components, whose scores are `coords`."""


def cluster_table(
    path: str,
    request: Request,
    k: int | None,
    options: ReadOptions,
    *,
    on_note: OnNote = lambda note: None,
    on_stage: OnStage = lambda stage, done, total: None,
) -> Clusters:
    """Without `k`, the method chooses the number of clusters."""
    check_name(request.method, list(CLUSTERERS), "embed.unknown_method")
    if k is not None and request.method == "dbscan":
        raise InputError("segments.dbscan_takes_no_k")
    on_stage(Phrase("command.reading"), 0, 1)
    read = read_unlabelled(path, request, options, on_note)
    table = read.table
    n_rows, n_features = table.values.shape
    defaults = {
        "n_clusters": k or (None if "distance_threshold" in request.settings else "auto"),
        "n_components": k or "auto",
        "min_samples": max(5, min(2 * n_features, n_rows // 20)),  # the rule of Sander et al. (1998)
    }
    (model,) = build_methods({request.method: CLUSTERERS[request.method]}, request, defaults).values()
    on_stage(Phrase(f"cluster.{request.method}"), 0, 2)
    model.fit(table, **read.fit_arguments(model)).reading_ = read.loaded.reading
    model.learned_ = replace(model.learned_, summary=summary_for(model, table))

    on_stage(Phrase("command.reporting"), 1, 2)
    labels, design = model.labels_, model.learned_.state.design
    points, are_real, seed = compact_points(table.like(model.schema_), design), None, request.seed
    with progress_between(0, 0.4):
        evaluation = evaluate_points(points, labels, read.aside)
    with progress_between(0.4, 0.6):
        if n_rows >= MIN_ROWS:
            are_real = has_clusters(points, design, seed) or has_isolated_cluster(points, design, labels, seed)
    with progress_between(0.6, 0.8):  # the rest of the stage is the caller's, for writing
        profiles = _profiles(table, labels, model.n_clusters_)
    plane = principal_components(points, np.ones(n_rows), min(2, len(design)))
    return Clusters(request, read, model, evaluation, are_real, profiles, plane.scores(points), plane.shares[:2].sum())


def _profiles(table: Encoded, labels: Integers, n_clusters: int) -> list[ClusterProfile]:
    sizes, profiles = np.bincount(labels[labels >= 0], minlength=n_clusters), []
    largest = sorted(np.argsort(-sizes, kind="stable")[:_MAX_DESCRIBED].tolist())
    for number, label in enumerate(largest):
        with progress_part(number, len(largest)):
            is_member = labels == label
            profiles.append(
                ClusterProfile(label, int(sizes[label]), traits(table, is_member), short_rule(table, is_member))
            )
    return profiles
