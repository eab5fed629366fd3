"""Named coefficients and their tests, as every linear model shows them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.design import VALUE, Design
from haogua.algorithms.linear.inference import Inference, information_criteria
from haogua.algorithms.linear.terms import select_columns
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text, Values
from haogua.explain.base.design import design_names
from haogua.explain.base.points import named
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

MAX_TERMS = 60
# A level with less than this share of the rows of the most frequent one, such as a typo, is a poor reference.
_RARE_LEVEL = 0.05


def term_names(design: Design, schema: Schema) -> list[Text]:
    return [Phrase("linear.intercept"), *design_names(design, schema)]


def flagged_names(flags: Flags, design: Design, schema: Schema) -> list[str]:
    return [name for name, flagged in zip(design_names(design, schema), flags, strict=True) if flagged]


def number_column(key: str, values: Values, area: str = "linear") -> GridColumn:
    """A grid column of numbers in mixed units, headed by the phrase named `key`."""
    return GridColumn(key, Phrase(f"{area}.{key}"), values, "mixed")


def fit_grid(measures: dict[str, float], log_likelihood: float, n_terms: int, rows: float) -> Grid:
    """Goodness of fit: the model's own `measures`, and then the log-likelihood, AIC and BIC."""
    aic, bic = information_criteria(log_likelihood, n_terms, rows)
    return measures_grid({"rows": rows, **measures, "log_likelihood": log_likelihood, "aic": aic, "bic": bic})


def measures_grid(values: dict[str, float]) -> Grid:
    names = named("linear.measure", [Phrase(f"linear.{name}") for name in values])
    return Grid("fit", Phrase("linear.fit"), [names, number_column("value", list(values.values()))])


def terms_grid(key: str, names: Sequence[Text], figures: dict[str, Floats], classes: Sequence[Any] = ()) -> Grid:
    """A grid with a row for each term or, in a multiclass model, for each class and term."""
    columns = [named("linear.term", list(names) * max(1, len(classes)))]
    if classes:
        columns.insert(0, named("linear.class", [str(each) for each in classes for _ in names]))
    columns += [number_column(name, np.ravel(values)) for name, values in figures.items()]
    return Grid(key, Phrase(f"linear.{key}"), columns, MAX_TERMS)


def term_ranks(design: Design, schema: Schema) -> Integers:
    """Each term's rank among those of its table column, the most frequent level first. The intercept's comes first."""
    sources, ranks = np.array([feature.source for feature in schema.features])[design.features], [0] * len(design)
    counts = Counter[int]()
    for term in np.argsort(np.where(design.levels == VALUE, -1, -design.fills), kind="stable"):
        ranks[term] = counts[sources[term]]
        counts[sources[term]] += 1
    return np.array([0, *ranks])


def lowest_ranks_shown(grid: Grid, ranks: Integers) -> Grid:
    """Move the rows of lowest rank above a long grid's cut, so that one column's levels can't crowd out the others."""
    is_cut = np.zeros(len(grid.columns[0].values), bool)
    is_cut[np.argsort(np.resize(ranks, len(is_cut)), kind="stable")[grid.most_rows :]] = True
    order = np.argsort(is_cut, kind="stable")
    return replace(grid, columns=[replace(own, values=[own.values[row] for row in order]) for own in grid.columns])


def coefficient_grid(
    key: str, design: Design, schema: Schema, figures: dict[str, Floats], classes: Sequence[Any] = ()
) -> Grid:
    """A `terms_grid` of the intercept and all the design's columns."""
    return lowest_ranks_shown(terms_grid(key, term_names(design, schema), figures, classes), term_ranks(design, schema))


