"""An interpretable baseline: a small CART tree, scored on the same folds as the model. It is fitted to the true `y`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.display.blocks import Tree
from haogua.display.cells import percent
from haogua.estimators.tree.base import SingleTreeModel
from haogua.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from haogua.explain.tree.rules import TreeWording
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded, encode_to_fit
from haogua.tables.frames import source_of
from haogua.validation.inspection_results import BaselineTree
from haogua.validation.metrics import score_classes, score_numbers
from haogua.validation.outcomes import Outcomes, model_outcomes, pooled
from haogua.validation.performance_gap import performance_gaps
from haogua.validation.predictions import MAX_CELLS
from haogua.validation.scores import Assessment

_MAX_LEAVES = 6
_MAX_LEVELS = 17  # so that the shorter side of any split is listed in full
_MAX_ROWS, _MIN_ROWS = 50_000, 500
_MIN_LEAF_SHARE = 0.005

Split = tuple[NDArray[np.intp], NDArray[np.intp], Outcomes]
"""The training rows, the held-out rows, and the model's outcomes on the held-out rows."""


def is_small_tree(model: Any) -> bool:
    return isinstance(model, SingleTreeModel) and model.get_n_leaves() <= _MAX_LEAVES


def fit_baseline_tree(
    X: pl.DataFrame,
    y: pl.Series,
    weights: pl.Series | None,
    categorical: list[str],
    splits: Sequence[Split],
    assessment: Assessment,
    groups: NDArray[np.intp],
    seed: int,
) -> BaselineTree | None:
    """Fit a tree for each split, and one on all rows to display.

    Return None if a training split has only one class, or if the table has no readable column.
    """
    table = _readable(encode_to_fit(source_of(X), categorical or None, keep_integers_apart=True))
    if table.texts:  # nothing else is left, and a split on a text's score is no rule that a reader could apply
        return None
    classes, random = assessment.classes, np.random.default_rng(seed)
    max_rows = min(max(MAX_CELLS // table.values.shape[1], _MIN_ROWS), _MAX_ROWS)
    all_rows = np.arange(X.height)
    samples = [np.sort(random.permutation(rows)[:max_rows]) for rows in (*(split[0] for split in splits), all_rows)]
    if classes and any(y[rows].rename("").n_unique() < 2 for rows in samples):
        return None
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    *trees, shown = (
        kind(max_leaf_nodes=_MAX_LEAVES, min_samples_leaf=_MIN_LEAF_SHARE).fit(
            table.take(rows), y[rows], None if weights is None else weights[rows]
        )
        for rows in samples
    )
    folds = zip(trees, splits, strict=True)
    own = pooled([model_outcomes(tree, table.take(rows), fold.truth, classes) for tree, (_, rows, fold) in folds])
    model = pooled([outcomes for *_, outcomes in splits])
    own = replace(own, weights=model.weights)
    scores = score_classes(own, assessment.positive, assessment.beta) if classes else score_numbers(own, X.width)
    scored_groups = groups[np.concatenate([rows for _, rows, _ in splits])]
    only_ranks = assessment.comparison.metric == "auc" or _has_a_threshold(model)
    return BaselineTree(
        *_picture_and_rules(shown, str(classes[assessment.positive or 0]) if only_ranks else None),
        [name for name in X.columns if name not in table.schema.names],
        scores.metrics,
        list(performance_gaps(own, model, assessment.positive, scored_groups)),
        only_ranks,
    )


def _has_a_threshold(model: Outcomes) -> bool:
    if len(model.classes) != 2 or model.scores is None:
        return False
    return bool((np.take_along_axis(model.scores, model.predicted[:, None], 1)[:, 0] < model.scores.max(axis=1)).any())


def _readable(table: Encoded) -> Encoded:
    """Drop free text, and the categories whose splits would be long lists of levels, unless there are no others."""
    few = np.flatnonzero([len(own.levels) <= _MAX_LEVELS and own.kind != "text" for own in table.schema.columns])
    return table.select(few) if len(few) else table


def _picture_and_rules(tree: SingleTreeModel, label: str | None) -> tuple[Tree, list[Phrase]]:
    """Return the tree's picture, without node numbers and impurities, and its rules, which suit a narrow screen.

    With a `label`, a leaf shows that class's share in place of a prediction.
    """
    learned = tree.learned_
    assert learned.target is not None
    wording, trees = TreeWording(learned.state, learned.schema, learned.target), learned.state.shape.trees
    picture, rules = wording.picture(2 * _MAX_LEAVES), []
    headings = [node.lines[0] for node in picture.nodes]
    for node, rule, _ in wording.walk():
        if not wording.shape.is_leaf[node]:
            continue
        key = "tree.class_rule" if wording.labels else "tree.number_rule"
        prediction: object = wording.prediction(node)
        if label is not None:
            share = float(trees.values[node] @ [str(own) == label for own in learned.target.labels])
            headings[node] = Phrase("report.leaf_share", label=label, share=share)
            key, prediction = "tree.number_rule", headings[node]
        figures = {"rows": trees.weights[node], "share": percent(trees.values[node].max())}
        rules.append(Phrase(key, rule=wording.rule_text(rule), answer=prediction, **figures))
    nodes = [
        replace(node, lines=[heading, Phrase("report.box_rows", rows=int(weight))])
        for node, heading, weight in zip(picture.nodes, headings, trees.weights, strict=True)
    ]
    return replace(picture, title=Phrase("report.small_tree"), nodes=nodes), rules
