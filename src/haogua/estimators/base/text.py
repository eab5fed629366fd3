"""Learning the features of a table's free text: cross-fitted scores for a target, and principal components."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.text.components import principal_directions
from haogua.algorithms.text.covariates import covariates_of
from haogua.algorithms.text.product import SparseProduct
from haogua.algorithms.text.scores import TextScores, cross_fitted_scores
from haogua.estimators.base.groups import relations_of
from haogua.tables.duplicates import connected_groups
from haogua.tables.encoding import Encoded
from haogua.tables.free_text.cells import Texts
from haogua.tables.free_text.features import MAX_SCORES, TextFeatures
from haogua.tables.free_text.tokens import MAX_CHARACTERS, tokenize, tokens_of, wording_of
from haogua.tables.free_text.vocabulary import learn_vocabulary
from haogua.tables.levels import level_text
from haogua.tables.target import Target

MAX_LEARNED_BYTES = 15_000_000
"""Of a column with more text, a sample of the rows is learned from."""

_N_FOLDS = 5
_N_COMPONENTS = 8
_SHORT_ANSWER_BYTES = 16
_MAX_GROUP_SHARE = 0.5
_CLIPPED_SHARE = 0.005


class Labels(NamedTuple):
    target: Target
    y: Floats
    groups: Integers | None = None
    times: Floats | None = None


def with_text_features(
    table: Encoded, weights: Floats, labels: Labels | None = None, *, again: bool = False
) -> Encoded:
    """Learn the features of each text column that has none yet, from the rows of positive weight.

    `again` is for a warm start, which keeps its features. If it has the rows that they were learned from, it must get
    their cross-fitted scores, as the first fit did.
    """
    columns, result = table.schema.columns, table
    positions = [at for at in table.schema.text_positions if again or columns[at].text_features is None]
    if positions and labels:
        groups = relations_of(table, labels.y, labels.groups, None, bool(labels.target.labels)).groups
        labels = labels._replace(groups=groups)
    for position in positions:
        texts = table.texts[columns[position].name].compact()
        rows, wordings, together = _rows_to_learn(texts, weights, labels.groups if labels else None)
        own_labels = labels and Labels(
            labels.target, labels.y[rows], together, None if labels.times is None else labels.times[rows]
        )
        learned, outputs = _learn(texts.take(rows), wordings, weights[rows], own_labels, _other_columns(table, rows))
        if columns[position].text_features in (None, learned):
            result = result.with_text_features(position, learned, _features_of(texts, learned, rows, outputs))
    return result


def _rows_to_learn(texts: Texts, weights: Floats, groups: Integers | None) -> tuple[Integers, Integers, Integers]:
    """The rows, a code for each one's wording, and the groups in which they are held out."""
    wordings = np.append(_codes_of(list(map(wording_of, texts.distinct))), -1)[texts.codes]
    sizes = np.array([*(len(own[:MAX_CHARACTERS].encode(errors="replace")) for own in texts.distinct), 0])[texts.codes]
    usable = np.flatnonzero((weights > 0) & (texts.codes >= 0))
    together = _held_out_together(wordings, sizes > _SHORT_ANSWER_BYTES, groups)
    rows = usable[_sample(together[usable], sizes[usable])]
    return rows, wordings[rows], together[rows]


@one_blas_thread()
def _learn(
    texts: Texts, wordings: Integers, weights: Floats, labels: Labels | None, others: Iterable[tuple[Floats, bool]]
) -> tuple[TextFeatures, Floats]:
    """The features, and their values in these rows."""
    codes, distinct = texts.compact()
    tokens = tokenize(map(tokens_of, distinct))
    _, firsts, n_rows = np.unique(wordings, return_index=True, return_counts=True)
    order = np.argsort(codes[firsts])
    vocabulary = learn_vocabulary(tokens.take(codes[firsts[order]]), n_rows[order])
    if not len(vocabulary):
        return TextFeatures.none(0), np.zeros((len(codes), 0))
    counts, spelling = vocabulary.tf_idf(tokens)
    matrix, weights = SparseProduct(counts[codes], spelling), weights / weights.mean()
    scored, fit = tuple[str, ...](), TextScores(np.zeros((len(vocabulary), 0)), np.zeros((len(codes), 0)))
    if labels and labels.groups is not None:
        (scored, y), folds = _indicators(labels, weights), _folds(labels.y, labels.groups, labels.times)
        found = cross_fitted_scores(matrix, covariates_of(others, y), y, weights, folds, labels.groups)
        if found is None:
            return TextFeatures.none(vocabulary.n_texts), np.zeros((len(codes), 0))
        fit = found
    directions = principal_directions(matrix, weights, _N_COMPONENTS)
    linear_map = np.hstack([fit.coefficients, directions]).astype(np.float32)
    learned = TextFeatures(vocabulary, linear_map, matrix.means(weights) @ linear_map, scored)
    projected = matrix.times(linear_map[:, len(scored) :].astype(np.float64)) - learned.offsets[len(scored) :]
    return learned, np.hstack([fit.out_of_fold, projected])


