"""Explains the hurdle (two-part) model: the probability of a non-zero target, times the expected amount."""

from haogua.display.blocks import Block, Grid, Note, Section
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.base.rows import number_verdict
from haogua.phrases import Phrase


def explain_hurdle(share: float, mean_amount: float, proba: Working | None, amount: Working | None) -> Working:
    summary = Note(Phrase("ensemble_members.hurdle_summary", share=share, amount=mean_amount))
    product = _product(share, mean_amount, "ensemble_members.whole_table")
    return Working(Phrase("ensemble_members.hurdle"), [summary, product, *_parts(proba, amount)])


def explain_product(proba: float, amount: float, of_proba: Working | None, of_amount: Working | None) -> Working:
    verdict, product = number_verdict(proba * amount), _product(proba, amount, "ensemble_members.product")
    return Working(Phrase("contribution.title"), [verdict, product, *_parts(of_proba, of_amount)])


def _product(proba: float, amount: float, title_key: str) -> Grid:
    columns = [
        named("ensemble_members.chance", [proba], "percent"),
        named("ensemble_members.amount", [amount]),
        named("ensemble_members.expected", [proba * amount]),
    ]
    return Grid("parts", Phrase(title_key), columns)


def _parts(proba: Working | None, amount: Working | None) -> list[Block]:
    parts: list[Block] = []
    if proba is not None:
        meaning = Note(Phrase("ensemble_members.true_and_false"))
        parts.append(Section(Phrase("ensemble_members.classifier_part"), [meaning, *proba.blocks]))
    if amount is not None:
        parts.append(Section(Phrase("ensemble_members.regressor_part"), amount.blocks))
    return parts
