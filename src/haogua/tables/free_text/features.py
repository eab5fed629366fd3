"""The features of a text column: its length, and a linear map from its tf-idf vector to scores and components."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from haogua.tables.free_text.tokens import MAX_CHARACTERS, Tokens, tokenize, tokens_of
from haogua.tables.free_text.vocabulary import Vocabulary

MAX_SCORES = 30

_MAX_OUTPUTS = 100
_CHARACTERS_PER_BLOCK = 1_000_000
_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True, eq=False)
class TextFeatures:
    vocabulary: Vocabulary
    weights: NDArray[np.float32]
    """Terms by outputs: first the scores, and then the principal components."""
    offsets: NDArray[np.float64]
    """Subtracted from the outputs, to centre them on the training rows."""
    scored: tuple[str, ...] = ()
    """The class that each score is for. The one score of a numeric target has no name."""

    @staticmethod
    def none(n_texts: int) -> "TextFeatures":
        """For text whose words are of no use: those of `n_texts` texts or, with 0, words that are all too rare."""
        return TextFeatures(
            Vocabulary((), (), np.zeros(0, np.int64), n_texts), np.zeros((0, 0), np.float32), np.zeros(0)
        )

    @cached_property
    def parts(self) -> tuple[str, ...]:
        scores = [f"score_{label}" if label else "score" for label in self.scored]
        return (*scores, *(f"component_{number + 1}" for number in range(len(self.offsets) - len(scores))))

    def outputs(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text. Single precision hides the order of the sums, which depends on the other texts."""
        outputs = np.empty((len(texts), len(self.offsets)), np.float32)
        for rows, tokens in in_blocks(texts) if len(self.offsets) else ():
            counts, spelling = self.vocabulary.tf_idf(tokens)
            outputs[rows] = counts @ (spelling @ self.weights) - self.offsets
        return outputs

    def check(self) -> None:
        """Raise ValueError unless features that came from a file are valid."""
        self.vocabulary.check()
        if self.offsets.ndim != 1 or self.weights.shape != (len(self.vocabulary), len(self.offsets)):
            raise ValueError("shape of the terms' weights")
        if not len(set(self.scored)) == len(self.scored) <= len(self.offsets) <= _MAX_OUTPUTS:
            raise ValueError("scores of a text column")
        if not all((np.abs(figures) < _LARGEST_WEIGHT).all() for figures in (self.weights, self.offsets)):
            raise ValueError("weights of the terms")

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, TextFeatures) and self._content() == other._content())

    def __hash__(self) -> int:
        return hash((self.scored, self.offsets.tobytes()))

    def _content(self) -> tuple[object, ...]:
        terms = self.vocabulary
        arrays = (own.tobytes() for own in (self.offsets, self.weights, terms.frequencies))
        return (self.scored, *arrays, terms.n_texts, terms.phrases, terms.ngrams)


def lengths_of(texts: Sequence[str]) -> NDArray[np.int64]:
    """The number of characters that are read of each text."""
    return np.fromiter(map(len, texts), np.int64, len(texts)).clip(max=MAX_CHARACTERS)


def in_blocks(texts: Sequence[str]) -> Iterator[tuple[slice, Tokens]]:
    """Tokenize a bounded amount of text at a time."""
    blocks = np.cumsum(lengths_of(texts)) // _CHARACTERS_PER_BLOCK
    starts = np.unique(blocks, return_index=True)[1].tolist()
    for rows in map(slice, starts, [*starts[1:], len(texts)]):
        yield rows, tokenize(map(tokens_of, texts[rows]))
