"""A table that fights its constraints, and a check that a model keeps them all the same."""

import numpy as np
import polars as pl

from haogua.algorithms.tree.model.flat import THRESHOLD

DIRECTIONS = {"up": 1, "down": -1}


def wavy_table(n_rows, seed=0):
    """The target rises with `up` and falls with `down` on the whole, but not everywhere and not for every level."""
    random = np.random.default_rng(seed)
    up, down, other = random.uniform(0, 3, (3, n_rows)).round(2)
    level, shop = random.integers(5, size=n_rows), random.integers(300, size=n_rows)
    y = up * (level - 1) + np.sin(5 * up) - down + np.cos(4 * down * other) + shop % 3 + random.normal(0, 0.5, n_rows)

    def with_gaps(values):
        return pl.Series(np.where(random.random(n_rows) < 0.1, np.nan, values), nan_to_null=True)

    columns = {
        "day": np.datetime64("2024-01-01") + random.integers(400, size=n_rows),
        "up": with_gaps(up),
        "level": with_gaps(level).cast(pl.String),
        "down": down,
        "other": with_gaps(other),
        "shop": shop.astype(str),
    }
    return pl.DataFrame(columns), y


def steps_along(predict, model, X, column):
    """The changes in prediction as a column crosses each of the model's thresholds, for rows with cells shuffled."""
    nodes = model.learned_.state.trees.nodes
    feature = model.schema_.first_positions[X.columns.index(column)]
    thresholds = nodes["threshold"][(nodes["feature"] == feature) & (nodes["kind"] == THRESHOLD)]
    values = np.append(np.unique(thresholds[np.isfinite(thresholds)]), 1e9)
    rows = X.select(pl.col(name).shuffle(seed) for seed, name in enumerate(X.columns)).head(80)
    rows = rows.with_columns(down=pl.when(pl.int_range(80) % 9 > 0).then("down"))  # a gap that training never had
    swept = rows[np.repeat(np.arange(len(rows)), len(values))].with_columns(pl.Series(column, np.tile(values, 80)))
    return np.diff(predict(swept).reshape(len(rows), -1))


def assert_monotonic(model, X, **options):
    """No step goes the wrong way by even one bit, and the model does use the columns."""

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows, **options)

    for column, direction in DIRECTIONS.items():
        steps = direction * steps_along(predict, model, X, column)
        assert steps.min() >= 0
        assert steps.max() > 0
