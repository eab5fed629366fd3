"""--keep, --weight, --where, --add and --join, against the same table prepared with polars."""

import datetime as dt
import html
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from sklearn import linear_model, metrics

import haogua as hg
from haogua.errors import HaoguaWarning, InputError, ModelFileError

ROWS = 240
FIT = "fit people.csv --model logistic --json"


@pytest.fixture
def people(haogua):
    random = np.random.default_rng(0)
    age, low = random.integers(10, 80, ROWS), random.integers(60, 100, ROWS)
    table = pl.DataFrame(
        {
            "customer_id": [f"{number:04}" for number in range(1, ROWS + 1)],
            "asked": [dt.date(2024, 6, 1) + dt.timedelta(int(days)) for days in random.integers(0, 60, ROWS)],
            "age": age,
            "pressure": [f"{own + random.integers(30, 70)}/{own}" for own in low],
            "mRS": np.clip(np.round(age / 15 + (low - 80) / 10 + random.normal(0, 1, ROWS)), 0, 6).astype(int),
            "w": random.integers(1, 4, ROWS),
        }
    )
    table.write_csv("people.csv")
    return table


@pytest.fixture
def orders(people):
    random, count = np.random.default_rng(1), 900
    table = pl.DataFrame(
        {
            "customer_id": random.integers(1, ROWS - 9, count),  # as numbers, which have lost their zeros
            "day": [dt.date(2024, 5, 1) + dt.timedelta(int(days)) for days in random.integers(0, 100, count)],
            "amount": random.integers(1, 500, count),
            "shop": random.choice(["a", "b", "c"], count),
        }
    )
    table.write_csv("orders.csv")
    return table


def read_csv(text):
    return pl.read_csv(io.StringIO(text))


def test_an_added_target_leaves_out_what_it_is_made_from(haogua, people):
    added = "--add", "poor=mRS >= 3", "--add", "twice=mRS * 2", "--add", "decades=age / 10", "--where", "age >= 18"
    figures = haogua(f"{FIT} --target poor --drop age --drop w --drop asked", *added).json
    assert figures["rows"] == (people["age"] >= 18).sum()
    assert len(figures["columns"]) == 3 and "decades" in figures["columns"]
    assert {"mRS", "twice", "pressure"} <= set(figures["left_out"])
    assert figures["shaping"]["where"] == ["age >= 18"]
    assert "only for rows where" in Path("people.html").read_text("utf-8")

    # The next file has no outcome, and its children get predictions too.
    people.drop("mRS").write_csv("next.csv")
    predicted = read_csv(haogua("predict people.haogua next.csv").out)
    in_python = hg.load("people.haogua").predict_proba(people.drop("mRS").to_pandas())[:, 1]
    assert predicted["probability_True"].to_numpy() == pytest.approx(in_python)
    assert hg.load("people.haogua").predict(people.row(0, named=True)) == predicted["prediction"][0]
    assert haogua("evaluate people.haogua people.csv --json").json["rows"] == ROWS
    people.drop("age").write_csv("less.csv")
    assert '"decades" is made from "age"' in haogua("predict people.haogua less.csv").refusal


def test_a_model_file_with_another_function_is_refused(haogua, people):
    assert haogua(f"{FIT} --target mRS --add", "log=LN(age)").status == 0
    with zipfile.ZipFile("people.haogua") as source, zipfile.ZipFile("other.haogua", "w") as changed:
        for name in source.namelist():
            changed.writestr(name, source.read(name).replace(b'"LN (', b'"read_csv ('))
    with pytest.raises(ModelFileError, match="read_csv"):
        hg.load("other.haogua")


