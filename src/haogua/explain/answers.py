"""The blocks that state one row's answer."""

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Grid, GridColumn, Note
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import Target


def class_names(target: Target) -> list[str]:
    return [level_text(label) for label in target.labels]


def verdict_note(target: Target, answer: Floats) -> Note:
    """`answer` is the probability of each class, or the one predicted number."""
    if not target.labels:
        return Note(Phrase("contribution.predicted_number", number=float(answer[0])), "verdict")
    label = class_names(target)[int(answer.argmax())]
    return Note(Phrase("contribution.predicted_class", label=label, chance=float(answer.max())), "verdict")


def probability_grid(target: Target, chances: Floats) -> Grid:
    columns = [
        GridColumn("class", Phrase("contribution.class"), class_names(target)),
        GridColumn("probability", Phrase("contribution.chance"), chances, "percent"),
    ]
    return Grid("probabilities", Phrase("contribution.chances"), columns)
