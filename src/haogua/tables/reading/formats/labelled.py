"""Reading SPSS and Stata files, with their value labels, variable labels and codes for missing."""

import io
import re
from functools import partial
from subprocess import CalledProcessError
from typing import Any, NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.extras import require
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.new_process import in_new_process
from haogua.tables.reading.expectation import ReadContext
from haogua.tables.reading.formats.detection import decode
from haogua.tables.reading.formats.parquet import whole_as_integers
from haogua.tables.reading.limits import MAX_SHEET_CELLS, check_column_count
from haogua.tables.reading.notes import Notes, excerpt

# Stata before 14 doesn't say how its text is encoded.
_DECLARES_ENCODING = re.compile(rb"\$FL|<stata_dta><header><release>(?!117)")
_ANY_BYTES = "ISO-8859-1"


class _Stored(NamedTuple):
    frame: pl.DataFrame
    value_labels: dict[str, dict[Any, str]]
    notes: list[Phrase]


def load_labelled(raw: bytes, context: ReadContext) -> pl.DataFrame:
    require("formats", "pyreadstat")
    options, _, notes = context
    try:
        # A damaged file can crash the library, and with it the process.
        frame, labels, found = in_new_process(partial(_load, raw, options.encoding))
    except CalledProcessError as error:
        raise InputError("reading.damaged", reason=Phrase("reading.reader_stopped")) from error
    for note in found:
        notes.add(note.key, **note.fields)
    return pl.DataFrame([_with_labels(own, labels[own.name], context) if own.name in labels else own for own in frame])


def _load(raw: bytes, encoding: str | None) -> _Stored:
    is_undeclared, notes = encoding is None and not _DECLARES_ENCODING.match(raw), Notes()
    read = partial(_read, raw, encoding=_ANY_BYTES if is_undeclared else encoding)
    header = read(metadataonly=True, user_missing=True)[1]
    check_column_count(header.number_columns)
    max_rows = MAX_SHEET_CELLS // max(header.number_columns, 1)
    if (header.number_rows or 0) > max_rows:
        raise InputError("reading.too_many_cells", limit=MAX_SHEET_CELLS)
    # The library sets aside memory for the rows that the header claims. Only zsav has less than a byte for a cell.
    if (header.number_rows or 0) * header.number_columns > len(raw) * (1000 if raw.startswith(b"$FL3") else 1):
        raise InputError("reading.damaged", reason=Phrase("reading.rows_absent"))
    limit = 0 if header.number_rows else max_rows + 1  # a header need not give the count
    columns, meta = read(row_limit=limit)
    if is_undeclared and not (text := _all_text(columns, meta)).isascii():
        encoding = decode(text.encode(_ANY_BYTES), None, None, notes)[1]
        columns, meta = read(row_limit=limit, encoding=encoding)

    if None in columns:
        raise InputError("reading.damaged", reason=Phrase("reading.name_absent"))
    frame = pl.DataFrame([_typed(name, cells) for name, cells in columns.items()])
    if frame.height > max_rows:
        raise InputError("reading.too_many_cells", limit=MAX_SHEET_CELLS)
    if frame.is_empty():
        raise InputError("reading.no_rows")
    _note_header(meta.column_names_to_labels, header.missing_ranges, notes)
    return _Stored(frame, meta.variable_value_labels, notes.phrases())


def _read(raw: bytes, *, encoding: str | None, **arguments: Any) -> tuple[Any, Any]:
    import pyreadstat

    read = pyreadstat.read_sav if raw.startswith(b"$FL") else pyreadstat.read_dta
    try:
        # iconv writes UTF-8 where Python has utf_8.
        name = encoding and encoding.replace("utf_", "utf-")
        columns, meta = read(io.BytesIO(raw), encoding=name, output_format="dict", **arguments)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        TypeError,
        ArithmeticError,
        LookupError,
    ) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise InputError("reading.labelled_encoding") from error
        raise InputError("reading.damaged", reason=str(error)) from error
    return columns, meta


def _all_text(columns: dict[str, Any], meta: Any) -> str:
    labels = [label for own in meta.value_labels.values() for label in own.values()]
    cells = [cell for name in columns if meta.readstat_variable_types[name] == "string" for cell in set(columns[name])]
    return "\n".join(sorted(filter(None, [*columns, *meta.column_labels, *labels, *cells])))


def _typed(name: str, cells: Any) -> pl.Series:
    column = pl.Series("", cells, strict=False)
    if column.dtype == pl.String:
        column = column.str.strip_chars().replace("", None)
    return (whole_as_integers(column.fill_nan(None)) if column.dtype.is_float() else column).alias(name)


def _note_header(labels: dict[str, str | None], missing: dict[str, list[dict[str, Any]]], notes: Notes) -> None:
    named = [
        Phrase("reading.variable_label", column=name, label=excerpt(label))
        for name, label in labels.items()
        if label and label != name
    ]
    if named:
        notes.add("reading.variable_labels", labels=named)
    for name, ranges in missing.items():
        codes = ["…".join(dict.fromkeys(map(level_text, (own["lo"], own["hi"])))) for own in ranges]
        notes.add_for(name, "reading.declared_missing", codes=codes)


def _with_labels(column: pl.Series, labels: dict[Any, str], context: ReadContext) -> pl.Series:
    """The labels, ordered by code, if every value has one. A scale that names only its ends stays numbers."""
    options, expected, notes = context
    cells, known = column.alias(""), expected.columns.get(column.name)
    codes = cells.drop_nulls().unique().sort()
    if column.name in options.numbers or codes.is_empty() or (known and known.kind not in ("text", "empty")):
        return column
    if not (known or column.name in options.text or cells.dtype == pl.String or all(map(labels.get, codes))):
        if any(map(labels.get, codes)):
            notes.add_for(column.name, "reading.partly_labelled")
        return column
    notes.add_for(column.name, "reading.value_labels")
    texts = pl.Series([(labels.get(code) or "").strip() or level_text(code) for code in codes])
    levels = pl.Enum(texts.unique(maintain_order=True))
    return cells.replace_strict(codes, texts, return_dtype=levels).alias(column.name)
