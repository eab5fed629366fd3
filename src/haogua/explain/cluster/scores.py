"""Showing the scores of a clustering, and its contingency table against the true classes."""

from collections.abc import Mapping, Sequence

import numpy as np

from haogua.algorithms.arrays import Integers
from haogua.display.blocks import Block, Grid, GridColumn, Text
from haogua.explain.base.points import MAX_SHOWN, cut_note, distinct_keys, named
from haogua.phrases import Phrase

# Kaufman and Rousseeuw's (1990) thresholds. The silhouette is compared as it is shown, to two decimals.
_WEAK, _REASONABLE = 0.25, 0.5


def score_grid(metrics: Mapping[str, float | None]) -> Grid:
    columns = [
        named("segments.metric", [Phrase(f"segments.{name}") for name in metrics]),
        named("segments.value", list(metrics.values()), "mixed"),
        named("segments.meaning", [Phrase(f"segments.{name}_means") for name in metrics]),
    ]
    return Grid("metrics", Phrase("segments.scores"), columns)


def is_separated(silhouette: float | None) -> bool:
    return round(silhouette or 0, 2) > _WEAK


def silhouette_verdict(silhouette: float | None, n_clusters: int) -> Phrase:
    """Describe the silhouette. It doesn't imply gaps between clusters: the halves of a uniform line score over 0.6."""
    if silhouette is None:
        return Phrase("segments.too_few_to_score")
    band = "compact" if round(silhouette, 2) > _REASONABLE else "loose" if is_separated(silhouette) else "overlapping"
    return Phrase(f"segments.{band}", count=n_clusters, silhouette=silhouette)


def contingency_blocks(clusters: Sequence[Text], classes: Sequence[str], counts: Integers) -> list[Block]:
    """The contingency table `counts`, clusters by classes. Of many classes, the largest are shown."""
    shown = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:MAX_SHOWN])
    columns = [GridColumn(classes[own], classes[own], counts[:, own], "heat") for own in shown]
    keyed = distinct_keys([named("cluster.cluster", clusters), *columns])
    return [Grid("contingency", Phrase("segments.crossed"), keyed), *cut_note(len(shown), len(classes))]
