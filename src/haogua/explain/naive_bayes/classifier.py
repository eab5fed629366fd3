"""The explanation of naive Bayes: priors, conditional probability tables, and one row's products."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.naive_bayes.posterior import NaiveBayesFit, expected_costs, log_likelihoods, posterior
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section, Text, Values
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.base.rows import cell_text, class_verdict
from haogua.phrases import Phrase, format_number
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Feature, Schema
from haogua.tables.target import Target

_MAX_PRODUCTS = 6
_MAX_FACTORS = 40
_MAX_FRACTION_DIGITS = 10**12
_MAX_CLASSES_SHOWN = 12


def explain_naive_bayes(model: NaiveBayesFit, schema: Schema, target: Target) -> Working:
    names, prior = list(map(level_text, target.labels)), model.prior
    columns = [
        named("contribution.class", names),
        named("naive_bayes.count", model.stats.classes),
        named("naive_bayes.fraction", list(map(_written, *prior))),
        named("naive_bayes.prior", prior.values),
    ]
    blocks: list[Block] = [
        Note(Phrase("naive_bayes.rule")),
        Note(Phrase("naive_bayes.smoothed" if model.alpha else "naive_bayes.unsmoothed", alpha=model.alpha)),
        Grid("priors", Phrase("naive_bayes.priors"), columns),
    ]
    if model.categories:
        blocks += _category_grids(model, schema, names)
    if model.gaussians.used.any():
        blocks += [Note(Phrase(f"naive_bayes.ddof_{model.ddof}")), _number_grid(model, schema, names)]
    if model.costs is not None:
        columns = [GridColumn("class", Phrase("naive_bayes.true_class"), names), *_by_class(names, model.costs.T)]
        blocks.append(Grid("costs", Phrase("naive_bayes.costs"), columns))
    return Working(Phrase("naive_bayes.title"), blocks)


def explain_product(model: NaiveBayesFit, row: Encoded, target: Target) -> Working:
    names, cells = list(map(level_text, target.labels)), row.values[0].astype(np.float64)
    proba = posterior(model, row.values)[0]
    logs = np.hstack([log_likelihoods(model, feature, cells[[feature]]) for feature in range(len(cells))])
    used = np.flatnonzero(~np.isnan(logs[0])).tolist()
    with np.errstate(divide="ignore"):
        totals = np.log(model.prior.values) + logs[:, used].sum(axis=1)
    factors = [_factors(model, code, used, cells, logs[code]) for code in range(len(names))]
    texts = [[_written(*one) if isinstance(one, tuple) else _power_of_e(one) for one in own] for own in factors]
    exact = [_exact_product(own) for own in factors]

    features = row.schema.features
    by_factor = [
        named("contribution.column", [Phrase("naive_bayes.prior"), *(features[f].name for f in used)]),
        named("contribution.value", [None, *(_cell(features[f], cells[f]) for f in used)]),
        *_by_class(names, texts),
    ]
    by_class = [
        named("contribution.class", names),
        *([named("naive_bayes.fraction", exact)] if any(exact) else []),
        named("naive_bayes.product", np.exp(np.minimum(totals, 700)), "mixed"),
        GridColumn("probability", Phrase("contribution.chance"), proba, "percent"),
    ]
    blocks: list[Block] = [class_verdict(proba, target)]
    if model.costs is not None:
        risks = expected_costs(proba[None], model.costs)[0]
        best = int(risks.argmin())
        fields = {"label": names[best], "risk": float(risks[best]), "proba": float(proba[best])}
        blocks = [Note(Phrase("naive_bayes.decision", **fields), "verdict")]
        by_class.append(named("naive_bayes.risk", risks))
    if skipped := [feature.name for feature, log in zip(features, logs[0], strict=True) if np.isnan(log)]:
        blocks.append(Note(Phrase("naive_bayes.skipped", columns=skipped)))
    if np.isinf(totals).all():
        blocks.append(Note(Phrase("naive_bayes.all_zero"), "warning"))
    blocks += _wide(Grid("factors", Phrase("naive_bayes.factors"), by_factor), len(names))
    for code in np.argsort(-proba, kind="stable")[:_MAX_PRODUCTS]:
        product = " · ".join([*texts[code][:_MAX_FACTORS], *"…" * (len(used) >= _MAX_FACTORS)])
        steps = [product, *([f"= {exact[code]}"] if exact[code] else []), f"= {_power_of_e(totals[code])}"]
        blocks.append(Equation(Phrase("naive_bayes.product_for", label=names[code]), steps))
    blocks.append(Grid("posterior", Phrase("naive_bayes.posterior"), by_class))
    return Working(Phrase("contribution.title"), blocks)


def _category_grids(model: NaiveBayesFit, schema: Schema, names: list[str]) -> list[Block]:
    features, levels, counts, numerators, denominators = [], [], [], [], []
    for position, table in model.categories.items():
        seen, feature = np.flatnonzero(~np.isnan(table.numerators[0])), schema.features[position]
        features += [feature.name] * len(seen)
        n_levels = model.stats.level_counts[position]
        levels += [_cell(feature, float(level) if level < n_levels else math.nan) for level in seen]
        counts.append(model.stats.with_blanks(position)[:, seen])
        numerators.append(table.numerators[:, seen])
        denominators.append(table.denominators[:, seen])
    keys = [named("contribution.column", features), named("naive_bayes.level", levels)]
    fractions = [list(map(_written, *own)) for own in zip(np.hstack(numerators), np.hstack(denominators), strict=True)]
    conditionals = Grid("conditionals", Phrase("naive_bayes.conditionals"), [*keys, *_by_class(names, fractions)], 60)
    stats = Grid("counts", Phrase("naive_bayes.counts"), [*keys, *_by_class(names, np.hstack(counts))], 60)
    return [*_wide(conditionals, len(names)), Section(Phrase("naive_bayes.before_smoothing"), [stats], folded=True)]


def _number_grid(model: NaiveBayesFit, schema: Schema, names: list[str]) -> Grid:
    gaussians = model.gaussians
    used = np.flatnonzero(gaussians.used)
    columns = [
        named("contribution.column", [schema.features[f].name for f in used for _ in names]),
        named("contribution.class", names * len(used)),
        named("naive_bayes.count", model.stats.present.T[used].ravel()),
        named("naive_bayes.mean", gaussians.means.T[used].ravel(), "mixed"),
        named("naive_bayes.deviation", gaussians.deviations.T[used].ravel(), "mixed"),
    ]
    return Grid("gaussians", Phrase("naive_bayes.gaussians"), columns, 60)


def _by_class(names: list[str], rows: Sequence[Values] | Floats) -> list[GridColumn]:
    """A grid column for each class. The prefix keeps a class's name from clashing with another key."""
    return [GridColumn(f"class={name}", name, own) for name, own in zip(names, rows, strict=True)]


