"""Parsing formatted numbers (thousands separators, currencies, units, percentages, 万) under each decimal mark."""

import re
from typing import NamedTuple

import polars as pl

CODE = r"^(?:0[0-9]+|-?[0-9]{16,}[Xx]?|\+[0-9]{10,})$"
"""Digits that a number would not keep: a leading zero, more than a float holds, or a telephone's plus."""

_TO_HALF_WIDTH = dict(
    zip("０１２３４５６７８９．，％＋－（）￥＄−–’\u00a0\u2009\u202f\u3000", "0123456789.,%+-()¥$--'    ", strict=True)
)
POWERS = {"%": -2, "‰": -3, "千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
_CURRENCY = r"(?:US|HK|NT|[ACR])?\p{Sc}|RMB|CNY|USD|EUR|GBP"
_MEASURES = (
    "mg g kg lb lbs oz mm cm m km ft ml mL L m² m2 ㎡ ms min h kW kWh km/h mph ° °C °F ℃ "
    "元 美元 岁 克 斤 公斤 千克 吨 毫米 厘米 米 公里 千米 平米 平方米 毫升 升 秒 分钟 小时 天 人 次 件 个 "
    "年 个月 周 周岁 分 平 亩 台 笔 单 户 家 张 辆 箱 Kg KG"
)
_SAME_UNIT = {"元": "¥", "RMB": "¥", "CNY": "¥", "USD": "$", "US$": "$", "美元": "$", "EUR": "€", "GBP": "£", "‰": "%"}
_SAME_UNIT |= {"Kg": "kg", "KG": "kg", "公斤": "kg", "千克": "kg", "周岁": "岁", "平": "平方米", "平米": "平方米"}
_UNIT = f"{_CURRENCY}|{'|'.join(_MEASURES.split())}"
_NUMBER = (
    rf"^(?P<lead>[(+-]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner>[(+-]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)"
    rf"(?:[eE](?P<exponent>[+-]?[0-9]{{1,3}})| ?(?P<scale>{'|'.join(POWERS)}))??"
    rf" ?(?P<unit>(?:{_UNIT})(?:/(?:{_UNIT}|平|月|年|晚))?)?(?P<trail>[)-]?)$"
)
# A spreadsheet's accounting format shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = rf"^(?:({_CURRENCY}) *-|- *({_CURRENCY}))$"
_AFTER = r"\p{Han}[\p{Han}/]*| ?[a-z][a-z /²]*| \pL+"
_WORDED = rf"^(\p{{Han}}{{0,6}}[:：]?)-?[0-9][0-9.,]*({'|'.join(POWERS)})?({_AFTER})?$"
_NOT_A_QUANTITY = re.compile(r"^第|[号號班组室路级区期栋楼月日]$|…(?:st|nd|rd|th)?$")
_MIN_WORDED = 10
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


class Numbers(NamedTuple):
    by_mark: dict[str, pl.Series]
    """The values under each decimal mark; null where a cell is not a number under it."""
    units: pl.Series
    """The currency, measure or percent sign beside each value."""
    plain: bool
    """No cell needed more than its digits, a sign and a decimal point."""
    multipliers: pl.Series
    """The word such as 万 after each value."""


def usual_wording(values: pl.Series) -> str | None:
    """The prefix and suffix around most distinct numbers, as `共…次带看`, if they mark quantities, not labels."""
    before, scale, after = values.head(1000).str.extract_groups(_WORDED).struct.unnest()
    wordings = before + "…" + after.fill_null("")
    wording: str = min(wordings.drop_nulls().mode(), default="")
    if (wordings == wording).sum() <= len(wordings) / 2:
        return None
    is_measure = any(f"…{unit}" in wording for unit in _MEASURES.split() if not unit.isascii())
    is_quantity = len(values) > (2 if is_measure else _MIN_WORDED) or values.str.contains(r"\d\.\d").any()
    return wording if scale.count() > len(scale) / 2 or (is_quantity and not _NOT_A_QUANTITY.search(wording)) else None


def parse_numbers(values: pl.Series, wording: str | None = None) -> Numbers:
    bare = values
    if wording and "…" in wording:
        before, after = map(pl.escape_regex, wording.split("…", 1))
        bare = values.str.replace(f"^{before}(.+){after}$", "${1}")
    narrow = bare.str.replace_many(_TO_HALF_WIDTH).str.replace(_ACCOUNTING_ZERO, "${1}0${2}")
    parts = narrow.str.extract_groups(_NUMBER).struct.unnest()
    scale = pl.col("scale")
    parts = parts.with_columns(
        sign=pl.concat_str("lead", "inner", "trail").replace_strict(_SIGNS, default=None, return_dtype=pl.String),
        # Scaling in the text makes 1.1万 exactly 11000, which 1.1 * 10000 is not.
        exponent=pl.coalesce("exponent", scale.replace_strict(POWERS, default=None).cast(pl.String)),
        unit=pl.coalesce(pl.when(scale.is_in(["%", "‰"])).then(scale), "currency", "unit").replace(_SAME_UNIT),
        infinity=pl.when(narrow.str.contains(r"(?i)^[+-]?inf(?:inity)?$")).then(narrow),
    )
    by_mark = {".": _under_mark(parts, ".", ","), ",": _under_mark(parts, ",", ".")}
    plain = values.cast(pl.Float64, strict=False).null_count() == 0
    units = parts["unit"].scatter((bare != values).arg_true(), wording)
    return Numbers(by_mark, units, plain, parts["scale"].replace({"%": None, "‰": None, "萬": "万", "億": "亿"}))


def _under_mark(parts: pl.DataFrame, mark: str, grouping: str) -> pl.Series:
    digits, point, group = pl.col("digits"), re.escape(mark), f"[{grouping}' ]"
    # Plain digits, groups of three, or India's groups of two.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    fits = digits.str.contains(rf"^(?:{whole})(?:{point}[0-9]*)?$")
    bare = digits.str.replace_all(group, "").str.replace(mark, ".", literal=True)
    text = pl.when(fits).then(pl.concat_str("sign", bare, ("e" + pl.col("exponent")).fill_null("")))
    spelled = parts.select(pl.coalesce(text, "infinity")).to_series()
    integers = spelled.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == spelled.null_count() else spelled.cast(pl.Float64, strict=False)
