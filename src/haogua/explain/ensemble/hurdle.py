"""The working of the two-part model."""

from haogua.display.blocks import Block, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.rows import number_verdict
from haogua.phrases import Phrase


def explain_hurdle(share: float, mean_amount: float, chance: Working | None, amount: Working | None) -> Working:
    summary = Note(Phrase("committee.hurdle_summary", share=share, amount=mean_amount))
    product = _product(share, mean_amount, Phrase("committee.whole_table"))
    return Working(Phrase("committee.hurdle"), [summary, product, *_parts(chance, amount)])


def explain_product(chance: float, amount: float, of_chance: Working | None, of_amount: Working | None) -> Working:
    blocks: list[Block] = [
        number_verdict(chance * amount),
        _product(chance, amount, Phrase("committee.chance_times_amount")),
    ]
    return Working(Phrase("contribution.title"), [*blocks, *_parts(of_chance, of_amount)])


def _product(chance: float, amount: float, title: Phrase) -> Grid:
    columns = [
        GridColumn("chance", Phrase("committee.chance"), [chance], "percent"),
        GridColumn("amount", Phrase("committee.amount"), [amount]),
        GridColumn("expected", Phrase("committee.expected"), [chance * amount]),
    ]
    return Grid("parts", title, columns)


def _parts(chance: Working | None, amount: Working | None) -> list[Block]:
    parts: list[Block] = []
    if chance is not None:
        meaning = Note(Phrase("committee.true_and_false"))
        parts.append(Section(Phrase("committee.chance_part"), [meaning, *chance.blocks]))
    if amount is not None:
        parts.append(Section(Phrase("committee.amount_part"), amount.blocks))
    return parts
