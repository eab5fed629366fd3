"""Detect groups: rows about the same customer, patient or other unit, which are not independent."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.duplicates import (
    Integers,
    Pairs,
    RowSample,
    connected_groups,
    first_equal,
    hash_rows,
    rows_to_sample,
)
from haogua.tables.encoding import Encoded
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.names import is_named_as_identifier, is_named_as_measure, words_of

MANY_LEVELS = 20

_PERSON = (
    "customer|cust|client|user|patient|pat|subject|subj|participant|respondent|member|account|acct|student|pupil"
    "|employee|emp|person|individual|household|family|borrower|applicant|player|driver|child|animal|speaker|donor"
    "|buyer|guest|visitor|subscriber|policyholder|worker|resident|learner"
)
_PERSON_ZH = (
    "客户|客戶|顾客|用户|用戶|会员|會員|患者|病人|受试者|被试|受访者|学生|學生|员工|員工|账户|帐户|借款人|家庭|司机"
    "|买家|学员|考生|职工|农户|住户|儿童|投保人|被保险人|持卡人"
)
_PERSON_ID = re.compile(
    rf"(?:^| )(?:{_PERSON}) ?(?:id|no|nbr|num|number|code|key|ref|name)$|^id (?:{_PERSON})$"
    rf"|(?:^| )(?:{_PERSON}) ?id (?:hash|mask|enc|anon)"
    r"|^(?:(?:[pu]|pt|hh|usubj|open)?id|nr|mrn|msisdn|imei)$|^(?:policy|card) (?:no|number)$"
    rf"|(?:{_PERSON_ZH}) ?(?:id|[编編]?[号號]|[编代]码|名称?|昵称)(?: |$)"
    r"|(?:住院|病[历案例]|门诊|学|工|卡|账|帐|户|保单|证件|身份证|手机)号码?$"
    r"|姓名$|^[编編][号號]$"
)
_PERSON_ALONE = re.compile(rf"^(?:{_PERSON}|{_PERSON_ZH}|e ?mail|phone|手机|电话|邮箱)$")
_PERHAPS_A_COUNT = re.compile(r"num(?:ber)?$")
_KEY = re.compile(r"\b(?:no|nbr|code|key|ref|serial number)$|[号码]$")
# New data is likely to have the same places and products again, so these are features and not groups.
_RECURRING = re.compile(
    r"\b(?:zip|post|postal|zipcode|postcode|city|town|county|state|country|region|district|area|street|location|site"
    r"|neighbou?rhood|station|airport|origin|dest|destination|route|store|shop|branch|dept|department|product|item|sku"
    r"|model|make|brand|manufacturer|category|type|class|channel|supplier|vendor|merchant|school|hospital|occupation|job"
    r"|province|suburb|village|trim|series|variant|airline|carrier|course|species|breed)\b"
    r"|邮编|邮政|城市|省|区|县|镇|街道|商圈|板块|站|店|网点|机构|部门|产品|商品|车型|车系|型号|品牌|类|渠道|供应商|商户|学校|医院|科室|职业|行业"
    r"|楼盘|地段|村|机型|车款|款式|课程|品种"
)
_CODE = re.compile(r"\b(?:id|no|code|zip|zipcode|postcode|sku|store|shop)$|邮编|[号码]$")
_MIN_NAMED_LEVELS, _MIN_PERSONS = 5, 10
_FEW_ROWS_PER_LEVEL, _MAX_ROWS_PER_LEVEL = 10, 200
_MAX_COUNT = 100
_MIN_EXPECTED_MATCHES = 12
_MIN_COPIES, _MIN_CORRELATION_OF_COPIES = 0.1, 0.5
_ALWAYS, _SOME_CORRELATION = 0.95, 0.15


class Columns(NamedTuple):
    """A table as numbers and category codes, a column at a time."""

    names: Sequence[str]
    is_category: Sequence[bool]
    is_date: Sequence[bool]
    is_free_text: Callable[[int], bool]
    """Equal cells of free text may mark duplicates, but name no customer or place."""
    n_rows: int
    cells: Callable[[int], NDArray[Any]]

    @classmethod
    def of_encoded(cls, table: Encoded) -> "Columns":
        schema, firsts = table.schema, table.schema.first_positions
        is_date = [column.kind in ("date", "datetime") for column in schema.columns]
        is_category = [column.kind in ("category", "text") for column in schema.columns]
        is_free_text = schema.text_positions.__contains__

        def cells(position: int) -> NDArray[Any]:
            texts = table.texts.get(schema.names[position])
            return np.where(texts.codes < 0, np.nan, texts.codes) if texts else table.lazy_values[:, firsts[position]]

        return cls(schema.names, is_category, is_date, is_free_text, table.n_rows, cells)

    @classmethod
    def of_frame(cls, frame: pl.DataFrame) -> "Columns":
        columns = frame.get_columns()
        is_category = [not (own.dtype.is_numeric() or own.dtype.is_temporal()) for own in columns]
        is_date = [own.dtype in (pl.Date, pl.Datetime) for own in columns]
        is_free_text = cache(lambda at: holds_free_text(columns[at]))
        return cls(
            frame.columns, is_category, is_date, is_free_text, frame.height, lambda at: numbers_or_codes(columns[at])
        )

    def sample(self, y: NDArray[Any] | None, has_classes: bool) -> RowSample:
        rows = rows_to_sample(self.n_rows)
        columns = [self.cells(position)[rows] for position in range(len(self.names))]
        return RowSample(columns, self.is_category, None if y is None else y[rows], has_classes, self.n_rows)


@dataclass(frozen=True)
class Grouping:
    """Rows are in one group if they agree in all of the columns `key` or, without a key, have one value of `groups`."""

    key: Sequence[int] = ()
    groups: Integers | None = None
    is_near: bool = False
    """Whether the rows of a group are near-duplicates."""

    def of_rows(self, table: Columns) -> Integers | None:
        """For each row, the first of its group; None if all are independent."""
        if len(self.key) == 1 < len(table.names):
            return groups_of(table.cells(self.key[0]))
        return first_equal(hash_rows(map(table.cells, self.key))) if self.key else self.groups


def numbers_or_codes(column: pl.Series) -> NDArray[np.float64]:
    """A column as floats, with NaN for a missing cell. Two cells get the same number only if they are equal."""
    cells = column.rename("")  # many methods of polars take a name such as "^a.*$" for a pattern
    if cells.dtype.is_float():
        return cells.cast(pl.Float64).to_numpy()
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Null):
        return np.zeros(len(cells))
    if cells.dtype.is_integer() and not (cells.cast(pl.Float64).abs() > 2**53).any():
        return cells.cast(pl.Float64).to_numpy()
    return cells.rank("dense").cast(pl.Float64).to_numpy()


def groups_of(cells: NDArray[Any]) -> Integers:
    """Label each row by the first row that has its value. Each missing value is a group of its own."""
    return np.where(np.isnan(cells), np.arange(len(cells)), first_equal(cells))


def find_groups(table: Columns, sample: RowSample) -> Grouping:
    """Group the rows by an identifier column, or else by near-duplicates, or else by duplicates."""
    if (column := find_group_column(table, sample)) is not None:
        return Grouping([column])
    return find_duplicates(table, sample)


def find_duplicates(table: Columns, sample: RowSample) -> Grouping:
    key = sample.shared_columns()
    if key and len(key) < len(table.names) and not _is_a_level(key, table, sample):
        return Grouping(key, is_near=True)
    for column in np.flatnonzero(table.is_category).tolist() if len(table.names) > 1 else ():
        if _has_copied_texts(column, sample) and table.is_free_text(column):
            return Grouping([column], is_near=True)
    if sample.has_duplicates() or (key and len(key) == len(table.names) and not _is_a_level(key, table, sample)):
        return Grouping(range(len(table.names)))
    groups = sample.close_groups()
    return Grouping(groups=groups, is_near=groups is not None)


def with_duplicates(groups: Integers, table: Columns, sample: RowSample) -> Integers:
    """The groups, joined wherever a row of one is a duplicate of a row of another."""
    if not sample.has_duplicates():
        return groups
    rows, duplicates = np.arange(table.n_rows), first_equal(hash_rows(map(table.cells, range(len(table.names)))))
    return connected_groups(np.tile(rows, 2), np.r_[groups, duplicates], table.n_rows)


def find_group_column(table: Columns, sample: RowSample) -> int | None:
    """Find the column that identifies each row's unit, by its name or because others are constant within its levels.

    Of several, such as a patient and a visit, the one with the largest groups is taken.
    """
    ranked = []
    for column, name in enumerate(table.names):
        words, is_text = words_of(name), table.is_category[column]
        is_named = _PERSON_ID.search(words) or _PERSON_ALONE.search(words) or is_named_as_identifier(name)
        if table.is_date[column] or not (is_text or is_named or column in sample.match_rates):
            continue
        cells = sample.columns[column]
        levels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if len(levels) < _MIN_NAMED_LEVELS or counts.max() == 1 or (levels != np.floor(levels)).any():
            continue
        others = sample.expected_matches(groups := groups_of(cells))
        if not is_text and (_is_a_count(levels, counts) or _is_a_quantity(words, column, sample)):
            continue
        if not _PERSON_ID.search(words) and table.is_free_text(column):
            continue
        # A few words under "subject" or "family" may as well be school subjects or families of plants.
        are_persons = len(levels) >= (MANY_LEVELS if is_text else _MIN_PERSONS)
        if _PERSON_ID.search(words) or (
            _PERSON_ALONE.search(words) and (are_persons or _has_constants(column, groups, sample))
        ):
            ranked.append((True, others, column))
        elif len(levels) >= MANY_LEVELS and others <= _MAX_ROWS_PER_LEVEL and not _RECURRING.search(words):
            is_id = is_named and not words.endswith(("name", "序号"))  # rows may be numbered anew in each class
            is_even = counts.max() <= 10 * np.median(counts)  # as people are, and places and products are not
            counts_up = levels[0] % 1000 in (0, 1) and np.ptp(levels) < 2 * len(levels)
            has_one_target = sample.target_agreement(sample.pairs_within(groups)) >= _ALWAYS
            is_key = (is_text or counts_up or _KEY.search(words)) and not is_named_as_measure(name)
            is_label = is_id or (is_key and (is_even or has_one_target))
            if is_label and ((is_id and others <= _FEW_ROWS_PER_LEVEL) or _has_constants(column, groups, sample)):
                ranked.append((False, others, column))
    return max(ranked)[2] if ranked else None


def many_level_columns(table: Columns, sample: RowSample) -> list[int]:
    """High-cardinality categories and codes whose levels repeat, such as a postcode or a car model."""
    return [
        column
        for column in sample.match_rates
        if sample.codes(column).max() + 1 >= MANY_LEVELS
        and not table.is_free_text(column)
        and (_is_label(column, table) or _is_unnamed_code(column, table, sample))
    ]


def _has_copied_texts(column: int, sample: RowSample) -> bool:
    """Whether texts come a few times each, with much the same target, as a review filed under two items does."""
    groups = groups_of(sample.columns[column])
    if sample.y is None or not _MIN_COPIES <= sample.expected_matches(groups) <= _FEW_ROWS_PER_LEVEL:
        return False
    return sample.target_correlation(sample.pairs_within(groups)) >= _MIN_CORRELATION_OF_COPIES


def _is_a_count(levels: NDArray[Any], counts: NDArray[Any]) -> bool:
    """Whether these are small numbers of which a few are much the commonest, as household sizes under "family" are."""
    return bool(levels[-1] < _MAX_COUNT and counts.max() > max(0.1 * counts.sum(), 2 * counts.mean()))


def _is_a_quantity(words: str, column: int, sample: RowSample) -> bool:
    """Whether a "student number" counts students: the next value then predicts the target as well as an equal one."""
    if sample.y is None or not _PERHAPS_A_COUNT.search(words):
        return False
    codes = sample.codes(column)
    same = sample.target_correlation(sample.pairs_within(codes))
    return _SOME_CORRELATION <= same < _ALWAYS and sample.target_correlation(sample.pairs_next(codes)) >= same / 2


def _is_unnamed_code(column: int, table: Columns, sample: RowSample) -> bool:
    cells = sample.columns[column]
    if table.is_date[column] or is_named_as_measure(table.names[column]) or (cells > np.floor(cells)).any():
        return False
    return sample.is_nominal(column) or _has_repeated_measures(sample.pairs_within(sample.codes(column)), sample)


def _is_label(column: int, table: Columns) -> bool:
    is_coded = table.is_category[column] or _CODE.search(words_of(table.names[column]))
    return bool(is_coded) and not table.is_free_text(column)


def _has_constants(column: int, groups: Integers, sample: RowSample) -> bool:
    """Whether the target, or two other columns, are constant within the groups.

    One constant column may be only a coarser level, so it counts only in a table of repeated measures.
    """
    pairs = sample.pairs_within(groups)
    if len(pairs[0]) < MANY_LEVELS:
        return False
    constants = [other for other, kappa in sample.agreements(pairs).items() if other != column and kappa >= _ALWAYS]
    if constants and _has_repeated_measures(pairs, sample):
        return True
    return len(constants) + (sample.target_agreement(pairs) >= _ALWAYS) * (1 + sample.is_category[column]) >= 2


def _has_repeated_measures(pairs: Pairs, sample: RowSample) -> bool:
    """Whether two rows of a group never share some number, such as the week of a visit, though by chance many would."""
    first, second = pairs
    return any(
        match_rate * len(first) >= _MIN_EXPECTED_MATCHES
        and not (sample.columns[at][first] == sample.columns[at][second]).any()
        for at, match_rate in sample.match_rates.items()
        if not sample.is_category[at] and not np.isnan(sample.columns[at]).any()
    )


def _is_a_level(key: Sequence[int], table: Columns, sample: RowSample) -> bool:
    """Whether the rows that agree in `key` are just those of one postcode or one day, which may fairly come again."""
    together = sample.expected_matches(first_equal(hash_rows(sample.columns[column] for column in key)))
    labels = [column for column in key if table.is_date[column] or _is_label(column, table)]
    return any(sample.expected_matches(sample.codes(column)) <= 1.25 * together for column in labels)
