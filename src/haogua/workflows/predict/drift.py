"""Data drift: the population stability index (PSI) of each column, and of the predictions, against training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from haogua.algorithms.arrays import Floats, Integers
from haogua.display.blocks import Block, Note, Text
from haogua.display.working import Working
from haogua.errors import InputError, quietly
from haogua.estimators.base.estimator import Estimator
from haogua.estimators.base.summaries import prediction_columns, reference_predictions
from haogua.explain.table.drift import Shift, drift_blocks, verdict
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.groups import Columns, find_groups
from haogua.tables.levels import level_text
from haogua.tables.pieces import pieces_like
from haogua.tables.reading.record import Reading, ReadOptions
from haogua.tables.schema import Column
from haogua.tables.steps import steps_of
from haogua.tables.summary.cells import cell_text, column_cells
from haogua.tables.summary.histograms import BLANK, MEDIAN, NEW, UNSEEN, bins_of, excludes_edge
from haogua.tables.summary.making import binned_predictions, summarise_predictions
from haogua.tables.summary.odd_cells import are_years
from haogua.tables.summary.record import PredictionSummary, column_level_counts, without_summaries
from haogua.validation.stability import DriftLevel, design_effect, psi_terms, stability
from haogua.workflows.common.pipeline import through_steps, transformed
from haogua.workflows.predict.next_file import NextFile, next_file

_MAX_CELLS = 20_000_000
_STANDINGS = get_args(DriftLevel)
_MIN_SHIFT_IN_STDS, _STANDARD_ERRORS, _MIN_STD_RATIO = 0.2, 3, 1.25
_NEARLY_ALL = 0.9


class Drift(Working):
    """The result of `drift`. `psi` maps each column to its PSI, and `standing` is the overall verdict in one word."""

    def __init__(
        self, columns: list[Shift], prediction: Shift | None, n_rows: int, opening: list[Block], notes: list[Phrase]
    ) -> None:
        self._columns = sorted(columns, key=lambda each: (_STANDINGS.index(each.standing), -each.psi))
        self._prediction, self._n_rows = prediction, n_rows
        self.psi = {each.name: each.psi for each in columns}
        self.prediction_psi = prediction.psi if prediction else None
        self.drifted = [each.name for each in self._columns if each.has_drifted]
        standings = [each.standing for each in (*columns, prediction) if each and each.standing != "later"]
        self.standing = min(standings, key=_STANDINGS.index, default="stable")
        sentence = verdict(self._columns, prediction, self.standing, n_rows)
        first = Note(sentence, "warning" if self.standing in ("large", "moderate") else "verdict")
        super().__init__(Phrase("drift.title"), [first, *opening, *drift_blocks(self._columns, prediction, notes)])

    def figures(self) -> dict[str, object]:
        """The results as values that strict JSON can hold."""

        def of(shift: Shift) -> dict[str, object]:
            return {"psi": shift.psi, "chance_limit": shift.limit, "standing": shift.standing}

        return {
            "rows": self._n_rows,
            "standing": self.standing,
            "drifted": self.drifted,
            "prediction": self._prediction and of(self._prediction),
            "columns": [{"column": each.name, **of(each)} for each in self._columns],
        }


class _Sampling(NamedTuple):
    """What the PSI's significance limits depend on, besides the counts."""

    n_comparisons: int
    groups: Integers | None
    n_training_rows: int


def drift(model: Any, X: Any) -> Drift:
    """Measure how far each column of `X`, and the model's predictions for it, have drifted since training.

    Each gets a population stability index (PSI), and a standing that allows for sampling noise in a small table.
    The result is a `Working`, whose `psi`, `prediction_psi`, `drifted` and `standing` hold the main figures.

    Parameters
    ----------
    model : estimator
        A fitted haogua estimator, or a `Pipeline` that holds one. The columns are those that the first of them gets.
    X : table
        New rows, with the training table's columns. It needs no target.
    """
    steps = steps_of(model)
    if (first := next((at for at, step in enumerate(steps) if isinstance(step, Estimator)), None)) is None:
        raise InputError("drift.not_ours", type=type(model).__name__)
    check_is_fitted(steps[first])
    if first:
        model, X = make_pipeline(*steps[first:]), transformed(steps[:first], X)
    return _drift_of(model, X, None)