@pytest.mark.parametrize(
    "command",
    [
        "describe people.csv --json",
        "prepare people.csv -o out.csv --json",
        "select people.csv --target mRS --method lasso --json",
        "cluster people.csv --k 2 --json",
        "embed people.csv --method pca --json",
    ],
)
def test_every_command_shapes_alike(haogua, people, orders, command):
    options = (
        "--join orders.csv --on customer_id --keep half --keep amount_sum --weight w --add half=age/2 --where age>40"
    )
    run = haogua(f"{command} {options}")
    shown = json.dumps(run.json)
    assert "half" in shown and "amount_sum" in shown
    assert f"keeps {(people['age'] > 40).sum()} of {ROWS} rows" in shown
    if command.startswith("prepare"):
        assert pl.read_csv("out.csv").columns == ["w", "amount_sum", "half"]
    if command.startswith(("cluster", "embed")):
        assert run.json["columns"] == ["amount_sum", "half"]
        assert pl.read_csv(run.json["table_file"])["half"].equals(people.filter(pl.col("age") > 40)["age"] / 2)


def test_a_fault_in_a_column_that_is_not_kept_does_not_matter(haogua, people):
    people.with_columns(w=pl.Series(["about 3", *map(str, range(ROWS - 1))])).write_csv("people.csv")
    assert haogua(f"{FIT} --target mRS").status == 2
    assert haogua(f"{FIT} --target mRS --keep age").json["columns"] == ["age"]


def test_weights_reach_the_fit_and_the_scores(haogua, people):
    figures = haogua("fit people.csv --target mRS --task regress --model linear --keep age --weight w --json").json
    X, y, weights = people.select("age"), people["mRS"], people["w"].to_numpy()
    peer = linear_model.LinearRegression().fit(X.to_numpy(), y, weights)
    assert hg.load("people.haogua").predict(X) == pytest.approx(peer.predict(X.to_numpy()))
    assert figures["baseline"]["mse"] == pytest.approx(np.cov(y, aweights=weights, ddof=0))
    scored = haogua("evaluate people.haogua people.csv --json").json["metrics"]["mae"]
    assert scored == pytest.approx(metrics.mean_absolute_error(y, peer.predict(X.to_numpy()), sample_weight=weights))


def test_survey_weights_count_only_by_their_ratios(haogua, people):
    def fitted(weight):
        figures = haogua(f"{FIT} --target poor --keep age --weight v --add poor=mRS>2 --add", f"v={weight}").json
        return [figures["metrics"]["auc"], *figures["headline"]["interval"], *hg.load("people.haogua").coef_[0]]

    assert fitted("w * 1000") == pytest.approx(fitted("w * 0.01"))


def test_rows_without_a_weight_are_left_out_and_bad_weights_refused(haogua, people):
    run = haogua(f"{FIT} --target mRS --keep age --weight v --add", "v=NULLIF(w, 3) - 1")
    assert run.json["rows"] == (people["w"] == 2).sum()
    assert "can't be negative" in haogua(f"{FIT} --target mRS --weight v --add v=w-2").refusal
    assert "must be numbers" in haogua(f"{FIT} --target mRS --weight asked").refusal


def test_the_report_s_code_fits_the_same_model(haogua, people, orders):
    options = (
        "--target poor --add poor=mRS>2 --where age>20 --add v=w*1.5 --weight v --join orders.csv --on customer_id"
    )
    for more in "", "--keep pressure --keep orders_count --cost missed=3,false_alarm=1":
        assert haogua(f"{FIT} {options} {more} --report report.xlsx --report report.html").status == 0
        page = Path("report.html").read_text("utf-8")
        code = html.unescape(page.split('<pre class="hg-code">')[-1].split("</pre>")[0])
        scope = {}
        exec(code.replace("<span>", "").replace("</span>", ""), scope)
        saved = hg.load("people.haogua")
        assert scope["model"].predict_proba(scope["X"]) == pytest.approx(saved.predict_proba(scope["X"]))
        assert scope["model"].threshold_ == saved.threshold_


