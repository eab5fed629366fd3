"""The words behind a linear score of text. Overlapping terms are added up into words and phrases that can be read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.tables.free_text.features import in_blocks
from haogua.tables.free_text.tokens import Tokens, is_punctuation, is_unspaced, tokenize, written
from haogua.tables.free_text.vocabulary import Vocabulary

Numbers = NDArray[np.float64]
Weights = NDArray[np.floating[Any]]

_FRAGMENT_SHARE = 0.6
_MIN_COHESION = 0.15
_IDIOM_SHARE = 0.5
_FREQUENCY_POWER = 0.4
_LONE_CHARACTER = 0.5
_MIN_RELATIVE_EFFECT = 0.1


class Keyword(NamedTuple):
    text: str
    effect: float
    n_texts: int = 0


class Keywords:
    """Names the words that raise or lower scores. `weights` has a row for each term, and a column for each score."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._tokens = vocabulary, [phrase.split(" ") for phrase in vocabulary.phrases]
        self._frequencies = vocabulary.frequencies[: len(self._tokens)]
        self._is_whole = self._find_whole_phrases()
        is_character = [len(own) == 1 and (is_unspaced(own[0]) or is_punctuation(own[0])) for own in self._tokens]
        self._priorities = np.where(is_character, _LONE_CHARACTER, 1.0)

    def effects(self, weights: Weights) -> Numbers:
        """What each phrase, with all the terms inside it, adds to the scores before they are divided by the length."""
        vocabulary, tokens = self._vocabulary, tokenize(self._tokens)
        counts = vocabulary.weighted_counts(tokens)[0][:, : len(self._tokens)]
        return np.asarray(counts @ (vocabulary.spelling([]) @ weights))

    def shares(self, texts: Sequence[str]) -> Numbers:
        """The share of these texts that has each phrase."""
        counts, width = np.zeros(len(self._tokens)), len(self._tokens)
        for _, tokens in in_blocks(texts):
            counts += np.bincount(self._vocabulary.weighted_counts(tokens)[0].indices, minlength=width)[:width]
        return counts / max(len(texts), 1)

    def leading(self, effects: Numbers, count: int, *, by_frequency: bool = True) -> list[Keyword]:
        """The phrases with the highest effects, with a preference for common ones. None overlaps one before it."""
        ranks = (
            effects * (self._frequencies**_FREQUENCY_POWER if by_frequency else 1) * self._priorities * self._is_whole
        )
        chosen: list[int] = []
        for code in np.argsort(-ranks, kind="stable").tolist():
            if len(chosen) == count or ranks[code] <= _MIN_RELATIVE_EFFECT * ranks.max():
                break
            if not any(_overlap(self._tokens[code], self._tokens[other]) for other in chosen):
                chosen.append(code)
        return [Keyword(written(self._tokens[at]), float(effects[at]), int(self._frequencies[at])) for at in chosen]

    def within(self, texts: Sequence[str], weights: Weights, outputs: Sequence[int]) -> list[list[Keyword]]:
        """Each text's own words, with what they add to its column of `weights`, the largest first."""
        return [
            own for rows, tokens in in_blocks(texts) for own in self._within(tokens, weights, np.array(outputs[rows]))
        ]

    def _within(self, tokens: Tokens, weights: Weights, outputs: NDArray[np.int64]) -> Iterator[list[Keyword]]:
        if not len(tokens.codes):
            yield from ([] for _ in range(tokens.n_texts))
            return
        units, starts, lengths = self._vocabulary.occurrences(tokens)[0]
        (counts, spelling), texts, stops = self._vocabulary.tf_idf(tokens), tokens.texts[starts], starts + lengths
        _, places, repeats = np.unique(units * tokens.n_texts + texts, return_inverse=True, return_counts=True)
        own = counts[texts, units] / repeats[places] * (spelling @ weights)[units, outputs[texts]]
        # Each term's effect is shared among its tokens, so that the words of a text add up to its score.
        by_token = np.zeros(len(tokens.codes))
        for offset in range(lengths.max()):
            np.add.at(by_token, starts[lengths > offset] + offset, (own / lengths)[lengths > offset])
        effects, sizes = np.zeros((2, len(units)))
        for offset in range(lengths.max()):
            part = np.where(lengths > offset, by_token.take(starts + offset, mode="clip"), 0)
            effects, sizes = effects + part, sizes + np.abs(part)

        # A pair such as "not good" is read as one if it means more than its words do.
        is_idiom = (lengths == 2) & (np.abs(own) >= _IDIOM_SHARE * sizes) & (own * effects > 0)
        known = np.minimum(units, len(self._tokens))
        is_candidate = (lengths == 1) | is_idiom | np.append(self._is_whole, False)[known]
        order = np.lexsort((-sizes / lengths**0.25 * np.append(self._priorities, 1)[known], texts))
        order = order[is_candidate[order]]
        words = [tokens.distinct[code] for code in tokens.codes.tolist()]
        for spans in np.split(order, texts[order].searchsorted(np.arange(1, tokens.n_texts))):
            yield _without_overlaps(words, starts[spans].tolist(), stops[spans].tolist(), effects[spans].tolist())

    def _find_whole_phrases(self) -> NDArray[np.bool_]:
        """Leave out a fragment, which mostly stands inside one longer phrase, and tokens that meet by chance."""
        code_of, frequencies = self._vocabulary.code_of, self._frequencies.tolist()
        is_whole, lacks_start, lacks_end = np.ones(len(frequencies), bool), *np.zeros((2, len(frequencies)), bool)
        longer = []
        for code, tokens in enumerate(self._tokens):
            for cut in range(1, len(tokens)):
                head, tail = (code_of.get(" ".join(part), code) for part in (tokens[:cut], tokens[cut:]))
                if frequencies[code] < _MIN_COHESION * min(frequencies[head], frequencies[tail]):
                    is_whole[code] = False
                if is_unspaced(tokens[0]):
                    lacks_end[head] |= frequencies[code] >= _FRAGMENT_SHARE * frequencies[head]
                    lacks_start[tail] |= frequencies[code] >= _FRAGMENT_SHARE * frequencies[tail]
                    longer += [(code, head if cut > 1 else code, tail if cut < len(tokens) - 1 else code)]
        # The longest phrases are inside no other, but are cut where their own first or last few tokens are.
        codes, heads, tails = np.array(longer, np.int64).reshape(-1, 3).T
        is_whole[codes[lacks_start[heads] | lacks_end[tails]]] = False
        return np.asarray(is_whole & ~lacks_start & ~lacks_end)


def _without_overlaps(words: list[str], starts: list[int], stops: list[int], effects: list[float]) -> list[Keyword]:
    """Take each span of the words in turn, unless it overlaps one before it. Equal phrases are added up."""
    taken, found = set[int](), defaultdict[str, float](float)
    for start, stop, effect in zip(starts, stops, effects, strict=True):
        if taken.isdisjoint(range(start, stop)):
            taken.update(range(start, stop))
            found[written(words[start:stop])] += effect
    return sorted((Keyword(*item) for item in found.items()), key=lambda word: -abs(word.effect))


def _overlap(first: list[str], second: list[str]) -> bool:
    """Whether one phrase holds the other, or they have two tokens in a row in common."""
    size = min(len(first), len(second), 2)
    runs = ({tuple(own[at : at + size]) for at in range(len(own) - size + 1)} for own in (first, second))
    return bool(set.intersection(*runs))
