"""Explains a tree's pruning: the errors compared at each step, and the cost-complexity path."""

from dataclasses import replace

import numpy as np

from haogua.algorithms.tree.exact.fit import ValidationSet
from haogua.algorithms.tree.exact.pruning import KEPT, PRUNED, RAISED
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.explain.tree.rules import TreeWording, column
from haogua.phrases import Phrase

_ACTIONS = {KEPT: Phrase("tree.kept"), PRUNED: Phrase("tree.cut"), RAISED: Phrase("tree.raised")}
_MAX_GROWN_NODES_SHOWN = 40


def pruning_sections(wording: TreeWording) -> list[Block]:
    state, level_counts = wording.state, wording.schema.level_counts
    if state.pruned is None:
        return []
    before, after = state.grown.count_leaves(level_counts), state.pruned.count_leaves(level_counts)
    blocks: list[Block] = [Note(Phrase("tree.pruned_size", before=before, after=after))]
    if state.pruning not in ("none", "cost_complexity"):
        blocks += _step_blocks(wording)
    if len(state.path):
        blocks += _path_blocks(wording)
    if len(state.pruned.numbers) < len(state.grown.numbers):
        picture = wording.as_grown().picture(_MAX_GROWN_NODES_SHOWN, title="grown_tree")
        blocks.append(Section(Phrase("tree.before_pruning"), [picture], folded=True))
    return [Section(Phrase("tree.pruning"), blocks)]


def _error_of(wording: TreeWording) -> str:
    """The error by which a regression tree is validated."""
    return "absolute_error" if wording.state.impurity == "absolute_error" else "squared_error"


def _step_blocks(wording: TreeWording) -> list[Block]:
    state, steps = wording.state, wording.state.steps
    tested = state.grown.trees.nodes["feature"][steps["node"]].tolist()
    names = [wording.schema.features[feature].name if feature >= 0 else None for feature in tested]
    columns = [
        column("node", state.grown.numbers[steps["node"]]),
        column("column", names),
        column("as_leaf", steps["as_leaf"]),
    ]
    columns.append(column("as_split" if state.pruning == "validation" else "as_subtree", steps["as_subtree"]))
    if state.pruning == "error_based":
        columns.append(column("as_raised", steps["as_raised"]))
    columns.append(column("action", [_ACTIONS[action] for action in steps["action"].tolist()]))
    errors = Phrase("tree.wrong_rows" if wording.labels else f"tree.summed_{_error_of(wording)}s")
    blocks: list[Block] = [Note(Phrase(f"tree.{state.pruning}_pruning", errors=errors))]
    if state.pruning == "reduced_error" and (steps["as_leaf"] >= steps["as_subtree"])[steps["action"] == PRUNED].any():
        blocks.append(Note(Phrase("tree.ties_pruned")))
    if state.validation:
        if state.validation.seed is not None:
            blocks.append(Note(Phrase("tree.held_out")))
        running, summary = _validation_scores(wording, state.validation)
        columns.append(running)
        blocks.append(summary)
    return [*blocks, Grid("pruning", Phrase("tree.steps"), columns)]


def _validation_scores(wording: TreeWording, validation: ValidationSet) -> tuple[GridColumn, Grid]:
    """The validation score after each step, and a table of it for the root, the unpruned and the pruned tree."""

    def scores(errors: list[float]) -> GridColumn:
        means = np.array(errors) / validation.weight
        return (
            column("accuracy", 1 - means, "percent") if wording.labels else column(f"mean_{_error_of(wording)}", means)
        )

    steps, is_top_down = wording.state.steps, wording.state.pruning == "validation"
    changes = np.abs(steps["as_leaf"] - steps["as_subtree"]) * (steps["action"] == (KEPT if is_top_down else PRUNED))
    running = ((validation.root_errors if is_top_down else validation.grown_errors) - np.cumsum([0, *changes])).tolist()
    trees = [Phrase(f"tree.{name}") for name in ("single_leaf", "unpruned", "pruned")]
    columns = [column("tree", trees), scores([validation.root_errors, validation.grown_errors, running[-1]])]
    return scores(running[1:]), Grid("validation", Phrase("tree.on_validation", rows=validation.weight), columns)


def _path_blocks(wording: TreeWording) -> list[Block]:
    state, path = wording.state, wording.state.path
    is_validated = state.pruning == "cost_complexity"
    chosen = np.arange(len(path)) == np.count_nonzero(path["alpha"] <= state.alpha) - 1
    error = column("cv_brier_score" if wording.labels else f"cv_{_error_of(wording)}", path["error"])
    if wording.labels and state.path_has_error_rates:
        error = column("cv_error_rate", path["error"], "percent")
    columns = [
        column("alpha", path["alpha"]),
        column("leaves", path["leaves"]),
        column("impurity", path["impurity"]),
        *([error] if is_validated else []),
        column(
            "weakest_link", [int(state.grown.numbers[node]) if node >= 0 else None for node in path["node"].tolist()]
        ),
        column("chosen", chosen),
    ]
    # Smallest tree first, because a long path is truncated for display and its small trees matter most.
    grid = Grid("path", Phrase("tree.path"), [replace(own, values=own.values[::-1]) for own in columns])
    key = "tree.validated_alpha" if is_validated else "tree.given_alpha"
    blocks: list[Block] = [Note(Phrase("tree.cost_complexity_pruning")), Note(Phrase(key, alpha=state.alpha)), grid]
    if is_validated and len(path) > 2:
        series = [
            Series(path["leaves"][::-1], path["error"][::-1]),
            Series(path["leaves"][chosen], path["error"][chosen], Phrase("tree.chosen"), "points"),
        ]
        blocks.append(Chart(Phrase("tree.error_by_size"), Phrase("tree.leaves"), error.header, series))
    return blocks