def _wide(grid: Grid, n_classes: int) -> list[Block]:
    return [grid] if n_classes <= _MAX_CLASSES_SHOWN else [Section(grid.title, [grid], folded=True)]


def _cell(feature: Feature, value: float) -> Text:
    column = feature.column
    if column.date_features and column.levels and not np.isnan(value):
        return column.levels[int(value)]
    is_the_cell = feature.part == column.parts[0] and (not column.date_features or column.kind in ("date", "datetime"))
    return cell_text(column, value) if is_the_cell else format_number(value)


def _factors(
    model: NaiveBayesFit, code: int, used: list[int], cells: Floats, logs: Floats
) -> list[tuple[float, float] | float]:
    """The prior and each cell's factor for one class: the two parts of a fraction, or the logarithm of a density."""
    factors: list[tuple[float, float] | float] = [(model.prior.numerators[code], model.prior.denominators[code])]
    for feature in used:
        if table := model.categories.get(feature):
            level = int(model.stats.codes_of(feature, cells[[feature]])[0])
            factors.append((table.numerators[code, level], table.denominators[code, level]))
        else:
            factors.append(float(logs[feature]))
    return factors


def _exact_product(factors: list[tuple[float, float] | float]) -> str | None:
    """The product as one fraction, or None if a factor is a density or the fraction is too long to read."""
    product = Fraction(1)
    for factor in factors:
        if not isinstance(factor, tuple):
            return None
        product *= Fraction(_count(factor[0])) / Fraction(_count(factor[1]))
    return str(product) if product.denominator < _MAX_FRACTION_DIGITS else None


def _written(numerators: float, denominators: float) -> str:
    return f"{_count(numerators)}/{_count(denominators)}"


def _count(weight: float) -> str:
    return f"{weight:.0f}" if float(weight).is_integer() else f"{weight:.8g}"


def _power_of_e(log: float) -> str:
    """exp(log) as text, even where a long product underflows a float."""
    return format_number(math.exp(log)) if abs(log) < 700 or log < -1e6 else f"{Decimal(log).exp():.3e}"
