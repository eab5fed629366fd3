"""Explains a feature selector: each column's score, or each subset that the search tried."""

import numpy as np

from haogua.algorithms.arrays import Flags
from haogua.algorithms.feature_selection.fitted import Ranking, SubsetSearch
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series
from haogua.display.working import Working
from haogua.explain.base.model_names import model_name
from haogua.explain.base.points import named
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_MAX_ROWS = 60


def explain_ranking(ranking: Ranking, schema: Schema) -> Working:
    order = np.argsort(-ranking.scores, kind="stable")
    columns = [
        named("selection.column", [schema.names[position] for position in order]),
        named("selection.kept", ranking.support[order]),
        named("selection.score", ranking.scores[order], "bar"),
        *(named(f"selection.{key}", figures[order]) for key, figures in ranking.details.items()),
    ]
    family = ranking.method.removesuffix("_numbers")
    rule = Phrase(f"selection.rule_{family if ranking.rule == 'own' else ranking.rule}")
    blocks: list[Block] = [
        _verdict(ranking.support, schema),
        *([Note(Phrase("selection.quartiles"))] if ranking.method == "relief_numbers" else []),
        Note(Phrase(f"selection.{family}_means", rows=ranking.rows)),
        Note(rule, "warning" if ranking.rule == "best_alone" else "plain"),
        Grid("scores", Phrase("selection.scores"), columns, _MAX_ROWS),
    ]
    return Working(Phrase(f"selection.{family}"), blocks)


def explain_search(search: SubsetSearch, schema: Schema) -> Working:
    trials, measure, is_random = search.trials, Phrase(f"selection.{search.measure}"), search.method == "las_vegas"
    is_gain = search.measure == "information_gain"
    scores = -trials.costs if is_gain else trials.costs
    step = Phrase("selection.trial" if is_random else "selection.step")
    columns = [GridColumn("step", step, trials.steps)]
    if is_random:
        columns.append(named("selection.columns", [_names(subset, schema) for subset in trials.subsets]))
    else:
        columns += _moves(search, schema)
    columns.append(named("selection.size", trials.subsets.sum(axis=1)))
    if is_gain:
        columns += [
            named("selection.gain", search.by_chance - trials.costs),
            named("selection.by_chance", search.by_chance),
        ]
    columns.append(GridColumn("score", measure, scores))
    wins = np.flatnonzero(trials.won)
    of_wins = [GridColumn(each.key, each.header, [each.values[win] for win in wins.tolist()]) for each in columns]
    best_steps, best_scores = np.r_[trials.steps[wins], trials.steps[-1]], scores[np.r_[wins, wins[-1]]]
    series = [
        Series(trials.steps, scores, Phrase("selection.tried"), "points"),
        Series(best_steps, best_scores, Phrase("selection.held"), "steps"),
    ]
    scored_by = "by_gain" if is_gain else "by_folds" if search.folds else "by_likelihood"
    everything = Grid("trials", Phrase("selection.trials"), [*columns, named("selection.won", trials.won)], _MAX_ROWS)
    blocks: list[Block] = [
        _verdict(search.support, schema),
        Note(Phrase(f"selection.{search.method}_means", losses=int(len(scores) - 1 - wins[-1]))),
        Note(
            Phrase(f"selection.{scored_by}", measure=measure, folds=search.folds, model=model_name(search.model_name))
        ),
        Grid("wins", Phrase("selection.wins"), of_wins, _MAX_ROWS),
        Chart(Phrase("selection.search"), step, measure, series),
        Section(Phrase("selection.every_trial"), [everything], folded=True),
    ]
    return Working(Phrase("selection.las_vegas" if is_random else "selection.stepwise"), blocks)


def _moves(search: SubsetSearch, schema: Schema) -> list[GridColumn]:
    """The column that each trial added to, or dropped from, the current subset at the start of its step."""
    trials, moves, names = search.trials, [], list[str | None]()
    current = following = np.zeros(len(schema.columns), bool)
    for position, subset in enumerate(trials.subsets):
        if position and trials.steps[position] != trials.steps[position - 1]:
            current = following
        changed = int((subset != current).argmax())
        is_start = trials.steps[position] == 0
        move = "start" if is_start else "add" if subset[changed] else "drop"
        moves.append(Phrase(f"selection.{move}"))
        names.append(None if is_start else schema.names[changed])
        following = subset if trials.won[position] else following
    return [named("selection.move", moves), named("selection.column", names)]


def _names(subset: Flags, schema: Schema) -> list[str]:
    return [schema.names[position] for position in np.flatnonzero(subset)]


def _verdict(support: Flags, schema: Schema) -> Note:
    kept = _names(support, schema)
    return Note(Phrase("selection.verdict", count=len(kept), total=len(support), columns=kept), "verdict")
