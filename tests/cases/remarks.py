"""Tables with a column of made-up remarks, in which a few known words decide the target."""

import numpy as np
import polars as pl

_ENGLISH = """the order came on monday with rice and soup from a shop near our office after lunch today driver called
twice box was paper we paid by card then went home"""
_CHINESE = """今天 中午 订单 米饭 面条 司机 电话 办公室 附近 包装 纸盒
刷卡 回家 朋友 周末 晚上 下雨 楼梯 门口 筷子 发票 饮料"""
WORDS = {
    "en": (["excellent", "friendly", "delicious"], ["terrible", "rude", "stale"], _ENGLISH.split()),
    "zh": (["美味", "热情", "新鲜"], ["难吃", "冷淡", "变质"], _CHINESE.split()),
}
"""The good words, the bad ones and the rest."""


def remarks(n_rows, lang="en", seed=0):
    """The table, and a score that follows the good and bad words and the amount. Each remark has a word of its own."""
    random, (good, bad, neutral) = np.random.default_rng(seed), WORDS[lang]
    moods, amounts, texts = random.choice([-1, 1], n_rows), random.normal(size=n_rows), []
    for row, mood in enumerate(moods):
        words = [*random.choice(neutral, 7), random.choice(good if mood > 0 else bad), rare_word(row, lang, seed)]
        texts.append((" " if lang == "en" else "").join(random.permutation(words)))
    return pl.DataFrame({"remark": texts, "amount": amounts}), moods + 0.3 * amounts + random.normal(0, 0.3, n_rows)


def rare_word(row, lang="en", seed=0):
    random = np.random.default_rng([row, seed])
    first, count, length = (ord("a"), 26, 9) if lang == "en" else (0x3400, 6000, 3)
    return "".join(map(chr, first + random.integers(count, size=length)))
