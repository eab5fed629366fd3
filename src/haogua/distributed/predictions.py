"""Lazy predictions for a Dask collection. Nothing is read until the result is computed."""

import copy
import uuid
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.task_spec import Task, TaskRef

from haogua.distributed.partitions import optimised, row_partitioned
from haogua.distributed.tasks import inside_a_task


def lazily(predict: Callable[[Any, Any], Any], model: Any, X: Any) -> Any:
    """`predict(model, partition)` for each partition: a Dask array if that gives arrays, or else a Dask DataFrame."""
    X = row_partitioned(X)
    # Predicting on no rows gives the output's type and width, and refuses a table that lacks a column.
    no_rows = X._meta if isinstance(X, dd.DataFrame) else np.empty((0, X.shape[1]), X.dtype)
    empty = predict(model, no_rows)
    # One task holds the model for all partitions. A copy, so that fitting the model again doesn't change the output.
    held = dask.delayed(copy.copy(model), name=f"model-{uuid.uuid4().hex}", traverse=False)

    def predict_partition(partition: Any, own_model: Any) -> Any:
        with inside_a_task():
            return predict(own_model, partition)

    if isinstance(empty, pd.DataFrame) and isinstance(X, dd.DataFrame):
        return X.map_partitions(predict_partition, held, meta=empty, enforce_metadata=False)
    empty = np.asarray(empty)
    name, across = f"predictions-{uuid.uuid4().hex}", (0,) * (empty.ndim - 1)
    partitions = np.ravel(X.to_delayed() if isinstance(X, da.Array) else optimised(X).to_delayed(optimize_graph=False))
    graph = {**partitions[0].__dask_graph__(), **held.__dask_graph__()}
    for number, partition in enumerate(partitions):
        key = (name, number, *across)
        output = Task(None, predict_partition, TaskRef(partition.key), TaskRef(held.key))
        graph[key] = Task(key, np.asarray, output)
    rows = X.chunks[0] if isinstance(X, da.Array) else (np.nan,) * len(partitions)
    return da.Array(graph, name, (rows, *((width,) for width in empty.shape[1:])), meta=empty)
