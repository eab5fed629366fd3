"""The words that matter in a column of free text: to a whole model, to one row, and to a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text
from haogua.explain.base.points import named
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.free_text.cells import Texts
from haogua.tables.free_text.features import TextFeatures
from haogua.tables.free_text.keywords import Keyword, Keywords
from haogua.tables.free_text.vocabulary import MIN_TEXTS
from haogua.tables.levels import level_text
from haogua.tables.schema import Column, Schema
from haogua.tables.target import Target

_TITLES = ("text.words_title", "text.row_title")
_WORDS_PER_SIDE, _MIN_WORDS_PER_CLASS, _WORDS_PER_LIST, _WORDS_PER_REASON = 12, 4, 6, 3
_SHOWN_ROWS, _SHOWN_OF_A_ROW = 60, 10
_SAMPLED_ROWS = 5000
_MIN_RELATIVE_EFFECT = 0.2


def word_sections(schema: Schema, target: Target | None) -> list[Block]:
    return [
        Section(
            Phrase("text.words_title", column=column.name), list(_word_blocks(column, column.text_features, target))
        )
        for column in (schema.columns[position] for position in schema.text_positions)
        if column.text_features
    ]


def row_word_sections(row: Encoded, target: Target | None) -> list[Block]:
    """What each of a row's words adds to the score of the positive class, or else to its highest score."""
    sections: list[Block] = []
    for position in row.schema.text_positions:
        column, first = row.schema.columns[position], row.schema.first_positions[position]
        learned, text = column.text_features, row.texts[column.name].cell(0)
        if not (learned and learned.scored and text):
            continue
        label = _positive_label(target) or learned.scored[row.values[0, first + 1 :][: len(learned.scored)].argmax()]
        output, sign = _output_for(learned, label)
        (words,) = Keywords(learned.vocabulary).within([text], sign * learned.weights, [output])
        words = [word for word in words if word.effect]
        columns = [named("text.word", [own.text for own in words]), named("text.effect", [own.effect for own in words])]
        meaning = Note(Phrase("text.row_means", subject=_subject(label)))
        grid, unknown = Grid("words", Phrase("text.row_words"), columns, _SHOWN_OF_A_ROW), Phrase("text.no_known_words")
        blocks: list[Block] = [meaning, grid] if words else [Note(unknown)]
        sections.append(Section(Phrase("text.row_title", column=column.name), blocks))
    return sections


def split_off_words(blocks: Sequence[Block]) -> tuple[list[Block], list[Block]]:
    """The blocks without any section of words, however deep, and those sections that were at the top."""

    def is_words(block: Block) -> bool:
        return isinstance(block, Section) and isinstance(block.title, Phrase) and block.title.key in _TITLES

    others = [
        replace(block, blocks=split_off_words(block.blocks)[0]) if isinstance(block, Section) else block
        for block in blocks
        if not is_words(block)
    ]
    return others, list(filter(is_words, blocks))


def words_towards(column: Column, texts: Texts, labels: Sequence[str] | None, signs: Floats) -> list[tuple[str, ...]]:
    """For each row, its few words that do most to raise (1) or lower (-1) the score of its label, or of the target."""
    learned, found = column.text_features, [tuple[str, ...]()] * len(signs)
    if not (learned and learned.scored):
        return found
    outputs = [_output_for(learned, label) for label in labels or [""] * len(signs)]
    rows = [row for row in np.flatnonzero(texts.codes >= 0).tolist() if outputs[row][1]]
    cells = [texts.distinct[code] for code in texts.codes[rows]]
    by_row = Keywords(learned.vocabulary).within(cells, learned.weights, [outputs[row][0] for row in rows])
    for row, words in zip(rows, by_row, strict=True):
        pushing = [word for word in words if word.effect * signs[row] * outputs[row][1] > 0][:_WORDS_PER_REASON]
        found[row] = tuple(own.text for own in pushing if own.effect / pushing[0].effect >= _MIN_RELATIVE_EFFECT)
    return found


