import pytest

HEADER = "name,age,score\n"
BODY = "Ann,30,1.5\nBo,41,2.5\nCy,25,4\n"
EXPECTED = {"name": ["Ann", "Bo", "Cy"], "age": [30, 41, 25], "score": [1.5, 2.5, 4.0]}


@pytest.mark.parametrize(
    ("content", "note", "lines"),
    [
        ("Scores\n" + HEADER + BODY, "title_rows", [1]),
        ("Scores,,\n,,\n2024,,\n" + HEADER + BODY, "title_rows", [1, 3]),
        (",Scores,\n" + HEADER + BODY, "title_rows", [1]),
        ("Exported by,Ann\nRows,3\n" + HEADER + BODY, "title_rows", [1, 2]),
        ("Scores, by name, for 2024\n\n" + HEADER + BODY, "title_rows", [1]),
        ("制表人：张三,,单位：分\n" + HEADER + BODY, "title_rows", [1]),
        ("A line of title\n" * 40 + HEADER + BODY, "title_rows", list(range(1, 41))),
        (HEADER + BODY + "注：数据不全\n", "notes_below", [5]),
        (HEADER + BODY + ",,\nDraft,,\nv2,,\n", "notes_below", [6, 7]),
        (HEADER + BODY + "Source:,the office,\n", "notes_below", [5]),
        (HEADER + BODY + "制表人：张三,,审核：李四\n", "notes_below", [5]),
        (HEADER + BODY + "All figures are provisional and may change,,\n", "notes_below", [5]),
        (HEADER + BODY + "合计,96,8\n", "doubt_totals", [5]),
        (HEADER + BODY + "合  计,,8\n来源：统计局,,\n", "doubt_totals", [5]),
        (HEADER + BODY + "Total,32,2.7\n", "doubt_totals", [5]),
        (HEADER + BODY + "Total,96,8\nAverage,32,2.7\n", "doubt_totals", [5, 6]),
        (HEADER + BODY + ",96,8\n", "doubt_totals", [5]),
        (HEADER + BODY + "平均分,32,2.67\n最高分,41,4\n最低分,25,1.5\n", "doubt_totals", [5, 6, 7]),
        (HEADER + BODY + "合计,96,8\nAverage,32,2.67\nMax,41,4\n", "doubt_totals", [5, 6, 7]),
        (HEADER + "总计,96,8\n" + BODY, "doubt_totals", [2]),
        (HEADER + "Ann,30,1.5\nBo,41,2.5\n小计,71,4\nCy,25,4\n小计,25,4\n合计,96,8\n", "doubt_totals", [4, 6, 7]),
        (HEADER + "Ann,30,1.5\n,,\n\n  \nBo,41,2.5\nCy,25,4\n", "empty_rows", [3, 4, 5]),
        (HEADER + "Ann,30,1.5\nPage 2,,\n" + HEADER + "Bo,41,2.5\nCy,25,4\n", "repeated_header", [3, 4]),
        (HEADER + "Ann,30,1.5\n\ufeff" + HEADER + "Bo,41,2.5\nCy,25,4\n", "repeated_header", [3]),
        (HEADER + ",years,points\n" + BODY, "doubt_units_row", [2]),
        (HEADER + ",-,-\n" + BODY, "doubt_units_row", [2]),
        ("name,Results,\n,age,score\n" + BODY, "two_row_header", [1, 2]),
    ],
    ids=range(27),
)
def test_what_surrounds_a_table_is_left_out_and_listed(columns, notes, content, note, lines):
    assert columns(content) == EXPECTED
    assert notes(content)[note]["lines"] == lines


@pytest.mark.parametrize(
    "content",
    [
        HEADER + BODY + "Di,,\n",
        HEADER + BODY + "Di,7\n",
        HEADER + BODY + ",96,7\n",
        "text,label\nGood,\nNote: this is fine,\nBad,\n",
        HEADER + "Di,,\n" + BODY,
        HEADER + "Total,7,3\n" + BODY,
        HEADER + BODY + "Average,7,3\n",
        HEADER + BODY + "Max,41,3\n",
        HEADER + "Colgate,3,5\nColgate Total,3,7\n" + BODY,
        HEADER + "Crest,3,5\nColgate Total,3,5\n" + BODY,
        HEADER + BODY + "*Di,7,3\n",
        "company,country,staff\nShell,UK,90\nEni,Italy,30\nTotal,France,100\n",
        "cover,age\nTotal,30\nPartial,41\nTotal,25\n",
        "id,remark,n\n1,ok,5\n2,ok,6\n,Note: late,7\n",
        "name,pet\nAnn,cat\nBo,dog\nCy,\n",
        "name,pet\nAnn,\nBo,\nCy,\nDi,\nEd,cat\n",
        "a,b,c,d,e\n1,,,,\n,2,,,\n,,3,,\n,,,4,\n,,,,5\n",
        "word\nalpha\nTotal\nNote: this one\n",
        "sex,year,people\nF,2020,5\nM,2020,6\nF,2021,7\n\nM,2021,8\n",
    ],
    ids=range(19),
)
def test_rows_of_data_that_resemble_those_are_kept(read, content):
    lines = content.split()[:1] + list(filter(None, content.splitlines()[1:]))
    frame = read(content).frame
    assert frame.columns == lines[0].split(",")
    assert frame.height == len(lines) - 1


