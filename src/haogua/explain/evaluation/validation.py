"""Notes that compare the main score with those of other splits: shuffled, forward in time, or by unseen levels."""

from haogua.display.blocks import Note
from haogua.display.cells import percent
from haogua.explain.evaluation.metrics import headline
from haogua.phrases import Phrase
from haogua.validation.scores import Assessment


def shuffled_note(shuffled: Assessment, forward: Assessment, time: str) -> Note:
    metric = "accuracy" if forward.classes else "mae"
    gap = (shuffled.model.metrics[metric] or 0.0) - (forward.model.metrics[metric] or 0.0)
    if not forward.comparison.beats_baseline and (gap <= 0 if forward.classes else gap >= 0):
        return Note(Phrase("folds.shuffled_has_weak_baseline", time=time))
    return Note(Phrase("folds.shuffled_flatters", time=time, **_figures(shuffled, forward)))


def forward_note(forward: Assessment, time: str, start: str) -> Note:
    return Note(Phrase("report.later_rows", column=time, start=start, score=headline(forward)))


def unseen_levels_note(unseen: Assessment, usual: Assessment, column: str) -> Note:
    return Note(Phrase("folds.unseen_levels", name=column, **_figures(unseen, usual)), "warning")


def _figures(other: Assessment, main: Assessment) -> dict[str, object]:
    """The phrase fields that give the main headline metric under both splits."""
    metric = main.comparison.metric if other.model.metrics[main.comparison.metric] is not None else "accuracy"
    values = [own.model.metrics[metric] or 0.0 for own in (other, main)]
    shown = [percent(own) if metric == "accuracy" else round(own, 3) if metric == "auc" else own for own in values]
    return {"metric": Phrase(f"folds.{metric}"), "other": shown[0], "main": shown[1]}
