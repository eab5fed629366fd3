"""The working of a comparison of models: who won and why, the threshold, and one row's answer."""

from collections.abc import Sequence

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text
from haogua.display.cells import numbers_apart, percents_apart
from haogua.display.working import Working
from haogua.explain.base.rows import class_verdict, number_verdict, probability_grid
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import Target
from haogua.validation.search_results import Entrant, Result, Standings, Threshold

_FAMILIES = (
    "baseline",
    "logistic",
    "ridge",
    "naive-bayes",
    "cart",
    "knn",
    "forest",
    "hurdle",
    "boosting",
    "svm",
    "mlp",
)
_FEW_ROWS = 50


def explain_choice(comparison: list[Block], standings: Standings, workings: Sequence[Working | None]) -> Working:
    return Working(Phrase("auto.title"), [*comparison, *_member_sections(standings, workings)])


def comparison_blocks(
    standings: Standings,
    says: Floats,
    rows_learned: Sequence[int],
    n_rows: int,
    threshold: Threshold | None,
    target: Target,
) -> list[Block]:
    blocks: list[Block] = [Note(_why_it_won(standings), "verdict")]
    if threshold:
        label = level_text(target.labels[threshold.positive])
        effect = Phrase("auto.threshold_effect", label=label, recall=threshold.recall, precision=threshold.precision)
        blocks.append(
            Note(Phrase("evaluation.sentences", first=threshold_note(threshold, standings, target), second=effect))
        )
    blocks += [Note(caution, "warning") for caution in _cautions(standings, rows_learned, n_rows)]
    direction = "lower" if standings.metric in ("log_loss", "rmse", "mae") else "higher"
    method = Phrase(
        "auto.method",
        metric=_metric(standings),
        direction=Phrase(f"auto.{direction}"),
        folds=Phrase(f"auto.{standings.folds}", count=standings.n_folds),
    )
    blocks += [_comparison(standings), Note(method), Note(Phrase("auto.how_to_read"))]
    if standings.is_blend:
        columns = [
            GridColumn("model", Phrase("auto.model"), [_name(each) for each in standings.chosen]),
            GridColumn("say", Phrase("auto.say"), says, "bar"),
        ]
        blocks += [Grid("blend", Phrase("auto.members"), columns), Note(_blend_rule(standings))]
    return blocks


def _why_it_won(standings: Standings) -> Phrase:
    best, winner = standings.entrants[standings.best], standings.chosen[0]
    assert best.result is not None and winner.result is not None
    fields = {"metric": _metric(standings), "best": _name(best)}
    if standings.is_blend and standings.blend:
        members = [_name(each) for each in standings.chosen]
        key = "auto.blend_won" if len(members) > 1 else "auto.calibrated_won"
        return Phrase(key, members=members, **fields, **_figures(standings.blend, best.result))
    if winner is standings.entrants[0]:
        key = "auto.baseline_best" if winner is best else "auto.baseline_won"
        return Phrase(key, **fields, **_figures(winner.result, best.result))
    if winner is not best:
        return Phrase("auto.simpler_won", winner=_name(winner), **fields, **_figures(winner.result, best.result))
    simpler = [each for each in standings.entrants[: standings.best] if each.result]
    rival = min(simpler, key=lambda each: each.result.gap if each.result else 0, default=best)
    assert rival.result is not None
    how = "dropped" if rival.fate == "dropped" else "behind" if rival.result.gap > rival.result.noise else "unclear"
    nearest = Phrase(f"auto.rival_{how}", rival=_name(rival), **_figures(rival.result, best.result))
    return Phrase("auto.best_won", best_score=best.result.score, nearest=nearest, **fields)


def failure(entrant: Entrant) -> Phrase:
    english, chinese = entrant.error or ("", "")
    key = "auto.candidate_failed" if entrant.fate == "failed" else "auto.refit_failed"
    return Phrase(key, name=_name(entrant), error=Phrase("auto.error", english=english, chinese=chinese))


def threshold_note(threshold: Threshold, standings: Standings, target: Target) -> Phrase:
    return Phrase(
        f"auto.threshold_{threshold.origin}",
        label=level_text(target.labels[threshold.positive]),
        chance=numbers_apart(threshold.chance, 0.5, 1, digits=3)[0],
        metric=_metric(standings),
    )


