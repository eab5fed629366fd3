"""A tree small enough to read, scored on the same rows as the model that it stands beside."""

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
from haogua.validation.inspection_results import StandIn
from haogua.validation.metrics import score_classes, score_numbers
from haogua.validation.outcomes import Outcomes, model_outcomes, pooled
from haogua.validation.performance_gap import shortfalls
from haogua.validation.predictions import MOST_CELLS
from haogua.validation.scores import Assessment

MOST_LEAVES = 6
_MOST_LEVELS = 17  # so that the shorter side of any split is listed in full
_MOST_ROWS, _FEWEST_ROWS = 50_000, 500
_LEAST_LEAF_SHARE = 0.005

Split = tuple[NDArray[np.intp], NDArray[np.intp], Outcomes]
"""The rows to learn from, those held out, and the model's outcomes on the latter."""


def is_small_tree(model: Any) -> bool:
    return isinstance(model, SingleTreeModel) and model.get_n_leaves() <= MOST_LEAVES


def stand_in(
    X: pl.DataFrame,
    y: pl.Series,
    categorical: list[str],
    splits: Sequence[Split],
    assessment: Assessment,
    groups: NDArray[np.intp],
    seed: int,
) -> StandIn | None:
    """Grow a tree for each split, and the one to show on all rows. None where a split has one class to learn from."""
    table = _readable(encode_to_fit(source_of(X), categorical or None, keep_integers_apart=True))
    classes, random = assessment.classes, np.random.default_rng(seed)
    most_rows = min(max(MOST_CELLS // table.values.shape[1], _FEWEST_ROWS), _MOST_ROWS)
    everything = np.arange(X.height)
    samples = [np.sort(random.permutation(rows)[:most_rows]) for rows in (*(split[0] for split in splits), everything)]
    if classes and any(y[rows].rename("").n_unique() < 2 for rows in samples):
        return None
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    *trees, shown = (
        kind(max_leaf_nodes=MOST_LEAVES, min_samples_leaf=_LEAST_LEAF_SHARE).fit(table.take(rows), y[rows])
        for rows in samples
    )
    folds = zip(trees, splits, strict=True)
    own = pooled([model_outcomes(tree, table.take(rows), fold.truth, classes) for tree, (_, rows, fold) in folds])
    model = pooled([outcomes for *_, outcomes in splits])
    scores = score_classes(own, assessment.positive, assessment.beta) if classes else score_numbers(own, X.width)
    scored_groups = groups[np.concatenate([rows for _, rows, _ in splits])]
    only_ranks = assessment.comparison.metric == "auc" or _has_a_threshold(model)
    return StandIn(
        *_worded(shown, str(classes[assessment.positive or 0]) if only_ranks else None),
        [name for name in X.columns if name not in table.schema.names],
        scores.metrics,
        list(shortfalls(own, model, assessment.positive, scored_groups)),
        only_ranks,
    )


def _has_a_threshold(model: Outcomes) -> bool:
    if len(model.classes) != 2 or model.scores is None:
        return False
    return bool((np.take_along_axis(model.scores, model.predicted[:, None], 1)[:, 0] < model.scores.max(axis=1)).any())


def _readable(table: Encoded) -> Encoded:
    """Without the columns whose split would be a long list of levels, unless there are no others."""
    few = np.flatnonzero([len(column.levels) <= _MOST_LEVELS for column in table.schema.columns])
    return table.select(few) if len(few) else table


def _worded(tree: SingleTreeModel, label: str | None) -> tuple[Tree, list[Phrase]]:
    """The picture, without the node numbers and impurities of a working; and the rules, which also fit a phone.

    With a `label`, a leaf gives that class's share in place of an answer.
    """
    learned = tree.learned_
    assert learned.target is not None
    wording, trees = TreeWording(learned.state, learned.schema, learned.target), learned.state.shape.trees
    picture, rules = wording.picture(2 * MOST_LEAVES), []
    headings = [node.lines[0] for node in picture.nodes]
    for node, rule, _ in wording.walk():
        if not wording.shape.is_leaf[node]:
            continue
        key = "tree.class_rule" if wording.labels else "tree.number_rule"
        answer: object = wording.answer(node)
        if label is not None:
            share = float(trees.values[node] @ [str(own) == label for own in learned.target.labels])
            headings[node] = Phrase("report.leaf_share", label=label, share=share)
            key, answer = "tree.number_rule", headings[node]
        figures = {"rows": trees.weights[node], "share": percent(trees.values[node].max())}
        rules.append(Phrase(key, rule=wording.rule_text(rule), answer=answer, **figures))
    nodes = [
        replace(node, lines=[heading, Phrase("report.box_rows", rows=int(weight))])
        for node, heading, weight in zip(picture.nodes, headings, trees.weights, strict=True)
    ]
    return replace(picture, title=Phrase("report.small_tree"), nodes=nodes), rules
