"""Number slots in repeated text: the pattern of cells such as `3室2厅` or `180/90`, and matching cells to it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from operator import gt
from os.path import commonprefix
from statistics import median
from typing import NamedTuple, TypeAlias

from haogua.tables.bands import are_disjoint_bands
from haogua.tables.reading.shaping.record import Text

MAX_NUMBERS = 8
_MAX_LENGTH, _MAX_TEXT_LENGTH = 100, 16
_MIN_DISTINCT, _MAX_WORDS, _MAX_WORD_SLOTS = 5, 12, 2
_NEARLY_ALL, _RARE = 0.9, 0.02
_MULTIPLIERS = {"千": "e3", "万": "e4", "亿": "e8"}
_NUMBER = re.compile(
    r"((?:(?<![^(\[,;:/=])-|−)?(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?(?:[万亿]|千(?![克米瓦卡]))?)"
)
_MINUS_IN_RANGE = re.compile(r"([~〜至到]|to|^-[0-9.]+-)-(?=[0-9])")
_DIGITS_WITH_MARKS = re.compile(r"[0-9]+(?:[.,][0-9]+|[ \u00a0\u202f][0-9]{3}(?![0-9]))+")
_WITH_POINT = re.compile(r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?")
_WITH_COMMA = re.compile(r"(?:[1-9][0-9]{0,2}(?:[.\s][0-9]{3})+|[0-9]+)(?:,[0-9]+)?")
_SPACES = re.compile(r"(?<![A-Za-z])\s(?![-0-9])|\s(?![-A-Za-z0-9])|(?<![0-9])\s(?=[-0-9])|\s(?=-\s)")
_DASH = re.compile(r"[~–—〜]|(?<=[0-9Kk千万])(?:至|到|to)(?=[$¥€£−]?[0-9])")
_TIMES = re.compile(r"(?<=[0-9])[×*X](?=[0-9])")
_UNIT_SAID_TWICE = re.compile(r"(?<=[0-9])([^\W\d]{1,2}|%)-(?=[0-9.]+\1)")
_PLURAL = re.compile(r"(?<=[a-z]{2})s\b")
_LETTERS = re.compile(r"[^\W\d_]+")
_HAN = re.compile(r"[\u4e00-\u9fff]")
_RANGE = re.compile(r"-[$¥€£]?")
# After these a number names a place, a class or a day, and measures nothing.
_LABEL = re.compile(
    r"^(?:[号號栋幢座弄巷班期届组日点时]|单元|年级|(?:st|nd|rd|th|am|pm)\b)|(?:第|#|\bno\.?)$|://|@\w+\."
)
_CODE_PREFIX = re.compile(r"[A-Za-z]{1,4}[-_.]?")
_MONTH = re.compile(r"(?i)\W*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*")
_DATE = re.compile(r"#年#月#?|#月#")
# Units that add up to one quantity, so that one left out is 0: 4h is 4h 0m.
_ADDING_UP = (
    re.compile(r"y|yr|year|mo|month|w|wk|week|d|day|h|hr|hour|m|min|minute|s|sec|second|[年岁周天秒]|个?月|小时|分钟?"),
    re.compile(r"['\"]|ft|feet|foot|in|inche?"),
    re.compile(r"lb|oz|[斤两]"),
)

Value: TypeAlias = float | str | None


class _Cell(NamedTuple):
    texts: list[str]
    numbers: list[str]
    rows: int


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks under which all the cells' numbers are well formed: both for 1.200, and the comma for 1,2."""
    numbers = {number for cell in cells for number in _DIGITS_WITH_MARKS.findall(cell)}
    return {mark for mark, form in ((".", _WITH_POINT), (",", _WITH_COMMA)) if all(map(form.fullmatch, numbers))}


def with_points(text: str, decimal: str) -> str:
    """Respell the numbers that are written with a decimal comma, as the other functions expect."""

    def respelled(number: re.Match[str]) -> str:
        return re.sub(r"[.\s]", "", number[0]).replace(",", ".") if _WITH_COMMA.fullmatch(number[0]) else number[0]

    return text if decimal == "." else _DIGITS_WITH_MARKS.sub(respelled, text)


