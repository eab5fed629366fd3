"""The terms of a text column (words, phrases and character n-grams), and the tf-idf vectors of its cells.

A word counts for itself and for its character n-grams, which it shares with its inflections and misspellings. In a
script without spaces each character is a token, so its words are among the phrases and need no segmenter.

A stock answer, such as "none" in hundreds of rows, is one text, so its words may be too rare to keep. It is told from
other answers by a hash that is too short to give the text away.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.tables.free_text.tokens import Tokens, is_punctuation, is_unspaced, wording_of

Integers = NDArray[np.int64]

MIN_TEXTS = 5
"""A term is kept only if this many different texts have it, so that a model holds nothing of any one text."""
MAX_PHRASES, MAX_NGRAMS = 40_000, 20_000

_MAX_WORDS, _MAX_CHARACTERS = 2, 4  # in a phrase
_NGRAM_LENGTHS = (3, 4, 5)
_MAX_WORD_LENGTH = 30
_MAX_ANSWER_TOKENS, _MIN_ANSWER_ROWS, _ANSWER_HASHES = 4, 10, 4096
_HASH_MARK = "\0"  # which no token has


class TfIdf(NamedTuple):
    """The matrix of texts by terms, as the product of two sparse ones, which together have far fewer cells."""

    counts: Any
    """Texts by units: the vocabulary's phrases, the words that it lacks, and stock answers. Each row has length 1."""
    spelling: Any
    """Units by terms."""


class Occurrences(NamedTuple):
    """Where units stand among the tokens."""

    units: Integers
    starts: Integers
    lengths: Integers


