"""A mixture's given starts: checking the user's arrays, and carrying a fitted mixture over to the next fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.cluster.mixture import CovarianceType, Mixture
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.errors import InputError
from haogua.estimators.base.points import floats_or_nan
from haogua.explain.base.design import design_names
from haogua.tables.frames import source_of
from haogua.tables.schema import Schema


@one_blas_thread()
def given_fields(weights: Any, means: Any, precisions: Any, shape: CovarianceType, k: int, size: int) -> dict[str, Any]:
    """The fields of a `Mixture` of `k` components over `size` numbers that the user's arrays determine."""
    fields = {}
    if weights is not None:
        fields["proportions"] = shares = _array("weights_init", weights, (k,))
        if shares.min() <= 0 or abs(shares.sum() - 1) > 1e-6:
            raise InputError("cluster.bad_weights_init")
    if means is not None:
        fields["means"] = _array("means_init", means, (k, size))
    if precisions is not None:
        shapes = {"full": (k, size, size), "tied": (size, size), "diag": (k, size), "spherical": (k,)}
        given = _array("precisions_init", precisions, shapes[shape])
        if shape in ("full", "tied"):
            fields["covariances"] = _inverses(np.broadcast_to(given, shapes["full"]))
        elif (given > 1 / MAX_COORDINATE).all():
            fields["covariances"] = np.ones((k, size)) / given.reshape(k, -1)
        else:
            raise InputError("cluster.bad_precisions_init")
    return fields


def in_order(means: Any, design: Design, schema: Schema) -> Any:
    """A frame of means is matched to the table's number columns by name."""
    if not (schema.named and hasattr(means, "columns") and (source := source_of(means)).named):
        return means
    names = [name for name, level in zip(design_names(design, schema), design.levels, strict=True) if level < 0]
    if sorted(source.names) != sorted(names):
        raise InputError("cluster.start_columns", names=names)
    return floats_or_nan([source.column(source.names.index(name)) for name in names]).T


def carried_over(fitted: Clustering[Mixture], design: Design) -> Mixture:
    """The fitted mixture in the units of another design, since each table is standardised by its own figures."""
    mixture, old, is_number = fitted.method, fitted.design, design.levels < 0
    ratios, shifts = (
        (old.scales / design.scales)[is_number],
        ((old.centres - design.centres) / design.scales)[is_number],
    )
    squares = np.outer(ratios, ratios) if mixture.covariances.ndim == 3 else ratios**2
    likelihoods = mixture.likelihoods - np.log(ratios).sum()
    return replace(
        mixture,
        means=mixture.means * ratios + shifts,
        covariances=mixture.covariances * squares,
        likelihoods=likelihoods,
    )


def _array(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    array = floats_or_nan(given)
    if array.shape != shape or not (np.abs(array) <= MAX_COORDINATE).all():
        raise InputError("cluster.start_shape", name=name, shape=str(shape), given=str(array.shape))
    return array


def _inverses(precisions: Floats) -> Floats:
    roots = np.sqrt(np.abs(precisions.diagonal(0, 1, 2)))
    try:
        factors = np.linalg.inv(np.linalg.cholesky(precisions))
        np.linalg.cholesky(covariances := factors.swapaxes(1, 2) @ factors)
    except np.linalg.LinAlgError:
        raise InputError("cluster.bad_precisions_init") from None
    if (np.abs(precisions - precisions.swapaxes(1, 2)) > 1e-6 * roots[:, None] * roots[:, :, None]).any():
        raise InputError("cluster.bad_precisions_init")
    return np.asarray(covariances)