def stock_answers(counts: Mapping[str, int]) -> tuple[str, ...]:
    """The cells without a number that aren't rare."""
    least = max(2, _RARE * sum(counts.values()))
    return tuple(sorted(text for text, rows in counts.items() if rows >= least and not _cell(text, rows).numbers))


def is_chinese(pattern: Sequence[Text], name: str) -> bool:
    return bool(_HAN.search(name + "".join(text.start + (text.end or "") for text in pattern)))


def find_pattern(counts: Mapping[str, int]) -> tuple[Text, ...] | None:
    """The texts around the numbers, if nearly all rows fit them and the numbers are quantities."""
    cells = [_cell(text, rows) for text, rows in counts.items()]
    total = sum(counts.values())
    # A stock answer such as "negotiable" says that there are no numbers, and doesn't count against the pattern.
    stock = [cell.rows for cell in cells if not cell.numbers]
    if len(stock) <= 2 and sum(stock) < total / 3:
        total -= sum(stock)
    rows_by_size = Counter[int]()
    for cell in cells:
        rows_by_size[len(cell.numbers)] += cell.rows
    for size in sorted(rows_by_size, reverse=True):
        if not 1 <= size <= MAX_NUMBERS or rows_by_size[size] < max(2, _RARE * total):
            continue
        whole = [cell for cell in cells if len(cell.numbers) == size]
        texts = [_shared_text(whole, position) for position in range(size + 1)]
        pattern = tuple(text for text in texts if text)
        if len(pattern) <= size:
            continue
        fitting = [cell for cell in cells if _match(pattern, cell)]
        if len(fitting) >= _MIN_DISTINCT and sum(cell.rows for cell in fitting) >= _NEARLY_ALL * total:
            whole = [cell for cell in fitting if len(cell.numbers) == size]
            holds_quantities = bool(whole) and _holds_quantities(pattern, whole)
            return pattern if holds_quantities and not are_disjoint_bands(list(counts)) else None
    return None


def match(pattern: Sequence[Text], text: str) -> list[Value] | None:
    """The words that vary and the numbers, in the order in which they are written; None if the text doesn't fit."""
    return _match(pattern, _cell(text, 1))


def are_words(pattern: Sequence[Text]) -> list[bool]:
    """For each part, whether it is a word and not a number."""
    return [is_word for text in pattern for is_word in ((False,) if text.end is None else (True, False))][:-1]


def part_labels(pattern: Sequence[Text], name: str) -> list[str]:
    """What to call each part: by its unit or label, as an end of a range, or failing those by its position."""
    kind, low, high, plus = (
        ("类别", "下限", "上限", "加") if is_chinese(pattern, name) else ("kind", "low", "high", "plus")
    )
    before = [text.start if text.end is None else text.end for text in pattern[:-1]]
    after = [text.start for text in pattern[1:]]
    # In 长30cm宽20cm each number follows its label.
    labels_lead = bool(_LETTERS.search(before[0])) and all(text.startswith(after[-1]) for text in after)
    labels = []
    for position, (left, right) in enumerate(zip(before, after, strict=True)):
        lead = "".join(_LETTERS.findall(left.removeprefix(after[-1]) if position else left)[-1:])
        unit = found[0] if (found := _LETTERS.match(right)) and right != "x" else ""
        if _RANGE.fullmatch(right) or (position and _RANGE.fullmatch(left)):
            labels.append(low if _RANGE.fullmatch(right) else high)
        elif labels_lead and lead:
            labels.append(f"{lead}几{unit}" if len(after) == 1 and _HAN.match(unit) else lead)
        else:
            labels.append(unit or (plus if left.endswith("+") else ""))
    if "x" in after:
        labels = [""] * len(labels)  # the unit at the end belongs to every side
    numbers = (own if own and labels.count(own) == 1 else str(at + 1) for at, own in enumerate(labels))
    return [kind if is_word else next(numbers) for is_word in are_words(pattern)]


def _cell(text: str, rows: int) -> _Cell:
    if len(text) > _MAX_LENGTH:
        return _Cell([text], [], rows)
    text = _SPACES.sub("", " ".join(unicodedata.normalize("NFKC", text).split()))
    text = _MINUS_IN_RANGE.sub(r"\1−", text)
    pieces = _NUMBER.split(_UNIT_SAID_TWICE.sub("-", _TIMES.sub("x", _DASH.sub("-", text))))
    return _Cell([own.strip() or own for own in pieces[::2]], [own.replace("−", "-") for own in pieces[1::2]], rows)


