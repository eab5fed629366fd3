"""The working of naive Bayes."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.naive_bayes.posterior import Bayes, expected_costs, log_factors, posterior
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section, Text, Values
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.base.rows import cell_text, class_verdict
from haogua.phrases import Phrase, format_number
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Feature, Schema
from haogua.tables.target import Target

_MOST_PRODUCTS = 6
_MOST_FACTORS = 40
_LONGEST_FRACTION = 10**12
_MOST_CLASSES_SHOWN = 12


def explain_bayes(model: Bayes, schema: Schema, target: Target) -> Working:
    names, prior = list(map(level_text, target.labels)), model.prior
    columns = [
        named("contribution.class", names),
        named("naive_bayes.count", model.tallies.classes),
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
    if model.bells.used.any():
        blocks += [Note(Phrase(f"naive_bayes.ddof_{model.ddof}")), _number_grid(model, schema, names)]
    if model.costs is not None:
        columns = [GridColumn("class", Phrase("naive_bayes.true_class"), names), *_by_class(names, model.costs.T)]
        blocks.append(Grid("costs", Phrase("naive_bayes.costs"), columns))
    return Working(Phrase("naive_bayes.title"), blocks)


def explain_product(model: Bayes, row: Encoded, target: Target) -> Working:
    names, cells = list(map(level_text, target.labels)), row.values[0].astype(np.float64)
    chances = posterior(model, row.values)[0]
    logs = np.hstack([log_factors(model, feature, cells[[feature]]) for feature in range(len(cells))])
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
        GridColumn("probability", Phrase("contribution.chance"), chances, "percent"),
    ]
    blocks: list[Block] = [class_verdict(chances, target)]
    if model.costs is not None:
        risks = expected_costs(chances[None], model.costs)[0]
        best = int(risks.argmin())
        fields = {"label": names[best], "risk": float(risks[best]), "proba": float(chances[best])}
        blocks = [Note(Phrase("naive_bayes.decision", **fields), "verdict")]
        by_class.append(named("naive_bayes.risk", risks))
    if skipped := [feature.name for feature, log in zip(features, logs[0], strict=True) if np.isnan(log)]:
        blocks.append(Note(Phrase("naive_bayes.skipped", columns=skipped)))
    if np.isinf(totals).all():
        blocks.append(Note(Phrase("naive_bayes.all_zero"), "warning"))
    blocks += _wide(Grid("factors", Phrase("naive_bayes.factors"), by_factor), len(names))
    for code in np.argsort(-chances, kind="stable")[:_MOST_PRODUCTS]:
        product = " · ".join([*texts[code][:_MOST_FACTORS], *"…" * (len(used) >= _MOST_FACTORS)])
        steps = [product, *([f"= {exact[code]}"] if exact[code] else []), f"= {_power_of_e(totals[code])}"]
        blocks.append(Equation(Phrase("naive_bayes.product_for", label=names[code]), steps))
    blocks.append(Grid("posterior", Phrase("naive_bayes.posterior"), by_class))
    return Working(Phrase("contribution.title"), blocks)


def _category_grids(model: Bayes, schema: Schema, names: list[str]) -> list[Block]:
    features, levels, counts, above, below = [], [], [], [], []
    for position, table in model.categories.items():
        seen, feature = np.flatnonzero(~np.isnan(table.above[0])), schema.features[position]
        features += [feature.name] * len(seen)
        n_levels = model.tallies.level_counts[position]
        levels += [_cell(feature, float(level) if level < n_levels else math.nan) for level in seen]
        counts.append(model.tallies.with_blanks(position)[:, seen])
        above.append(table.above[:, seen])
        below.append(table.below[:, seen])
    keys = [named("contribution.column", features), named("naive_bayes.level", levels)]
    fractions = [list(map(_written, *own)) for own in zip(np.hstack(above), np.hstack(below), strict=True)]
    conditionals = Grid("conditionals", Phrase("naive_bayes.conditionals"), [*keys, *_by_class(names, fractions)], 60)
    tallies = Grid("counts", Phrase("naive_bayes.counts"), [*keys, *_by_class(names, np.hstack(counts))], 60)
    return [*_wide(conditionals, len(names)), Section(Phrase("naive_bayes.before_smoothing"), [tallies], folded=True)]


def _number_grid(model: Bayes, schema: Schema, names: list[str]) -> Grid:
    bells = model.bells
    used = np.flatnonzero(bells.used)
    columns = [
        named("contribution.column", [schema.features[f].name for f in used for _ in names]),
        named("contribution.class", names * len(used)),
        named("naive_bayes.count", model.tallies.present.T[used].ravel()),
        named("naive_bayes.mean", bells.means.T[used].ravel(), "mixed"),
        named("naive_bayes.deviation", bells.deviations.T[used].ravel(), "mixed"),
    ]
    return Grid("gaussians", Phrase("naive_bayes.gaussians"), columns, 60)


def _by_class(names: list[str], rows: Sequence[Values] | Floats) -> list[GridColumn]:
    """The prefix keeps a class from taking the key of another column."""
    return [GridColumn(f"class={name}", name, own) for name, own in zip(names, rows, strict=True)]


def _wide(grid: Grid, n_classes: int) -> list[Block]:
    return [grid] if n_classes <= _MOST_CLASSES_SHOWN else [Section(grid.title, [grid], folded=True)]


def _cell(feature: Feature, value: float) -> Text:
    column = feature.column
    if column.date_features and column.levels and not np.isnan(value):
        return column.levels[int(value)]
    is_the_cell = feature.part == column.parts[0] and (not column.date_features or column.kind in ("date", "datetime"))
    return cell_text(column, value) if is_the_cell else format_number(value)


def _factors(
    model: Bayes, code: int, used: list[int], cells: Floats, logs: Floats
) -> list[tuple[float, float] | float]:
    """The prior and each cell's factor for one class: the two parts of a fraction, or the logarithm of a density."""
    factors: list[tuple[float, float] | float] = [(model.prior.above[code], model.prior.below[code])]
    for feature in used:
        if table := model.categories.get(feature):
            level = int(model.tallies.codes_of(feature, cells[[feature]])[0])
            factors.append((table.above[code, level], table.below[code, level]))
        else:
            factors.append(float(logs[feature]))
    return factors


def _exact_product(factors: list[tuple[float, float] | float]) -> str | None:
    """None where a factor is a density, or the fraction is too long to read."""
    product = Fraction(1)
    for factor in factors:
        if not isinstance(factor, tuple):
            return None
        product *= Fraction(_count(factor[0])) / Fraction(_count(factor[1]))
    return str(product) if product.denominator < _LONGEST_FRACTION else None


def _written(above: float, below: float) -> str:
    return f"{_count(above)}/{_count(below)}"


def _count(weight: float) -> str:
    return f"{weight:.0f}" if float(weight).is_integer() else f"{weight:.8g}"


def _power_of_e(log: float) -> str:
    """A long product is often too small for a float."""
    return format_number(math.exp(log)) if abs(log) < 700 or log < -1e6 else f"{Decimal(log).exp():.3e}"
