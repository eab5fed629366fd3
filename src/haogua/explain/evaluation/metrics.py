"""The verdict on a model in plain words, and the grid of its metrics beside the baseline's."""

import math
from typing import Any

from haogua.display.blocks import Block, Grid, GridColumn, Note, Text
from haogua.display.cells import numbers_apart, percent, percents_apart
from haogua.explain.base.sentences import sentences
from haogua.phrases import Phrase
from haogua.validation.scores import Assessment

_FEW_ROWS = 50
_RANKING_WORDS = ((0.9, "very_well"), (0.8, "well"), (0.7, "fairly_well"), (0.0, "a_little"))


def verdict(assessment: Assessment, population: Phrase | None = None) -> Note:
    """Whether the model beats the baseline, the population that the score is for, and the headline score."""
    standing = assessment.comparison.standing
    if standing == "ranks" and assessment.decision:
        standing = "better"  # its classes are chosen for their cost, and not for accuracy
    is_mixed = standing == "no_better" and _leads_by_another_metric(assessment)
    text = Phrase(f"evaluation.standing_{'mixed' if is_mixed else standing}", columns=list(assessment.leaks))
    doubt = Phrase("evaluation.suspected_leak", columns=list(names)) if (names := assessment.suspected_leaks) else None
    tone: Any = "verdict" if assessment.comparison.beats_baseline else "warning"
    return Note(sentences(text, doubt, population, headline(assessment)), tone)


def shown_apart(assessment: Assessment, *values: float) -> list[str]:
    """Format percentages, or numbers for regression, with enough digits to tell them apart."""
    return percents_apart(*values) if assessment.classes else numbers_apart(*values)


def headline(assessment: Assessment) -> Phrase:
    """The headline score, with its interval, beside the baseline's."""
    metric, interval, *_ = assessment.comparison
    likely: Text = ""
    if interval:
        low, high = _aucs(*interval) if metric == "auc" else shown_apart(assessment, *interval)
        likely = Phrase("evaluation.likely", low=low, high=high)
    return _class_headline(assessment, likely) if assessment.classes else _number_headline(assessment, likely)


def _number_headline(assessment: Assessment, likely: Text) -> Phrase:
    mae, baseline_mae = _against_baseline(assessment, "mae")
    own, baseline = numbers_apart(mae, baseline_mae)
    guess = _baseline_phrase(assessment)
    by_mae = Phrase("evaluation.headline_mae", mae=own, likely=likely, baseline=baseline, guess=guess)
    rmse, baseline_rmse = _against_baseline(assessment, "rmse")
    if math.isfinite(rmse + baseline_rmse) and (mae < baseline_mae) != (rmse < baseline_rmse):
        own, baseline = numbers_apart(rmse, baseline_rmse)
        key = "evaluation.headline_rmse_ahead" if rmse < baseline_rmse else "evaluation.headline_rmse"
        return sentences(by_mae, Phrase(key, rmse=own, baseline=baseline))
    r2 = assessment.model.metrics["r2"]
    if r2 is None or r2 <= 0 or assessment.forecast:  # over time, much of the variation is the forecast's too
        return by_mae
    return sentences(by_mae, Phrase("evaluation.headline_r2", r2=percent(r2)))


def _class_headline(assessment: Assessment, likely: Text) -> Phrase:
    own, comparison = assessment.model.metrics, assessment.comparison
    accuracy, baseline_accuracy = _against_baseline(assessment, "accuracy")
    shown = dict(zip(("accuracy", "baseline"), percents_apart(accuracy, baseline_accuracy), strict=True))
    fields = {**shown, "guess": _baseline_phrase(assessment), "likely": likely}
    label = None if assessment.positive is None else assessment.class_names[assessment.positive]
    auc, baseline_auc = _aucs(*_against_baseline(assessment, "auc"))
    text = Phrase("evaluation.headline_accuracy", **fields)
    if comparison.metric == "auc" and label is not None:
        how = next(word for min_auc, word in _RANKING_WORDS if round(own["auc"] or 0, 3) >= min_auc)
        ranks = Phrase("evaluation.headline_auc", auc=auc, how=Phrase(f"evaluation.{how}"), label=label, likely=likely)
        if assessment.decision:
            return ranks
        key = "answers_behind" if accuracy < baseline_accuracy else "answers_level"
        text = sentences(ranks, Phrase(f"evaluation.{key}", **fields))
    elif comparison.standing == "no_better" and _leads_by_another_metric(assessment):
        text = sentences(text, Phrase("evaluation.headline_auc_ahead", auc=auc, baseline=baseline_auc))
    if label is None or own["recall"] is None or own["precision"] is None:
        return text
    shares = {"recall": percent(own["recall"]), "precision": percent(own["precision"])}
    return sentences(text, Phrase("evaluation.headline_found", label=label, **shares))


def _leads_by_another_metric(assessment: Assessment) -> bool:
    """Whether the RMSE or the probabilities are better than the baseline's, whatever the headline metric says."""
    if not assessment.classes:
        rmse, baseline_rmse = _against_baseline(assessment, "rmse")
        return rmse < baseline_rmse
    auc, baseline_auc = _against_baseline(assessment, "auc")
    loss, baseline_loss = _against_baseline(assessment, "log_loss")
    lowest, _ = assessment.comparison.auc_interval or (0, 0)
    return round(auc, 3) > round(baseline_auc, 3) and (loss < baseline_loss or lowest > baseline_auc)


def _against_baseline(assessment: Assessment, metric: str) -> tuple[float, float]:
    """A metric of the model and of the baseline. An undefined one is NaN, and so neither ahead nor behind."""
    own, baseline = (scores.metrics[metric] for scores in (assessment.model, assessment.baseline))
    return math.nan if own is None else own, math.nan if baseline is None else baseline


def _aucs(*aucs: float) -> list[str]:
    return [f"{auc:.3f}" for auc in aucs]


def _baseline_phrase(assessment: Assessment) -> Phrase:
    """What the baseline does, as in "always guessing the mean, 12.5"."""
    if forecast := assessment.forecast:
        kind = "last" if forecast.times == 1 else forecast.kind
        what = Phrase("evaluation.commonest_class" if assessment.classes else "evaluation.the_mean")
        return Phrase(f"evaluation.forecast_{kind}", what=what, times=forecast.times)
    if assessment.classes:
        return Phrase("evaluation.always_answering", guess=str(assessment.classes[assessment.constant]))
    return Phrase("evaluation.always_the_mean", guess=assessment.constant)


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
        label = assessment.class_names[assessment.positive]
        subject = Phrase("common.quoted", text=label)
        blocks.append(Note(Phrase("evaluation.positive_is", label=label)))
    elif assessment.classes:
        blocks.append(Note(Phrase("evaluation.plain_mean")))

    fields = {"label": subject, "beta": float(assessment.beta)}
    meanings = [Phrase(f"evaluation.{name}_means", **fields) for name in own.metrics]
    columns = [
        GridColumn("metric", Phrase("evaluation.metric"), [Phrase(f"evaluation.{n}", **fields) for n in own.metrics]),
        GridColumn("model", Phrase("evaluation.model"), list(own.metrics.values()), "mixed"),
        GridColumn("baseline", Phrase("evaluation.baseline"), list(baseline.metrics.values()), "mixed"),
        GridColumn("meaning", Phrase("evaluation.meaning"), meanings),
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
