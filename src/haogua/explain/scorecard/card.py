"""A scorecard's points, the selection of its columns, and one row's score."""

from itertools import pairwise
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.scorecard.binning import Bins
from haogua.algorithms.scorecard.card import Characteristic, Scorecard
from haogua.display.blocks import Block, Chart, Equation, Grid, GridColumn, Note, Section, Series, Text
from haogua.display.working import Working
from haogua.explain.base.rows import cell_text, cells_of_row, probability_grid, shortened
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Feature, Schema
from haogua.tables.target import Target

_MAX_LISTED_LEVELS = 300
_MAX_LEADING = 5
_MAX_CHARTS = 30
_MIN_CHARTED_SHARE = 0.01  # for a bin that was made neutral, whose bad rate may be that of one row
_MAX_LEFT_OUT = 100


def explain_scorecard(card: Scorecard, schema: Schema, target: Target) -> Working:
    label = level_text(target.labels[card.bad_class])
    blocks: list[Block] = [*_scale_notes(card, label), *_points_blocks(card, schema)]
    if card.kept:
        charts = [_chart(one, schema.features[one.feature]) for one in card.kept[:_MAX_CHARTS]]
        blocks.append(Section(Phrase("scorecard.charts"), charts))
    blocks.append(Section(Phrase("scorecard.selection"), _selection_blocks(card, schema)))
    return Working(Phrase("scorecard.title"), blocks)


def explain_score(card: Scorecard, row: Encoded, proba: Floats, target: Target) -> Working:
    features, values, cells = row.schema.features, row.values, cells_of_row(row)
    score, label = int(card.scores(values)[0]), level_text(target.labels[card.bad_class])
    rows = []
    for one in card.kept:
        feature, at = features[one.feature], int(one.bins.of(values[:, one.feature])[0])
        points, text = int(one.points[at]), bin_texts(one.bins, feature)[at]
        rows.append((feature.name, cells[feature.source], text, points, int(one.points.max()) - points))
    rows.sort(key=lambda own: -own[-1])
    chance = float(proba[card.bad_class])
    steps = [
        f"{_sum_text([own[3] for own in rows] or [card.constant])} = {score}",
        f"1 / (1 + {card.scale.base_odds:g} × 2^(({score} − {card.scale.base_points:g}) / "
        f"{card.scale.points_to_double:g})) = {chance:.4g}",
    ]
    blocks: list[Block] = [
        Note(Phrase("scorecard.row_score", score=score, label=label, chance=chance), "verdict"),
        grid_of("points", ("column", "value", "bin", "points", "points_lost"), rows, "row_points"),
        Equation(Phrase("scorecard.row_working"), steps),
        probability_grid(proba, target),
    ]
    return Working(Phrase("contribution.title"), blocks)


def leading_columns(card: Scorecard, schema: Schema) -> Grid:
    """The columns that move the score most, each with its best bin and its worst."""
    rows = []
    for one in sorted(card.kept, key=lambda one: -np.ptp(one.points))[:_MAX_LEADING]:
        feature = schema.features[one.feature]
        texts = bin_texts(one.bins, feature)
        best, worst = (texts[end(one.points)] for end in (np.argmax, np.argmin))
        rows.append(
            (
                feature.name,
                int(np.ptp(one.points)),
                *(shortened(own) if isinstance(own, str) else own for own in (best, worst)),
            )
        )
    return grid_of("leading_columns", ("column", "points_range", "best_bin", "worst_bin"), rows, "leading")


def bin_texts(bins: Bins, feature: Feature) -> list[Text]:
    """Each bin's label. Edges are written in full, so that a reader puts every value in the bin that the model does."""
    column, missing = feature.column, Phrase("contribution.missing")
    if column.levels:
        groups = [np.flatnonzero(bins.level_bins == own) for own in range(len(bins.woe) - 1)]
        return [*(_levels_text([column.levels[code] for code in codes]) for codes in groups), missing]

    def exact(value: float) -> str:
        if column.kind == "duration" or column.origin:
            return str(cell_text(column, value))
        if not value.is_integer() and float(np.float32(value)) == value:
            value = float(str(np.float32(value)))  # 0.1, and not 0.10000000149
        return repr(value).removesuffix(".0")

    ends = ["-∞", *map(exact, bins.edges.tolist()), "∞"]
    intervals: list[Text] = [f"{'(' if lower == '-∞' else '['}{lower}, {upper})" for lower, upper in pairwise(ends)]
    if not len(bins.edges):
        intervals = [Phrase("scorecard.any_other" if len(bins.special) else "scorecard.any_value")]
    elif column.kind == "boolean" and bins.edges.tolist() == [1]:
        intervals = ["False", "True"]
    return [*intervals, *(f"= {exact(code)}" for code in bins.special.tolist()), missing]


def grid_of(key: str, names: tuple[str, ...], rows: list[Any], title: str, most_rows: int | None = None) -> Grid:
    """A grid from its rows, by default uncut. The headers and the title are phrases of `scorecard.toml`."""
    columns = [
        GridColumn(
            name,
            Phrase(f"scorecard.{name}"),
            [row[place] for row in rows],
            "percent" if name.endswith(("share", "rate")) else "plain",
        )
        for place, name in enumerate(names)
    ]
    return Grid(key, Phrase(f"scorecard.{title}"), columns, max(len(rows), 1) if most_rows is None else most_rows)


