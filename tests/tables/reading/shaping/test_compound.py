"""Cells are built from known parts, and must give those parts back."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.tables.reading.shaping.compound import CompoundColumn, check_compound, find_compound_columns, split_compound

ROWS = 200


def draws(*options, seed=0):
    random = np.random.default_rng(seed)
    return [[list(own)[at] for at in random.integers(len(own), size=ROWS)] for own in options]


def written(template, *options):
    parts = draws(*options)
    return [template.format(*row) for row in zip(*parts, strict=True)], parts


def taken_apart(cells, name="c"):
    frame = pl.DataFrame({name: cells})
    columns = find_compound_columns(frame, ())
    for column in columns:
        check_compound(column)
    return split_compound(frame, columns)[0].drop(name).to_dict(as_series=False)


@pytest.mark.parametrize(
    ("template", "options", "labels"),
    [
        ("{}室{}厅", [range(1, 6), range(3)], "室 厅"),
        ("{}(共{}层)", [["高楼层", "中楼层", "地下室"], range(5, 34)], "类别 共几层"),
        ("{}/{}层", [["高层", "中层", "低层"], range(5, 34)], "类别 层"),
        ("{}/{}", [range(95, 190), range(60, 110)], "1 2"),
        ("{} / {} mmHg", [range(95, 190), range(60, 110)], "1 mmhg"),
        ("{}w+{}", [range(11, 26), range(7)], "w plus"),
        ("{}-{}K", [range(5, 12), range(12, 25)], "low high"),
        ("${:,} - ${:,}", [range(30_000, 60_000, 5000), range(60_000, 90_000, 5000)], "low high"),
        ("{} beds, {} baths", [range(1, 6), [1, 1.5, 2]], "beds baths"),
        ("长{}cm宽{}cm", [range(20, 40), range(10, 20)], "长 宽"),
        ("{} × {} × {} cm", [range(20, 40), range(10, 20), [0.5, 2.5]], "1 2 3"),
        ("{}'{}\"", [range(4, 7), range(12)], "1 2"),
        ("({}, {})", [[30.51, 30.62, -12.25], [114.3, -70.15, 3.5]], "1 2"),
        ("{}Nm@ {}rpm", [range(90, 300, 10), range(1500, 4500, 250)], "nm rpm"),
        ("{}年{}个月", [range(9), range(12)], "年 个月"),
        ("{}室{}厅 | {} | {}平米", [range(1, 5), range(3), ["南", "东北"], [55.5, 80, 92]], "室 厅 类别 平米"),
    ],
)
def test_numbers_and_words_come_back(template, options, labels):
    cells, parts = written(template, *options)
    assert taken_apart(cells) == {f"c_{label}": own for label, own in zip(labels.split(), parts, strict=True)}


@pytest.mark.parametrize(
    ("template", "options", "others"),
    [
        ("{}w+{}", [range(11, 26), range(1, 7)], {"11w": (11, 0), "16W+1": (16, 1), "１２w＋３": (12, 3)}),
        ("{}室{}厅{}卫", [range(1, 5)] * 3, {"3室2厅": (3, 2, None), "1室1卫": (1, None, 1), "车位": (None,) * 3}),
        ("{}-{}K·{}薪", [range(5, 12), range(12, 25), [13, 14]], {"8-12K": (8, 12, None), "8k~9k": (8, 9, None)}),
        (
            "{}-{}万",
            [range(1, 4), range(4, 8)],
            {"8千-1.2万": (8e3, 12e3), "1-2万": (1e4, 2e4), "5000-1万": (5e3, 1e4)},
        ),
        ("{} beds {} baths", [range(2, 6)] * 2, {"1 bed 1 bath": (1, 1), "n/a": (None, None)}),
    ],
)
def test_shorter_cells_and_other_spellings(template, options, others):
    cells, _ = written(template, *options)
    parts = taken_apart([*others, *others, *cells])
    assert pl.DataFrame(parts).head(len(others)).rows() == list(others.values())


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("{}-{}-{}", [range(130, 190), range(1000, 9999), range(1000, 9999)]),
        ("({}) {}-{}", [range(201, 990), range(200, 999), range(1000, 9999)]),
        ("{}-{}", [range(200, 999), range(1000, 9999)]),
        ("{}-{}", [range(1, 40), range(1, 5)]),
        ("{}.{}.{}.{}", [range(1, 255)] * 4),
        ("{}.{}.{}", [range(1, 9)] * 3),
        ("{}:{}", [range(24), range(10, 60)]),
        ("{}/{}", [range(1, 13), range(1, 29)]),
        ("{}/{}/{}", [range(1, 13), range(1, 29), range(15, 24)]),
        ("{}月{}日", [range(1, 13), range(1, 29)]),
        ("{} {} {}", [range(1, 29), ["Jan", "March"], range(15, 24)]),
        ("{}Q{}", [range(2015, 2024), range(1, 5)]),
        ("AB{}-{}", [range(10, 99), range(100, 999)]),
        ("{}{}", ["ABCD", range(1, 40)]),
        ("{}{}", [range(1, 40), "ABCD"]),
        ("{:03}/{:02}", [range(200), range(40)]),
        ("{}路{}号", [["中山", "人民", "解放"], range(1, 90)]),
        ("{}栋{}单元{}室", [range(1, 9), range(1, 4), range(101, 606)]),
        ("{} {} Street", [range(1, 90), ["High", "Mill", "Park"]]),
        ("{}, {}", [["Austin", "Dallas", "Reno"], ["TX", "NV", "CA"]]),
        ("{} {}", [["very", "quite", "not"], ["good", "bad"]]),
        ("{}/{}", ["ACGT", "ACGT"]),
        ("{} {}", [range(1, 900), ["kg", "g"]]),
        ("user{}@mail{}.com", [range(900), range(4)]),
        ("https://a.org/{}/p{}", [range(90), range(9)]),
        ("I waited {} minutes for the {} dishes that we had ordered", [range(90), range(9)]),
        ("{}", [["18以下", "18-25岁", "26-30岁", "31-40岁", "41-50岁", "51-60岁", "60岁以上"]]),
        ("{}", [[f"{low}-{low + 5}" for low in range(0, 60, 5)]]),
    ],
)
def test_labels_dates_sentences_and_bands_are_left_alone(template, options):
    assert taken_apart(written(template, *options)[0]) == {}


def test_a_name_or_the_caller_can_rule_a_column_out():
    cells, _ = written("{}/{}", range(95, 190), range(60, 110))
    frame = pl.DataFrame(dict.fromkeys(["bp", "order_id", "房间号", "skipped"], cells))
    assert [column.name for column in find_compound_columns(frame, {"skipped"})] == ["bp"]


@pytest.mark.parametrize("separator", ["┋", "|", "; ", "，", "、", ", ", "+", " "])
def test_lists_give_a_column_for_each_choice(separator):
    names = ["微信", "微博", "抖音", "其他"]
    ticks = dict(zip(names, draws(*[[True, False]] * 4), strict=True))
    cells = [separator.join(name for name in names if ticks[name][row]) or None for row in range(ROWS)]
    expected = {f"c_{name}": [cell and own for cell, own in zip(cells, ticks[name], strict=True)] for name in names}
    assert taken_apart(cells) == expected


def test_written_in_answers_and_new_choices():
    frame = pl.DataFrame({"c": ["A：first┋B", "B┋其他〖x〗", "其他〖y〗", "A：first"] * 3})
    columns = find_compound_columns(frame, ())
    split, notes = split_compound(pl.DataFrame({"c": ["b┋new", "(跳过)"]}), columns)
    assert split.select("c_A", "c_B", "c_其他").rows() == [(False, True, False), (None, None, None)]
    assert "b┋new" in notes[1].say()


def test_parts_follow_their_source_and_depend_only_on_its_cell():
    cells, _ = written("{}室{}厅", range(1, 6), range(3))
    frame = pl.DataFrame({"^a.*$": ["车位", None, *cells], "^a.*$_室": range(ROWS + 2)})
    columns = find_compound_columns(frame, ())
    whole, notes = split_compound(frame, columns)
    assert whole.columns == ["^a.*$", "^a.*$_室_2", "^a.*$_厅", "^a.*$_室"]
    assert [note.key for note in notes] == ["compound.split", "compound.unfit"]
    assert notes[1].fields["count"] == 1
    assert all(note.say("zh") for note in notes)
    for row in range(5):
        assert split_compound(frame[row], columns)[0].equals(whole[row])
    assert split_compound(whole, columns)[0].equals(whole)
    assert split_compound(frame.clear(), columns)[0].schema == whole.schema


def test_a_damaged_record_is_refused():
    (good,) = find_compound_columns(pl.DataFrame({"c": written("{}室{}厅", range(1, 6), range(3))[0]}), ())
    for bad in (
        replace(good, parts=("a",)),
        replace(good, parts=("a", "a")),
        replace(good, parts=("a", "c")),
        replace(good, pattern=()),
        CompoundColumn("c", ("a",), separator="", choices=("x",)),
    ):
        with pytest.raises(ValueError, match="compound"):
            check_compound(bad)


@pytest.mark.parametrize(
    ("template", "options", "others"),
    [
        ("{} years {} months", [range(1, 9), range(1, 12)], {"10 months": (0, 10), "2 years": (2, 0)}),
        ("{}h {}m", [range(1, 9), range(1, 59)], {"4h": (4, 0), "37m": (0, 37)}),
        ("{}K-{}K", [range(2, 7), range(7, 12)], {"400-4K": (0.4, 4), "120-150K": (120, 150)}),
        ("{}~{}℃", [range(-15, -8), range(-8, 5)], {"-12~-4℃": (-12, -4), "−3至−1℃": (-3, -1), "-9--2℃": (-9, -2)}),
        ("{}/{}", [range(1, 13), range(12, 31)], {"7/30": (7, 30)}),
        ("{},5 x {},25 m", [range(1, 9)] * 2, {"1,4 x 3,1 m": (1.4, 3.1), "1.200 x 2 m": (1200, 2)}),
        ("{},{}", [range(95, 190), range(60, 99)], {"120,80": (120, 80)}),
    ],
)
def test_units_left_out_signs_and_decimal_commas(template, options, others):
    parts = taken_apart([*others, *written(template, *options)[0]])
    assert pl.DataFrame(parts).head(len(others)).rows() == list(others.values())


@pytest.mark.parametrize("template", ["{1}年{0}月", "{0}月{1}"])
def test_short_chinese_dates_are_left_alone(template):
    assert taken_apart(written(template, range(1, 13), range(15, 25))[0]) == {}


@pytest.mark.parametrize(
    ("other", "options", "scale"), [("1,5", {}, 1000), ("1", {"decimal": ","}, 1000), ("1.5", {}, 1), ("1", {}, None)]
)
def test_a_number_that_reads_either_way_follows_the_file(tmp_path, other, options, scale):
    cells, (lows, _) = written("{}.500-{}.500 €", range(1, 6), range(6, 10))
    (tmp_path / "t.csv").write_text("rent;v\n" + "".join(f"{cell};{other}\n" for cell in cells), "utf-8")
    frame = hg.read_table(tmp_path / "t.csv", split_cells=True, **options)
    assert frame.to_dict(as_series=False).get("rent_low") == (scale and [(low + 0.5) * scale for low in lows])


def test_stock_answers_are_kept_apart():
    cells, _ = written("{}-{}K", range(5, 12), range(12, 25))
    parts = pl.DataFrame(taken_apart(["面议", "Unpaid", "8-12K", None] * 20 + cells))
    assert parts.columns == ["c_low", "c_high", "c_answer"]
    assert parts.head(4).rows() == [(None, None, "面议"), (None, None, "Unpaid"), (8, 12, "(numbers)"), (None,) * 3]
