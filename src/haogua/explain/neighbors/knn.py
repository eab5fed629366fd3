"""The working of k nearest neighbours."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.design import mean_and_deviation
from haogua.algorithms.neighbors.knn import ErrorByK, KNNModel
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.distances import distance_phrase, item_names
from haogua.explain.base.points import curve_blocks, named
from haogua.explain.base.rows import cells_of_row, class_verdict, number_verdict, probability_grid
from haogua.explain.evaluation.decision_regions import Scorer, decision_map, has_map
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_MAX_COMPARED = 8
_DOMINANT = 0.9


def explain_knn(knn: KNNModel, schema: Schema, target: Target, scorer: Scorer) -> Working:
    rule = Phrase(f"neighbors.{'vote' if target.labels else 'mean'}_rule", k=knn.k, rows=len(knn.y))
    blocks: list[Block] = [Note(rule), *_weighting(knn), _distance_section(knn, schema)]
    if knn.error_by_k:
        blocks.append(_choice_section(knn.error_by_k, bool(target.labels)))
    if has_map(schema, target) and knn.space.family not in ("precomputed", "haversine"):
        training = Encoded(schema, knn.values)
        blocks.append(decision_map(training, knn.y, target, scorer, Phrase("neighbors.map_rows")))
    return Working(Phrase("neighbors.title"), blocks)


def explain_vote(
    knn: KNNModel, query: Encoded, target: Target, prediction: Floats, rows: Integers, distances: Floats, shares: Floats
) -> Working:
    names, numbers = list(map(level_text, target.labels)), knn.row_numbers[rows] + 1
    outcomes = [names[int(code)] for code in knn.y[rows]] if names else knn.y[rows]
    columns = [
        GridColumn("row", Phrase("neighbors.row"), numbers),
        GridColumn("distance", Phrase("neighbors.distance"), distances),
        GridColumn("target", target.name or Phrase("neighbors.target"), outcomes),
        GridColumn("share", Phrase("neighbors.share"), shares, "percent"),
    ]
    if knn.space.is_precomputed:
        items = item_names(query.schema)
        columns.insert(1, named("distances.item", [items[number - 1] for number in numbers]))
    verdict = class_verdict(prediction, target) if names else number_verdict(prediction[0])
    blocks: list[Block] = [verdict, Note(distance_phrase(knn.space)), *_weighting(knn)]
    if knn.weights[rows].sum() > knn.k * (1 + 1e-9):
        blocks.append(Note(Phrase("neighbors.ties_share", k=knn.k, distance=float(distances[-1]))))
    blocks.append(Grid("neighbors", Phrase("neighbors.nearest_rows"), columns))
    if names:
        blocks.append(probability_grid(prediction, target))
    if knn.space.is_precomputed:
        return Working(Phrase("contribution.title"), blocks)
    training = Encoded(query.schema, knn.values)
    cells = [
        GridColumn("column", Phrase("contribution.column"), query.schema.names),
        GridColumn("value", Phrase("contribution.value"), cells_of_row(query)),
        *(
            GridColumn(f"row_{number}", Phrase("neighbors.row_number", number=int(number)), cells_of_row(training, row))
            for number, row in zip(numbers[:_MAX_COMPARED], rows, strict=False)
        ),
    ]
    return Working(Phrase("contribution.title"), [*blocks, Grid("cells", Phrase("neighbors.side_by_side"), cells)])


def _weighting(knn: KNNModel) -> list[Block]:
    return [Note(Phrase("neighbors.by_distance"))] if knn.by_distance else []


def _distance_section(knn: KNNModel, schema: Schema) -> Section:
    space, blocks = knn.space, list[Block]([Note(distance_phrase(knn.space))])
    if space.family in ("gower", "mahalanobis", "haversine", "precomputed"):
        return Section(Phrase("neighbors.how_measured"), blocks)
    is_scaled = (space.design.scales != 1).any()
    blocks.append(Note(Phrase("neighbors.scaled" if is_scaled else "neighbors.unscaled")))
    points = knn.distinct.search.points[:, : len(space.design)]
    variances = [mean_and_deviation(column, knn.distinct.weights)[1] ** 2 for column in points.T]
    shares = schema.sum_by_column(np.bincount(space.design.features, variances, len(schema.features)).astype(float))
    shares /= shares.sum() or 1.0
    order = np.argsort(-shares, kind="stable")
    names = [schema.names[position] for position in order]
    if not is_scaled and len(shares) > 1 and shares.max() > _DOMINANT:
        blocks.append(Note(Phrase("neighbors.dominated", column=names[0], share=float(shares.max())), "warning"))
    columns = [
        GridColumn("column", Phrase("contribution.column"), names),
        GridColumn("share", Phrase("neighbors.share_of_spread"), shares[order], "percent"),
    ]
    return Section(Phrase("neighbors.how_measured"), [*blocks, Grid("spread", Phrase("neighbors.spread"), columns, 12)])


def _choice_section(curve: ErrorByK, has_classes: bool) -> Section:
    measure, error = Phrase(f"ensemble.{'error_rate' if has_classes else 'squared_error'}"), float(curve.errors.min())
    key = "neighbors.chosen_k_by_folds" if curve.by_folds else "neighbors.chosen_k"
    note = Note(Phrase(key, k=curve.best, measure=measure, error=error, rows=curve.n_scored))
    ks, errors = GridColumn("k", "k", curve.ks), GridColumn("error", measure, curve.errors)
    best = Series([curve.best], [error], Phrase("neighbors.chosen"), "points")
    return Section(Phrase("neighbors.choosing_k"), [note, *curve_blocks("neighbors.error_by_k", ks, errors, best)])
