"""Telling free text from categories, codes and names: its cells have several words, and seldom repeat."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.cells import Cells, CodedCells, free_text_type
from haogua.tables.free_text.tokens import UNSPACED
from haogua.tables.names import is_named_as_identifier, is_named_as_personal, words_of

MAX_COUNTED_ROWS = 10
"""A value's rows are counted only up to here, so that a few stock answers don't hide the remarks among them."""

_TEXT_NAME = re.compile(
    r"\b(?:remark|comment|review|note|memo|description|desc|summary|feedback|message|text|(?<!job )title|headline)s?\b"
    r"|备注|備註|评论|評論|评价|评语|标题|標題|描述|说明|意见|建议|反馈|留言|摘要|简介|内容"
)
_AUTHOR_NAME = re.compile(r"\b(?:author|user|by)$|[人者员員户]$")
# A word stands between spaces, with no digit, @ or dot inside it. That rules out codes, addresses and paths.
_WORD = re.compile(rf"(?<!\S)[^\w\s]*+([^\W\d_{UNSPACED}]++)(?:['’-][^\W\d_]++)*+[^\w\s]*+(?!\S)")
_CHARACTER = re.compile(f"[{UNSPACED}]")
_TWO_WORDS = rf"\p{{L}}\S*\s+\S*\p{{L}}|[{UNSPACED}]{{3}}"
_CHARACTERS_PER_WORD = 2
_SAMPLED_VALUES, _SAMPLED_CHARACTERS = 500, 200
_PHRASE_WORDS, _SENTENCE_WORDS, _WORDS_UNDER_A_TEXT_NAME = 3.0, 5.5, 1.5
_MIN_PHRASES, _MAX_ROWS_PER_PHRASE = 10, 2.0
_MIN_SENTENCES, _MIN_REPEATED_SENTENCES, _MAX_ROWS_PER_SENTENCE = 3, 30, 6.0
_MOSTLY = 0.8


def is_free_text(name: str, cells: Cells) -> bool:
    if not isinstance(cells, CodedCells) or cells.declared:
        return False
    if cells.is_free_text is not None:
        return cells.is_free_text
    step = _step(len(cells.distinct))
    codes, n_values = cells.codes, len(cells.distinct)
    return _are_free_text(name, cells.distinct[::step], lambda: np.bincount(codes + 1, minlength=n_values + 1)[1::step])


def _are_free_text(name: str, values: list[Any], count_rows: Callable[[], NDArray[Any]]) -> bool:
    """Judge a sample of a column's distinct values. Most columns are settled without counting their rows."""
    words = list(map(_words_in, values))
    sizes = np.array([size for size, _ in words])
    if not len(sizes) or sizes.mean() < _WORDS_UNDER_A_TEXT_NAME or is_named_as_personal(name):
        return False
    rows = count_rows().clip(max=MAX_COUNTED_ROWS)
    if sizes.mean() >= _SENTENCE_WORDS or is_named_as_text(name):
        rows = rows[sizes >= min(_PHRASE_WORDS, np.median(sizes))]
        are_new = np.count_nonzero(rows == 1) >= max(_MIN_SENTENCES, len(rows) / 2)
        return bool(are_new or (len(rows) >= _MIN_REPEATED_SENTENCES and rows.mean() <= _MAX_ROWS_PER_SENTENCE))
    are_names = is_named_as_identifier(name) or np.mean([is_capitalised for _, is_capitalised in words]) >= _MOSTLY
    rows = rows[sizes >= _PHRASE_WORDS]
    are_phrases = sizes.mean() >= _PHRASE_WORDS and len(rows) >= _MIN_PHRASES and not are_names
    return bool(are_phrases and rows.mean() <= _MAX_ROWS_PER_PHRASE)


def holds_free_text(column: pl.Series, name: str | None = None) -> bool:
    """`is_free_text` for a column of a frame, under its own name or another."""
    name = column.name if name is None else name
    if column.dtype != pl.String:
        return column.dtype == free_text_type()
    if not _may_have_words(column):
        return False
    cells = column.alias("").drop_nulls()
    distinct = cells.unique(maintain_order=True)
    step = _step(len(distinct))
    return _are_free_text(name, distinct[::step].to_list(), lambda: cells.unique_counts().to_numpy()[::step])


def with_declared_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Record in the columns' types which are free text, so that every subset of the rows is read as the whole is."""

    def declared(column: pl.Series) -> pl.Series:
        if column.dtype != pl.String or not _may_have_words(column):
            return column
        dtype = free_text_type() if holds_free_text(column) else pl.Categorical()
        return column.alias("").cast(dtype).alias(column.name)

    return pl.DataFrame([declared(column) for column in frame])


def is_named_as_text(name: str) -> bool:
    words = words_of(name)
    return bool(_TEXT_NAME.search(words)) and not (_AUTHOR_NAME.search(words) or is_named_as_identifier(name))


def _step(n_values: int) -> int:
    return 1 + n_values // _SAMPLED_VALUES


def _may_have_words(column: pl.Series) -> bool:
    """A quick test, which spares listing the values of a column of codes."""
    cells = column.alias("")
    return any(own.str.contains(_TWO_WORDS).any() for own in (cells.head(_SAMPLED_VALUES), cells))


def _words_in(value: object) -> tuple[float, bool]:
    """The number of words, and whether each starts with a capital, as in a person's name."""
    text = value[:_SAMPLED_CHARACTERS] if isinstance(value, str) else ""
    spaced, n_characters = _CHARACTER.subn(" ", text)
    words = _WORD.findall(spaced)
    is_capitalised = not n_characters and all(word[0].isupper() for word in words)
    return len(words) + n_characters / _CHARACTERS_PER_WORD, is_capitalised