def typical_words(column: Column, texts: Texts, is_member: Flags) -> list[str]:
    """The words that members have more often than the other rows."""
    if column.text_features is None:
        return []
    keywords, shares = Keywords(column.text_features.vocabulary), []
    for rows in is_member, ~is_member:
        codes = texts.codes[rows & (texts.codes >= 0)]
        shares.append(keywords.shares([texts.distinct[code] for code in codes[:: 1 + len(codes) // _SAMPLED_ROWS]]))
    excess = (shares[0] - shares[1]) / (shares[0] + shares[1]).clip(1e-12) ** 0.5
    return [word.text for word in keywords.leading(excess, _WORDS_PER_LIST, by_frequency=False)]


def _word_blocks(column: Column, learned: TextFeatures, target: Target | None) -> Iterator[Block]:
    vocabulary, features = learned.vocabulary, [f"{column.name}.{part}" for part in column.parts]
    if not learned.parts:
        reason = "text.no_signal" if vocabulary.n_texts else "text.too_few"
        yield Note(Phrase(reason, feature=features[0], least=MIN_TEXTS))
        return
    counts = {"terms": len(vocabulary), "texts": vocabulary.n_texts, "count": len(features)}
    yield Note(Phrase("text.read_as", least=MIN_TEXTS, features=features[:2], **counts))
    keywords = Keywords(vocabulary)
    effects = keywords.effects(learned.weights)
    if learned.scored:
        yield from _score_blocks(learned, keywords, effects, target)
    effects, features = effects[:, len(learned.scored) :], features[1 + len(learned.scored) :]
    ends = [[_listed(keywords.leading(sign * own, _WORDS_PER_LIST)) for own in effects.T] for sign in (1, -1)]
    columns = [named("text.feature", features), named("text.high_with", ends[0]), named("text.low_with", ends[1])]
    blocks: list[Block] = [
        Note(Phrase("text.components_mean")),
        Grid("text_components", Phrase("text.components"), columns),
    ]
    yield from [Section(Phrase("text.components_title"), blocks, folded=True)] if learned.scored else blocks


def _score_blocks(learned: TextFeatures, keywords: Keywords, effects: Floats, target: Target | None) -> Iterator[Block]:
    labels = [level_text(label) for label in target.labels] if target else []
    sides: list[tuple[Text, list[Keyword]]]
    if labels:
        labels.sort(key=lambda label: label != _positive_label(target))
        count = min(_WORDS_PER_SIDE, max(_MIN_WORDS_PER_CLASS, 2 * _WORDS_PER_SIDE // len(labels)))
        outputs = {label: _output_for(learned, label) for label in labels}
        sides = [(label, keywords.leading(sign * effects[:, at], count)) for label, (at, sign) in outputs.items()]
    else:
        signs = {Phrase("text.higher"): 1, Phrase("text.lower"): -1}
        sides = [(side, keywords.leading(sign * effects[:, 0], _WORDS_PER_SIDE)) for side, sign in signs.items()]
    rows = [(side, word) for side, words in sides for word in words]
    largest = max((word.effect for _, word in rows), default=1.0)
    columns: list[GridColumn] = [
        named("text.towards", [side for side, _ in rows]),
        named("text.word", [word.text for _, word in rows]),
        named("text.strength", [round(100 * word.effect / largest) for _, word in rows], "bar"),
        named("text.texts", [word.n_texts for _, word in rows]),
    ]
    yield Grid("words", Phrase("text.words"), columns, _SHOWN_ROWS)
    yield Note(Phrase("text.scores_mean"))


def _output_for(learned: TextFeatures, label: str) -> tuple[int, int]:
    """The score that speaks for a class, and its sign. Two classes share one, and a rare class of many has none."""
    if label in learned.scored:
        return learned.scored.index(label), 1
    return 0, -(len(learned.scored) == 1)


def _positive_label(target: Target | None) -> str | None:
    is_binary = target is not None and len(target.labels) == 2
    return level_text(target.labels[target.class_to_explain(1)]) if target and is_binary else None


def _subject(label: str) -> Phrase:
    return Phrase("text.score_of", label=label) if label else Phrase("text.score")


def _listed(words: list[Keyword]) -> str:
    return ", ".join(word.text for word in words)