def _folded(text: str) -> str:
    return _PLURAL.sub("", text.lower())


def _shared_text(cells: list[_Cell], position: int) -> Text | None:
    rows, spelled = Counter[str](), {}
    for cell in cells:
        rows[key := _folded(cell.texts[position])] += cell.rows
        spelled[key] = cell.texts[position].lower()
    usual = [key for key, count in rows.most_common() if count >= _RARE * rows.total()]
    if not usual or len(rows) > _MAX_WORDS or max(map(len, usual)) > _MAX_TEXT_LENGTH:
        return None
    if len(usual) == 1:
        return Text(max(spelled[usual[0]], usual[0], key=len))
    texts = [spelled[key] for key in usual]
    start, end = commonprefix(texts), commonprefix([text[::-1] for text in texts])[::-1]  # noqa: RUF071
    # A word runs to the punctuation beside it, though 高楼层 and 低楼层 end alike.
    start = re.sub(r"\w+$" if re.search(r"\W", start) else "[a-z]+$", "", start)
    end = re.sub(r"^\w+" if re.search(r"\W", end) else "^[a-z]+", "", end)
    words = [text[len(start) : len(text) - len(end)] for text in texts]
    return Text(start, end) if sum(not _LETTERS.search(word) for word in words) <= words.count("") <= 1 else None


def _match(pattern: Sequence[Text], cell: _Cell) -> list[Value] | None:
    if not (places := _places(pattern, cell)):
        return None
    numbers: list[Value] = [0.0 if text.start.endswith("+") else None for text in pattern[:-1]]  # 11w is 11w+0
    if len(places) < len(numbers) and _add_up(pattern):
        numbers = [0.0] * len(numbers)
    for at, place in enumerate(places):
        numbers[place] = _value(cell, at)
    is_whole = len(places) == len(numbers)
    values: list[Value] = []
    for position, text in enumerate(pattern):
        is_there = position <= len(places) and (is_whole or position < len(places) or text.end is not None)
        if text.end is not None:
            own = cell.texts[position] if is_there else ""
            if is_there and not (own.lower().startswith(text.start) and own.lower().endswith(text.end)):
                return None
            values.append(own[len(text.start) : len(own) - len(text.end)].strip() or None)
        values += numbers[position : position + 1]
    return values


def _add_up(pattern: Sequence[Text]) -> bool:
    units = [_folded(text.start).strip(",; ") for text in pattern[1:]]
    return any(all(map(measure.fullmatch, units)) for measure in _ADDING_UP)


def _places(pattern: Sequence[Text], cell: _Cell) -> list[int] | None:
    """The slot of each of the cell's numbers, if its texts are the pattern's. It may leave some slots out."""
    size = len(cell.numbers)
    if not 0 < size < len(pattern):
        return None
    own, wanted = list(map(_folded, cell.texts)), [_folded(text.start) for text in pattern]
    fits = [text.end is not None or own[at] == wanted[at] for at, text in enumerate(pattern[: size + 1])]
    rest = wanted[size].removeprefix(own[-1])
    ends_early = size < len(pattern) - 1 and (rest == "+" or (rest != wanted[size] and not _LETTERS.search(rest)))
    if all(fits[:-1]) and (fits[-1] or ends_early):
        return list(range(size))
    # 3室1卫 beside 3室2厅1卫: each unit says which slot it closes.
    units = [text.strip(",;/| ") for text in wanted[1:]]
    if fits[0] and not any(are_words(pattern)) and len(set(units)) == len(units):
        places = [units.index(unit) for text in own[1:] if (unit := text.strip(",;/| ")) and unit in units]
        return places if len(places) == size and places == sorted(set(places)) else None
    return None


def _value(cell: _Cell, at: int) -> float:
    digits = cell.numbers[at].replace(",", "")
    if digits[-1] in _MULTIPLIERS:
        return float(digits[:-1] + _MULTIPLIERS[digits[-1]])
    if at + 1 < len(cell.numbers) and cell.texts[at + 1] == "-":
        if _folded(cell.texts[at + 2])[:1] == "k" and not cell.texts[at + 2][1:2].isalpha():
            # K stays the unit, so the 400 of 400-4K is 0.4.
            return float(digits + "e-3" * (float(digits) >= max(100, 2 * _value(cell, at + 1))))
        # The 1 of 1-2万 has the multiplier too, and the 5000 of 5000-1万 doesn't.
        scaled = float(digits + _MULTIPLIERS.get(cell.numbers[at + 1][-1], ""))
        return scaled if scaled <= _value(cell, at + 1) else float(digits)
    return float(digits)


