"""The order of levels that have one: numbers, bands such as `18–25`, and the usual scales of a questionnaire."""

import re
from collections.abc import Sequence

from haogua.tables.bands import are_one_scale
from haogua.tables.levels import in_natural_order, normalise_text, spells_number

# Each step lists its spellings.
_SCALES = [
    "very low|low|medium,moderate,middle,mid,med|high|very high",
    "very poor,very bad|poor,bad|fair,average|good|very good|excellent",
    "never|rarely,seldom|sometimes,occasionally|often,frequently|usually,very often|always",
    "none|mild|moderate|severe|very severe,critical",
    "small|medium|large",
    "0|i|ii|iii|iv|v|vi",
    "很低,极低|低|较低|中,中等,一般|较高|高|很高,极高",
    "很差,非常差|差,不好|较差|中,一般|较好|良,良好,好|很好|优,优秀,非常好",
    "从不,从来不|几乎不,很少|偶尔|有时|经常|总是",
    "无|轻,轻度|中,中度|重,重度",
    "文盲|小学,小学及以下|初中,初中及以下|高中,中专,高中及以下,高中/中专|大专,专科,大专及以下|本科,大学,本科及以上"
    "|硕士,研究生,硕士及以上,研究生及以上|博士,博士及以上",
]
# A scale of agreement is one word, such as 满意 or "likely", with a degree and perhaps a negation.
_DEGREES = {
    **dict.fromkeys(["完全", "极其", "extremely ", "completely "], 5),
    **dict.fromkeys(["非常", "十分", "strongly ", "very "], 4),
    "很": 3,
    **dict.fromkeys(["比较", "较", "基本", "有点", "somewhat ", "slightly "], 1),
}
_NEGATIONS = {"不太": -0.5, "不": -1, "dis": -1, "un": -1, "not ": -1}
_STAGE = re.compile(r"^(?:stage|grade|class) | ?[期级]$")
_NEUTRAL = re.compile(r"一般|中立|不确定|说不清|neutral|undecided|neither .*")


def known_order(levels: Sequence[str]) -> list[str] | None:
    """The levels from lowest to highest, or None if nothing in their text gives an order."""
    if all(map(spells_number, levels)) or are_one_scale(levels):
        return in_natural_order(levels)
    texts = [_STAGE.sub("", normalise_text(level).replace("_", " ")) for level in levels]
    for ranks in (_agreement_ranks(texts), *(_scale_ranks(texts, scale) for scale in _SCALES)):
        if ranks is not None and len(set(ranks)) == len(levels):
            return [level for _, level in sorted(zip(ranks, levels, strict=True))]
    return None


def _scale_ranks(texts: list[str], scale: str) -> list[float] | None:
    ranks = {word: float(rank) for rank, step in enumerate(scale.split("|")) for word in step.split(",")}
    return [ranks[text] for text in texts] if ranks.keys() >= set(texts) else None


def _agreement_ranks(texts: list[str]) -> list[float] | None:
    ranks, words = [], set()
    for text in texts:
        if _NEUTRAL.fullmatch(text):
            ranks.append(0.0)
            continue
        degree = next((word for word in _DEGREES if text.startswith(word)), "")
        negation = next((word for word in _NEGATIONS if text.startswith(word, len(degree))), "")
        words.add(text[len(degree + negation) :])
        ranks.append(_DEGREES.get(degree, 2) * _NEGATIONS.get(negation, 1))
    return ranks if len(words) == 1 else None