def explain_row(
    standings: Standings,
    says: Floats,
    answers: Floats,
    combined: Floats,
    workings: Sequence[Working | None],
    threshold: Threshold | None,
    target: Target,
) -> Working:
    """`answers` is members by outputs, and `combined` the model's own answer."""
    verdict = class_verdict(combined, target) if target.labels else number_verdict(combined[0])
    if threshold:
        chance, labels = float(combined[threshold.positive]), [level_text(label) for label in target.labels]
        reached = chance >= threshold.chance
        fields = {"label": labels[threshold.positive], "other": labels[1 - threshold.positive]}
        key = "auto.row_reaches" if reached else "auto.row_falls_short"
        own, least = percents_apart(chance, threshold.chance)
        verdict = Note(Phrase(key, chance=own, threshold=least, **fields), "verdict")
    title = Phrase("contribution.title")
    if not standings.is_blend and workings[0]:
        # Under a threshold the winner's own verdict, its most probable class, may not be the answer.
        return Working(title, [verdict, *_without_verdict(workings[0])] if threshold else workings[0].blocks)

    blocks: list[Block] = [verdict, *([probability_grid(combined, target)] if target.labels else [])]
    if standings.is_blend:
        shown = threshold.positive if threshold else target.class_to_explain(int(combined.argmax()))
        header = Phrase("auto.chance_of", label=level_text(target.labels[shown])) if target.labels else None
        columns = [
            GridColumn("model", Phrase("auto.model"), [_name(each) for each in standings.chosen]),
            GridColumn("answer", header or Phrase("auto.answer"), answers[:, shown], "percent" if header else "plain"),
            GridColumn("say", Phrase("auto.say"), says),
        ]
        blocks += [Grid("blend", Phrase("auto.members"), columns), Note(_blend_rule(standings))]
    elif standings.chosen[0] is standings.entrants[0]:
        blocks.append(Note(Phrase("auto.row_baseline")))
    return Working(title, [*blocks, *_member_sections(standings, workings)])


def _without_verdict(working: Working) -> list[Block]:
    return [block for block in working.blocks if not (isinstance(block, Note) and block.tone == "verdict")]


def _member_sections(standings: Standings, workings: Sequence[Working | None]) -> list[Block]:
    return [
        Section(_name(entrant), working.blocks, folded=standings.is_blend)
        for entrant, working in zip(standings.chosen, workings, strict=True)
        if working
    ]


def _cautions(standings: Standings, rows_learned: Sequence[int], n_rows: int) -> list[Phrase]:
    cautions = [failure(entrant) for entrant in standings.entrants if entrant.error]
    if n_rows < _FEW_ROWS:
        cautions.append(Phrase("auto.few_rows", rows=n_rows))
    if standings.out_of_time:
        cautions.append(Phrase("auto.time_ran_out"))
    return cautions + [
        Phrase("auto.not_refitted", name=_name(entrant), learned=learned, rows=n_rows)
        for entrant, learned in zip(standings.chosen, rows_learned, strict=True)
        if learned < n_rows
    ]


def _comparison(standings: Standings) -> Grid:
    rows: list[tuple[Text, Result | None, Phrase]] = [
        (_name(each), each.result, Phrase(f"auto.{each.fate}")) for each in standings.entrants
    ]
    if standings.blend:
        rows.append(
            (Phrase("auto.blend"), standings.blend, Phrase("auto.won" if standings.is_blend else "auto.unclear"))
        )
    names, results, fates = zip(*rows, strict=True)

    # A score on other rows would invite a false comparison.
    most = max(result.rows_scored for result in results if result)
    scores = [result.score if result and result.rows_scored == most else None for result in results]
    columns = [
        GridColumn("model", Phrase("auto.model"), names),
        GridColumn("outcome", Phrase("auto.outcome"), fates),
        GridColumn("score", _metric(standings), scores),
        *(
            GridColumn(key, Phrase(f"auto.{key}"), [result and getattr(result, key) for result in results])
            for key in ("gap", "noise", "rows_scored", "rows_learned")
        ),
    ]
    return Grid("comparison", Phrase("auto.comparison"), columns, most_rows=len(rows))


def _name(entrant: Entrant) -> Text:
    if entrant.name not in _FAMILIES:
        return entrant.name
    variant = Phrase("auto.variant", setting=entrant.variant) if entrant.variant else ""
    return Phrase(f"auto.{entrant.name}", variant=variant)


def _metric(standings: Standings) -> Phrase:
    return Phrase(f"folds.{standings.metric}", beta=standings.beta)


def _blend_rule(standings: Standings) -> Phrase:
    return Phrase("auto.by_mean" if standings.metric in ("rmse", "mae") else "auto.by_product")


def _figures(result: Result, best: Result) -> dict[str, str]:
    score, best_score = numbers_apart(result.score, best.score)
    gap, noise = numbers_apart(abs(result.gap), result.noise)
    return {"score": score, "best_score": best_score, "gap": gap, "noise": noise}
