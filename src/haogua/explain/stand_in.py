"""The small tree beside a model, and what is given up by using it instead."""

from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.display.cells import percent
from haogua.explain.inspected import StandIn
from haogua.explain.scores import Assessment
from haogua.phrases import Phrase

_COMPARED = ("accuracy", "f1", "auc", "mae", "rmse", "r2")


def stand_in_blocks(tree: StandIn, assessment: Assessment) -> list[Block]:
    model = assessment.model.metrics
    if tree.agreement is None:
        scores = Phrase("report.tree_misses", tree=tree.metrics["mae"], model=model["mae"])
    else:
        shares = {"tree": tree.metrics["accuracy"], "model": model["accuracy"], "same": tree.agreement}
        scores = Phrase("report.tree_right", **{key: percent(share or 0) for key, share in shares.items()})
    worse = "report.tree_worse" if assessment.comparison.beats_baseline else "report.tree_neither"
    standing = Phrase(worse if tree.is_clearly_worse else "report.tree_will_do")
    names = [name for name in _COMPARED if model.get(name) is not None]
    compared = {
        "model": (Phrase("evaluation.model"), model),
        "tree": (Phrase("report.tree"), tree.metrics),
        "baseline": (Phrase("evaluation.baseline"), assessment.baseline.metrics),
    }
    columns = [GridColumn("metric", Phrase("evaluation.metric"), [Phrase(f"evaluation.{name}") for name in names])]
    columns += [
        GridColumn(key, header, [metrics[name] for name in names], "mixed")
        for key, (header, metrics) in compared.items()
    ]
    return [
        Note(Phrase("evaluation.sentences", first=scores, second=standing)),
        tree.picture,
        *(Note(rule, "item") for rule in tree.rules),
        Note(Phrase("report.tree_means")),
        *([Note(Phrase("report.tree_left_out", columns=tree.left_out))] if tree.left_out else []),
        Grid("small_tree", Phrase("report.gives_up"), columns),
    ]
