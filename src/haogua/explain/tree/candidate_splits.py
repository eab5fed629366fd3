"""Explains a node's split by comparing the candidates: their impurity, information gain or gain ratio."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Records
from haogua.algorithms.tree.exact.replay import GroupStats, NodeSplits, one_vs_rest_impurity
from haogua.algorithms.tree.exact.structure import BELOW_AVERAGE, ELIGIBLE, NO_GAIN, NO_SPLIT
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Section, Series, Text, Values
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.explain.tree.conditions import Condition, feature_text, set_text, threshold_text
from haogua.explain.tree.rules import TreeWording, column
from haogua.phrases import Phrase, format_number

_NODES_OPEN, _MAX_NODES_SHOWN = 3, 7
_MAX_CANDIDATES_SHOWN = 12
_MAX_FEATURES_SHOWN = 6
_MAX_TERMS = 8
_REASONS = {NO_SPLIT: "no_split", BELOW_AVERAGE: "below_average", NO_GAIN: "no_gain"}


def candidates_section(wording: TreeWording) -> list[Block]:
    """The candidate splits of the first nodes. `wording` must describe the unpruned tree."""
    candidates, weights = wording.state.candidates, wording.shape.trees.weights
    nodes = np.unique(candidates["node"]).tolist()
    data = _gains_grid(wording, candidates, weights[candidates["node"]])
    if not nodes:
        return [data]
    blocks: list[Block] = [*_choice_notes(wording), data]
    if wording.state.pruned:
        blocks.append(Note(Phrase("tree.of_grown_tree")))
    grids = []
    for node in nodes[:_MAX_NODES_SHOWN]:
        title = _node_title(wording, node, weights[node], wording.shape.impurities[node])
        grids.append(_shown_grid(wording, title, candidates[candidates["node"] == node], weights[node]))
    blocks += grids[:_NODES_OPEN]
    if len(grids) > _NODES_OPEN:
        blocks.append(Section(Phrase("tree.further_nodes"), grids[_NODES_OPEN:], folded=True))
    blocks.append(Note(Phrase("tree.more_candidates")))
    return [Section(Phrase("tree.why_splits"), blocks)]


def explain_node(wording: TreeWording, node: int, replayed: NodeSplits) -> Working:
    wording, (whole, candidates, thresholds, levels) = wording.as_grown(), replayed
    weight = float(whole.weights[0])
    blocks: list[Block] = [Note(_node_title(wording, node, weight, whole.impurities[0]))]
    if not math.isclose(weight, wording.shape.trees.weights[node], rel_tol=1e-6):
        blocks.append(Note(Phrase("tree.other_rows", rows=wording.shape.trees.weights[node]), "warning"))
    blocks += [_impurity_equation(wording, whole), _gains_grid(wording, candidates, np.full(len(candidates), weight))]
    if len(candidates):
        title = Phrase("tree.drawn_of_each" if wording.state.has_random_cuts else "tree.best_of_each")
        blocks += [*_choice_notes(wording), _shown_grid(wording, title, candidates, weight)]
    blocks += [_thresholds_grid(wording, thresholds, weight), _levels_grid(wording, levels)]

    best_first = candidates["feature"][np.argsort(-candidates["gain"], kind="stable")]
    for feature in np.sort(best_first[:_MAX_FEATURES_SHOWN]).tolist():
        name, own = feature_text(wording.schema.features[feature]), thresholds[thresholds["feature"] == feature]
        if len(own):
            blocks.append(Section(name, _threshold_blocks(wording, feature, own, weight)))
        elif feature in levels:
            blocks.append(Section(name, [_levels_grid(wording, {feature: levels[feature]}, shown=feature)]))
    if len(best_first) > _MAX_FEATURES_SHOWN:
        blocks.append(Note(Phrase("tree.more_features", shown=_MAX_FEATURES_SHOWN)))
    return Working(Phrase("tree.node_choices", node=int(wording.shape.numbers[node])), blocks)


def _choice_notes(wording: TreeWording) -> list[Block]:
    state = wording.state
    choice = Phrase(f"tree.{'random' if state.has_random_cuts else state.method}_choice", impurity=wording.impurity)
    return [Note(choice), *([] if state.directions is None else [Note(Phrase("tree.allowed_splits"))])]


def _node_title(wording: TreeWording, node: int, weight: float, impurity: float) -> Phrase:
    rule, value = wording.rule_text(wording.rule_of(node)), float(wording.in_units([impurity], [weight])[0])
    number = int(wording.shape.numbers[node])
    return Phrase("tree.node_title", node=number, rule=rule, rows=weight, impurity=wording.impurity, value=value)


def _impurity_equation(wording: TreeWording, whole: GroupStats) -> Equation:
    weight, counts = format_number(whole.weights[0]), whole.values[0][whole.values[0] > 0]
    shares = [f"{format_number(count)}/{weight}" for count in counts[:_MAX_TERMS]]
    more = " − …" if len(counts) > _MAX_TERMS else ""
    if wording.state.impurity == "entropy":
        steps = ["H(D) = −Σ p log₂ p", "= −" + " − ".join(f"{share} · log₂({share})" for share in shares) + more]
    elif wording.state.impurity == "gini":
        steps = ["Gini(D) = 1 − Σ p²", "= 1 − " + " − ".join(f"({share})²" for share in shares) + more]
    elif wording.state.impurity == "absolute_error":
        steps = [f"Σ |y − m|, m = {format_number(whole.values[0, 0])}"]
    elif wording.state.impurity == "poisson":
        steps = [f"Σ y ln(y / ȳ), ȳ = {format_number(whole.values[0, 0])}"]
    else:
        steps = [f"Σ (y − ȳ)², ȳ = {format_number(whole.values[0, 0])}"]
    value = format_number(wording.in_units(whole.impurities, whole.weights)[0])
    return Equation(wording.impurity, [*steps, f"= {value}"])


def _gains_grid(wording: TreeWording, candidates: Records, weights: Floats) -> Grid:
    features = [wording.schema.features[feature] for feature in candidates["feature"]]
    thresholds = candidates["threshold"] + np.array([feature.column.origin for feature in features], np.float64)
    columns = [
        column("node", wording.shape.numbers[candidates["node"]]),
        column("column", [feature.name for feature in features]),
        column("test", [(text := _test_text(wording, each)) and say(text, "en") for each in candidates]),
        column("threshold", np.where(np.isfinite(thresholds), thresholds, np.nan)),
        *_score_columns(wording, candidates, weights),
    ]
    return Grid("gains", Phrase("tree.why_splits"), columns, most_rows=0)


def _shown_grid(wording: TreeWording, title: Text, candidates: Records, weight: float) -> Grid:
    """One node's candidates. A long list starts with the best."""
    node = int(candidates["node"][0])
    if len(candidates) > _MAX_CANDIDATES_SHOWN:
        is_chosen = candidates["feature"] == wording.shape.trees.nodes["feature"][node]
        candidates = candidates[np.lexsort([-candidates["gain"], ~is_chosen])]
    names = [feature_text(wording.schema.features[feature]) for feature in candidates["feature"]]
    is_hidden = {
        "known": (candidates["known"][candidates["standing"] != NO_SPLIT] > 1 - 1e-9).all(),
        "penalty": not candidates["penalty"].any(),
    }
    is_hidden |= dict.fromkeys(["split_information", "gain_ratio"], wording.state.method == "id3")
    tests = [_test_text(wording, each) or name for each, name in zip(candidates, names, strict=True)]
    scores = _score_columns(wording, candidates, np.full(len(candidates), weight))
    columns = [column("split", tests), *(own for own in scores if not is_hidden.get(own.key))]
    return Grid(f"gains_at_{wording.shape.numbers[node]}", title, columns, _MAX_CANDIDATES_SHOWN)


