"""Explains a model with derived columns, a first model or a log target."""

from haogua.algorithms.arrays import Floats
from haogua.algorithms.preprocessing.log_target import LogTarget
from haogua.display.blocks import Block, Grid, Note, Section
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.base.rows import without_verdict
from haogua.phrases import Phrase


def explain_engineered(
    screening: tuple[int, int] | None,
    names: list[str],
    n_pairs: int,
    shares: Floats | None,
    log_target: LogTarget | None,
    init: Working | None,
    member: Working | None,
) -> Working:
    """`screening` counts the kept columns and all. `names` and `shares` are the derived columns', the pairs first."""
    blocks: list[Block] = []
    if screening:
        blocks.append(Note(Phrase("engineered.screened", kept=screening[0], total=screening[1])))
    if names:
        columns = [named("engineered.column", names)]
        if shares is not None:
            columns.append(named("engineered.importance", shares, "percent"))
        blocks.append(Grid("derived", Phrase("engineered.derived"), columns))
    if n_pairs:
        blocks.append(Note(Phrase("engineered.pairs")))
    if len(names) > n_pairs:
        blocks.append(Note(Phrase("engineered.statistics")))
    if not (screening or names or log_target or init):
        blocks.append(Note(Phrase("engineered.nothing")))
    return Working(Phrase("engineered.title"), [*blocks, *_steps(log_target, init, member)])


def explain_steps(
    verdict: Note,
    first: float | None = None,
    second: float | None = None,
    log_target: LogTarget | None = None,
    init: Working | None = None,
    member: Working | None = None,
) -> Working:
    """One row's prediction. `first` is the first model's answer, and `second` the main model's."""
    blocks: list[Block] = [verdict]
    if first is not None and second is not None:
        figures = {"first": first, "second": second, "sum": first + second}
        columns = [named(f"engineered.{key}", [figure]) for key, figure in figures.items()]
        blocks.append(Grid("parts", Phrase("engineered.parts"), columns))
    return Working(Phrase("contribution.title"), [*blocks, *_steps(log_target, init, member)])


def _steps(log_target: LogTarget | None, init: Working | None, member: Working | None) -> list[Block]:
    blocks: list[Block] = []
    if log_target:
        key = "engineered.shifted_logarithm" if log_target.shift else "engineered.logarithm"
        blocks.append(Note(Phrase(key, shift=log_target.shift, factor=log_target.factor)))
    if init:
        blocks += [Note(Phrase("engineered.residuals")), Section(Phrase("engineered.first"), without_verdict(init))]
    if member:
        blocks.append(Section(Phrase("engineered.second") if init else member.title, without_verdict(member)))
    return blocks
