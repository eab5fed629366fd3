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
_TYPES: dict[str, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "time": pl.Time, "duration": pl.Duration("us")}
_TYPES |= dict.fromkeys(["date", "datetime"], pl.Datetime("us"))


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
    """The export's outputs, for a frame that has its inputs and ids."""
    program, destination = export.program, export.destination
    keeps_zones = destination.format == "python" or (destination.format == "sql" and destination.dialect == "duckdb")
    inputs = {name: Input(name, "text") for name in destination.ids}
    inputs |= {own.name: own for own in export.inputs or program.inputs[:1]}
    columns = [typed(frame.get_column(name), own, keeps_zone=keeps_zones) for name, own in inputs.items()]
    if destination.format == "python":
        return outputs_of(program, _in_python(export.content, columns))
    if destination.format == "onnx":
        return outputs_of(program, _in_onnx_runtime(export.content, program, columns))
    dialect = "duckdb" if destination.dialect == "duckdb" else "sqlite"
    try:
        query = written(program, replace(destination, dialect=dialect, table="data")).content.decode()
    except InputError:  # the query itself was written, so this is a limit of SQLite's
        raise InputError("export.cannot_check", dialect=destination.dialect) from None
    return outputs_of(
        program, _in_duckdb(query, columns, len(program.outputs)) if dialect == "duckdb" else _in_sqlite(query, columns)
    )


def outputs_of(program: Program, rows: Any) -> pl.DataFrame:
    """A frame of the last values of each row, which are the outputs."""
    names = [output.name for output in program.outputs]
    return pl.DataFrame({name: [row[at] for row in rows] for at, name in enumerate(names, -len(names))}, strict=False)


def typed(column: pl.Series, own: Input, *, keeps_zone: bool = False) -> pl.Series:
    """The column in the type that the export takes."""
    column = column.alias("")  # polars would take a name such as "^a.*$" for a pattern
    if own.kind == "text":
        column = pl.Series(
            [None if cell is None or cell != cell else level_text(cell) for cell in column], dtype=pl.String
        )
    elif isinstance(column.dtype, pl.Datetime) and (zone := column.dtype.time_zone):
        local = column.dt.convert_time_zone(own.time_zone or zone).dt.replace_time_zone(None)
        column = (column if keeps_zone and own.time_zone else local).dt.cast_time_unit("us")
    else:
        column = column.cast(_TYPES[own.kind])
    return (column.fill_nan(None) if own.kind == "number" else column).alias(own.name)


def _in_python(source: bytes, columns: list[pl.Series]) -> list[Any]:
    module: dict[str, Any] = {}
    exec(compile(source, "<export>", "exec"), module)
    names = [own.name for own in columns]
    return [list(module["predict"](dict(zip(names, row, strict=True))).values()) for row in zip(*columns, strict=True)]


def onnx_input(column: pl.Series) -> Any:
    column = column.alias("")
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


def _in_duckdb(query: str, columns: list[pl.Series], n_outputs: int) -> list[Any]:
    import duckdb

    from haogua.exporting.sql.dialects import DIALECTS

    frame = pl.DataFrame([column.alias(f"c{at}") for at, column in enumerate(columns)])
    listed = ", ".join(f"c{at} AS {DIALECTS['duckdb'].identifier(own.name)}" for at, own in enumerate(columns))
    with duckdb.connect() as database:
        database.register("given", frame.__arrow_c_stream__())  # a polars frame itself would need pyarrow
        database.execute(f"CREATE TABLE data AS SELECT {listed} FROM given")
        try:  # a time with a zone would need pytz to come back, so only the outputs do
            result = database.sql(query)
            return result.select(", ".join(f"#{at + 1}" for at in range(len(result.columns))[-n_outputs:])).fetchall()
        except duckdb.Error as error:
            raise InputError("export.engine_failed", engine="DuckDB", reason=str(error).partition("\n")[0]) from None
