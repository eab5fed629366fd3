from pathlib import Path

import polars as pl
import pytest

import haogua as hg

WORKBOOK = str(Path(__file__).parents[2] / "examples" / "applications.xlsx")
PEOPLE = "编号,年龄,收入/月,城市,类别\n1,20,10,杭州,否\n2,40,,宁波,否\n3,70,30,成都,是\n4,,80,,是\n"


@pytest.fixture
def prepare(haogua):
    """Prepares four people, and gives the table."""
    Path("people.csv").write_text(PEOPLE, "utf-8")

    def run(options):
        result = haogua(f"prepare people.csv -o out.parquet {options}")
        assert result.status == 0, result.err
        return pl.read_parquet("out.parquet").to_dict(as_series=False)

    return run


def test_a_messy_workbook_becomes_a_tidy_one_with_an_account(haogua):
    steps = "--drop-duplicates --max-column-missing 0.5 --outliers iqr:blank:3 --impute median"
    run = haogua(f"prepare --sheet 申请 --target 违约 -o tidy.xlsx --report a.html --lang zh {steps}", WORKBOOK)
    tidy = hg.read_table("tidy.xlsx")
    assert (tidy.shape, tidy.null_count().sum_horizontal().item(), tidy["年龄"].max()) == ((600, 8), 0, 65)
    assert tidy["客户编号"][0] == "08128"
    for text in run.out, Path("a.html").read_text("utf-8"):
        assert "读入 608 行、9 列，写出 600 行、8 列" in text
        assert "各列的填补值" in text


def test_columns_are_filled_built_cut_and_scaled_but_the_identifier_is_not(prepare):
    Path("省.csv").write_text("城市,省份\n杭州,浙江\n宁波,浙江\n成都,四川\n", "utf-8")
    out = prepare(
        "--impute median --ratio 收入/月/年龄 --bins 年龄=30，60：青，中，老 --hierarchy 省.csv --fill 城市=成都"
    )
    assert out["年龄"] == ["青", "中", "老", "中"]
    assert out["城市"] == ["浙江", "浙江", "四川", "四川"]
    assert out["收入/月/年龄"] == [0.5, 0.75, 30 / 70, 2]
    out = prepare("--scale minmax:-1,1")
    assert (out["编号"], out["年龄"]) == ([1, 2, 3, 4], [-1, pytest.approx(-0.2), 1, None])


def test_only_the_named_columns_change(prepare):
    out = prepare("--column 年龄 --impute mode --flag-missing --scale decimal")
    assert (out["年龄"], out["收入/月"]) == ([0.2, 0.4, 0.7, 0.2], [10, None, 30, 80])
    assert list(out)[5:] == ["年龄_missing"]


def test_entropy_learns_from_the_target(prepare):
    assert prepare("--target 类别 --bins 年龄=entropy:低,高")["年龄"] == ["低", "低", "高", None]


def test_a_model_of_a_column_never_sees_the_target(haogua):
    haogua("prepare penguins.csv --target species --impute model -o out.csv --save steps.haogua")
    assert "species" not in hg.load("steps.haogua").feature_names_in_


def test_saved_steps_learn_nothing_from_the_next_file(haogua, prepare):
    prepare("--target 类别 --impute median --scale minmax --save steps.haogua")
    Path("new.csv").write_text("备注,城市,年龄,收入/月\n甲,杭州,120,\n", "utf-8")
    out = haogua("prepare new.csv --using steps.haogua -o -").out
    assert out.splitlines() == ["备注,城市,年龄,收入/月", f"甲,杭州,2.0,{20 / 70}"]
    assert "prepare --using" in haogua("predict steps.haogua new.csv").refusal
    assert "prepare --using" in haogua("evaluate steps.haogua new.csv").refusal
    assert "Scaling" in haogua("explain steps.haogua").out


def test_rows_are_rolled_up_and_dropped(haogua):
    run = haogua("prepare --sheet 逾期 --time 日期 --every year --summary 逾期额=sum,max -o years.csv --json", WORKBOOK)
    years, late = hg.read_table("years.csv"), hg.read_table(WORKBOOK, sheet="逾期")
    assert years.columns == ["日期", "count", "逾期额_sum", "逾期额_max"]
    assert (years.height, years["逾期额_sum"].sum()) == (4, late["逾期额"].sum())
    assert run.json["title"] == "Preparing the table"
    haogua("prepare --sheet 申请 --outliers drop --column 年龄 -o out.csv", WORKBOOK)
    assert hg.read_table("out.csv").height == 601


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--outliers iqr:wipe", "--outliers takes a method"),
        ("--scale zscore:0,1", "--scale takes one of"),
        ("--bins 年龄=young", "--bins takes"),
        ("--bins 年零=30", 'Did you mean "年龄"'),
        ("--bins 城市=30", "doesn't hold numbers"),
        ("--fill 年龄", "COL=VALUE"),
        ("--fill 年龄=不详", "must hold numbers"),
        ("--impute average", "mean|median"),
        ("--impute class_mean", "--target"),
        ("--target 类别 --fill-by 类别", "would leak it"),
        ("--target 年龄 --ratio 收入/月/年龄", "no step may use it"),
        ("--flag-missing", "needs --impute"),
        ("--max-row-missing 50", "[0, 1]"),
        ("--hierarchy loan.csv", "two columns"),
        ("--drop-duplicates --save s.haogua", "nothing for --save"),
        ("--scale log --save s.csv", "end in .haogua"),
        ("-o people.csv", "never overwritten"),
    ],
)
def test_bad_options_get_one_message_and_write_nothing(haogua, prepare, options, message):
    assert message in haogua(f"prepare people.csv -o out.csv {options}").refusal
    assert not Path("out.csv").exists()