def _holds_quantities(pattern: tuple[Text, ...], cells: list[_Cell]) -> bool:
    """Whether the numbers measure something, unlike those of codes, phone numbers, dates and addresses."""
    written = [text for cell in cells for text in cell.texts]
    slots = [[_value(cell, at) for cell in cells] for at in range(len(pattern) - 1)]
    digits = [number.lstrip("-") for cell in cells for number in cell.numbers]
    fixed = [text.start + (text.end or "") for text in pattern]
    n_words = sum(are_words(pattern))
    if (
        sum(bool(re.match(r"0[0-9]|[0-9]{8}", number)) for number in digits) > _RARE * len(cells)
        or any(all(1800 <= value <= 2100 and value.is_integer() for value in slot) for slot in slots)
        or sum(bool(_LABEL.search(text.lower()) or _MONTH.fullmatch(text)) for text in written) > len(cells) / 2
        or sum(bool(_CODE_PREFIX.fullmatch(cell.texts[0])) for cell in cells) > len(cells) / 2
        or any(text in (".", ":", "_") for text in fixed[1:-1])
        or n_words > _MAX_WORD_SLOTS
        or (_DATE.fullmatch("#".join(fixed)) and all(1 <= month <= 12 for month in slots[fixed.index("月") - 1]))
    ):
        return False
    has_unit = any(_LETTERS.match(text.start) or text.start[:1] in ("%", "'", "°") for text in pattern[1:])
    has_unit |= any(number[-1] in _MULTIPLIERS for number in digits) or bool(re.search("[$¥€£]", fixed[0] + fixed[-1]))
    if len(slots) == 1:
        # With no unit it is a name, as in "Block 7". One that varies is no category: 5 kg is more than 500 g.
        n_values = len(set(slots[0]))
        return bool(n_words) and has_unit and _MIN_DISTINCT <= n_values < len(cells)
    if has_unit or (all(_LETTERS.search(text) for text in fixed[:-1] if text != "x") and "x" not in fixed):
        return not _is_key(slots, cells)
    return not n_words and _are_bare_quantities(fixed[1:-1], slots, cells)


def _are_bare_quantities(marks: list[str], slots: list[list[float]], cells: list[_Cell]) -> bool:
    """For numbers with only punctuation between them."""
    if any(not value.is_integer() for slot in slots for value in slot):
        return True
    widths = [{len(cell.numbers[at]) for cell in cells} for at in range(len(slots))]
    is_serial = len(cells) >= 30 and any(len(set(slot)) >= 0.95 * sum(cell.rows for cell in cells) for slot in slots)
    if is_serial or _is_key(slots, cells) or (all(len(own) == 1 for own in widths) and max(map(max, widths)) > 3):
        return False
    if "-" in marks:
        ratios = [high / max(low, 1) for low, high in zip(slots[0], slots[1], strict=True)]
        return marks == ["-"] and sum(ratio >= 1 for ratio in ratios) >= 0.98 * len(ratios) and median(ratios) <= 5
    tops = sorted(max(slot) for slot in slots)
    is_date = set(marks) == {"/"} and tops[0] <= 12 and 12 <= tops[1] <= 31 and min(map(min, slots[:2])) >= 1
    # Among many dates some would have the day below the month, as no floor is above its building's top.
    is_date &= len(cells) < 30 or len(set(slots[0])) < _MIN_DISTINCT or any(map(gt, *slots[:2]))
    return not is_date and set(marks) <= {"/", "x", "+", "±", "|", "(", ",", ";"}


def _is_key(slots: list[list[float]], cells: list[_Cell]) -> bool:
    """Whether no cell repeats, though several would by chance if the numbers were measured."""
    if any(cell.rows > 1 for cell in cells) or len(cells) < 2:
        return False
    pairs = len(cells) * (len(cells) - 1) / 2
    return pairs * prod(sum(n * (n - 1) / 2 for n in Counter(slot).values()) / pairs for slot in slots) > 10