def against_references(terms: Floats, design: Design, schema: Schema) -> tuple[Floats, Design]:
    """Restate the terms as treatment contrasts, which changes no score. The last axis starts with the intercept.

    A penalty gives every level a coefficient, so each of two shows only half of the difference between them. The
    reference is the first level, unless that is rare.
    """
    terms, kept = np.array(terms), np.ones(len(design), bool)
    for feature in np.flatnonzero(schema.level_counts):
        own = np.flatnonzero((design.features == feature) & (design.levels >= 0))
        # The indicators must add up to 1 in every row, and a blank is filled with their shares.
        if len(own) == schema.level_counts[feature] and np.isclose(design.fills[own].sum(), 1):
            shares = design.fills[own]
            first = np.argmax(shares > 0)
            reference = own[first if shares[first] >= _RARE_LEVEL * shares.max() else shares.argmax()]
            shift = terms[..., [1 + reference]]
            terms[..., 1 + own] -= shift
            terms[..., :1] += shift
            kept[reference] = False
    return terms[..., np.r_[True, kept]], select_columns(design, kept)


def contrast_notes(shown: Design, fitted: Design, schema: Schema) -> list[Block]:
    """The notes for coefficients that `against_references` has restated."""
    return [*design_notes(shown, schema), *([Note(Phrase("linear.contrasts"))] if len(shown) < len(fitted) else [])]


def design_notes(design: Design, schema: Schema) -> list[Block]:
    """A note that names each category's reference level."""
    references = []
    for position in np.flatnonzero(schema.level_counts):
        feature, own = schema.features[position], design.levels[design.features == position]
        if len(own) and len(absent := np.setdiff1d(np.arange(len(feature.column.levels)), own)):
            references.append(f"{feature.name}={feature.column.levels[absent[0]]}")
    return [Note(Phrase("linear.references", levels=references))] if references else []


def redundancy_notes(redundant: Flags, design: Design, schema: Schema) -> list[Block]:
    names = flagged_names(redundant, design, schema)
    return [Note(Phrase("linear.redundant", columns=names), "warning")] if names else []


def tests_section(
    inference: Inference,
    rows: float,
    design: Design,
    schema: Schema,
    classes: Sequence[Any] = (),
    *,
    of_odds: bool = False,
    is_separated: bool = False,
) -> Section:
    blocks: list[Block] = []
    if inference.rows < rows and inference.withheld in (None, "too_few_rows", "separation"):
        blocks.append(Note(Phrase("linear.complete_rows", complete=inference.rows, rows=rows)))
    if inference.withheld:
        return Section(Phrase("linear.how_sure"), [*blocks, Note(Phrase(f"linear.no_tests_{inference.withheld}"))])
    low, high = inference.intervals(0.95)
    figures = {"estimate": inference.estimates, "standard_error": inference.errors}
    figures |= {
        "t" if np.isfinite(inference.df) else "z": inference.statistics,
        "p_value": inference.p_values,
        "low": low,
        "high": high,
    }
    if of_odds:
        with np.errstate(over="ignore"):
            figures |= {"odds_ratio_low": np.exp(low), "odds_ratio_high": np.exp(high)}
    blocks += [Note(Phrase("linear.tests_mean")), coefficient_grid("tests", design, schema, figures, classes)]
    # The first class of a softmax model scores 0, and has no tests.
    is_untested = np.isnan(inference.errors[np.isfinite(inference.errors).any(axis=1) | (not classes), 1:])
    if untested := flagged_names(np.ravel(is_untested.any(axis=0)), design, schema):
        blocks.append(Note(Phrase("linear.untested_separated" if is_separated else "linear.untested", terms=untested)))
    if (inference.errors == 0).any():
        blocks.append(Note(Phrase("linear.exact_fit")))
    return Section(Phrase("linear.how_sure"), blocks)


def written_sum(numbers: Sequence[float], names: Sequence[str]) -> str:
    """A sum as text, such as `2000 + 500 × age − 3.5 × weight`. An empty name stands for a plain number."""
    parts = [
        f"{'−' if number < 0 else '+'} {_short(abs(number))}{f' × {name}' if name else ''}"
        for number, name in zip(numbers, names, strict=True)
    ]
    text = " ".join(parts)
    return text[2:] if text.startswith("+") else f"−{text[2:]}"


def _short(number: float) -> str:
    return f"{number:.0f}" if 1e5 <= number < 1e15 else f"{number:.5g}"
