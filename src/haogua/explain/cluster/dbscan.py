"""The working of DBSCAN."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.cluster.dbscan import NOISE, DBSCANFit
from haogua.algorithms.cluster.fitted import Clustering
from haogua.display.blocks import Block, Note, Section, Series
from haogua.display.cells import numbers_apart
from haogua.display.working import Working
from haogua.explain.base.distances import distance_phrase
from haogua.explain.base.points import curve_blocks, named
from haogua.explain.cluster.base import clusters_working
from haogua.phrases import Phrase
from haogua.tables.schema import Schema


def explain_dbscan(fitted: Clustering[DBSCANFit], schema: Schema) -> Working:
    fit, n_noise = fitted.method, int(np.count_nonzero(fitted.labels == NOISE))
    n_core, shares = len(fit.core_rows), np.linspace(0, 100, len(fit.core_distances))
    percents, radii = named("cluster.percent", shares), named("cluster.radius", fit.core_distances)
    used = Series([0, 100], [fit.radius] * 2, Phrase("cluster.used"), "guide")
    blocks: list[Block] = [
        Note(Phrase("cluster.dbscan_rule", rows=fit.min_rows, radius=fit.radius)),
        Note(distance_phrase(fit.space)),
        Note(Phrase("cluster.kinds", core=n_core, border=len(fitted.labels) - n_core - n_noise, noise=n_noise)),
        Note(Phrase("cluster.suggested" if fit.is_suggested else "cluster.radius_given")),
        *curve_blocks("cluster.reaches", percents, radii, used),
    ]
    return clusters_working("dbscan", fitted, schema, [Section(Phrase("cluster.how_found"), blocks)], space=fit.space)


def nearest_core_blocks(fit: DBSCANFit, point: Floats) -> list[Block]:
    if not len(fit.cores):
        return [Note(Phrase("cluster.no_cores"))]
    distances, labels = fit.nearest_cores(point, 1)
    distance, radius = numbers_apart(fit.space.to_metric(distances)[0], fit.radius)
    return [Note(Phrase("cluster.nearest_core", number=int(labels[0]), distance=distance, radius=radius))]
