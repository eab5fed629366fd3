"""A Dask DataFrame or array, with its target and weights, as partitions that have the same rows of all three."""

import math
from functools import cache
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from haogua.distributed.dask_parts import DaskParts, DaskSession
from haogua.distributed.extra import is_collection
from haogua.distributed.partition_stats import Partition
from haogua.errors import InputError, InputTypeError
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.frames import as_column, is_pandas


def row_partitioned(X: Any) -> Any:
    """Check the table, and rechunk it so that each partition has every column."""
    if not isinstance(X, dd.DataFrame | dd.Series | da.Array):
        raise InputTypeError("table.not_a_table", type=type(X).__name__)
    if X.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=str((math.nan,) * X.ndim))
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def optimised(frame: Any) -> Any:
    """The stages of `frame.optimize()` but for tuning, which joins partitions by how many of their columns are read.

    Dask's own switch for that is the whole process's.
    """
    return type(frame)(frame.expr.simplify().lower_completely().simplify().fuse())


def partitions_of(session: DaskSession, X: Any, y: Any, sample_weight: Any) -> DaskParts[Partition]:
    """`y` and the weights are collections, columns in memory, or None. A weight may also be one number."""
    X = row_partitioned(X)

    @cache
    def sizes() -> tuple[int, ...]:
        if isinstance(X, da.Array) and not math.isnan(X.shape[0]):
            return tuple(X.chunks[0])
        return tuple(_zipped(session, {"X": X}).map(lambda own: own["X"].shape[0]).gather())

    if isinstance(X, dd.DataFrame) and any(is_pandas(own, "Series", "DataFrame") for own in (y, sample_weight)):
        first, *rest = _zipped(session, {"X": X}).map(lambda own: own["X"].index).gather()
        refuse_other_orders(X=first.append(rest).to_series(), y=y, sample_weight=sample_weight)
    given = {"X": X}
    for name, column in ("y", y), ("sample_weight", sample_weight):
        if column is None or np.isscalar(column):
            given[name] = [column] * X.npartitions
        elif is_collection(column) and (not isinstance(column, da.Array) or math.isnan(column.shape[0])):
            if column.npartitions != X.npartitions:
                raise InputError("distributed.other_partitions", name=name, given=column.npartitions, own=X.npartitions)
            given[name] = column
        else:
            given[name] = _cut(column if is_collection(column) else as_column(column), sizes(), name)
    return _zipped(session, given).map(lambda own: Partition(own["X"], own["y"], own["sample_weight"]))


def _cut(column: Any, sizes: tuple[int, ...], name: str) -> Any:
    if column.shape[:1] != (sum(sizes),):
        key = "table.target_shape" if name == "y" else "table.weights_shape"
        raise InputError(key, rows=sum(sizes), shape=str(column.shape))
    if isinstance(column, da.Array):
        return column.rechunk((sizes, *column.shape[1:]))
    if hasattr(column, "iloc"):  # matched by position, as on one machine
        column = column.reset_index(drop=True).iloc
    stops = np.cumsum(sizes).tolist()
    return [column[stop - size : stop] for size, stop in zip(sizes, stops, strict=True)]


def _zipped(session: DaskSession, given: dict[str, Any]) -> DaskParts[dict[str, Any]]:
    """Each partition of several collections or lists, by name."""
    graph: dict[Any, Any] = {}

    def references(collection: Any) -> list[TaskRef]:
        graph.update(collection.__dask_graph__())
        return [TaskRef(key) for key in dask.core.flatten(collection.__dask_keys__())]

    frames = {name: own for name, own in given.items() if isinstance(own, dd.DataFrame | dd.Series)}
    names, count = list(frames), given["X"].npartitions
    nodes: list[Any] = [DataNode(None, {})] * count
    if frames:
        # Optimised as one expression, X and y share each read and shuffle, and so keep their rows in one order.
        together = dd.map_partitions(
            lambda *own: dict(zip(names, own, strict=True)),
            *frames.values(),
            meta=next(iter(frames.values()))._meta,
            enforce_metadata=False,
            clear_divisions=True,
        )
        nodes = references(optimised(together))
    for name, own in given.items():
        if name not in frames:
            beside = references(own) if isinstance(own, da.Array) else [DataNode(None, piece) for piece in own]
            nodes = [Task(None, _with_entry, node, name, piece) for node, piece in zip(nodes, beside, strict=True)]
    return session.parts(graph, nodes)


def _with_entry(entries: dict[str, Any], name: str, value: Any) -> dict[str, Any]:
    return {**entries, name: value}