@pytest.mark.parametrize(
    ("content", "names", "height"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 3),
        ("Title\n" + BODY, ["column_1", "column_2", "column_3"], 3),
        ("7,,\n1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], 3),
        ("red,yes\nblue,no\nred,no\nblue,yes\n", ["column_1", "column_2"], 4),
        ("Ann,2001,2005\nBo,1999,2003\n", ["column_1", "column_2", "column_3"], 2),
        ("Ann,2000\nBo,3500\n", ["column_1", "column_2"], 2),
        ("0,1\n1,0\n1,1\n", ["column_1", "column_2"], 3),
        ("2024-01-01,5\n2024-01-02,6\n", ["column_1", "column_2"], 2),
        ("地区,2021,2022\n北京,1980,2050\n上海,35,41\n天津,7,8\n", ["地区", "2021", "2022"], 3),
        ("地区,2021\n北京,40.5\n上海,43.2\n", ["地区", "2021"], 2),
        ("地区,2021-01,2021-02\n北京,1,2\n上海,3,4\n", ["地区", "2021-01", "2021-02"], 2),
        ("地区,2021年\n北京,1\n", ["地区", "2021年"], 1),
        ("0,1,2\n0.5,1.5,2.5\n0.1,0.2,0.3\n", ["0", "1", "2"], 2),
        ("sample,400,410,420,430\nA,0.5,1.5,2.5,0.1\nB,0.1,0.2,0.3,0.4\n", ["sample", "400", "410", "420", "430"], 2),
        ("colour,ripe\nred,yes\nblue,no\n", ["colour", "ripe"], 2),
        ("colour,ripe\nred,yes\ncolour,ripe\nblue,no\n", ["colour", "ripe"], 2),
        ("K,Na\n1,2\n3,4\n", ["K", "Na"], 2),
        (",x\n0,5\n1,6\n", ["column_1", "x"], 2),
        (",x\n0,a\n1,b\n", ["column_1", "x"], 2),
        (",x,y\n0,a,c\n1,b,d\n", ["column_1", "x", "y"], 2),
        ("a,,c\nu,v,w\nx,y,z\n", ["a", "column_2", "c"], 2),
        (' a ,a,a.1,"b\nc",a\n1,2,3,4,5\n', ["a", "a.2", "a.1", "b c", "a.3"], 1),
        ("*,^a.*$,b\n1,x,2.5\n3,y,?\n", ["*", "^a.*$", "b"], 2),
        ("a,,b,c\n1,,2,\n3,,4,\n", ["a", "b", "c"], 2),
        ("Title\n\nx\n1\n2\n", ["x"], 2),
        ("Report,Sales\nDate:,2024-01-01\n\nx,y\na,1\nb,2\nc,3\n", ["x", "y"], 3),
        (
            "区,2021年,,2022年,\n,收,支,收,支\n甲,1,2,3,4\n",
            ["区", "2021年 收", "2021年 支", "2022年 收", "2022年 支"],
            1,
        ),
        ("name,sex,marks,\n,,art,maths\nAnn,F,1,2\nBo,M,3,4\n", ["name", "sex", "art", "maths"], 2),
    ],
    ids=range(28),
)
def test_the_header_is_found_and_names_are_distinct(read, content, names, height):
    frame = read(content).frame
    assert (frame.columns, frame.height) == (names, height)


def test_the_header_option_overrules_the_guess(columns):
    assert columns("1,2\n3,4\n", header=True) == {"1": [3], "2": [4]}
    assert columns("a,b\nc,d\n", header=False) == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert columns("x,y,z\n1,2,3\n" + HEADER + BODY, header=3) == EXPECTED


def test_a_first_row_of_words_with_a_name_is_not_taken_for_units(refusal):
    key, fields = refusal(HEADER + "Di,absent,absent\n" + BODY)
    assert (key, fields["line"]) == ("stray", 2)


def test_a_lone_word_in_the_first_row_is_not_taken_for_units(refusal):
    key, fields = refusal("x,y\nabsent,\n1,2\n3,4\n")
    assert (key, fields["line"]) == ("stray", 2)


def test_remarks_beside_the_table_are_left_out_but_a_sparse_column_is_not(columns):
    rows = [f"{number},{number * 2},," for number in range(10)]
    assert list(columns("\n".join(["x,y,,Key", rows[0] + "x is the dose", *rows[1:]]))) == ["x", "y"]
    assert list(columns("\n".join(["x,y,,flag", *rows[:-1], rows[-1] + "late"]))) == ["x", "y", "flag"]


@pytest.mark.parametrize(("suffix", "last"), [(" Total", "Grand Total"), (" 汇总", "总计"), ("小计", "合计")])
def test_a_spreadsheet_s_subtotals_are_left_out(columns, notes, suffix, last):
    content = f"region,rep,sales\nE,a,100\nE,b,200\nE{suffix},,300\nW,c,150\nW,d,250\nW{suffix},,400\n{last},,700\n"
    assert columns(content)["sales"] == [100, 200, 150, 250]
    assert notes(content)["doubt_totals"]["lines"] == [4, 7, 8]
