"""`hg.distance`, and the handling of `metric`, `p` and `metric_params` for the estimators that take them."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats, Matrix
from haogua.algorithms.data.design import VALUE, Design, learn_design
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.neighbors.space import MetricName, MetricSpace, covariance_of, range_design, square_root
from haogua.errors import InputError
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real, whole
from haogua.estimators.base.points import balance_dates, check_magnitude, floats_or_nan, points_of
from haogua.estimators.base.text import with_text_features
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded, encode, encode_to_fit
from haogua.tables.frames import as_frame, as_one_row, source_of

MINKOWSKI_P = {"euclidean": 2.0, "l2": 2.0, "manhattan": 1.0, "cityblock": 1.0, "l1": 1.0, "chebyshev": math.inf}
MAX_CORRELATED_COLUMNS = 2000

EUCLIDEAN_AFTER_TRANSFORM = "cosine", "correlation", "sqeuclidean", "haversine"

_METRICS = *MINKOWSKI_P, "minkowski", *EUCLIDEAN_AFTER_TRANSFORM, "mahalanobis", "gower"
_ORDER = real("[1, inf]")


def _are_metric_params(value: Any) -> bool:
    keys = list(value) if isinstance(value, Mapping) else None
    return keys in ([], ["V"], ["VI"]) or (keys == ["p"] and _ORDER.accepts(value["p"]))


METRIC_PARAMETERS = {
    "metric": one_of(*_METRICS, "precomputed"),
    "p": _ORDER | NONE,
    "metric_params": NONE | Allowed(_are_metric_params, Phrase("neighbors.metric_params")),
}
SEARCH_PARAMETERS = {"algorithm": one_of("auto", "kd_tree", "ball_tree", "brute"), "leaf_size": whole(1)}


def distance(
    a: Any, b: Any, metric: str = "minkowski", p: float = 2, *, among: Any = None, metric_params: Any = None
) -> float:
    """The distance between two rows: lists, dicts, pandas Series or frames of one row.

    Parameters
    ----------
    metric, p, metric_params
        As for `KNeighborsClassifier`.
    among : table or None
        The table that the rows belong to. It gives the ranges for Gower distance, or the covariance for Mahalanobis.
    """
    check_arguments(
        "distance", METRIC_PARAMETERS | {"metric": one_of(*_METRICS)}, metric=metric, p=p, metric_params=metric_params
    )
    rows = [as_frame(as_one_row(row)) for row in (a, b)]
    if any(row.height != 1 for row in rows) or set(rows[0].columns) != set(rows[1].columns):
        raise InputError("neighbors.unlike_rows")
    reference = encode_to_fit(source_of(pl.concat(rows, how="diagonal_relaxed") if among is None else among))
    reference = with_text_features(reference, np.ones(reference.n_rows)).with_date_style("circles")
    kinds = {column.kind for column in reference.schema.columns}
    needs_ranges = metric == "gower" and not kinds <= {"category", "boolean", "empty"}
    if among is None and (needs_ranges or (metric == "mahalanobis" and not metric_params)):
        raise InputError("neighbors.needs_table", metric=metric)
    if among is None:  # two rows can't show that a category has no other level, so a blank in one is just missing
        reference = Encoded(reference.schema, np.where(reference.schema.level_counts == 1, 0.0, reference.values))
    space = learn_space(reference, np.ones(len(reference.values)), metric, p, metric_params, scale=False)
    encoded = [encode(reference.schema, source_of(as_one_row(row)), "distance") for row in (a, b)]
    first, second = (space.transform(checked_values(row, space)) for row in encoded)
    return float(space.to_metric(Index(first, space.metric, "brute").nearest(second, 1).distances)[0, 0])


def check_arguments(owner: str, allowed: Mapping[str, Allowed], **arguments: Any) -> None:
    for name, value in arguments.items():
        if not allowed[name].accepts(value):
            wanted = allowed[name].description
            raise InputError("parameter.invalid", name=name, model=owner, allowed=wanted, value=repr(value))


def depends_on_units(metric: str) -> bool:
    return metric not in ("gower", "mahalanobis", "haversine", "precomputed")


def learn_space(
    table: Encoded, weights: Floats, metric: str, p: float | None, metric_params: Any, *, scale: bool
) -> MetricSpace:
    if metric_params and "p" in metric_params:
        if metric != "minkowski":
            raise InputError("neighbors.order_without_minkowski")
        p = metric_params["p"]
    elif metric_params and metric != "mahalanobis":
        raise InputError("neighbors.matrix_without_mahalanobis")
    if metric == "precomputed":
        zeros = np.zeros(size := len(table.schema.features))
        return MetricSpace("precomputed", 2.0, Design(np.arange(size), np.full(size, VALUE), zeros, zeros, zeros + 1))
    if metric == "haversine":
        if scale:
            raise InputError("neighbors.not_with_metric", name="scale", metric=metric)
        _check_radians(table)
    if metric == "gower":
        check_magnitude(table.values, table, np.arange(table.values.shape[1]))
        design = range_design(table.values, table.schema.level_counts)
        return MetricSpace("gower", 1.0, balance_dates(design, table.schema, 1))
    # With the table's own covariance the distance is scale-invariant, and standardising prevents overflow.
    scale = scale or (metric == "mahalanobis" and not metric_params)
    design = learn_design(table.values, table.schema.level_counts, weights, scale=scale)
    design = balance_dates(design, table.schema) if scale else design
    matrix = points_of(table, design)
    if metric in EUCLIDEAN_AFTER_TRANSFORM:
        return MetricSpace(cast(MetricName, metric), 2.0, design)
    if metric != "mahalanobis":
        return MetricSpace("minkowski", MINKOWSKI_P.get(metric, float(p or 2)), design)
    check_covariance_size(len(design))
    if metric_params:
        ((name, given),) = metric_params.items()
        whitening = square_root(_as_psd_matrix(given, len(design)), of_inverse=name == "V")
    else:
        whitening = square_root(covariance_of(matrix, weights), of_inverse=True)
    return MetricSpace("mahalanobis", 2.0, design, whitening)


def checked_values(table: Encoded, space: MetricSpace) -> Matrix:
    """The table's values. Raises InputError if one is so large that squared distances would overflow."""
    if space.family == "haversine":
        _check_radians(table)
    if space.family not in ("gower", "precomputed") and _may_be_vast(table.values, space.design):
        ends = [end.reduce(table.values, axis=0, initial=np.nan) for end in (np.fmin, np.fmax)]
        with np.errstate(over="ignore"):
            points_of(Encoded(table.schema, np.array(ends)), space.design)
    return table.values


