"""The working of DBSCAN."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.cluster.dbscan import NOISE, Density
from haogua.algorithms.cluster.fitted import Clustering
from haogua.display.blocks import Block, Note, Section, Series
from haogua.display.cells import numbers_apart
from haogua.display.working import Working
from haogua.explain.base.points import course_blocks, named
from haogua.explain.cluster.base import clusters_working
from haogua.explain.neighbors.knn import distance_phrase
from haogua.phrases import Phrase
from haogua.tables.schema import Schema


def explain_density(fitted: Clustering[Density], schema: Schema) -> Working:
    density, n_noise = fitted.method, int(np.count_nonzero(fitted.labels == NOISE))
    n_core, shares = len(density.core_rows), np.linspace(0, 100, len(density.reaches))
    percents, radii = named("cluster.percent", shares), named("cluster.radius", density.reaches)
    used = Series([0, 100], [density.radius] * 2, Phrase("cluster.used"), "guide")
    blocks: list[Block] = [
        Note(Phrase("cluster.dbscan_rule", rows=density.min_rows, radius=density.radius)),
        Note(distance_phrase(density.space)),
        Note(Phrase("cluster.kinds", core=n_core, border=len(fitted.labels) - n_core - n_noise, noise=n_noise)),
        Note(Phrase("cluster.suggested" if density.is_suggested else "cluster.radius_given")),
        *course_blocks("cluster.reaches", percents, radii, used),
    ]
    return clusters_working("dbscan", fitted, schema, [Section(Phrase("cluster.how_found"), blocks)])


def reach_blocks(density: Density, point: Floats) -> list[Block]:
    if not len(density.cores):
        return [Note(Phrase("cluster.no_cores"))]
    distances, labels = density.nearest_cores(point, 1)
    distance, radius = numbers_apart(density.space.named_distances(distances)[0], density.radius)
    return [Note(Phrase("cluster.nearest_core", number=int(labels[0]), distance=distance, radius=radius))]
