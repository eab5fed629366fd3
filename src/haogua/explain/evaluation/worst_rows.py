"""The rows with the largest prediction errors, and the cells that contributed most to each prediction."""

from collections.abc import Sequence

from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.display.cells import numbers_apart, percent
from haogua.explain.base.sentences import sentences
from haogua.explain.evaluation.inspection import brief
from haogua.phrases import Phrase
from haogua.validation.inspection_results import Mistake, Reason
from haogua.validation.scores import Assessment


def worst_row_blocks(mistakes: Sequence[Mistake], assessment: Assessment, numbers: Sequence[int]) -> list[Block]:
    """`numbers` are the row numbers that the user sees, one for each of the `mistakes`."""
    if not mistakes:
        return [Note(Phrase("report.no_mistakes"))]
    classes = assessment.classes
    actual = [str(classes[one.actual]) if classes else one.actual for one in mistakes]
    predicted = [str(classes[one.predicted]) if classes else one.predicted for one in mistakes]
    kind = "numbers" if not classes else "answers" if mistakes[0].probability is None else "classes"
    blocks: list[Block] = [Note(Phrase(f"report.worst_{kind}"))]
    for one, number, actual_text, predicted_text in zip(mistakes, numbers, actual, predicted, strict=True):
        sure = "" if one.probability is None else Phrase("report.how_sure", chance=percent(one.probability))
        key = "report.wrong_class" if classes else "report.wrong_number"
        shown = (actual_text, predicted_text) if classes else numbers_apart(one.actual, one.predicted)
        text = Phrase(key, row=number, actual=shown[0], predicted=shown[1], sure=sure)
        if one.reasons:
            text = sentences(text, leading_reasons_phrase(one.reasons, signed=not classes))
        blocks.append(Note(text, "item"))
    columns = [
        GridColumn("row", Phrase("report.row"), numbers),
        GridColumn("actual", Phrase("evaluation.actual"), actual),
        GridColumn("predicted", Phrase("evaluation.predicted"), predicted),
        GridColumn("probability", Phrase("contribution.chance"), [one.probability for one in mistakes]),
        GridColumn("reasons", Phrase("report.reason"), [[why.column for why in one.reasons] for one in mistakes]),
    ]
    return [*blocks, Grid("worst_rows", Phrase("report.worst"), columns, most_rows=0)]


def leading_reasons_phrase(reasons: Sequence[Reason], *, signed: bool) -> Phrase:
    return Phrase("report.led_by", reasons=[reason_phrase(reason, signed=signed) for reason in reasons])


def for_or_against(reasons: Sequence[Reason], label: str) -> Phrase:
    """A sentence on reasons whose effects have one sign: all towards the class `label`, or all away from it."""
    key = "report.led_towards" if reasons[0].effect > 0 else "report.led_away"
    return Phrase(key, label=label, reasons=[reason_phrase(reason, signed=False) for reason in reasons])


def reason_phrase(reason: Reason, *, signed: bool) -> Phrase:
    key = "cell" if not signed else "cell_raises" if reason.effect > 0 else "cell_lowers"
    if reason.words:
        return Phrase(f"text.{key}", column=reason.column, words=reason.words)
    return Phrase(f"report.{key}", column=reason.column, value=brief(reason.cell))
