"""Explains AdaBoost: each round's weighted error, estimator weight, stump and sample weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haogua.algorithms.ensemble.adaboost import HEAVIEST_ROWS, AdaBoostHistory
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Series, Text
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.explain.base.points import cut_note, named, numbered
from haogua.explain.tree.rules import Stump
from haogua.phrases import Phrase


def explain_adaboost(history: AdaBoostHistory, n_classes: int, stumps: Sequence[Stump | None]) -> Working:
    rounds, by_round = np.arange(1, len(history.alphas) + 1), Phrase("ensemble.round")
    error, chance_error = Phrase("ensemble_members.weighted_error"), 1 - 1 / max(2, n_classes)
    heaviest = [", ".join(str(row + 1) for row in rows) for rows in history.heaviest_rows[:, :HEAVIEST_ROWS]]
    heaviest_share = history.heaviest_shares[:, :HEAVIEST_ROWS].sum(axis=1)
    columns = [
        GridColumn("round", by_round, rounds),
        GridColumn("error", error, history.errors),
        named("ensemble_members.say", history.alphas),
        *([GridColumn("half_say", "α / 2", history.alphas / 2)] if n_classes == 2 else []),
        named("ensemble_members.heaviest_rows", heaviest),
        named("ensemble_members.heaviest_share", heaviest_share, "percent"),
    ]
    errors = Series(rounds, history.errors, error)
    guessing = Series([1, len(rounds)], [chance_error] * 2, Phrase("ensemble_members.guessing"), "guide")
    more_classes = f" + ln({n_classes} − 1)" if n_classes > 2 else ""
    steps: list[Text] = [f"α = learning_rate · [ln((1 − ε) / ε){more_classes}]", Phrase("ensemble_members.reweighting")]
    stopped = Phrase(f"ensemble_members.stopped_{history.stop}", rounds=len(rounds))
    blocks: list[Block] = [
        Note(stopped, "warning" if history.stop == "collapsed" else "plain"),
        Note(Phrase("ensemble_members.class_loss" if n_classes else "ensemble_members.number_loss")),
        Equation(Phrase("ensemble_members.alpha_and_weights"), steps),
        *([Note(Phrase("ensemble_members.textbook_alpha"))] if n_classes == 2 else []),
        Grid("rounds", Phrase("ensemble_members.rounds"), columns),
        *_stump_grids(stumps),
        *_row_weights(history),
        Chart(Phrase("ensemble_members.error_by_round"), by_round, error, [errors, guessing]),
    ]
    return Working(Phrase("ensemble_members.adaboost"), blocks)


def _stump_grids(stumps: Sequence[Stump | None]) -> list[Block]:
    """The stumps in two grids: a translated one for display, and one as data with conditions in English."""
    if not (found := {number: own for number, own in enumerate(stumps, 1) if own}):
        return []
    tests, if_so, otherwise = zip(*found.values(), strict=True)

    def grid(key: str, texts: Sequence[Text]) -> Grid:
        predictions = [named("ensemble_members.if_so", if_so), named("ensemble_members.otherwise", otherwise)]
        columns = [named("ensemble.round", list(found)), named("ensemble_members.test", texts), *predictions]
        return Grid(key, Phrase("ensemble_members.stumps"), columns)

    return [grid("stumps_shown", tests), replace(grid("stumps", [say(own, "en") for own in tests]), most_rows=0)]


def _row_weights(history: AdaBoostHistory) -> list[Block]:
    """Every row's sample weight by round, if the table was small enough for all to be recorded."""
    if history.heaviest_rows.shape[1] <= HEAVIEST_ROWS:
        return []
    shares = np.take_along_axis(history.heaviest_shares, history.heaviest_rows.argsort(axis=1), axis=1)
    by_round = numbered("ensemble_members.round_number", shares.T)
    columns = [GridColumn("row", Phrase("neighbors.row"), np.sort(history.heaviest_rows[0]) + 1), *by_round]
    grid = Grid("weights", Phrase("ensemble_members.row_weights"), columns, most_rows=shares.shape[1])
    return [grid, *cut_note(len(by_round), len(shares))]
