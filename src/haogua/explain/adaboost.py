"""The working of AdaBoost."""

import numpy as np

from haogua.algorithms.ensembles.adaboost import History
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Series, Text
from haogua.display.working import Working
from haogua.phrases import Phrase


def explain_adaboost(history: History, n_classes: int) -> Working:
    rounds, by_round = np.arange(1, len(history.says) + 1), Phrase("ensemble.round")
    error, chance = Phrase("committee.weighted_error"), 1 - 1 / max(2, n_classes)
    heaviest = [", ".join(str(row + 1) for row in rows) for rows in history.heaviest_rows]
    columns = [
        GridColumn("round", by_round, rounds),
        GridColumn("error", error, history.errors),
        GridColumn("say", Phrase("committee.say"), history.says),
        GridColumn("heaviest_rows", Phrase("committee.heaviest_rows"), heaviest),
        GridColumn(
            "heaviest_share", Phrase("committee.heaviest_share"), history.heaviest_shares.sum(axis=1), "percent"
        ),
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
        Chart(Phrase("committee.error_by_round"), by_round, error, series),
    ]
    return Working(Phrase("committee.adaboost"), blocks)
