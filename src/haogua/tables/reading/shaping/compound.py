"""Taking apart cells that hold several things: numbers in repeated text, and lists of choices."""

import re
from collections import Counter
from collections.abc import Collection

import polars as pl

from haogua.phrases import Phrase
from haogua.tables.free_text.detection import is_named_as_text
from haogua.tables.levels import level_text, normalise_text
from haogua.tables.names import is_named_as_identifier, is_named_as_personal, words_of
from haogua.tables.reading.missing import NA_VALUES
from haogua.tables.reading.notes import excerpt
from haogua.tables.reading.shaping.choices import (
    MAX_CHOICES,
    SEPARATORS,
    SURVEY_SEPARATOR,
    choice_labels,
    chosen,
    find_choices,
)
from haogua.tables.reading.shaping.number_slots import (
    MAX_NUMBERS,
    Value,
    are_words,
    decimal_marks,
    find_pattern,
    is_chinese,
    match,
    part_labels,
    stock_answers,
    with_points,
)
from haogua.tables.reading.shaping.record import CompoundColumn, DecimalMark, Text

_MIN_ROWS, _SAMPLED_ROWS = 8, 3_000
_LABEL_NAME = re.compile(
    r"(?:\b(?:address|addr|street|code|zip|postcode|version|date|tel|fax|mobile|url|path|sku|isbn|ip|plate)"
    r"|地址|住址|[号號码碼]|版本|日期|车牌)$"
)
# To a list of choices, "none" is an answer.
_BLANKS = frozenset({*NA_VALUES, "(跳过)"} - {"无", "無", "None", "none", "NONE"})


def check_compound(record: CompoundColumn) -> None:
    """Raise ValueError unless a record that came from a file is valid."""
    if record.separator is None:
        is_valid = 2 <= len(record.pattern) <= MAX_NUMBERS + 1 and not record.choices
    else:
        is_valid = (
            record.separator in SEPARATORS
            and 0 < len(record.choices) <= MAX_CHOICES
            and not (record.pattern or record.answers)
        )
    if not is_valid or not len(record.parts) == len({*record.parts} - {record.name}) == len(_types(record)):
        raise ValueError("compound column")


def _types(record: CompoundColumn) -> list[type[pl.DataType]]:
    if record.separator:
        return [pl.Boolean] * len(record.choices)
    are_text = are_words(record.pattern) + [True] * bool(record.answers)
    return [pl.String if is_text else pl.Float64 for is_text in are_text]


def find_compound_columns(
    frame: pl.DataFrame, skip: Collection[str] = (), decimal: DecimalMark | None = "."
) -> tuple[CompoundColumn, ...]:
    """The columns of text, other than those in `skip`, in which nearly every cell fits one pattern.

    `decimal` is the file's mark, for numbers that can be read either way. If it is None, their column stays whole.
    """
    taken, found = set(frame.columns), []
    for column in frame:
        name = column.name
        if name in skip or column.dtype.base_type() not in (pl.String, pl.Categorical) or _is_named_as_label(name):
            continue
        counts = _sampled_counts(column)
        if sum(counts.values()) < _MIN_ROWS:
            continue
        listed = find_choices(counts)
        if listed and (listed[0] == SURVEY_SEPARATOR or not is_named_as_text(name)):
            separator, choices = listed
            parts = _new_names(name, choice_labels(choices), taken)
            found.append(CompoundColumn(name, parts, separator=separator, choices=choices))
        elif own := _pattern_and_mark(counts, decimal):
            (pattern, mark), answers = own, stock_answers(counts)
            labels = part_labels(pattern, name) + ["文字" if is_chinese(pattern, name) else "answer"] * bool(answers)
            found.append(CompoundColumn(name, _new_names(name, labels, taken), pattern, decimal=mark, answers=answers))
    return tuple(found)


def _pattern_and_mark(counts: dict[str, int], usual: DecimalMark | None) -> tuple[tuple[Text, ...], DecimalMark] | None:
    possible, respelled = decimal_marks(counts), Counter[str]()
    for cell, rows in counts.items():
        respelled[with_points(cell, ",")] += rows
    if usual is None and len(possible) == 2 and respelled.keys() != counts.keys():
        return None
    if "," in possible and (usual == "," or "." not in possible):
        if pattern := find_pattern(respelled):
            return pattern, ","
        if "." in possible:  # otherwise, as in 120,80, the comma may stand between numbers
            return None
    return (pattern, ".") if (pattern := find_pattern(counts)) else None


def unfit_cells(frame: pl.DataFrame, record: CompoundColumn) -> pl.Series:
    """In a frame that has the parts, the column's cells of which no part holds anything, and null for the others."""
    cells = frame[record.name].alias("").cast(pl.String)
    is_used = cells.str.strip_chars().is_in(["", *_BLANKS]).fill_null(True)
    for part in (frame[name].alias("") for name in record.parts):
        is_used |= part.fill_null(False) if record.separator else part.is_not_null()
    return cells.set(is_used, None).alias(record.name)


