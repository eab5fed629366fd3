"""How good a model is, in plain words and then metric by metric."""

from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.display.cells import percent
from haogua.explain.scores import Assessment
from haogua.phrases import Phrase

_FEW_ROWS = 50
_RANKING_WORDS = ((0.9, "very_well"), (0.8, "well"), (0.7, "fairly_well"), (0.0, "a_little"))


def verdict(assessment: Assessment, audience: Phrase | None = None) -> Note:
    """The standing against the baseline, whom the score is for, and the figures that it rests on."""
    text = Phrase(f"evaluation.standing_{assessment.comparison.standing}", columns=list(assessment.leaks))
    for sentence in filter(None, [audience, headline(assessment)]):
        text = Phrase("evaluation.sentences", first=text, second=sentence)
    return Note(text, "verdict" if assessment.comparison.beats_baseline else "warning")


def headline(assessment: Assessment) -> Phrase:
    """The headline score, with its interval, beside the baseline's."""
    metric, interval, *_ = assessment.comparison
    own, baseline = assessment.model.metrics, assessment.baseline.metrics
    range_key = {"accuracy": "likely_share", "auc": "likely_auc", "mae": "likely"}[metric]
    likely = Phrase(f"evaluation.{range_key}", low=interval[0], high=interval[1]) if interval else ""
    if not assessment.classes:
        misses = Phrase(
            "evaluation.headline_mae", mae=own["mae"], likely=likely, baseline=baseline["mae"], guess=_guess(assessment)
        )
        r2 = own["r2"]
        if (own["mae"] or 0) < (baseline["mae"] or 0) and (own["rmse"] or 0) >= (baseline["rmse"] or 0):
            large = Phrase("evaluation.headline_rmse", rmse=own["rmse"], baseline=baseline["rmse"])
            return Phrase("evaluation.sentences", first=misses, second=large)
        if r2 is None or r2 <= 0 or assessment.forecast:  # over time, much of the variation is the forecast's too
            return misses
        return Phrase("evaluation.sentences", first=misses, second=Phrase("evaluation.headline_r2", r2=_share(r2)))

    fields = {
        "accuracy": _share(own["accuracy"]),
        "baseline": _share(baseline["accuracy"]),
        "guess": _guess(assessment),
        "likely": likely,
    }
    if assessment.positive is None:
        return Phrase("evaluation.headline_accuracy", **fields)
    label = str(assessment.classes[assessment.positive])
    if metric == "auc":
        how = next(word for least, word in _RANKING_WORDS if (own["auc"] or 0) >= least)
        right = Phrase(
            "evaluation.headline_auc", auc=own["auc"], how=Phrase(f"evaluation.{how}"), label=label, **fields
        )
    else:
        right = Phrase("evaluation.headline_accuracy", **fields)
    if own["recall"] is None or own["precision"] is None:
        return right
    found = Phrase("evaluation.headline_found", label=label, **{k: _share(own[k]) for k in ("recall", "precision")})
    return Phrase("evaluation.sentences", first=right, second=found)


def _guess(assessment: Assessment) -> Phrase:
    """What the baseline does, as in "always guessing the mean, 12.5"."""
    if forecast := assessment.forecast:
        kind = "last" if forecast.times == 1 else forecast.kind
        what = Phrase("evaluation.commonest_class" if assessment.classes else "evaluation.the_mean")
        return Phrase(f"evaluation.forecast_{kind}", what=what, times=forecast.times)
    if assessment.classes:
        return Phrase("evaluation.always_answering", guess=str(assessment.classes[assessment.guess]))
    return Phrase("evaluation.always_the_mean", guess=assessment.guess)


def cautions(assessment: Assessment) -> list[Phrase]:
    rows = assessment.comparison.independent_rows
    key = "evaluation.few_rows" if rows == len(assessment.truth) else "evaluation.few_groups"
    return [Phrase(key, rows=rows)] if rows < _FEW_ROWS else []


def metrics_blocks(assessment: Assessment) -> list[Block]:
    """Each metric beside the baseline's, with what it means, and why any is blank."""
    own, baseline = assessment.model, assessment.baseline
    blocks: list[Block] = []
    subject = Phrase("evaluation.the_class")
    if assessment.positive is not None:
        label = str(assessment.classes[assessment.positive])
        subject = Phrase("common.quoted", text=label)
        blocks.append(Note(Phrase("evaluation.positive_is", label=label)))
    elif assessment.classes:
        blocks.append(Note(Phrase("evaluation.plain_mean")))

    fields = {"label": subject, "beta": float(assessment.beta)}
    columns = [
        GridColumn("metric", Phrase("evaluation.metric"), [Phrase(f"evaluation.{n}", **fields) for n in own.metrics]),
        GridColumn("model", Phrase("evaluation.model"), list(own.metrics.values()), "mixed"),
        GridColumn("baseline", Phrase("evaluation.baseline"), list(baseline.metrics.values()), "mixed"),
        GridColumn(
            "meaning", Phrase("evaluation.meaning"), [Phrase(f"evaluation.{n}_means", **fields) for n in own.metrics]
        ),
    ]
    blocks.append(Grid("metrics", Phrase("evaluation.scores", rows=len(assessment.truth)), columns))

    if interval := assessment.comparison.auc_interval:
        blocks.append(Note(Phrase("evaluation.auc_interval", low=interval[0], high=interval[1])))

    only_baseline = {name: why for name, why in baseline.undefined.items() if name not in own.undefined}
    for key, undefined in (("undefined", own.undefined), ("undefined_for_baseline", only_baseline)):
        for why in dict.fromkeys(undefined.values()):
            names = [Phrase(f"evaluation.{name}", **fields) for name in undefined if undefined[name] == why]
            blocks.append(Note(Phrase(f"evaluation.{key}", metrics=names, reason=why)))
    return blocks


def _share(share: float | None) -> str:
    return percent(share or 0)