def _score_columns(wording: TreeWording, candidates: Records, weights: Floats) -> list[GridColumn]:
    def figures(values: Any) -> Floats:
        return np.where(candidates["standing"] == NO_SPLIT, np.nan, values)

    gains = np.where(candidates["gain"] < 1e-12 * candidates["after"], 0.0, candidates["gain"])  # rounding error
    columns = [
        _after_column(wording, figures(wording.in_units(candidates["after"], weights))),
        column("gain", figures(wording.in_units(gains, weights))),
    ]
    ratios = (gains - candidates["penalty"]) / np.maximum(candidates["split_information"], 1e-12)
    is_c45 = wording.state.method == "c45"
    if wording.state.method != "cart":
        columns.insert(0, column("known", figures(candidates["known"]), "percent"))
        columns += [column("penalty", figures(candidates["penalty"]))] if is_c45 else []
        columns.append(column("split_information", figures(candidates["split_information"])))
        columns.append(column("gain_ratio", figures(ratios)))
    return [*columns, column("outcome", _outcomes(wording, candidates, ratios if is_c45 else gains))]


def _after_column(wording: TreeWording, values: Values) -> GridColumn:
    return GridColumn(wording.state.impurity, Phrase("tree.after", impurity=wording.impurity), values)


def _outcomes(wording: TreeWording, candidates: Records, scores: Floats) -> list[Phrase]:
    is_chosen = candidates["feature"] == wording.shape.trees.nodes["feature"][candidates["node"]]
    winning = dict(zip(candidates["node"][is_chosen].tolist(), scores[is_chosen].tolist(), strict=True))
    is_c45 = wording.state.method == "c45"
    is_restricted = wording.state.directions is not None or wording.state.impurity == "poisson"

    def outcome(node: int, status: int, score: float, won: bool) -> str:
        if won or status != ELIGIBLE:
            return "chosen" if won else "none_allowed" if is_restricted and status == NO_SPLIT else _REASONS[status]
        if node not in winning:
            return "stayed_leaf"
        if math.isclose(score, winning[node], rel_tol=1e-8, abs_tol=1e-6 * is_c45):
            return "tied"
        return "not_chosen" if score > winning[node] else "lower_ratio" if is_c45 else "lower_gain"

    names = map(outcome, candidates["node"], candidates["standing"], scores, is_chosen)
    return [Phrase(f"tree.{name}") for name in names]


