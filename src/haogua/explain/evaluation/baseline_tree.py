"""Compare the model with a shallow decision tree, to show what the simpler model would lose."""

from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.display.cells import numbers_apart, percents_apart
from haogua.explain.base.sentences import sentences
from haogua.phrases import Phrase
from haogua.validation.inspection_results import BaselineTree, PerformanceGap
from haogua.validation.scores import Assessment

_COMPARED = ("accuracy", "f1", "auc", "mae", "rmse", "r2")
_COMPARED_RANKINGS = ("auc", "average_precision")
_Z_CLEAR, _Z_BOUND = 2.576, 1.96
# The tree is good enough if the gap's upper confidence bound is within this share of the model's lead.
_SMALL_SHARE = 0.1
# With fewer rows, a tree that happens to match the model on every row would seem to be surely as good.
_MIN_ROWS = 50


def baseline_tree_blocks(tree: BaselineTree, assessment: Assessment) -> list[Block]:
    model = assessment.model.metrics
    standing, metric = _standing(tree, assessment)
    apart = percents_apart if metric == "accuracy" else numbers_apart
    compared = {"tree": tree.metrics, "model": model, "baseline": assessment.baseline.metrics}
    figures = apart(*(metrics[metric] or 0 for metrics in compared.values()))
    scores = Phrase(f"report.tree_{metric}", **dict(zip(compared, figures, strict=True)))
    names = [name for name in (_COMPARED_RANKINGS if tree.only_ranks else _COMPARED) if model.get(name) is not None]
    columns = [GridColumn("metric", Phrase("evaluation.metric"), [Phrase(f"evaluation.{name}") for name in names])]
    for key, header in ("model", "evaluation.model"), ("tree", "report.tree"), ("baseline", "evaluation.baseline"):
        columns.append(GridColumn(key, Phrase(header), [compared[key][name] for name in names], "mixed"))
    return [
        Note(sentences(scores, Phrase(f"report.tree_{standing}"))),
        tree.picture,
        *(Note(rule, "item") for rule in tree.rules),
        Note(Phrase("report.tree_means")),
        *([Note(Phrase("report.tree_left_out", columns=tree.left_out))] if tree.left_out else []),
        Grid("small_tree", Phrase("report.gives_up"), columns),
    ]


def _standing(tree: BaselineTree, assessment: Assessment) -> tuple[str, str]:
    """The verdict, and the metric that it rests on."""
    model, baseline, first = assessment.model.metrics, assessment.baseline.metrics, tree.gaps[0]
    has_enough_rows = assessment.comparison.independent_rows >= _MIN_ROWS

    def is_small(gap: PerformanceGap) -> bool:
        lead = abs((model[gap.metric] or 0) - (baseline[gap.metric] or 0))
        return gap.size + _Z_BOUND * gap.standard_error <= _SMALL_SHARE * lead

    def is_clear(gap: PerformanceGap) -> bool:
        return has_enough_rows and abs(gap.size) > _Z_CLEAR * gap.standard_error + 1e-9 * (baseline[gap.metric] or 0)

    if not assessment.is_ahead:
        return "neither", first.metric
    if behind := [gap for gap in tree.gaps if gap.size > 0 and is_clear(gap)]:
        return "worse", behind[0].metric
    if doubtful := [gap for gap in tree.gaps if not (has_enough_rows and is_small(gap))]:
        return "unsure", doubtful[0].metric
    return "better" if is_clear(first) else "will_do", first.metric
