"""Choosing the back end, and writing a model with it."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from haogua.errors import InputError
from haogua.exporting.form import Format, Input, Program
from haogua.exporting.lowering.model import lower
from haogua.exporting.python.writer import write_python
from haogua.extras import require
from haogua.phrases import Language, Phrase

DIALECT_NAMES = ("sqlite", "duckdb", "postgres", "mysql", "spark")
DEFAULT_TABLE = "data"
_FORMATS: dict[str, Format] = {".sql": "sql", ".onnx": "onnx", ".py": "python"}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql"}


@dataclass(frozen=True)
class Destination:
    format: Format
    dialect: str = "sqlite"
    table: str = DEFAULT_TABLE
    ids: tuple[str, ...] = ()
    lang: Language = "en"


class Exported(NamedTuple):
    destination: Destination
    program: Program
    content: bytes
    notes: list[Phrase]

    @property
    def inputs(self) -> Sequence[Input]:
        return self.program.inputs_for(self.destination.format)

    @property
    def kilobytes(self) -> int:
        return math.ceil(len(self.content) / 1000)


def destination_of(
    path: str | os.PathLike[str], dialect: str | None, table: str | None, ids: Sequence[str], lang: Language
) -> Destination:
    if (format := _FORMATS.get(Path(path).suffix.lower())) is None:
        raise InputError("writing.unknown_format", path=os.fspath(path), suffixes=list(_FORMATS))
    if lang not in ("en", "zh"):
        raise InputError("display.unknown_language", lang=str(lang))
    if format != "sql" and (dialect is not None or table is not None or ids):
        raise InputError("export.only_for_sql", path=os.fspath(path))
    name = "sqlite" if dialect is None else _OTHER_NAMES.get(str(dialect).lower(), str(dialect).lower())
    if name not in DIALECT_NAMES:
        raise InputError("export.unknown_dialect", dialect=str(dialect), known=DIALECT_NAMES)
    require_back_end(format)
    return Destination(format, name, DEFAULT_TABLE if table is None else str(table), tuple(map(str, ids)), lang)


def require_back_end(format: Format) -> None:
    if format == "sql":
        require("sql", "sqlglot")
    elif format == "onnx":
        require("onnx", "onnx")


def exported(model: Any, destination: Destination) -> Exported:
    return written(lower(model), destination)


def written(program: Program, destination: Destination) -> Exported:
    if destination.format == "sql":
        from haogua.exporting.sql.dialects import DIALECTS
        from haogua.exporting.sql.query import write_sql

        dialect = DIALECTS[destination.dialect]
        text, notes = write_sql(program, dialect, destination.table, destination.ids, destination.lang)
        content = text.encode()
    elif destination.format == "onnx":
        from haogua.exporting.onnx_graph.writer import write_onnx

        content, notes = write_onnx(program, destination.lang)
    else:
        content, notes = write_python(program, destination.lang).encode(), []
    return Exported(destination, program, content, [*program.notes, *notes])
