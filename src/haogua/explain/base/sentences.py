"""Several phrases as one paragraph."""

from haogua.phrases import Phrase


def sentences(first: Phrase, *others: Phrase | None) -> Phrase:
    for second in filter(None, others):
        first = Phrase("evaluation.sentences", first=first, second=second)
    return first
