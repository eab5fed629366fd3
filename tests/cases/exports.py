"""What the tests of exports share: rows that are hard to get right, and the comparison with the model."""

import numpy as np
import polars as pl
import pytest

from haogua.exporting.file import Destination, written
from haogua.exporting.form import Bin, Input, TreeSum
from haogua.exporting.lowering.model import lower
from haogua.exporting.running import run
from haogua.workflows.predict.export import agreement

IN_PROCESS = ("sqlite", "duckdb", "onnx", "python")


def need_runtime(name):
    if "onnx" in name.lower():
        pytest.importorskip("onnxruntime", reason="ONNX Runtime has no wheel for this Python")


def destination_for(engine):
    need_runtime(engine)
    return Destination(engine) if engine in ("onnx", "python") else Destination("sql", engine)


def spoiled(X, seed=0):
    """The table with gaps in every column, and with levels that are unseen, or in another case, or among spaces."""
    random, columns = np.random.default_rng(seed), []
    changes = [
        lambda _: "从未见过",
        str.upper,
        str.swapcase,
        lambda text: f"  {text}\t",
        lambda text: f"\u3000{text.lower()} ",
    ]
    for column in X:
        cells, draws = column.to_list(), random.integers(25, size=X.height).tolist()
        is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        for row, draw in enumerate(draws):
            if draw < len(changes) and is_text and cells[row] is not None:
                cells[row] = changes[draw](cells[row])
            elif draw > 22:
                cells[row] = None
        columns.append(pl.Series(column.name, cells, pl.String if is_text else column.dtype))
    return pl.DataFrame(columns)


def on_thresholds(program, X, seed=0):
    """The table with each number on one of its column's thresholds, or on the double just beside it."""
    random, found = np.random.default_rng(seed), {}
    for node in program.nodes():
        for at, own in enumerate(node.operands):
            if isinstance(own, Input) and own.kind == "number" and isinstance(node, TreeSum | Bin):
                bounds = (
                    node.edges
                    if isinstance(node, Bin)
                    else node.trees.nodes["threshold"][node.trees.nodes["feature"] == at]
                )
                found.setdefault(own.name, []).extend(bound for bound in bounds if np.isfinite(bound))
    columns = {name: random.choice(bounds, X.height) for name, bounds in found.items() if bounds}
    for own in columns.values():
        own[:] = np.where(own == 0, 0, np.nextafter(own, own + random.choice([-1, 0, 0, 1], len(own)) * np.abs(own)))
    return X.with_columns(pl.Series(name, own) for name, own in columns.items())


def hard_rows(program, X):
    return pl.concat([X, spoiled(X), on_thresholds(program, X)], how="vertical_relaxed")


def name_of(engine):
    return getattr(engine, "dialect", engine)


def is_sql(engine):
    return name_of(engine) not in ("onnx", "python")


def outputs(program, X, engine):
    export = written(program, destination_for(name_of(engine)))
    return run(export, X) if isinstance(engine, str) else engine.run(export, X)


def assert_agrees(model, X, engine, *, as_they_are=False):
    program = lower(model)
    rows = X if as_they_are else hard_rows(program, X)
    found = agreement(model, rows, outputs(program, rows, engine))
    assert found.n_differing == 0, (name_of(engine), found, rows.row(found.first_differing - 1, named=True))
    assert found.n_ties <= rows.height / 200
    return found