def test_several_rows_are_summarised_as_aggregate_does_before_each_row_s_date(people, orders):
    joined = hg.read_table("people.csv", join="orders.csv", on="customer_id")
    people = people.with_columns(pl.col("customer_id").cast(int))
    expected = hg.aggregate(
        orders.join(people["customer_id", "asked"], on="customer_id"), "customer_id", time="day", cutoff="asked"
    )
    expected = people.join(expected, on="customer_id", how="left", maintain_order="left")
    expected = expected.with_columns(pl.col("count", "amount_sum", "shop_distinct").fill_null(0))
    names = expected.columns[people.width :]
    assert len(names) == 8
    assert_frame_equal(
        joined.rename(lambda name: name.removeprefix("orders_"))[names], expected[names], check_dtypes=False
    )

    every = hg.read_table("people.csv", join="orders.csv", on="customer_id", before="none")
    assert every["amount_sum"].sum() == orders["amount"].sum()
    dated = hg.read_table("people.csv", join="orders.csv", on="customer_id", before="2024-06-01")
    assert dated["orders_count"].sum() == (orders["day"] < dt.date(2024, 6, 1)).sum()


def test_a_date_that_starts_the_history_is_no_cut_off(haogua, people, orders):
    people.with_columns(pl.col("asked").dt.offset_by("-1y")).rename({"asked": "signup"}).write_csv("people.csv")
    assert hg.read_table("people.csv", join="orders.csv", on="customer_id")["orders_count"].sum() == orders.height
    assert "--before" in haogua(f"{FIT} --target mRS --join orders.csv --on customer_id").refusal


def test_one_row_for_a_key_is_attached_and_unmatched_keys_are_counted(haogua):
    Path("a.csv").write_text("城市,年,x\n北京,2020,1\nOSLO ,2021,2\n上海,2020,3\n,2020,4\n北京,2021,5\n", "utf-8")
    Path("b.csv").write_text("city,年,x\n北京,2020,10\nOslo,2021,20\n北京,2021,30\n,2020,40\n", "utf-8")
    with pytest.warns(HaoguaWarning, match='2 of 5 rows have a key that is not in "b.csv", such as "上海 \\+ 2020"'):
        joined = hg.read_table("a.csv", join="b.csv", on=["城市=city", "年"])
    assert joined["b_x"].to_list() == [10, 20, None, None, 30]
    for on, said in (None, 'Both have "年", "x"'), ("城市", "--on OWN=OTHER"), ("x", "No key"):
        with pytest.raises(InputError, match=said):
            hg.read_table("a.csv", join="b.csv", on=on)
    assert haogua("prepare a.csv --join b.csv --on 年 -o b.csv").refusal
    assert Path("b.csv").read_text("utf-8").startswith("city")


def test_predict_joins_again_but_opens_no_file_by_itself(haogua, people, orders):
    options = "--target mRS --keep age --keep amount_sum --keep shop_last --on customer_id"
    assert haogua(f"{FIT} {options} --join orders.csv").status == 0
    assert "--join orders.csv" in haogua("predict people.haogua people.csv").refusal.replace('"', "")
    Path("orders.csv").rename("newer.csv")
    from_files = read_csv(haogua("predict people.haogua people.csv --join newer.csv").out)
    people[:1].write_csv("one.csv")
    alone = read_csv(haogua("predict people.haogua one.csv --join newer.csv").out)
    assert alone["probability_3"][0] == pytest.approx(from_files["probability_3"][0])

    with xlsxwriter.Workbook("book.xlsx") as workbook:
        people.write_excel(workbook, "客户")
        orders.write_excel(workbook, "订单")
    assert haogua(f"fit book.xlsx --model logistic {options} --join book.xlsx:订单").status == 0
    Path("book.xlsx").rename("next.xlsx")
    from_sheets = read_csv(haogua("predict book.haogua next.xlsx").out)
    assert from_sheets["probability_3"].to_numpy() == pytest.approx(from_files["probability_3"].to_numpy())