def _levels_text(levels: list[str]) -> Text:
    listed = ", ".join(f'"{level}"' if "," in level else level for level in levels[:_MAX_LISTED_LEVELS])
    return listed if len(levels) <= _MAX_LISTED_LEVELS else Phrase("common.cut_list", items=listed, total=len(levels))


def _sum_text(points: list[int]) -> str:
    return " + ".join(map(str, points)).replace("+ -", "− ")


def _scale_notes(card: Scorecard, label: str) -> list[Note]:
    if not card.kept:
        return [Note(Phrase("scorecard.empty"), "warning")]
    lowest, highest = (sum(int(end(one.points)) for one in card.kept) for end in (np.min, np.max))
    scale = {name: f"{value:g}" for name, value in vars(card.scale).items()}
    return [
        Note(Phrase("scorecard.adds_up", count=len(card.kept), lowest=lowest, highest=highest, label=label)),
        Note(Phrase("scorecard.scale", **scale)),
    ]


def _points_blocks(card: Scorecard, schema: Schema) -> list[Block]:
    rows: list[Any] = [] if card.kept else [(None, None, None, None, None, None, None, None, card.constant)]
    limits = list[Any]()
    for one in card.kept:
        bins, feature = one.bins, schema.features[one.feature]
        sizes = bins.good + bins.bad
        figures = sizes, sizes / sizes.sum(), bins.good, bins.bad, _bad_rates(bins), bins.woe, one.points
        rows += [(feature.name, *own) for own in zip(bin_texts(bins, feature), *figures, strict=True)]
        limits += [(feature.name, *own) for own in _limits(one, feature)]
    names = "column", "bin", "count", "share", "good", "bad", "bad_rate", "woe", "points"
    return [
        grid_of("points", names, rows, "card"),
        Note(Phrase("scorecard.how_to_read")),
        grid_of(
            "bins", ("column", "kind", "lower", "upper", "special", "level", "points"), limits, "bins", most_rows=0
        ),
    ]


def _limits(one: Characteristic, feature: Feature) -> list[tuple[Any, ...]]:
    """A row for each interval, special code or level, and one for missing cells. An open end is blank."""
    bins, points = one.bins, one.points.tolist()
    if feature.column.levels:
        cells = zip(feature.column.levels, one.points[bins.level_bins], strict=True)
        rows: list[tuple[Any, ...]] = [("level", None, None, None, *own) for own in cells]
    else:
        limits: list[tuple[Any, ...]] = [("interval", *ends, None) for ends in pairwise([None, *bins.edges, None])]
        limits += [("special", None, None, code) for code in bins.special]
        rows = [(*own, None, value) for own, value in zip(limits, points[:-1], strict=True)]
    return [*rows, ("missing", None, None, None, None, points[-1])]


def _bad_rates(bins: Bins) -> Floats:
    sizes = bins.good + bins.bad
    return np.asarray(bins.bad / np.where(sizes > 0, sizes, np.nan))


def _chart(one: Characteristic, feature: Feature) -> Chart:
    bins, sizes = one.bins, one.bins.good + one.bins.bad
    drawn = np.flatnonzero((bins.woe != 0) | (sizes > _MIN_CHARTED_SHARE * sizes.sum()))
    texts = bin_texts(bins, feature)
    names = [Phrase("scorecard.bin_and_share", bin=texts[at], share=sizes[at] / sizes.sum()) for at in drawn]
    overall = 100 * bins.bad.sum() / sizes.sum()
    series = [
        Series(names, 100 * _bad_rates(bins)[drawn], mark="bars"),
        Series([-0.5, len(drawn) - 0.5], [overall, overall], Phrase("scorecard.all_rows"), "guide"),
    ]
    ends = {"lowest": int(one.points.min()), "highest": int(one.points.max())}
    caption = Phrase("scorecard.chart_caption", iv=float(one.bins.information_values.sum()), **ends)
    return Chart(feature.name, Phrase("scorecard.bin_axis"), Phrase("scorecard.bad_rate_axis"), series, caption)


def _selection_blocks(card: Scorecard, schema: Schema) -> list[Block]:
    features, rows = schema.features, list[Any]()
    for one in sorted(card.characteristics, key=lambda one: one.outcome != "kept"):
        bins, is_kept = one.bins, one.outcome == "kept"
        outcome = Phrase(f"scorecard.{one.outcome}", rival="" if one.rival is None else features[one.rival].name)
        figures = (one.coefficient, int(np.ptp(one.points))) if is_kept else (None, None)
        n_bins = np.count_nonzero(bins.good + bins.bad)
        rows.append((features[one.feature].name, bins.information_values.sum(), n_bins, *figures, outcome))
    binned = {features[one.feature].source for one in card.characteristics}
    dates = [name for source, name in enumerate(schema.names) if source not in binned]
    rows += [(name, None, None, None, None, Phrase("scorecard.date")) for name in dates]
    names = "column", "iv", "n_bins", "coefficient", "points_range", "outcome"
    numbers = {"intercept": card.intercept, "factor": card.scale.factor, "offset": card.scale.offset}
    numbers["base"] = round(card.scale.offset - card.scale.factor * card.intercept)
    return [
        Note(Phrase("scorecard.selection_means")),
        grid_of("columns", names, rows, "columns", len(card.kept) + _MAX_LEFT_OUT),
        Note(Phrase("scorecard.points_mean", **numbers)),
    ]
