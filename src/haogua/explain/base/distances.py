"""How a working names its distance, and the items of a table of distances."""

import math

from haogua.algorithms.neighbors.space import MetricSpace
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_NAMED_ORDERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


def distance_phrase(space: MetricSpace) -> Phrase:
    name = _NAMED_ORDERS.get(space.p, "minkowski") if space.family == "minkowski" else space.family
    return Phrase(f"neighbors.{name}", p=space.p)


def item_names(schema: Schema) -> list[str]:
    """Items without names are numbered from 1, as rows are."""
    numbers = range(len(schema.names))
    return [str(own + 1) for own in numbers] if schema.names == [f"x{own}" for own in numbers] else schema.names