def drift_in_file(model: Any, table: str, options: ReadOptions, on_note: Callable[[Phrase], None]) -> Drift:
    """Measure drift for a file. A table too large to hold is reduced to a uniform random sample of its rows."""
    _require_summary(model)
    frame, keys, reading, n_rows = pl.DataFrame(), np.empty(0), None, 0
    random = np.random.default_rng(0)
    for piece in pieces_like(table, options, model):
        loaded = piece.read()
        for note in loaded.notes:
            on_note(note)
        frame = pl.concat([frame, loaded.frame], how="diagonal_relaxed") if n_rows else loaded.frame
        keys, reading = np.r_[keys, random.random(loaded.frame.height)], reading or loaded.reading
        n_rows += loaded.frame.height
        if frame.height > (max_rows := _MAX_CELLS // frame.width):
            kept = np.sort(np.argpartition(keys, max_rows)[:max_rows])
            frame, keys = frame[kept], keys[kept]
    if not n_rows:
        raise InputError("reading.no_rows")
    if frame.height < n_rows:
        on_note(Phrase("drift.sampled", sampled=frame.height, rows=n_rows))
    return _drift_of(model, frame, reading)


def _require_summary(model: Any) -> None:
    if steps_of(model)[0].learned_.summary is None:
        raise InputError("drift.no_summary")


def _drift_of(model: Any, X: Any, reading: Reading | None) -> Drift:
    _require_summary(model)
    X = steps_of(model)[0]._as_read(X)
    file = next_file(model, X, reading)
    assert file is not None
    if not (n_rows := file.table.source.n_rows):
        raise InputError("table.no_rows", rows=0)
    noise = _Sampling(len(file.kept) + 1, _groups_in(X, file), file.summary.n_rows)
    level_counts = column_level_counts(file.table.schema)
    columns = [_column_shift(file, position, level_counts[position], noise) for position in file.kept]
    prediction, notes = _prediction_shift(file, X, columns, noise)
    opening: list[Block] = []
    if mismatches := [each.phrase for each in file.mismatches]:
        opening.append(Note(Phrase("drift.mismatched", columns=mismatches), "warning"))
    if later := [each.name for each in columns if each.standing == "later"]:
        opening.append(Note(Phrase("drift.later_columns", columns=later)))
    opening.append(Note(Phrase("drift.sizes", now=n_rows, then=file.summary.n_rows)))
    if noise.groups is not None:
        opening.append(Note(Phrase("drift.grouped", groups=len(np.unique(noise.groups)))))
    return Drift(columns, prediction, n_rows, opening, notes)


def _groups_in(X: Any, file: NextFile) -> Integers | None:
    """Detect groups of dependent rows, such as one customer's, which reduce the effective sample size."""
    try:
        columns = Columns.of_frame(as_frame(X))
    except InputError:  # in a column that the model doesn't read
        columns = Columns.of_frame(pl.DataFrame([column_cells(file.table, position) for position in file.kept]))
    groups = find_groups(columns, columns.sample(None, False)).of_rows(columns)
    return groups if groups is not None and 1 < len(np.unique(groups)) < len(groups) else None


def _column_shift(file: NextFile, position: int, n_levels: int, noise: _Sampling) -> Shift:
    summary, column = file.summary, file.table.schema.columns[position]
    cells, edges = column_cells(file.table, position), summary.bins.edges[position]
    reference, bins = summary.bins.counts[position], bins_of(edges, cells, has_levels=n_levels > 0)
    labels = _labels(column, edges, in_full=summary.are_periods[position])
    if column.kind == "text":
        labels[:NEW] = [label and Phrase("text.length_range", range=label) for label in labels[:NEW]]
    if summary.single_levels[position]:  # new levels are expected here, so they count with the rare ones
        bins[cells == UNSEEN] -= 1
        labels[NEW - 1] = Phrase("drift.rare_or_unseen")
    shift = _shift(column.name, labels, reference, bins, summary.n_sampled, noise)
    if shift.standing == "stable" or not _advances_with_time(file, position, cells[~np.isnan(cells)]):
        return shift
    labels, reference = [Phrase("drift.filled"), labels[BLANK]], np.array([reference[:BLANK].sum(), reference[BLANK]])
    by_blanks = _shift(column.name, labels, reference, np.isnan(cells).astype(np.int64), summary.n_sampled, noise)
    return by_blanks if by_blanks.has_drifted else replace(shift, standing="later")


def _advances_with_time(file: NextFile, position: int, values: Floats) -> bool:
    """Whether the column is a date, a year or a counter, and has simply advanced with time."""
    summary, column = file.summary, file.table.schema.columns[position]
    if not len(values) or column.levels:
        return False
    if column.kind in ("date", "datetime") or summary.are_periods[position]:
        return bool(np.median(values) >= summary.bins.edges[position, MEDIAN])
    if column.kind != "number" or any(each.position == position for each in file.mismatches):
        return False
    trend = 1 if are_years(summary, position) else summary.trends[position] * summary.are_whole[position]
    low, high = summary.ranges[position]
    return bool(trend and np.mean(values >= high if trend > 0 else values <= low) >= _NEARLY_ALL)


def _prediction_shift(
    file: NextFile, X: Any, columns: Sequence[Shift], noise: _Sampling
) -> tuple[Shift | None, list[Phrase]]:
    """Compare the predictions with the nearer of two references: training-set and out-of-fold predictions.

    Either alone may mislead: a model is overconfident on its training rows, and the folds' models are not this one.
    """
    last = steps_of(file.model)[-1]
    with quietly():
        references = reference_predictions(last) if isinstance(last, Estimator) else {}
    if not references:
        return None, [Phrase("drift.no_reference")] if hasattr(last, "predict") else []
    with quietly(), without_summaries():
        predictions = prediction_columns(*through_steps(file.model, X))
    classes = getattr(last, "classes_", range(-1, predictions.shape[1] - 1))
    levels = tuple(level_text(label) for label in classes)

    def against(reference: PredictionSummary) -> tuple[Shift, PredictionSummary]:
        current = summarise_predictions(reference.kind, predictions, reference.binned, reference.bins.edges)
        column = Column("", "category", levels) if reference.kind == "class" else Column("", "number")
        counts, edges, kind = reference.bins.counts[0], reference.bins.edges[0], reference.kind
        bins = bins_of(edges, binned_predictions(kind, predictions, reference.binned), has_levels=kind == "class")
        return _shift("prediction", _labels(column, edges), counts, bins, counts.sum(), noise), current

    compared = {origin: against(reference) for origin, reference in references.items()}
    origin = min(compared, key=lambda name: compared[name][0].psi - compared[name][0].limit)
    (shift, current), reference = compared[origin], references[origin]
    what = Phrase(f"drift.of_{'clusters' if origin == 'clusters' else reference.kind}", label=levels[reference.binned])
    notes = [Phrase(f"drift.against_{origin}", what=what)]
    standings = {each.standing for each in columns}
    has_cause = not standings.isdisjoint(("large", "moderate"))
    if shift.standing != "stable" and "later" in standings and not has_cause:
        return replace(shift, standing="later"), [*notes, Phrase("drift.answers_follow_time")]
    is_fair = origin == "clusters" or (has_cause and "held_out" in references)
    if shift.has_drifted and not is_fair and not _has_moved(reference, current):
        return replace(shift, standing="unclear"), [*notes, Phrase("drift.only_less_bold")]
    return shift, notes


def _has_moved(reference: PredictionSummary, current: PredictionSummary) -> bool:
    """Whether the predictions differ in a way that overfitting can't explain: in their mean, or by a larger spread."""
    error = np.hypot(*(own.deviations / np.sqrt(own.bins.counts.sum()) for own in (reference, current)))
    min_shift = np.maximum(_STANDARD_ERRORS * error, _MIN_SHIFT_IN_STDS * reference.deviations)
    is_wider = reference.kind != "class" and (current.deviations > _MIN_STD_RATIO * reference.deviations).all()
    return bool(is_wider or (np.abs(current.means - reference.means) > min_shift).any())


def _shift(name: str, labels: list[Text], reference: Floats, bins: Integers, n_ref: float, noise: _Sampling) -> Shift:
    """Compute one PSI. `bins` has the bin of each new row, and `reference` was counted on `n_ref` training rows."""
    current = np.bincount(bins, minlength=len(reference)).astype(np.float64)
    used = np.flatnonzero(reference + current)
    reference, current = reference[used], current[used]
    effect = 1.0 if noise.groups is None else design_effect(bins, noise.groups)
    # The training table is taken to repeat its groups as this one does. A sample of it has fewer rows of each.
    sizes = n_ref / (1 + (effect - 1) * n_ref / noise.n_training_rows), len(bins) / effect
    terms = psi_terms(reference, current, *sizes)
    found = stability(terms, *sizes, noise.n_comparisons)
    shares = reference / reference.sum(), current / current.sum()
    names = [labels[place] for place in used]
    return Shift(name, found.standing, found.psi, found.limit, names, *shares, terms)


def _labels(column: Column, edges: Floats, *, in_full: bool = False) -> list[Text]:
    """Return a label for each bin of a column's histogram."""
    ends = edges[~np.isnan(edges)]
    texts = [cell_text(column, end, in_full=in_full) for end in ends.tolist()]
    labels: list[Text]
    if column.levels or column.kind == "boolean" or not texts:
        labels, rest = list(texts), Phrase("drift.other_levels" if texts or column.levels else "drift.filled")
    else:
        if len(set(texts)) < len(np.unique(ends)):  # rounding has made two edges one
            texts = [f"{end + column.origin:.12g}" for end in ends] if column.kind == "number" else texts
        texts = [text.replace(",", "") for text in texts]  # in (1480, 2,423] the commas would be confused
        is_short, labels, rest = excludes_edge(ends), [], Phrase("drift.above", low=texts[-1])
        for place, text in enumerate(texts):
            if place and ends[place] == ends[place - 1]:
                labels.append(text)
            else:
                key = ("between" if place else "up_to") + ("_short" if is_short[place] else "")
                labels.append(Phrase(f"drift.{key}", low=texts[place - 1], high=text))
    return [*labels, *[""] * (len(edges) - len(labels)), rest, Phrase("drift.unseen"), Phrase("drift.blank")]