def test_a_filter_on_predict_leaves_rows_out(haogua, people):
    assert haogua(f"{FIT} --target mRS --keep age").status == 0
    assert read_csv(haogua("predict people.haogua people.csv --where age<30").out)["age"].equals(
        people.filter(pl.col("age") < 30)["age"]
    )
    assert "No row passes" in haogua("predict people.haogua people.csv --where age<0").refusal
    assert "No row passes" in haogua(f"{FIT} --target mRS --where age<0").refusal


def test_rows_keep_the_file_s_numbers_after_a_filter(haogua, people):
    oldest = int(people["age"].arg_max())
    pl.concat([people, people[oldest]]).write_csv("people.csv")
    said = f"data row {ROWS + 1} repeats data row {oldest + 1}"
    assert said in haogua("describe people.csv --where age>40").out
    assert haogua(f"{FIT} --target mRS --where age>40").status == 0
    assert said in Path("people.html").read_text("utf-8")


def test_the_inputs_of_an_added_column_are_matched_as_features_are(haogua, people):
    people = people.with_columns(risk=pl.when(pl.col("mRS") > 2).then(pl.lit("High")).otherwise(pl.lit("Low")))
    people.write_csv("people.csv")
    added = "--add", "high=risk = 'High'", "--add", "month=MONTH(asked)"
    assert haogua(f"{FIT} --target w --keep high --keep month", *added).status == 0
    model = hg.load("people.haogua")
    people.with_columns(pl.col("risk").str.to_lowercase() + " ").write_csv("next.csv")
    expected = model.predict_proba(people)[:, 0]
    assert len(set(expected)) == 4
    assert read_csv(haogua("predict people.haogua next.csv").out)["probability_1"].to_numpy() == pytest.approx(expected)
    assert model.predict_proba(pl.read_csv("next.csv").to_pandas())[:, 0] == pytest.approx(expected)


def test_bands_are_not_compared_by_their_letters(haogua):
    Path("bands.csv").write_text("age,x\n" + "5-9岁,1\n10-17岁,2\n18-25岁,3\n" * 3, "utf-8")
    assert "with IN" in haogua("describe bands.csv --where age>='18-25岁'").refusal


def test_a_condition_s_positive_class_is_true_even_if_that_is_the_majority(haogua, people):
    assert haogua(f"{FIT} --target adult --add adult=age>=18 --keep mRS").json["positive"] is True


def test_no_later_row_is_joined_unnoticed(haogua, people, orders):
    later = people.select("customer_id", called=pl.col("asked").dt.offset_by("40d"), minutes="age")
    later.write_csv("calls.csv")
    with pytest.warns(HaoguaWarning, match='240 rows, the attached "called"'):
        hg.read_table("people.csv", join="calls.csv", on="customer_id")
    assert hg.read_table("people.csv", join="calls.csv", on="customer_id", before="asked")["calls_count"].sum() == 0

    # An event of the same day that has no time may have come later.
    people.with_columns(pl.col("asked").cast(pl.Datetime) + dt.timedelta(hours=9)).write_csv("timed.csv")
    counts = [
        hg.read_table(own, join="orders.csv", on="customer_id")["orders_count"] for own in ("people.csv", "timed.csv")
    ]
    assert counts[0].equals(counts[1])

    people.with_columns(pl.when(pl.col("age") > 25).then("asked")).write_csv("gaps.csv")
    assert "blank in many rows" in haogua("describe gaps.csv --join orders.csv --on customer_id").refusal
    orders.rename({"day": "due"}).write_csv("bills.csv")
    orders.drop("day").write_csv("tags.csv")
    both = hg.read_table("people.csv", join=["bills.csv", "tags.csv"], on="customer_id", before="asked")
    assert both["bills_count"].equals(counts[0]) and both["tags_count"].sum() == orders.height


def test_survey_weights_withhold_tests_and_evaluate_keeps_the_choice_of_groups(haogua, people):
    fit = "fit people.csv --target age --model linear --keep mRS --group none --weight"
    assert haogua(f"{fit} w").status == 0 and np.isfinite(hg.load("people.haogua").p_values_).all()
    assert haogua(f"{fit} v --add v=w*1.5").status == 0 and np.isnan(hg.load("people.haogua").p_values_).all()
    pl.concat([people[:8]] * 20).write_csv("repeats.csv")
    assert "count as one" not in haogua("evaluate people.haogua repeats.csv").err
    assert "count as one" in haogua("evaluate people.haogua repeats.csv --group customer_id").err


