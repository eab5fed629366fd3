"""The working of AdaBoost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haogua.algorithms.ensemble.adaboost import HEAVIEST_ROWS, History
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Series, Text
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.explain.base.points import cut_note, named, numbered
from haogua.explain.tree.rules import Stump
from haogua.phrases import Phrase


def explain_adaboost(history: History, n_classes: int, stumps: Sequence[Stump | None]) -> Working:
    rounds, by_round = np.arange(1, len(history.says) + 1), Phrase("ensemble.round")
    error, chance = Phrase("committee.weighted_error"), 1 - 1 / max(2, n_classes)
    heaviest = [", ".join(str(row + 1) for row in rows) for rows in history.heaviest_rows[:, :HEAVIEST_ROWS]]
    heaviest_share = history.heaviest_shares[:, :HEAVIEST_ROWS].sum(axis=1)
    columns = [
        GridColumn("round", by_round, rounds),
        GridColumn("error", error, history.errors),
        GridColumn("say", Phrase("committee.say"), history.says),
        *([GridColumn("half_say", "α / 2", history.says / 2)] if n_classes == 2 else []),
        GridColumn("heaviest_rows", Phrase("committee.heaviest_rows"), heaviest),
        GridColumn("heaviest_share", Phrase("committee.heaviest_share"), heaviest_share, "percent"),
    ]
    series = [
        Series(rounds, history.errors, error),
        Series([1, len(rounds)], [chance, chance], Phrase("committee.guessing"), "guide"),
    ]
    more_classes = f" + ln({n_classes} − 1)" if n_classes > 2 else ""
    steps: list[Text] = [f"α = learning_rate · [ln((1 − ε) / ε){more_classes}]", Phrase("committee.reweighting")]
    blocks: list[Block] = [
        Note(
            Phrase(f"committee.stopped_{history.stop}", rounds=len(rounds)),
            "warning" if history.stop == "collapsed" else "plain",
        ),
        Note(Phrase("committee.class_loss" if n_classes else "committee.number_loss")),
        Equation(Phrase("committee.say_and_weights"), steps),
        *([Note(Phrase("committee.textbook_say"))] if n_classes == 2 else []),
        Grid("rounds", Phrase("committee.rounds"), columns),
        *_stump_grids(stumps),
        *_row_weights(history),
        Chart(Phrase("committee.error_by_round"), by_round, error, series),
    ]
    return Working(Phrase("committee.adaboost"), blocks)


def _stump_grids(stumps: Sequence[Stump | None]) -> list[Block]:
    """One to be read, and one as data, whose tests are in English."""
    if not (found := {number: own for number, own in enumerate(stumps, 1) if own}):
        return []
    tests, if_so, otherwise = zip(*found.values(), strict=True)

    def grid(key: str, texts: Sequence[Text]) -> Grid:
        answers = [named("committee.if_so", if_so), named("committee.otherwise", otherwise)]
        columns = [named("ensemble.round", list(found)), named("committee.test", texts), *answers]
        return Grid(key, Phrase("committee.stumps"), columns)

    return [grid("stumps_shown", tests), replace(grid("stumps", [say(own, "en") for own in tests]), most_rows=0)]


def _row_weights(history: History) -> list[Block]:
    """Where every row was noted."""
    if history.heaviest_rows.shape[1] <= HEAVIEST_ROWS:
        return []
    shares = np.take_along_axis(history.heaviest_shares, history.heaviest_rows.argsort(axis=1), axis=1)
    by_round = numbered("committee.round_number", shares.T)
    columns = [GridColumn("row", Phrase("neighbors.row"), np.sort(history.heaviest_rows[0]) + 1), *by_round]
    grid = Grid("weights", Phrase("committee.row_weights"), columns, most_rows=shares.shape[1])
    return [grid, *cut_note(len(by_round), len(shares))]
