from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from cases.remarks import remarks
from haogua.tables.free_text import vocabulary as module
from haogua.tables.free_text.keywords import Keywords
from haogua.tables.free_text.tokens import MAX_CHARACTERS, tokenize, tokens_of, written
from haogua.tables.free_text.vocabulary import MIN_TEXTS


def learn_vocabulary(tokens):
    return module.learn_vocabulary(tokens, np.ones(tokens.n_texts, int))


def texts_and_tokens(lang, seed=0):
    texts = remarks(200, lang, seed)[0]["remark"].to_list()
    return texts, tokenize(map(tokens_of, texts))


def test_tokens_are_words_marks_and_chinese_characters():
    assert tokens_of("Don’t ＢＵＹ!很差ok\x1b 3kg😡") == ["don't", "buy", "!", "很", "差", "ok", "3kg", "😡"]
    assert tokens_of("बहुत अच्छा") == ["बहुत", "अच्छा"]
    assert len(tokens_of("好" * (2 * MAX_CHARACTERS))) == MAX_CHARACTERS
    assert written(["very", "good", "很", "好"]) == "very good很好"


@pytest.mark.parametrize(("lang", "longest"), [("en", 2), ("zh", 4)])
def test_phrases_and_their_counts_are_scikit_learns(lang, longest):
    texts, tokens = texts_and_tokens(lang)
    vocabulary = learn_vocabulary(tokens)
    pattern = r"\w+" if lang == "en" else r"\w"
    peer = CountVectorizer(token_pattern=pattern, ngram_range=(1, longest), min_df=MIN_TEXTS)
    counts = peer.fit_transform(texts)
    assert vocabulary.phrases == tuple(peer.get_feature_names_out())
    own = vocabulary.tf_idf(tokens).counts[:, : len(vocabulary.phrases)].toarray()
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    np.testing.assert_allclose(own / np.linalg.norm(own, axis=1, keepdims=True), expected)


def test_character_ngrams_are_counted_once_for_each_text():
    texts, tokens = texts_and_tokens("en")
    vocabulary, analyse = learn_vocabulary(tokens), CountVectorizer(analyzer="char_wb", ngram_range=(3, 5))
    expected = Counter(ngram for text in texts for ngram in set(analyse.build_analyzer()(text)))
    own = dict(zip(vocabulary.ngrams, vocabulary.frequencies[len(vocabulary.phrases) :], strict=True))
    assert len(own) > 20 and min(own.values()) >= MIN_TEXTS
    assert all(own[ngram] == expected[ngram] for ngram in own if len(ngram.strip()) > 2)


def test_a_full_vocabulary_keeps_the_parts_of_its_phrases(monkeypatch):
    monkeypatch.setattr(module, "MAX_PHRASES", 70)
    vocabulary = learn_vocabulary(texts_and_tokens("zh")[1])
    assert len(vocabulary.phrases) == 70
    vocabulary.check()


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_words_of_a_text_add_up_to_its_score(lang):
    vocabulary, (texts, _) = learn_vocabulary(texts_and_tokens(lang)[1]), texts_and_tokens(lang, seed=1)
    texts, weights = ["", *texts[:20], "!", ""], np.random.default_rng(0).normal(size=(len(vocabulary), 2))
    counts, spelling = vocabulary.tf_idf(tokenize(map(tokens_of, texts)))
    by_text = Keywords(vocabulary).within(texts, weights, [1] * len(texts))
    totals = [sum(word.effect for word in words) for words in by_text]
    np.testing.assert_allclose(totals, counts.toarray() @ spelling.toarray() @ weights[:, 1], atol=1e-9)
    assert all(word.text in text for text, words in zip(texts, by_text, strict=True) for word in words)
