"""Totals and statistics are known by their arithmetic, and data rows that resemble them stay."""

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.tables import pieces, text_pieces
from haogua.tables.reading.record import ReadOptions

HEADER = ("门店", "区域", "销售额", "员工")


def shops(count):
    return [(f"店{i}", "东西"[i % 2], 50 + i * 37 % 61, 5 + i * 7 % 11) for i in range(count)]


def row(label, statistic, cases, region=""):
    return (label, region, *(round(float(statistic([case[at] for case in cases])), 2) for at in (2, 3)))


def text(rows):
    return "".join(",".join(str(cell).removesuffix(".0") for cell in own) + "\n" for own in rows)


def grouped(cases, above):
    groups = [cases[:3], cases[3:4], cases[4:9], cases[9:]]
    totals = [[row(f"片区{number}", sum, group, "东")] for number, group in enumerate(groups)]
    return [
        own for group, total in zip(groups, totals, strict=True) for own in (total + group if above else group + total)
    ]


def described(cases):
    quartiles = [(f"{share}%", lambda own, share=share: np.percentile(own, share)) for share in (25, 50, 75)]
    statistics = [("count", len), ("mean", np.mean), ("std", lambda own: np.std(own, ddof=1)), ("min", min), *quartiles]
    return [*cases, *(row(*own, cases) for own in [*statistics, ("max", max)])]


LAYOUTS = {
    "page": lambda cases: [*cases, row("本页合计", sum, cases)],
    "any label": lambda cases: [*cases, row("Company", sum, cases, "东")],
    "second column": lambda cases: [*cases, row("", sum, cases, "All")],
    "on top": lambda cases: [row("全国", sum, cases, "全部"), *cases],
    "mean on top": lambda cases: [row("Ø", np.mean, cases, "东"), *cases],
    "both ends": lambda cases: [row("全国", sum, cases), *cases, row("Schnitt", np.mean, cases)],
    "deviation": lambda cases: [*cases, row("平均值", np.mean, cases), row("σ", np.std, cases)],
    "unlabelled": lambda cases: [*cases, ("",) * 4, row("", min, cases), row("", max, cases)],
    "with a rate": lambda cases: [*cases, (*row("Overall", sum, cases)[:3], 9.1)],
    "described": described,
    "standard error": lambda cases: [
        *cases,
        row("Mean", np.mean, cases, "东"),
        row("SEM", lambda own: np.std(own) / len(own) ** 0.5, cases, "东"),
    ],
    "range": lambda cases: [*cases, row("Mean", np.mean, cases), row("Max", max, cases), row("Span", np.ptp, cases)],
    "by level": lambda cases: [
        *cases,
        row("", sum, cases[::2], "东"),
        row("", sum, cases[1::2], "西"),
        row("", sum, cases),
    ],
    "details": lambda cases: [*cases, (), ("Exported", "2024-01-02", "", ""), ("Rows", len(cases), "", "")],
    "subtotals below": lambda cases: [*grouped(cases, False), row("全国", sum, cases, "东")],
    "subtotals above": lambda cases: [row("全国", sum, cases, "东"), *grouped(cases, True)],
    "many subtotals": lambda cases: [
        own
        for at in range(0, len(cases), 4)
        for own in (row(f"片{at}", sum, cases[at : at + 4], "东"), *cases[at : at + 4])
    ],
    "means of groups": lambda cases: [
        *cases[:5],
        row("一组平均", np.mean, cases[:5]),
        *cases[5:],
        row("二组平均", np.mean, cases[5:]),
    ],
    "notes": lambda cases: [
        *cases,
        ("Notes", "", "", ""),
        ("", "counted in May", "", ""),
        ("", "", "staff are", "full time"),
    ],
    "second table": lambda cases: [*cases, (), ("year", 2023, 2024), ("rent", 10, 12)],
    "wider table": lambda cases: [*cases, (), ("Costs",), ("a", "b", "c", "d", "e"), (1, 2, 3, 4, 5), (6, 7, 8, 9, 9)],
}


@pytest.mark.parametrize("count", [12, 1500])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_that_are_not_data_are_left_out(read, layout, count):
    assert read(text([HEADER, *LAYOUTS[layout](shops(count))])).frame.rows() == shops(count)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_they_are_also_found_in_chunks(saved, layout, monkeypatch):
    cases = shops(900)
    model = hg.Imputer().fit(pl.DataFrame(cases, schema=HEADER, orient="row").drop("门店"))
    monkeypatch.setattr(text_pieces, "MAX_BYTES_READ_WHOLE", 0)
    monkeypatch.setattr(text_pieces, "_HEAD_BYTES", 0)
    monkeypatch.setattr(text_pieces, "BYTES_A_PIECE", 3000)
    path = saved(text([HEADER, *LAYOUTS[layout](cases)]))
    parts = [own.read().frame for own in pieces.pieces_like(str(path), ReadOptions(), model)]
    assert len(parts) > 2
    assert [case for part in parts for case in part.rows()] == cases


@pytest.mark.parametrize(
    "rows",
    [
        [*shops(12), ("Total", "东", 75, 15)],
        [(f"n{power}", "x", 2**power, 3 * 2**power) for power in range(14)],
        [*((f"n{size}", "x", size, size) for size in (10, 20, 30, 40)), ("e", "x", 100, 7)],
        [("a", "average", 7, 1), ("b", "poor", 5, 1), ("c", "good", 9, 1), ("d", "average", 7, 1)],
        [(f"n{i}", "x", min(i, 40), min(i // 2, 20)) for i in range(45)],
        [(f"n{i}", "x", i // 2 * 13, i // 2 * 7) for i in range(40)],
        [*shops(6), (), ("店甲", "", "", ""), *shops(6)],
    ],
    ids=["a customer", "doubling", "one column adds up", "a rating", "sorted ties", "pairs", "a gap"],
)
def test_data_rows_that_resemble_them_stay(read, rows):
    assert read(text([HEADER, *rows])).frame.height == sum(map(bool, rows))


def test_data_rows_that_were_added_below_a_total_stay(read):
    cases = shops(14)
    rows = [HEADER, *cases[:12], row("Company", sum, cases[:12]), *cases[12:]]
    assert read(text(rows)).frame.rows()[-2:] == cases[12:]


def test_small_random_tables_lose_no_row(read):
    random = np.random.default_rng(0)
    for _ in range(60):
        height, width = random.integers(3, 30), random.integers(1, 4)
        numbers = random.poisson(random.choice([0.5, 3, 50], width), (height, width))
        rows = [(f"n{number}", *own) for number, own in enumerate(numbers)]
        assert read(text([("name", *"abc"[:width]), *rows])).frame.height == height


def test_a_second_table_is_read_by_its_line(columns):
    content = text([HEADER, *LAYOUTS["wider table"](shops(5))])
    assert columns(content, header=9)["e"] == [5, 9]


def test_a_last_row_with_a_stray_word_is_not_taken_for_a_note(tmp_path):
    (path := tmp_path / "table.csv").write_text("x,y\n" + "1.5,a\n2.5,b\n" * 10 + "broken,a\n")
    with pytest.raises(hg.InputError, match="broken"):
        hg.read_table(path)