@dataclass(frozen=True, eq=False)
class Vocabulary:
    phrases: tuple[str, ...]
    """Tokens and runs of tokens, which are joined by spaces."""
    ngrams: tuple[str, ...]
    """Character n-grams of words, in which a space marks the start or the end, and the hashes of stock answers."""
    frequencies: Integers
    """For each phrase and then each n-gram, the number of different texts that have it."""
    n_texts: int

    def __len__(self) -> int:
        return len(self.phrases) + len(self.ngrams)

    def check(self) -> None:
        """Raise ValueError unless a vocabulary that came from a file is valid."""
        if len(self.phrases) > MAX_PHRASES or len(self.ngrams) > MAX_NGRAMS or self.frequencies.shape != (len(self),):
            raise ValueError("size of the vocabulary")
        if not 0 <= self.n_texts < 2**62 or ((self.frequencies < 1) | (self.frequencies > self.n_texts)).any():
            raise ValueError("frequencies of the terms")
        parts = {part for phrase in self.phrases if " " in phrase for part in phrase.rsplit(" ", 1)}
        if len(self.code_of) < len(self.phrases) or "" in self.code_of or not parts <= self.code_of.keys():
            raise ValueError("phrases")
        if any(phrase.count(" ") >= _MAX_CHARACTERS for phrase in self.phrases):
            raise ValueError("length of a phrase")

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {phrase: code for code, phrase in enumerate(self.phrases)}

    @cached_property
    def idf(self) -> NDArray[np.float64]:
        """The inverse document frequency of each term, and last that of a word which isn't one."""
        return np.asarray(1 + np.log((1 + self.n_texts) / (1 + np.append(self.frequencies, 1))))

    def tf_idf(self, tokens: Tokens) -> TfIdf:
        counts, unknown = self.weighted_counts(tokens)
        return TfIdf(_normalised(counts), self.spelling(unknown))

    def weighted_counts(self, tokens: Tokens) -> tuple[Any, list[str]]:
        """`TfIdf.counts` before its rows are normalised, and the units that are numbered after the phrases."""
        found, unknown = self.occurrences(tokens)
        counts = _counted(tokens.texts[found.starts], found.units, (tokens.n_texts, len(self.phrases) + len(unknown)))
        idf = self.idf[np.where(counts.indices < len(self.phrases), counts.indices, -1)]
        counts.data = (1 + np.log(counts.data)) * idf
        return counts, unknown

    def occurrences(self, tokens: Tokens) -> tuple[Occurrences, list[str]]:
        """Find each token, known phrase and stock answer. Also return the units that are numbered after the phrases."""
        n_phrases, (keys, codes) = len(self.phrases), self._runs
        units = np.fromiter(map(self.code_of.get, tokens.distinct, repeat(-1)), np.int64, len(tokens.distinct))
        unknown = list(compress(tokens.distinct, units < 0))
        units[units < 0] = n_phrases + np.arange(len(unknown))
        singles = units[tokens.codes]
        runs, starts = [singles], [np.arange(len(singles))]
        for length in range(1, _MAX_CHARACTERS if len(keys) else 0):
            goes_on = _goes_on(tokens, starts[-1], length, singles < n_phrases) & (runs[-1] < n_phrases)
            wanted = runs[-1][goes_on] * n_phrases + singles[starts[-1][goes_on] + length]
            places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            is_known = keys[places] == wanted
            runs.append(codes[places[is_known]])
            starts.append(starts[-1][goes_on][is_known])
        lengths = np.repeat(np.arange(1, len(runs) + 1), list(map(len, runs)))
        answers = [answer for answer in _short_texts(tokens) if answer[0] in self._ngram_codes]
        runs.append(n_phrases + len(unknown) + np.arange(len(answers)))
        places, sizes = np.array([answer[1:] for answer in answers], np.int64).reshape(-1, 2).T
        found = Occurrences(np.concatenate(runs), np.concatenate([*starts, places]), np.append(lengths, sizes))
        return found, [*unknown, *(answer[0] for answer in answers)]

    def spelling(self, unknown: Sequence[str]) -> Any:
        """`TfIdf.spelling`, for texts that have these words besides the vocabulary's."""
        from scipy.sparse import vstack

        return vstack([self._own_spelling, self._ngrams_in(unknown)], "csr")

    @cached_property
    def _own_spelling(self) -> Any:
        codes = np.arange(len(self.phrases))
        return _counted(codes, codes, (len(codes), len(self))) + self._ngrams_in(self.phrases)

    def _ngrams_in(self, words: Sequence[str]) -> Any:
        find = self._ngram_codes.get
        pairs = [
            (row, code) for row, word in enumerate(words) for code in map(find, _ngrams_of(word)) if code is not None
        ]
        counts = _pairs_counted(pairs, (len(words), len(self)))
        counts.data *= self.idf[counts.indices]
        return _normalised(counts)

    @cached_property
    def _ngram_codes(self) -> dict[str, int]:
        return {ngram: code for code, ngram in enumerate(self.ngrams, len(self.phrases))}

    @cached_property
    def _runs(self) -> tuple[Integers, Integers]:
        """The phrases of several tokens, each as a key made of its last token and the rest. Sorted keys, and codes."""
        code_of, n_phrases = self.code_of, len(self.phrases)
        parts = ((code, *phrase.rpartition(" ")) for code, phrase in enumerate(self.phrases))
        pairs = sorted((code_of[rest] * n_phrases + code_of[last], code) for code, rest, gap, last in parts if gap)
        keys, codes = np.array(pairs, np.int64).reshape(-1, 2).T
        return np.ascontiguousarray(keys), codes


def learn_vocabulary(tokens: Tokens, n_rows: Integers) -> Vocabulary:
    """The texts must all differ in their `wording_of`. `n_rows` has the number of rows with each."""
    has_word = _counted(tokens.texts, tokens.codes, (tokens.n_texts, len(tokens.distinct))).sign()
    phrases = _commonest(dict(_frequent_phrases(tokens, has_word.sum(axis=0))), MAX_PHRASES)
    answers = {own: 1 for own, start, _ in _short_texts(tokens) if n_rows[tokens.texts[start]] >= _MIN_ANSWER_ROWS}
    ngrams = answers | _commonest(_frequent_ngrams(tokens.distinct, has_word), MAX_NGRAMS - len(answers))
    ngrams = dict(sorted(ngrams.items()))
    frequencies = np.array([*phrases.values(), *ngrams.values()], np.int64)
    return Vocabulary(tuple(phrases), tuple(ngrams), frequencies, tokens.n_texts)


