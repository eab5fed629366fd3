"""Adding the words of free text to an estimator's `explain` and `explain_prediction`."""

import copy
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.explain.base.words import row_word_sections, split_off_words, word_sections


def explaining_fit(explain: Callable[..., Working]) -> Callable[..., Working]:
    @wraps(explain)
    def wrapper(model: Any, *arguments: Any, **options: Any) -> Working:
        working = explain(model, *arguments, **options)
        return _with_words(working, word_sections(model.schema_, model.learned_.target))

    return wrapper


def explaining_row(explain: Callable[..., Working]) -> Callable[..., Working]:
    @wraps(explain)
    def wrapper(model: Any, row: Any, **options: Any) -> Working:
        if not model.schema_.text_positions:
            return explain(model, row, **options)
        table = model._encode_row(row)
        return _with_words(explain(model, table, **options), row_word_sections(table, model.learned_.target))

    return wrapper


def _with_words(working: Working, sections: Sequence[Block]) -> Working:
    """An ensemble's members share its words, which are shown once."""
    if sections:
        working = copy.copy(working)
        working.blocks = (*split_off_words(working.blocks)[0], *sections)
    return working
