"""The blocks of `drift`: a verdict, each column's population stability index (PSI), and the bins behind it."""

from collections.abc import Sequence
from dataclasses import dataclass

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series, Text
from haogua.phrases import Phrase

_MAX_CHARTS = 8
_MAX_BARS = 20


@dataclass(frozen=True)
class Shift:
    """The drift of one column, or of the prediction. The arrays have an entry for each bin."""

    name: str
    standing: str
    psi: float
    limit: float
    bins: Sequence[Text]
    expected: Floats
    actual: Floats
    terms: Floats

    @property
    def has_drifted(self) -> bool:
        return self.standing in ("large", "moderate")


def verdict(columns: Sequence[Shift], prediction: Shift | None, standing: str, n_rows: int) -> Phrase:
    if standing not in ("large", "moderate"):
        return Phrase(f"drift.verdict_{standing}", rows=n_rows)
    predictions = Phrase(f"drift.predictions_{prediction.standing}") if prediction else ""
    if not (names := [each.name for each in columns if each.has_drifted]):
        return Phrase("drift.verdict_only_predictions", predictions=predictions)
    return Phrase("drift.verdict_drifted", columns=names, predictions=predictions)


def drift_blocks(columns: Sequence[Shift], prediction: Shift | None, prediction_notes: Sequence[Phrase]) -> list[Block]:
    """`columns` are in the order in which to show them."""
    blocks: list[Block] = [_psi_grid("columns", Phrase("drift.columns_title"), columns, [own.name for own in columns])]
    top = columns[:_MAX_BARS]
    names = [each.name for each in top]
    series = [
        Series(names, [each.psi for each in top], Phrase("drift.psi"), "bars"),
        Series(names, [each.limit for each in top], Phrase("drift.limit"), "points"),
    ]
    if top:
        blocks.append(Chart(Phrase("drift.chart_title"), Phrase("drift.column"), Phrase("drift.psi"), series))
    blocks.append(Note(Phrase("drift.meaning")))
    predictions: list[Block] = [Note(phrase) for phrase in prediction_notes]
    if prediction:
        title = Phrase("drift.prediction")
        predictions = [_psi_grid("prediction", Phrase("drift.prediction_index"), [prediction], []), *predictions]
        predictions += [_chart(prediction, title), _bins("prediction_bins", [prediction], most_rows=50, named=False)]
    if predictions:
        blocks.append(Section(Phrase("drift.prediction"), predictions))
    drifted = [each for each in columns if each.has_drifted]
    shown = (drifted or columns[:2])[:_MAX_CHARTS]
    rest = [each for each in columns if not any(each is own for own in shown)]
    rows = sum(len(each.bins) for each in shown[:3])
    details: list[Block] = [_chart(each, each.name) for each in shown]
    details.append(_bins("bins", [*shown, *rest], most_rows=rows, named=True))
    return [*blocks, Section(Phrase("drift.details_title"), details)] if columns else blocks


def _psi_grid(key: str, title: Phrase, shifts: Sequence[Shift], names: Sequence[str]) -> Grid:
    columns = [
        GridColumn("psi", Phrase("drift.psi"), [round(each.psi, 12) for each in shifts]),
        GridColumn("chance_limit", Phrase("drift.limit"), [each.limit for each in shifts]),
        GridColumn("standing", Phrase("drift.standing"), [Phrase(f"drift.{each.standing}") for each in shifts]),
    ]
    return Grid(key, title, [GridColumn("column", Phrase("drift.column"), names), *columns] if names else columns)


def _bins(key: str, shifts: Sequence[Shift], *, most_rows: int, named: bool) -> Grid:
    columns = [
        GridColumn("column", Phrase("drift.column"), [each.name for each in shifts for _ in each.bins]),
        GridColumn("bin", Phrase("drift.bin"), [label for each in shifts for label in each.bins]),
        GridColumn("training", Phrase("drift.then"), [share for each in shifts for share in each.expected], "percent"),
        GridColumn("now", Phrase("drift.now"), [share for each in shifts for share in each.actual], "percent"),
        GridColumn("psi", Phrase("drift.term"), [term for each in shifts for term in each.terms]),
    ]
    return Grid(key, Phrase("drift.bins_title"), columns if named else columns[1:], most_rows)


def _chart(shift: Shift, name: Text) -> Chart:
    # Of many levels, those that add most to the index.
    places = sorted(sorted(range(len(shift.bins)), key=lambda place: -shift.terms[place])[:_MAX_BARS])
    series = [
        Series([shift.bins[place] for place in places], 100 * shares[places], Phrase(label), "bars")
        for label, shares in (("drift.then", shift.expected), ("drift.now", shift.actual))
    ]
    title = Phrase("drift.column_chart", name=name, psi=shift.psi)
    return Chart(title, Phrase("drift.bin"), Phrase("drift.percent_of_rows"), series)
