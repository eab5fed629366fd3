"""Splitting text into tokens: words, punctuation marks, and single characters of scripts written without spaces."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_CHARACTERS = 10_000
"""The rest of a cell is ignored."""

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
"""Thai, Lao, kana and Chinese characters."""

# `\w` lacks the vowel signs of Indic scripts, and would break their words apart.
_LETTERS = rf"(?:[^\W_{UNSPACED}]+|[\u0900-\u0963\u0970-\u0dff])++"
_TOKEN = re.compile(rf"[{UNSPACED}]|{_LETTERS}(?:'[a-z]+)?|[^\s\x00-\x1f\ud800-\udfff]")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")


class Tokens(NamedTuple):
    """The tokens of some texts, end to end."""

    distinct: list[str]
    codes: NDArray[np.int32]
    texts: NDArray[np.int32]
    """The text that each token is in."""
    n_texts: int

    def take(self, texts: NDArray[np.integer]) -> "Tokens":
        """Some of the texts, by ascending position."""
        places = np.full(self.n_texts, -1, np.int32)
        places[texts] = np.arange(len(texts))
        owners = places[self.texts]
        return Tokens(self.distinct, self.codes[owners >= 0], owners[owners >= 0], len(texts))


def tokens_of(text: str) -> list[str]:
    """Character width and case are normalised."""
    return _TOKEN.findall(_normalised(text))


def wording_of(text: str) -> str:
    """The same for texts that differ only in case, width, spacing, punctuation or numbers."""
    return _NOT_LETTERS.sub("", _normalised(text))


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).lower().replace("’", "'")


def tokenize(texts: Iterable[Sequence[str]]) -> Tokens:
    """Number the tokens of texts that are already split."""
    code_of, codes, lengths = defaultdict[str, int](count().__next__), array("i"), []
    for tokens in texts:
        codes.extend(map(code_of.__getitem__, tokens))
        lengths.append(len(tokens))
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return Tokens(list(code_of), np.array(codes, np.int32), owners, len(lengths))


def is_unspaced(token: str) -> bool:
    return _UNSPACED.match(token) is not None


def is_punctuation(token: str) -> bool:
    return not (token[:1].isalnum() or is_unspaced(token))


def written(tokens: Sequence[str]) -> str:
    """The tokens as one phrase, with spaces only between words that take them."""
    gaps = ("" if is_unspaced(before) or is_unspaced(after) else " " for before, after in pairwise(tokens))
    return tokens[0] + "".join(gap + token for gap, token in zip(gaps, tokens[1:], strict=True))
