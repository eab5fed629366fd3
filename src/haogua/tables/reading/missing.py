"""Missing values: NA markers, the user's own codes, and sentinels such as -200 or 9999."""

from collections.abc import Collection, Sequence

import polars as pl

from haogua.tables.reading.notes import Notes

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula whose value the workbook lacks."""

ALWAYS_NA = (
    *("?", "？", "\\N", "<NA>", UNCALCULATED),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!", "#ERROR!"),
    *("#BLOCKED!", "#BUSY!", "#CONNECT!", "#UNKNOWN!", "#GETTING_DATA", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!"),
)
"""Missing in any column."""

NA_VALUES = (
    *ALWAYS_NA,
    *("NA", "na", "Na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT"),
    *("null", "NULL", "Null", "(null)", "None", "none", "NONE", "nil", "missing", "Missing", "MISSING"),
    *("-", "--", "---", "–", "—", "——", "－", ".", "..", "...", "…", "/", "\\"),
    *("无", "無", "暂无", "缺失", "空", "空值", "(空)", "暂无数据", "暂无信息", "无数据", "暂缺", "未填写"),
    *("no data", "No data"),
    *("0000-00-00", "0000-00-00 00:00:00"),
)
"""Missing among numbers, dates and codes. In a text column most stay levels: NA may be Namibia, and 无 a symptom."""

_MIN_OTHER_VALUES = 5


def codes_by_column(missing: Sequence[str], names: Collection[str]) -> dict[str, list[str]]:
    """Sort `VALUE` and `COLUMN=VALUE` entries into the values that are missing in each column."""
    codes: dict[str, list[str]] = {name: [] for name in names}
    for entry in missing:
        name, equals, value = entry.rpartition("=")
        if equals and name.strip() in codes:
            codes[name.strip()].append(value.strip())
        else:
            for values in codes.values():
                values.append(entry.strip())
    return codes


def blank_numeric_codes(column: pl.Series, codes: Sequence[str]) -> pl.Series:
    """Set the codes to null, comparing by value, so that -200 also covers -200.0 and -200,0."""
    if not codes or not column.dtype.is_numeric():
        return column
    numbers = pl.Series(codes).cast(pl.Float32 if column.dtype == pl.Float32 else pl.Float64, strict=False).drop_nulls()
    return blank_where(column, column.alias("value").cast(numbers.dtype).is_in(numbers.implode()))


def blank_where(column: pl.Series, mask: pl.Series) -> pl.Series:
    return pl.select(pl.when(~mask).then(column.alias("value"))).to_series().alias(column.name)


def warn_of_sentinels(frame: pl.DataFrame, notes: Notes) -> None:
    """Warn of each likely sentinel: an extreme such as -200 or 9999 that lies far from the rest of its column."""
    found: dict[str, list[str]] = {}
    for column in frame:
        if column.dtype.is_integer() or column.dtype.is_float():
            cells = column.alias("value")  # polars would take a name such as "^a.*$" for a pattern
            for extreme in (cells.min(), cells.max()):
                code = format(extreme or 0, ".12g")
                if _is_common_sentinel(code) and _is_far_out(cells.cast(pl.Float64), float(code)):
                    found.setdefault(code, []).append(column.name)
    for code, names in found.items():
        for name in names:
            notes.add_for(name, "reading.doubt_missing_code", code=code, example=f"{names[0]}={code}")


def _is_common_sentinel(code: str) -> bool:
    digits = code.lstrip("-").replace(".", "")
    if code.startswith("-"):
        return code in ("-1", "-100", "-200", "-1000", "-32768") or set(digits) == {"9"}
    return code.startswith("99") and set(digits) == {"9"}


def _is_far_out(column: pl.Series, code: float) -> bool:
    others = column.filter(column != code)
    if others.head(10_000).n_unique() < _MIN_OTHER_VALUES or (abs(code) < 999 and (column == code).sum() < 2):
        return False
    low, high = others.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    if code < 0 <= low:
        return True
    return bool(max(low - code, code - high) > (high - low) / 2) and abs(code) > 2 * min(abs(low), abs(high)) + 1