def _frequent_phrases(tokens: Tokens, frequencies: NDArray[Any]) -> Iterator[tuple[str, int]]:
    """Only a frequent phrase can begin a longer frequent one, so they grow a token at a time (as in Apriori)."""
    words = names = tokens.distinct
    is_frequent = (frequencies >= MIN_TEXTS) & np.array([len(word) <= _MAX_WORD_LENGTH for word in words], bool)
    yield from compress(zip(words, frequencies.tolist(), strict=True), is_frequent)
    may_join = (is_frequent & ~np.array(list(map(is_punctuation, words)), bool))[tokens.codes]
    has_no_spaces = np.array(list(map(is_unspaced, words)), bool)[tokens.codes]
    starts = np.flatnonzero(may_join)
    runs, are_unspaced = tokens.codes[starts].astype(np.int64), has_no_spaces[starts]
    for length in range(1, _MAX_CHARACTERS):
        goes_on = _goes_on(tokens, starts, length, may_join)
        are_unspaced = are_unspaced & _goes_on(tokens, starts, length, has_no_spaces)
        goes_on &= are_unspaced | (length < _MAX_WORDS)
        starts, are_unspaced = starts[goes_on], are_unspaced[goes_on]
        keys, runs = np.unique(runs[goes_on] * len(words) + tokens.codes[starts + length], return_inverse=True)
        frequencies = _counted(tokens.texts[starts], runs, (tokens.n_texts, len(keys))).sign().sum(axis=0)
        is_frequent = frequencies >= MIN_TEXTS
        names = [f"{names[key // len(words)]} {words[key % len(words)]}" for key in keys[is_frequent].tolist()]
        yield from zip(names, frequencies[is_frequent].tolist(), strict=True)
        stays = is_frequent[runs]
        starts, runs, are_unspaced = starts[stays], (np.cumsum(is_frequent) - 1)[runs[stays]], are_unspaced[stays]


def _frequent_ngrams(words: list[str], has_word: Any) -> dict[str, int]:
    """An n-gram that only one word has would only repeat that word."""
    by_word = [dict.fromkeys(_ngrams_of(word)) for word in words]
    n_words, code_of = Counter(ngram for own in by_word for ngram in own), defaultdict[str, int](count().__next__)
    pairs = [(word, code_of[ngram]) for word, own in enumerate(by_word) for ngram in own if n_words[ngram] > 1]
    spelling = _pairs_counted(pairs, (len(words), len(code_of)))
    frequencies = np.bincount((has_word @ spelling).indices, minlength=len(code_of))
    return dict(compress(zip(code_of, frequencies.tolist(), strict=True), frequencies >= MIN_TEXTS))


def _commonest(frequencies: dict[str, int], most: int) -> dict[str, int]:
    """In alphabetical order, which tells nothing of the rows. A phrase's parts are at least as common, and so stay."""
    kept = sorted(frequencies, key=lambda term: (-frequencies[term], len(term), term))[:most]
    return {term: frequencies[term] for term in sorted(kept)}


def _short_texts(tokens: Tokens) -> Iterator[tuple[str, int, int]]:
    """The hash, the first token and the number of tokens of each text that may be a stock answer."""
    sizes = np.bincount(tokens.texts)
    is_short = (sizes > 0) & (sizes <= _MAX_ANSWER_TOKENS)
    for start, size in zip((np.cumsum(sizes) - sizes)[is_short].tolist(), sizes[is_short].tolist(), strict=True):
        wording = wording_of("".join(tokens.distinct[code] for code in tokens.codes[start : start + size]))
        yield f"{_HASH_MARK}{zlib.crc32(wording.encode()) % _ANSWER_HASHES}", start, size


def _ngrams_of(word: str) -> list[str]:
    if word.startswith(_HASH_MARK):
        return [word]
    if not 3 <= len(word) <= _MAX_WORD_LENGTH or not word.isalpha():
        return []
    padded = f" {word} "
    return [padded[at : at + length] for length in _NGRAM_LENGTHS for at in range(len(padded) - length + 1)]


def _goes_on(tokens: Tokens, starts: Integers, length: int, is_allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each run of `length` tokens is followed, in the same text, by a token that `is_allowed`."""
    following = (starts + length).clip(max=len(is_allowed) - 1)
    is_inside = (starts + length == following) & (tokens.texts[following] == tokens.texts[starts])
    return np.asarray(is_inside & is_allowed[following])


def _counted(rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array  # late, since it would slow the start of every command

    return csr_array((np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), shape)


def _pairs_counted(pairs: list[tuple[int, int]], shape: tuple[int, int]) -> Any:
    rows, columns = np.array(pairs, np.int64).reshape(-1, 2).T
    return _counted(rows, columns, shape)


def _normalised(csr: Any) -> Any:
    csr.data /= np.repeat(np.sqrt(csr.power(2).sum(axis=1)), np.diff(csr.indptr))
    return csr