def _may_be_vast(values: Matrix, design: Design) -> bool:
    """NumPy finds the extremes of a whole narrow table many times sooner than those of each column."""
    ends = [end.reduce(values, None, initial=0.0) for end in (np.fmin, np.fmax)]
    with np.errstate(over="ignore"):
        largest = np.maximum(np.abs(ends).max(), np.abs(design.fills)) + np.abs(design.centres)
        return not (largest / design.scales <= MAX_COORDINATE).all()


def check_covariance_size(n_columns: int) -> None:
    if n_columns > MAX_CORRELATED_COLUMNS:
        raise InputError("neighbors.too_wide", count=n_columns, most=MAX_CORRELATED_COLUMNS)


def _check_radians(table: Encoded) -> None:
    if table.schema.level_counts.tolist() != [0, 0] or (np.abs(table.values[:, 0]) > math.pi / 2 + 1e-6).any():
        raise InputError("neighbors.not_radians")


def _as_psd_matrix(given: Any, size: int) -> Floats:
    matrix = floats_or_nan(given)
    if matrix.shape != (size, size) or not np.isfinite(matrix).all():
        raise InputError("neighbors.bad_matrix", size=size)
    # Only a symmetric positive semi-definite matrix is reproduced by its square root.
    root, units = square_root(matrix, of_inverse=False), np.sqrt(np.abs(matrix.diagonal()))
    units[units == 0] = 1.0
    if (np.abs(root @ root.T - matrix) > 1e-6 * np.outer(units, units)).any():
        raise InputError("neighbors.bad_matrix", size=size)
    return matrix
