"""Explains automatic model selection: the leaderboard, why the winner won, the threshold, and one prediction."""

from collections.abc import Sequence

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text
from haogua.display.cells import numbers_apart, percents_apart
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.base.rows import class_verdict, number_verdict, probability_grid, without_verdict
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import Target
from haogua.validation.objectives import NUMBER_OBJECTIVES, Objective
from haogua.validation.search_results import (
    CLASSIFIERS,
    REGRESSORS,
    CandidateResult,
    Leaderboard,
    Threshold,
    ValidationScore,
)

_FAMILIES = {"baseline", *CLASSIFIERS, *REGRESSORS}
_FEW_ROWS = 50


def explain_choice(comparison: list[Block], leaderboard: Leaderboard, workings: Sequence[Working | None]) -> Working:
    return Working(Phrase("auto.title"), [*comparison, *_member_sections(leaderboard, workings)])


def comparison_blocks(
    leaderboard: Leaderboard,
    weights: Floats,
    rows_learned: Sequence[int],
    n_rows: int,
    threshold: Threshold | None,
    target: Target,
) -> list[Block]:
    blocks: list[Block] = [Note(_why_it_won(leaderboard), "verdict")]
    if threshold:
        label = level_text(target.labels[threshold.positive])
        effect = Phrase("auto.threshold_effect", label=label, recall=threshold.recall, precision=threshold.precision)
        stated = threshold_note(threshold, leaderboard, target)
        blocks.append(Note(Phrase("evaluation.sentences", first=stated, second=effect)))
    blocks += [Note(caution, "warning") for caution in _cautions(leaderboard, rows_learned, n_rows)]
    direction = Phrase("auto.lower" if Objective(leaderboard.metric).sign > 0 else "auto.higher")
    folds = Phrase(f"auto.{leaderboard.folds}", count=leaderboard.n_folds)
    method = Phrase("auto.method", metric=_metric(leaderboard), direction=direction, folds=folds)
    blocks += [_comparison(leaderboard), Note(method), Note(Phrase("auto.how_to_read"))]
    if leaderboard.is_blend:
        blocks += _blend_blocks(leaderboard, [named("auto.say", weights, "bar")])
    return blocks


def _why_it_won(leaderboard: Leaderboard) -> Phrase:
    best, winner = leaderboard.candidates[leaderboard.best], leaderboard.chosen[0]
    assert best.result is not None and winner.result is not None
    fields = {"metric": _metric(leaderboard), "best": _name(best)}
    if leaderboard.is_blend and leaderboard.blend:
        members = [_name(each) for each in leaderboard.chosen]
        key = "auto.blend_won" if len(members) > 1 else "auto.calibrated_won"
        if -leaderboard.blend.gap <= leaderboard.blend.standard_error:
            key = "auto.blend_is_safer"
        return Phrase(key, members=members, **fields, **_figures(leaderboard.blend, best.result))
    if winner is leaderboard.candidates[0]:
        key = "auto.baseline_best" if winner is best else "auto.baseline_won"
        return Phrase(key, **fields, **_figures(winner.result, best.result))
    if winner is not best:
        return Phrase("auto.simpler_won", winner=_name(winner), **fields, **_figures(winner.result, best.result))
    simpler = [each for each in leaderboard.candidates[: leaderboard.best] if each.result]
    rival = min(simpler, key=lambda each: each.result.gap if each.result else 0, default=best)
    assert rival.result is not None
    how = (
        "dropped"
        if rival.status == "dropped"
        else "behind"
        if rival.result.gap > rival.result.standard_error
        else "unclear"
    )
    nearest = Phrase(f"auto.rival_{how}", rival=_name(rival), **_figures(rival.result, best.result))
    return Phrase("auto.best_won", best_score=best.result.score, nearest=nearest, **fields)


def failure(candidate: CandidateResult) -> Phrase:
    english, chinese = candidate.error or ("", "")
    key = "auto.candidate_failed" if candidate.status == "failed" else "auto.refit_failed"
    return Phrase(key, name=_name(candidate), error=Phrase("auto.error", english=english, chinese=chinese))


def threshold_note(threshold: Threshold, leaderboard: Leaderboard, target: Target) -> Phrase:
    return Phrase(
        f"auto.threshold_{threshold.origin}",
        label=level_text(target.labels[threshold.positive]),
        chance=numbers_apart(threshold.probability, 0.5, 1, digits=3)[0],
        metric=_metric(leaderboard),
    )


