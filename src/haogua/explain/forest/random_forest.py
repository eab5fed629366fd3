"""The explanation of a random forest: out-of-bag error and importances."""

import numpy as np

from haogua.algorithms.forest.fit import Forest
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.constraints import constraint_sections
from haogua.explain.base.importances import importance_section
from haogua.phrases import Phrase
from haogua.tables.schema import Schema
from haogua.tables.target import Target


def explain_forest(forest: Forest, schema: Schema, target: Target, *, random_splits: bool) -> Working:
    size = Phrase(
        "forest.extra_trees_size" if random_splits else "ensemble.forest_size",
        trees=len(forest.trees),
        leaves=round(forest.trees.count_leaves() / len(forest.trees)),
        looked_at=forest.max_features,
        features=len(schema.features),
    )
    has_out_of_bag = not np.isnan(forest.out_of_bag_errors[-1])
    meaning = Phrase("ensemble.forest_importance" if has_out_of_bag else "ensemble.in_bag_importance")
    blocks: list[Block] = [
        Note(size),
        Note(_drawn_from(forest)),
        _error_section(forest, bool(target.labels)) if has_out_of_bag else Note(Phrase("parameter.no_out_of_bag")),
        *constraint_sections(forest.directions, None, schema, target),
        importance_section(forest.gain_by_feature, forest.trees, schema, meaning),
    ]
    return Working(Phrase("forest.extra_trees" if random_splits else "ensemble.forest"), blocks)


def _drawn_from(forest: Forest) -> Phrase:
    if (sampling := forest.sampling) is None:
        return Phrase("distributed.trees_on_whole")
    share = min(1.0, sampling.n_samples * sampling.rows_per_sample / sampling.n_rows)
    return Phrase("distributed.trees_on_samples", share=share, **vars(sampling))


def _error_section(forest: Forest, has_classes: bool) -> Section:
    measure = Phrase("ensemble.error_rate" if has_classes else "ensemble.squared_error")
    errors, baseline = forest.out_of_bag_errors, forest.baseline_error
    trees, by_tree = np.arange(1, len(errors) + 1), Phrase("ensemble.trees")
    title = Phrase("ensemble.error_by_tree")
    series = [
        Series(trees, errors, Phrase("ensemble.out_of_bag")),
        Series([1, len(errors)], [baseline, baseline], Phrase("ensemble.ignoring_columns"), "guide"),
    ]
    columns = [GridColumn("trees", by_tree, trees), GridColumn("error", measure, errors)]
    blocks: list[Block] = [
        Note(Phrase("ensemble.out_of_bag_error", measure=measure, error=errors[-1], baseline=baseline)),
        Chart(title, by_tree, measure, series),
        Grid("out_of_bag", title, columns, most_rows=0),
    ]
    return Section(Phrase("ensemble.how_it_learned"), blocks)