def test_a_model_can_learn_from_a_stock_answer(haogua):
    random = np.random.default_rng(0)
    pay = [
        ["面议", "无薪"][row % 2] if row % 8 < 2 else f"{low}-{low + 3}K"
        for row, low in enumerate(random.integers(5, 30, 400))
    ]
    pl.DataFrame({"pay": random.permutation(pay), "x": random.normal(size=400)}).with_columns(
        y=pl.col("pay") == "面议"
    ).write_csv("t.csv")
    run = haogua("fit t.csv --target y --model logistic")
    assert "right on 100.0%" in run.out
    assert "repeats of these rows" not in run.out


def test_a_mistyped_part_of_a_key_is_refused(haogua, people, orders):
    assert '"dya"' in haogua("describe people.csv --join orders.csv --on customer_id --on asked=dya").refusal


def test_a_cut_off_leaves_a_list_of_customers_as_it_is(people, orders):
    people.select("customer_id", birthday=pl.col("asked").dt.offset_by("-30y"), height="age").write_csv("list.csv")
    joined = hg.read_table("people.csv", join=["orders.csv", "list.csv"], on="customer_id", before="asked")
    assert joined["height"].equals(people["age"])


def test_a_target_from_a_log_leaves_out_the_log_s_other_summaries(haogua, people, orders):
    options = "--join orders.csv --on customer_id --add big=amount_sum>500 --target big"
    assert not {"orders_count", "amount_mean"} & set(haogua(f"{FIT} {options}").json["columns"])


def test_a_log_as_a_spreadsheet_may_save_it(haogua, people, orders):
    expected = hg.read_table("people.csv", join="orders.csv", on="customer_id")["orders_count"]
    orders.rename(str.upper).write_csv("orders.csv")
    assert hg.read_table("people.csv", join="orders.csv", on="customer_id")["orders_count"].equals(expected)
    orders.with_columns(date=pl.col("day").cast(int) + 25_569).drop("day").write_csv("orders.csv")
    assert "day numbers" in haogua("describe people.csv --join orders.csv --on customer_id").refusal


def test_one_row_whose_input_is_blank_gets_the_answer_that_it_gets_among_others(haogua, people):
    added = "--add", "high=pressure = '150/90'", "--add", "month=MONTH(asked)"
    assert haogua(f"{FIT} --target w --text pressure --keep high --keep month --keep age", *added).status == 0
    model, row = hg.load("people.haogua"), people.row(0, named=True)
    blank = row | {"pressure": None, "asked": None}
    assert model.predict_proba(blank)[0] == pytest.approx(model.predict_proba([blank, row])[0])


def test_keys_match_by_their_instant_and_one_ambiguous_key_spoils_no_other(haogua, people, orders):
    moments = pl.Series([dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in (0, 8, 9, 10)])
    pl.DataFrame({"at": moments, "code": ["ab", "cd", "ef", "EF"]}).write_parquet("a.parquet")
    other = {"at": moments.dt.convert_time_zone("Asia/Shanghai"), "code": ["AB", "CD", "x", "EF"], "v": [1, 2, 3, 4]}
    pl.DataFrame(other).write_parquet("b.parquet")
    assert hg.read_table("a.parquet", join="b.parquet", on="at")["v"].to_list() == [1, 2, 3, 4]
    with pytest.warns(HaoguaWarning, match="1 of 4 rows"):
        assert hg.read_table("a.parquet", join="b.parquet", on="code")["v"].to_list() == [1, 2, None, 4]
    assert '"dya"' in haogua("describe people.csv --join orders.csv --on customer_id --before asked=dya").refusal