def explain_row(
    leaderboard: Leaderboard,
    weights: Floats,
    predictions: Floats,
    combined: Floats,
    workings: Sequence[Working | None],
    threshold: Threshold | None,
    target: Target,
) -> Working:
    """`predictions` is members by outputs, and `combined` the final prediction."""
    verdict = class_verdict(combined, target) if target.labels else number_verdict(combined[0])
    if threshold:
        proba, labels = float(combined[threshold.positive]), [level_text(label) for label in target.labels]
        reached = proba >= threshold.probability
        fields = {"label": labels[threshold.positive], "other": labels[1 - threshold.positive]}
        key = "auto.row_reaches" if reached else "auto.row_falls_short"
        texts = percents_apart(proba, threshold.probability)
        verdict = Note(Phrase(key, chance=texts[0], threshold=texts[1], **fields), "verdict")
    title = Phrase("contribution.title")
    if not leaderboard.is_blend and workings[0]:
        # Under a threshold the winner's own verdict, its most probable class, may not be the prediction.
        return Working(title, [verdict, *without_verdict(workings[0])] if threshold else workings[0].blocks)

    blocks: list[Block] = [verdict, *([probability_grid(combined, target)] if target.labels else [])]
    if leaderboard.is_blend:
        shown = threshold.positive if threshold else target.class_to_explain(int(combined.argmax()))
        header = Phrase("auto.probability_of", label=level_text(target.labels[shown])) if target.labels else None
        own = GridColumn(
            "answer", header or Phrase("auto.answer"), predictions[:, shown], "percent" if header else "plain"
        )
        blocks += _blend_blocks(leaderboard, [own, named("auto.say", weights)])
    elif leaderboard.chosen[0] is leaderboard.candidates[0]:
        blocks.append(Note(Phrase("auto.row_baseline")))
    return Working(title, [*blocks, *_member_sections(leaderboard, workings)])


def _member_sections(leaderboard: Leaderboard, workings: Sequence[Working | None]) -> list[Block]:
    return [
        Section(_name(candidate), working.blocks, folded=leaderboard.is_blend)
        for candidate, working in zip(leaderboard.chosen, workings, strict=True)
        if working
    ]


def _cautions(leaderboard: Leaderboard, rows_learned: Sequence[int], n_rows: int) -> list[Phrase]:
    cautions = [failure(candidate) for candidate in leaderboard.candidates if candidate.error]
    if n_rows < _FEW_ROWS:
        cautions.append(Phrase("auto.few_rows", rows=n_rows))
    if leaderboard.out_of_time:
        cautions.append(Phrase("auto.time_ran_out"))
    return cautions + [
        Phrase("auto.not_refitted", name=_name(candidate), learned=learned, rows=n_rows)
        for candidate, learned in zip(leaderboard.chosen, rows_learned, strict=True)
        if learned < n_rows
    ]


def _comparison(leaderboard: Leaderboard) -> Grid:
    rows: list[tuple[Text, ValidationScore | None, Phrase]] = [
        (_name(each), each.result, Phrase(f"auto.{each.status}")) for each in leaderboard.candidates
    ]
    if leaderboard.blend:
        status = Phrase("auto.won" if leaderboard.is_blend else "auto.unclear")
        rows.append((Phrase("auto.blend"), leaderboard.blend, status))
    names, results, statuses = zip(*rows, strict=True)

    # A score on other rows would invite a false comparison.
    max_rows = max(result.rows_scored for result in results if result)
    scores = [result.score if result and result.rows_scored == max_rows else None for result in results]
    columns = [
        named("auto.model", names),
        named("auto.outcome", statuses),
        GridColumn("score", _metric(leaderboard), scores),
        named("auto.gap", [result and result.gap for result in results]),
        named("auto.noise", [result and result.standard_error for result in results]),
        named("auto.rows_scored", [result and result.rows_scored for result in results]),
        named("auto.rows_learned", [result and result.rows_learned for result in results]),
    ]
    return Grid("comparison", Phrase("auto.comparison"), columns, most_rows=len(rows))


def chosen_families(leaderboard: Leaderboard) -> list[Text]:
    """The names of the chosen candidates, without their settings and without the baseline."""
    names = dict.fromkeys(each.name for each in leaderboard.chosen if each is not leaderboard.candidates[0])
    return [Phrase(f"auto.{name}", variant="") if name in _FAMILIES else name for name in names]


def _name(candidate: CandidateResult) -> Text:
    if candidate.name not in _FAMILIES:
        return candidate.name
    variant = Phrase("auto.variant", setting=candidate.variant) if candidate.variant else ""
    return Phrase(f"auto.{candidate.name}", variant=variant)


def _metric(leaderboard: Leaderboard) -> Phrase:
    return Phrase(f"folds.{leaderboard.metric}", beta=leaderboard.beta)


def _blend_blocks(leaderboard: Leaderboard, columns: list[GridColumn]) -> list[Block]:
    models = named("auto.model", [_name(each) for each in leaderboard.chosen])
    rule = Phrase("auto.by_mean" if leaderboard.metric in NUMBER_OBJECTIVES else "auto.by_product")
    return [Grid("blend", Phrase("auto.members"), [models, *columns]), Note(rule)]


def _figures(result: ValidationScore, best: ValidationScore) -> dict[str, str]:
    score, best_score = numbers_apart(result.score, best.score)
    gap, noise = numbers_apart(abs(result.gap), result.standard_error)
    return {"score": score, "best_score": best_score, "gap": gap, "noise": noise}
