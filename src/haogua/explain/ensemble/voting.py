"""Explains bagging and voting: the members' errors and their overlap, and any ensemble's vote on one row."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.ensemble.bagging import Sampling
from haogua.algorithms.ensemble.voting import MemberErrors
from haogua.display.blocks import Block, Grid, GridColumn, Note, NumberText, Section
from haogua.display.working import Working
from haogua.explain.base.model_names import model_name
from haogua.explain.base.points import named
from haogua.explain.base.rows import class_verdict, number_verdict
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import Target

VotingRule = Literal["mean", "shares", "vote", "median"]


def explain_bagging(sampling: Sampling, class_name: str, agreement: MemberErrors, target: Target) -> Working:
    method = Note(Phrase(f"ensemble_members.{sampling}", members=len(agreement.errors), model=model_name(class_name)))
    errors: list[Block] = [Note(Phrase("ensemble_members.nothing_unseen"))]
    if n_rows := agreement.n_rows:
        errors = agreement_blocks(None, agreement, target, Phrase("ensemble_members.unseen_rows", rows=n_rows))
    return Working(Phrase("ensemble_members.bagging"), [method, *errors])


def agreement_blocks(names: Sequence[str] | None, agreement: MemberErrors, target: Target, rows: Phrase) -> list[Block]:
    names, errors = names or _numbered(len(agreement.errors)), agreement.errors
    measure = Phrase("ensemble.error_rate" if target.labels else "ensemble.squared_error")
    scored = errors[~np.isnan(errors)]
    mean = scored.mean() if len(scored) else np.nan
    summary = Phrase("ensemble_members.errors", measure=measure, mean=mean, combined=agreement.combined_error)
    by_member = [named("ensemble_members.member", names), GridColumn("error", measure, errors, "bar")]
    compared = names[: len(agreement.overlap)]
    overlap = [named("ensemble_members.member", compared)]
    for name, column in zip(compared, agreement.overlap.T, strict=True):
        overlap.append(GridColumn(f"with_{name}", name, column, "heat"))
    together = [
        named("ensemble_members.rows", [agreement.n_rows]),
        GridColumn("error", measure, [agreement.combined_error]),
    ]
    meaning = Note(Phrase("ensemble_members.both_wrong" if target.labels else "ensemble_members.error_products"))
    pairs = Grid("overlap", Phrase("ensemble_members.pairs"), overlap)
    return [
        Note(summary, "verdict"),
        Note(rows),
        Grid("members", Phrase("ensemble_members.members"), by_member),
        Grid("combined", Phrase("ensemble_members.together"), together, most_rows=0),
        Section(Phrase("ensemble_members.overlap"), [meaning, pairs]),
    ]


def explain_vote(
    names: Sequence[str] | None,
    predictions: Floats,
    weights: Floats,
    combined: Floats,
    target: Target,
    rule: VotingRule,
) -> Working:
    """`predictions` is members by outputs, and `combined` the ensemble's prediction."""
    labels = [level_text(label) for label in target.labels]
    predicted = [labels[code] for code in predictions.argmax(axis=1)] if labels else predictions[:, 0]
    columns = [
        named("ensemble_members.member", names or _numbered(len(predictions))),
        named("ensemble_members.answer", predicted),
        named("ensemble_members.say", weights),
    ]
    verdict = class_verdict(combined, target) if labels else number_verdict(combined[0])
    blocks: list[Block] = [verdict, Note(Phrase(f"ensemble_members.by_{rule}"))]
    if labels and rule == "mean":
        header = Phrase("ensemble_members.member_probability")
        columns.insert(2, GridColumn("probability", header, predictions.max(axis=1), "percent"))
    if labels:
        votes = np.bincount(predictions.argmax(axis=1), weights, len(labels))
        by_class = [
            GridColumn("class", Phrase("contribution.class"), labels),
            GridColumn("votes", Phrase("ensemble_members.votes_for"), votes, "bar"),
            GridColumn("probability", Phrase("contribution.chance"), combined, "percent"),
        ]
        blocks.append(Grid("probabilities", Phrase("ensemble_members.vote"), by_class))
    return Working(Phrase("contribution.title"), [*blocks, Grid("votes", Phrase("ensemble_members.votes"), columns)])


def _numbered(count: int) -> list[str]:
    return [NumberText(number) for number in range(1, count + 1)]
