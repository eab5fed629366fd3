"""The working of bagging and voting, and of any vote on a row."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.ensemble.bagging import Sampling
from haogua.algorithms.ensemble.voting import Agreement
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.rows import class_verdict, number_verdict
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import Target


def explain_bagging(sampling: Sampling, model_name: str, agreement: Agreement, target: Target) -> Working:
    blocks: list[Block] = [Note(Phrase(f"committee.{sampling}", members=len(agreement.errors), model=model_name))]
    if agreement.n_rows:
        blocks += agreement_blocks(None, agreement, target, Phrase("committee.unseen_rows", rows=agreement.n_rows))
    else:
        blocks.append(Note(Phrase("committee.nothing_unseen")))
    return Working(Phrase("committee.bagging"), blocks)


def agreement_blocks(names: Sequence[str] | None, agreement: Agreement, target: Target, rows: Phrase) -> list[Block]:
    names, errors = names or _numbered(len(agreement.errors)), agreement.errors
    measure = Phrase("ensemble.error_rate" if target.labels else "ensemble.squared_error")
    judged = errors[~np.isnan(errors)]
    summary = Phrase(
        "committee.errors",
        measure=measure,
        mean=judged.mean() if len(judged) else np.nan,
        combined=agreement.combined_error,
    )
    member, compared = Phrase("committee.member"), names[: len(agreement.overlap)]
    by_member = [GridColumn("member", member, names), GridColumn("error", measure, errors, "bar")]
    overlap = [
        GridColumn("member", member, compared),
        *(
            GridColumn(f"with_{name}", name, column, "heat")
            for name, column in zip(compared, agreement.overlap.T, strict=True)
        ),
    ]
    together = [
        GridColumn("rows", Phrase("committee.rows"), [agreement.n_rows]),
        GridColumn("error", measure, [agreement.combined_error]),
    ]
    meaning = Note(Phrase("committee.both_wrong" if target.labels else "committee.error_products"))
    return [
        Note(summary, "verdict"),
        Note(rows),
        Grid("members", Phrase("committee.members"), by_member),
        Grid("combined", Phrase("committee.together"), together, most_rows=0),
        Section(Phrase("committee.overlap"), [meaning, Grid("overlap", Phrase("committee.pairs"), overlap)]),
    ]


def explain_vote(
    names: Sequence[str] | None,
    answers: Floats,
    says: Floats,
    combined: Floats,
    target: Target,
    rule: Literal["mean", "shares", "vote", "median"],
) -> Working:
    """`answers` is members by outputs, and `combined` the model's own answer."""
    labels = [level_text(label) for label in target.labels]
    columns = [
        GridColumn("member", Phrase("committee.member"), names or _numbered(len(answers))),
        GridColumn(
            "answer",
            Phrase("committee.answer"),
            [labels[code] for code in answers.argmax(axis=1)] if labels else answers[:, 0],
        ),
        GridColumn("say", Phrase("committee.say"), says),
    ]
    blocks: list[Block] = [
        class_verdict(combined, target) if labels else number_verdict(combined[0]),
        Note(Phrase(f"committee.by_{rule}")),
    ]
    if labels and rule == "mean":
        columns.insert(2, GridColumn("probability", Phrase("committee.sureness"), answers.max(axis=1), "percent"))
    if labels:
        tally = [
            GridColumn("class", Phrase("contribution.class"), labels),
            GridColumn(
                "votes", Phrase("committee.votes_for"), np.bincount(answers.argmax(axis=1), says, len(labels)), "bar"
            ),
            GridColumn("probability", Phrase("contribution.chance"), combined, "percent"),
        ]
        blocks.append(Grid("probabilities", Phrase("committee.tally"), tally))
    return Working(Phrase("contribution.title"), [*blocks, Grid("votes", Phrase("committee.votes"), columns)])


def _numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
