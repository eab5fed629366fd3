"""Classical scaling (Torgerson, 1952): coordinates from distances, by double centring and the leading eigenvectors.

As in landmark MDS (de Silva and Tenenbaum, 2003), it runs on the landmarks only. Every point, old or new, is then
triangulated from its distances to them, which reproduces a landmark's own coordinates.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.points import padded
from haogua.algorithms.decomposition.pca import with_fixed_signs
from haogua.algorithms.manifold.graph import highest_eigenvectors
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks

MAX_ITEMS_SHOWN = 12


class Scaling(NamedTuple):
    coords: Floats
    mean_squares: Floats
    """Each landmark's mean squared distance to the landmarks."""
    triangulation: Floats
    """Maps `mean_squares` less a point's squared distances to its coordinates."""
    eigenvalues: Floats
    trace: float
    error: float
    """The root mean square of the part of B that the coordinates leave out."""
    inner_products: Floats
    """The top left corner of B."""


@one_blas_thread()
def classical_scaling(squares: Floats, weights: Floats, landmarks: Integers, n_components: int) -> Scaling:
    """`squares` has the squared distances from each landmark to every point, and may be overwritten."""
    total = weights[landmarks].sum()
    shares, are_all = weights[landmarks] / total, len(landmarks) == len(weights)
    among = squares if are_all else squares[:, landmarks]
    mean_squares, roots = among @ shares, np.sqrt(shares)

    # Double centring, in place: B = −½ J D² J is the Gram matrix of points that have those distances.
    for rows in blocks(len(among), 16):
        own = among[rows]
        own -= mean_squares + (mean_squares[rows] - mean_squares @ shares)[:, None]
        own *= np.outer(roots[rows], -roots / 2)
    variances, vectors = highest_eigenvectors(among, n_components)
    count = np.count_nonzero(variances > 1e-12 * variances[0])
    variances, shown = variances[:count], slice(MAX_ITEMS_SHOWN)
    scaled = with_fixed_signs(vectors[:, :count] / roots[:, None]) * np.sqrt(variances)
    triangulation = padded(scaled * shares[:, None] / variances / 2, n_components)
    norm = float(linalg.norm(among.ravel("K"), check_finite=False))  # it can't overflow, unlike a sum of squares
    return Scaling(
        padded(scaled, n_components) if are_all else mean_squares @ triangulation - squares.T @ triangulation,
        mean_squares,
        triangulation,
        padded(variances[None], n_components)[0] * total,
        float(among.trace() * total),
        norm * math.sqrt(max(1 - ((variances / (norm or 1.0)) ** 2).sum(), 0.0)),
        among[shown, shown] / np.outer(roots[shown], roots[shown]),
    )
