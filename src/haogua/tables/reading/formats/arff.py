"""Reading Weka's ARFF, whose header declares each column's type."""

import csv
import re
from typing import Any, NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.extras import require
from haogua.tables.reading.formats.parquet import whole_as_integers
from haogua.tables.reading.limits import check_sheet_size

_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,{}'"]++"""
_ATTRIBUTE = re.compile(
    rf"(?i)@attribute\s+(?P<name>{_VALUE})\s*(?:\{{\s*(?P<levels>(?:{_VALUE})(?:\s*,\s*(?:{_VALUE}))*+)\s*\}}"
    rf"|(?P<type>numeric|real|integer|string|date)(?:\s+(?P<format>{_VALUE})|\s*[\[(][^%]*)?)\s*(?:%.*)?"
)
_ISO = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_FIELDS = {"yyyy": "%Y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'": ""}


class _Attribute(NamedTuple):
    name: str
    declared: str
    """The type, as the library is told it."""
    date_format: str | None


def load_arff(text: str) -> pl.DataFrame:
    require("formats", "arff")
    import arff

    # liac-arff knows no dates, cuts the fractions off an "integer", and takes exponential time over a list of levels
    # that is badly quoted. So it gets each declaration in a regular form, on the same line.
    lines, attributes = re.split(r"\r\n?|\n", text), list[_Attribute]()
    for at, line in enumerate(map(str.strip, lines)):
        if line[:5].lower() == "@data":
            lines[at] = line
            break
        lines[at] = "@relation table" if line[:9].lower() == "@relation" else ""
        if line and not lines[at] and not line.startswith("%"):
            attributes.append(_attribute(line, at + 1))
            lines[at] = f"@attribute a{at} {attributes[-1].declared}"
    n_rows = len(lines) - at
    check_sheet_size(n_rows, len(attributes), len(text), n_rows * len(attributes))  # sparse rows are filled in
    try:
        rows = arff.load(lines)["data"]
    except arff.ArffException as error:
        raise InputError("reading.bad_arff", line=error.line) from error
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError("reading.damaged", reason=str(error)) from error
    if not rows:
        raise InputError("reading.no_rows")
    if len({own.name for own in attributes}) < len(attributes):
        raise InputError("reading.arff_names")
    return pl.DataFrame([_column(own, cells) for own, cells in zip(attributes, zip(*rows, strict=True), strict=True)])


def _attribute(line: str, number: int) -> _Attribute:
    if not (found := _ATTRIBUTE.fullmatch(line)):
        raise InputError("reading.bad_arff", line=number)
    name, kind = _unquoted(found["name"]), (found["type"] or "").lower()
    if found["levels"]:
        return _Attribute(name, "{" + ", ".join(re.findall(_VALUE, found["levels"])) + "}", None)
    date_format = _unquoted(found["format"] or _ISO) if kind == "date" else None
    return _Attribute(name, "string" if kind in ("string", "date") else "numeric", date_format)


def _unquoted(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] in "'\"" else value


def _column(attribute: _Attribute, cells: tuple[Any, ...]) -> pl.Series:
    if attribute.declared == "numeric":
        return whole_as_integers(pl.Series(attribute.name, cells, pl.Float64))
    column = pl.Series("", [cell and cell.encode(errors="replace").decode() for cell in cells], pl.String)
    written = attribute.date_format or ""
    # Dates in a format with other fields, or with a time but no day, stay text.
    if re.fullmatch(rf"(?:{'|'.join(_DATE_FIELDS)}|[-/.:, T])+", written) and "yyyy" in written and "dd" in written:
        pattern = re.sub("|".join(_DATE_FIELDS), lambda field: _DATE_FIELDS[field[0]], written)
        parse = column.str.to_datetime if "HH" in written and "mm" in written else column.str.to_date
        if ("HH" in written) == ("mm" in written) >= ("ss" in written):
            dates = parse(pattern, strict=False)
            column = dates if dates.null_count() == column.null_count() else column
    return column.alias(attribute.name)
