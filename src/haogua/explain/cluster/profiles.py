"""Cluster profiling: the columns in which a cluster differs most from the other rows, in the table's own units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.display.blocks import Text
from haogua.display.cells import numbers_apart, round_alike
from haogua.explain.base.rows import cell_text
from haogua.explain.base.words import typical_words
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Column

_MAX_TRAITS = 5
# The smallest effect size, in standard deviations. A proportion's is taken as ½, so that rare levels aren't favoured.
_MIN_EFFECT_SIZE = 0.4


def traits(table: Encoded, is_member: Flags) -> list[Phrase]:
    """The cluster's distinguishing traits: at most one for each column, the strongest first."""
    if is_member.all() or not is_member.any():
        return []
    by_column = zip(table.schema.columns, table.first_features().T.astype(np.float64), strict=True)
    strongest = [max(_effect_sizes(*own, is_member), key=lambda pair: pair[0]) for own in by_column]
    for position in table.schema.text_positions:
        strongest[position] = max(strongest[position], _wording(table, position, is_member), key=lambda pair: pair[0])
    ranked = sorted(strongest, key=lambda found: -found[0])
    return [trait for gap, trait in ranked[:_MAX_TRAITS] if gap >= _MIN_EFFECT_SIZE]


def _effect_sizes(column: Column, values: Floats, is_member: Flags) -> Iterator[tuple[float, Phrase]]:
    is_missing = np.isnan(values)
    own, rest = is_missing[is_member].mean(), is_missing[~is_member].mean()
    yield 2 * (own - rest), Phrase("segments.often_missing", column=column.name, own=own, rest=rest)
    inside, outside = values[is_member & ~is_missing], values[~is_member & ~is_missing]
    if column.kind == "text" or not (len(inside) and len(outside)):
        return
    if column.kind in ("category", "boolean"):
        own, rest = (
            np.bincount(part.astype(np.intp), minlength=len(column.levels) or 2) / np.count_nonzero(rows)
            for part, rows in ((inside, is_member), (outside, ~is_member))
        )
        # An over-represented level is more informative than an under-represented one, so it is weighted higher.
        for level, weight in ((own - rest).argmax(), 2.0), ((own - rest).argmin(), -1.4):
            shares = {"own": own[level], "rest": rest[level]}
            key = "segments.often_level" if weight > 0 else "segments.seldom_level"
            trait = Phrase(key, column=column.name, level=cell_text(column, float(level)), **shares)
            yield weight * (own[level] - rest[level]), trait
    elif np.ptp(values[~is_missing]):
        own, rest = inside.mean(), outside.mean()
        words = ("lower", "higher") if column.kind in ("number", "duration") else ("earlier", "later")
        own_text, rest_text = _means_text(column, float(own), float(rest))
        trait = Phrase(f"segments.{words[int(own > rest)]}", column=column.name, own=own_text, rest=rest_text)
        yield abs(own - rest) / values[~is_missing].std(), trait


def _wording(table: Encoded, position: int, is_member: Flags) -> tuple[float, Phrase]:
    """The largest effect size among a text's components, and the words that are typical of the cluster."""
    column, first = table.schema.columns[position], table.schema.first_positions[position]
    outputs = table.values[:, first + 1 : first + len(column.parts)]
    gaps = np.abs(outputs[is_member].mean(axis=0) - outputs[~is_member].mean(axis=0)) / outputs.std(axis=0).clip(1e-12)
    words = typical_words(column, table.texts[column.name], is_member)
    return float(gaps.max()) if words else 0.0, Phrase("text.typical", column=column.name, words=words)


def _means_text(column: Column, own: float, rest: float) -> list[Text]:
    """Format two means, with enough digits to tell them apart."""
    if column.kind == "number":
        rounded = round_alike([own, rest])
        return [*(rounded if rounded[0] != rounded[1] else numbers_apart(own, rest))]
    if column.kind == "date" and abs(own - rest) < 1:
        column = replace(column, kind="datetime")
    return [cell_text(column, own), cell_text(column, rest)]