def _folds(y: Floats, groups: Integers, times: Floats | None) -> Integers:
    """With times, each fold is a run of periods, or the words of one period would pass for words that predict."""
    if times is not None:
        _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
        starts = np.nan_to_num(times, nan=-np.inf)[firsts][members]
        if np.ptp(folds := np.searchsorted(np.sort(starts), starts) * _N_FOLDS // len(y)):
            return folds
    return Relations(groups).ranks(y, 0) % _N_FOLDS


def _other_columns(table: Encoded, rows: Integers) -> Iterator[tuple[Floats, bool]]:
    for position, feature in enumerate(table.schema.features):
        if feature.column.kind != "text":
            yield table.lazy_values[:, position][rows].astype(np.float64), bool(feature.column.levels)


def _features_of(texts: Texts, learned: TextFeatures, rows: Integers, outputs: Floats) -> list[NDArray[Any]]:
    """The column's features, given their `outputs` in the `rows` that were learned from."""
    codes = texts.codes.copy()
    codes[rows] = -1
    features = Texts(codes, texts.distinct).features(learned)[1:]
    for feature, own in zip(features, outputs.T, strict=True):
        feature[rows] = own
    return [*texts.features(None), *features]


def _codes_of(keys: list[str]) -> Integers:
    code_of: dict[str, int] = {}
    return np.array([code_of.setdefault(key, len(code_of)) for key in keys], np.int64)


def _held_out_together(wordings: Integers, is_long: Flags, groups: Integers | None) -> Integers:
    """Copies of a text stay in one fold, as groups do. A short answer repeats by chance, and so will in new rows."""
    rows = np.arange(len(wordings))
    groups = rows if groups is None else np.unique(groups, return_inverse=True)[1]
    _, firsts, places = np.unique(np.where(is_long, wordings, -1 - rows), return_index=True, return_inverse=True)
    joined = connected_groups(groups, groups[firsts[places]], len(rows))[groups]
    # Stock sentences can chain most groups into one, which would leave too little to learn from.
    return joined if np.bincount(joined).max() <= _MAX_GROUP_SHARE * len(rows) else groups


def _sample(groups: Integers, sizes: Integers) -> Integers:
    """The positions of random whole groups, up to `MAX_LEARNED_BYTES`."""
    if sizes.sum() <= MAX_LEARNED_BYTES:
        return np.arange(len(sizes))
    order = np.argsort(np.random.default_rng(0).permutation(groups.max() + 1)[groups], kind="stable")
    return np.sort(order[np.cumsum(sizes[order]) <= MAX_LEARNED_BYTES])


def _indicators(labels: Labels, weights: Floats) -> tuple[tuple[str, ...], Floats]:
    """The columns to regress on the text, with their names: the standardised target, or an indicator for each class."""
    target, y = labels.target, labels.y
    if not target.labels:
        clipped = np.clip(y, *np.quantile(y, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], method="nearest"))
        clipped = clipped if np.ptp(clipped) else y
        return ("",), ((clipped - clipped.mean()) / (clipped.std() or 1))[:, None]
    totals = np.bincount(y.astype(np.intp), weights, len(target.labels))
    classes = np.sort(np.argsort(-totals, kind="stable")[:MAX_SCORES]) if len(totals) > 2 else np.ones(1, np.intp)
    return tuple(level_text(target.labels[code]) for code in classes), (y[:, None] == classes).astype(np.float64)
