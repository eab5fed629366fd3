"""Running an export on a table's rows, in the engine that it is for. None of haogua's own code computes here."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from haogua.errors import InputError
from haogua.exporting.file import Destination, Exported, written
from haogua.exporting.form import Input, Program
from haogua.extras import require
from haogua.tables.levels import level_text

_ROWS_PER_BATCH = 1000


def engine_for(destination: Destination) -> str:
    """The engine's name. A query for a database server is run as SQLite's."""
    if destination.format == "onnx":
        require("onnx", "onnxruntime")
        return "ONNX Runtime"
    if destination.format == "sql" and destination.dialect == "duckdb":
        require("sql", "duckdb")
        return "DuckDB"
    return "SQLite" if destination.format == "sql" else "Python"


def run(export: Exported, frame: pl.DataFrame) -> pl.DataFrame:
    """The export's outputs, for a frame that has its inputs."""
    program, destination = export.program, export.destination
    inputs = export.inputs or program.inputs[:1]
    columns = [typed(frame.get_column(own.name), own) for own in inputs]
    if destination.format == "python":
        rows = _in_python(export.content, columns)
    elif destination.format == "onnx":
        rows = _in_onnx_runtime(export.content, program, columns)
    else:
        dialect = "duckdb" if destination.dialect == "duckdb" else "sqlite"
        query = written(program, replace(destination, dialect=dialect, table="data", ids=())).content.decode()
        rows = (_in_duckdb if dialect == "duckdb" else _in_sqlite)(query, columns)
    return outputs_of(program, rows)


def outputs_of(program: Program, rows: Any) -> pl.DataFrame:
    """A frame of the last values of each row, which are the outputs."""
    names = [output.name for output in program.outputs]
    return pl.DataFrame({name: [row[at] for row in rows] for at, name in enumerate(names, -len(names))}, strict=False)


def typed(column: pl.Series, own: Input) -> pl.Series:
    """The column in the type that the export takes."""
    if own.kind == "text":
        texts = [None if cell is None or cell != cell else level_text(cell) for cell in column]
        return pl.Series(own.name, texts, pl.String)
    if own.kind in ("date", "datetime"):
        column = column.str.to_datetime() if column.dtype == pl.String else column
        if isinstance(column.dtype, pl.Datetime) and (zone := column.dtype.time_zone):
            column = column.dt.convert_time_zone(own.time_zone or zone).dt.replace_time_zone(None)
        return column.cast(pl.Datetime("us"))
    types: dict[str, Any] = {
        "number": pl.Float64,
        "boolean": pl.Boolean,
        "time": pl.Time,
        "duration": pl.Duration("us"),
    }
    return column.cast(types[own.kind]).fill_nan(None) if own.kind == "number" else column.cast(types[own.kind])


def _in_python(source: bytes, columns: list[pl.Series]) -> list[Any]:
    module: dict[str, Any] = {}
    exec(compile(source, "<export>", "exec"), module)
    return [list(module["predict"](row).values()) for row in pl.DataFrame(columns).iter_rows(named=True)]


def onnx_input(column: pl.Series) -> Any:
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy()
    per_unit = {pl.Datetime: 86_400e6, pl.Time: 1e9, pl.Duration: 1e6}.get(column.dtype.base_type(), 1)
    return column.to_physical().cast(pl.Float64).to_numpy() / per_unit


def _in_onnx_runtime(model: bytes, program: Program, columns: list[pl.Series]) -> list[Any]:
    import onnxruntime

    from haogua.exporting.onnx_graph.writer import input_names

    session, names = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]), input_names(program)
    inputs, rows = {names[column.name]: onnx_input(column) for column in columns}, []
    for start in range(0, len(columns[0]), _ROWS_PER_BATCH):
        outputs = session.run(None, {name: own[start : start + _ROWS_PER_BATCH] for name, own in inputs.items()})
        rows += list(zip(*(np.asarray(own).tolist() for own in outputs), strict=True))
    return rows


def sqlite_cells(column: pl.Series) -> list[Any]:
    if column.dtype == pl.Duration:
        return [None if cell is None else cell.total_seconds() for cell in column]
    return (
        [None if cell is None else cell.isoformat() for cell in column]
        if column.dtype.is_temporal()
        else column.to_list()
    )


def _in_sqlite(query: str, columns: list[pl.Series]) -> list[Any]:
    from haogua.exporting.sql.dialects import DIALECTS

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({', '.join(DIALECTS['sqlite'].identifier(own.name) for own in columns)})")
        marks = ", ".join("?" * len(columns))
        database.executemany(f"INSERT INTO data VALUES ({marks})", zip(*map(sqlite_cells, columns), strict=True))
        try:
            return database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise InputError(
                "export.engine_failed", engine=f"SQLite {sqlite3.sqlite_version}", reason=str(error)
            ) from None


def _in_duckdb(query: str, columns: list[pl.Series]) -> list[Any]:
    import duckdb

    from haogua.exporting.sql.dialects import DIALECTS

    frame = pl.DataFrame([column.alias(f"c{at}") for at, column in enumerate(columns)])
    listed = ", ".join(f"c{at} AS {DIALECTS['duckdb'].identifier(own.name)}" for at, own in enumerate(columns))
    with duckdb.connect() as database:
        database.register("given", frame.__arrow_c_stream__())  # a polars frame itself would need pyarrow
        database.execute(f"CREATE TABLE data AS SELECT {listed} FROM given")
        try:
            return database.execute(query).fetchall()
        except duckdb.Error as error:
            raise InputError("export.engine_failed", engine="DuckDB", reason=str(error).partition("\n")[0]) from None