def _test_text(wording: TreeWording, candidate: Any) -> Text | None:
    """The condition of one side of a binary split, or None for any other candidate."""
    feature = int(candidate["feature"])
    own, has_missing = wording.schema.features[feature].column, bool(wording.state.has_missing[feature])
    if not math.isnan(threshold := float(candidate["threshold"])):
        takes_missing = has_missing and wording.state.method == "cart" and not candidate["missing_right"]
        return wording.text(Condition(feature, takes_missing, upper=threshold))
    codes = candidate["levels"][: candidate["n_levels"]].tolist()
    if not codes:
        return None
    if len(codes) == candidate["n_levels"]:
        return wording.text(Condition(feature, 0 in codes, levels=sum(1 << code for code in set(codes)) >> 1))
    recorded = [own.levels[code - 1] for code in codes if code]
    test = set_text(own.name, recorded, int(candidate["n_levels"]) - (0 in codes))
    return Phrase("tree.or_missing", test=test) if 0 in codes else test


def _threshold_columns(wording: TreeWording, thresholds: Records, weight: float) -> list[GridColumn]:
    means = (
        []
        if wording.labels
        else [column(f"{side}_{wording.centre}", thresholds[f"{side}_mean"]) for side in ("left", "right")]
    )
    return [
        column("left_rows", thresholds["left_weight"]),
        column("right_rows", thresholds["right_weight"]),
        *means,
        _after_column(wording, wording.in_units(thresholds["after"], [weight])),
        column("gain", wording.in_units(thresholds["gain"], [weight]), "bar"),
    ]


def _thresholds_grid(wording: TreeWording, thresholds: Records, weight: float) -> Grid:
    names = np.array([feature.name for feature in wording.schema.features], object)
    origins = np.array([feature.column.origin for feature in wording.schema.features], np.float64)
    columns = [
        column("column", names[thresholds["feature"]]),
        column("threshold", thresholds["threshold"] + origins[thresholds["feature"]]),
        *_threshold_columns(wording, thresholds, weight),
    ]
    return Grid("thresholds", Phrase("tree.every_threshold"), columns, most_rows=0)


def _threshold_blocks(wording: TreeWording, feature: int, thresholds: Records, weight: float) -> list[Block]:
    """One feature's thresholds: a table of the best ones, and a chart of all."""
    own, title, limit = wording.schema.features[feature], Phrase("tree.every_threshold"), 2 * _MAX_CANDIDATES_SHOWN
    shown = thresholds[np.sort(np.argsort(-thresholds["gain"], kind="stable")[:limit])]
    texts = [threshold_text(threshold, own, wording.state.has_subseconds) for threshold in shown["threshold"].tolist()]
    heading = Phrase("tree.best_thresholds", shown=limit, total=len(thresholds)) if len(thresholds) > limit else title
    columns = [column("threshold", texts), *_threshold_columns(wording, shown, weight)]
    blocks: list[Block] = [Grid(f"thresholds_of_{feature}", heading, columns)]
    if len(thresholds) > 3 and not own.column.origin:
        x = thresholds["threshold"]
        if own.part == "elapsed":
            x = (x * 86_400).astype("datetime64[s]")
        series = Series(x, wording.in_units(thresholds["gain"], [weight]))
        blocks.append(Chart(Phrase("tree.gain_by_threshold"), feature_text(own), Phrase("tree.gain"), [series]))
    return blocks


def _levels_grid(
    wording: TreeWording, levels: dict[int, tuple[list[int], GroupStats]], shown: int | None = None
) -> Grid:
    features, missing = wording.schema.features, None if shown is None else Phrase("contribution.missing")
    cells = [(features[feature].column, code) for feature, (codes, _) in levels.items() for code in codes]
    empty = GroupStats(np.zeros(0), np.zeros((0, max(1, len(wording.labels)))), np.zeros(0))
    stats = [groups for _, groups in levels.values()]
    weights, values, impurities = map(np.concatenate, zip(empty, *stats, strict=True))
    counts = [GridColumn(f"class_{label}", label, values[:, code]) for code, label in enumerate(wording.labels)]
    columns = [
        *([column("column", [own.name for own, _ in cells])] if shown is None else []),
        column("level", [own.levels[code - 1] if code else missing for own, code in cells]),
        column("rows", weights),
        *(counts or [column(wording.centre, values[:, 0])]),
        column(wording.state.impurity, wording.in_units(impurities, weights)),
    ]
    if wording.state.method == "cart" and wording.labels:
        after = [one_vs_rest_impurity(groups.values, wording.state.impurity) for groups in stats]
        header = Phrase("tree.against_the_rest", impurity=wording.impurity)
        columns.append(GridColumn("against_the_rest", header, np.concatenate([np.zeros(0), *after])))
    grid = Grid(f"branches_of_{shown}", Phrase("tree.every_level"), columns)
    return replace(grid, key="branches", most_rows=0) if shown is None else grid