def split_compound(frame: pl.DataFrame, columns: Collection[CompoundColumn]) -> tuple[pl.DataFrame, list[Phrase]]:
    """Put each column's parts just after it, in place of any with their names. An absent column is skipped."""
    records = {record.name: record for record in columns if record.name in frame.columns}
    replaced = {part for record in records.values() for part in record.parts}
    result, notes = [], list[Phrase]()
    for column in frame:
        if column.name not in replaced:
            result.append(column)
        if column.name in records:
            result += _split(column, records[column.name], notes)
    return (pl.DataFrame(result) if records else frame), notes


def _split(column: pl.Series, record: CompoundColumn, notes: list[Phrase]) -> list[pl.Series]:
    cells = column.alias("")
    if cells.dtype.is_numeric():  # a file in which every row has one choice, or only the first number
        cells = pl.Series([None if own is None else level_text(own) for own in cells], dtype=pl.String)
    cells = cells.cast(pl.String)
    distinct = [cell for cell in cells.drop_nulls().unique(maintain_order=True) if cell.strip() not in _BLANKS]
    rows: list[list[Value] | list[bool]] = []
    odd = []
    keys = list(map(normalise_text, record.choices))
    for cell in distinct:
        if record.separator:
            own = set(map(normalise_text, chosen(cell, record.separator)))
            rows.append([key in own for key in keys])
            fits = own.issubset(keys)
        else:
            values = _values(record, cell)
            rows.append(values or list[Value]([None] * len(record.parts)))
            fits = values is not None
        if not fits:
            odd.append(cell)

    _describe(record, dict(zip(distinct, rows, strict=True)), notes)
    if odd:
        key = "compound.other_choices" if record.separator else "compound.unfit"
        count = int(cells.is_in(odd).sum())
        notes.append(Phrase(key, column=record.name, count=count, cells=list(map(excerpt, odd[:3]))))
    positions = pl.Series(range(len(distinct)), dtype=pl.UInt32)
    places = cells.replace_strict(pl.Series(distinct, dtype=pl.String), positions, default=None, return_dtype=pl.UInt32)
    return [
        pl.Series(name, [row[at] for row in rows], dtype).gather(places)
        for at, (name, dtype) in enumerate(zip(record.parts, _types(record), strict=True))
    ]


def _values(record: CompoundColumn, cell: str) -> list[Value] | None:
    values = match(record.pattern, with_points(cell, record.decimal))
    if not record.answers:
        return values
    if values is not None:
        return [*values, "（数值）" if is_chinese(record.pattern, record.name) else "(numbers)"]
    same = [answer for answer in record.answers if normalise_text(answer) == normalise_text(cell)]
    return [*[None] * (len(record.parts) - 1), same[0]] if same else None


def _describe(record: CompoundColumn, rows: dict[str, list[Value] | list[bool]], notes: list[Phrase]) -> None:
    if record.separator:
        choices = choice_labels(record.choices)
        notes.append(Phrase("compound.choices", column=record.name, count=len(choices), choices=choices))
    elif example := max(rows, key=lambda cell: sum(map(bool, rows[cell])), default=None):
        parts = [
            Phrase("compound.part", name=name, value=level_text(value))
            for name, value in zip(record.parts, rows[example], strict=True)
            if value is not None and not (record.answers and name == record.parts[-1])
        ]
        if parts:
            notes.append(Phrase("compound.split", column=record.name, cell=example, parts=parts))
        if record.answers:
            notes.append(Phrase("compound.answers", column=record.name, answers=record.answers, part=record.parts[-1]))


def _sampled_counts(column: pl.Series) -> dict[str, int]:
    """The rows of each distinct cell, in a sample of a long column."""
    cells = column.alias("").drop_nulls()
    if len(cells) > _SAMPLED_ROWS:
        cells = cells.sample(_SAMPLED_ROWS, seed=0)
    cells = cells.cast(pl.String)
    pairs = zip(cells.unique(maintain_order=True), cells.unique_counts(), strict=True)
    return {cell: rows for cell, rows in pairs if cell.strip() and cell.strip() not in _BLANKS}


def _is_named_as_label(name: str) -> bool:
    return is_named_as_identifier(name) or is_named_as_personal(name) or bool(_LABEL_NAME.search(words_of(name)))


def _new_names(name: str, labels: list[str], taken: set[str]) -> tuple[str, ...]:
    names = []
    for label in labels:
        own, number = f"{name}_{label}", 1
        while own in taken:
            own = f"{name}_{label}_{(number := number + 1)}"
        taken.add(own)
        names.append(own)
    return tuple(names)
