import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg

pytestmark = pytest.mark.usefixtures("fitted")

PROBABILITIES = ["probability_Adelie", "probability_Chinstrap", "probability_Gentoo"]


def printed(run):
    assert run.status == 0, run.err
    return pl.read_csv(io.StringIO(run.out), infer_schema_length=None)


def test_predict_prints_the_input_and_then_the_models_predictions(haogua):
    table, model = hg.read_table("penguins.csv"), hg.load("penguins.haogua")
    result = printed(haogua("predict penguins.haogua penguins.csv"))
    assert result.columns == [*table.columns, "prediction", *PROBABILITIES, "warning"]
    assert result["prediction"].to_list() == model.predict(table).tolist()
    np.testing.assert_allclose(result[PROBABILITIES].to_numpy(), model.predict_proba(table))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_predict_writes_each_format(haogua, name):
    run = haogua(f"predict penguins.haogua penguins.csv -o {name}")
    assert (run.status, run.out) == (0, "")
    written, table = hg.read_table(name), hg.read_table("penguins.csv")
    assert written[table.columns].equals(table)
    assert (written["prediction"] == table["species"]).mean() > 0.97


def test_one_row_with_its_columns_reversed_gets_the_prediction_it_has_in_the_batch(haogua):
    table = hg.read_table("penguins.csv")
    table[200].drop("species").select(pl.nth(range(table.width - 2, -1, -1))).write_csv("one.csv")
    alone, batch = (printed(haogua(f"predict penguins.haogua {name}")) for name in ("one.csv", "penguins.csv"))
    assert alone[PROBABILITIES].row(0) == batch[PROBABILITIES].row(200)


def test_an_older_prediction_column_is_kept(haogua):
    hg.read_table("penguins.csv").with_columns(prediction=pl.lit("mine"), prediction_1=1).write_csv("again.csv")
    run = haogua("predict penguins.haogua again.csv")
    assert printed(run)["prediction_1", "prediction_2", "prediction"].row(0) == (1, "mine", "Adelie")
    assert 'kept as "prediction_2"' in run.err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_an_unseen_category_is_noted_once_in_the_users_language(haogua, command):
    hg.read_table("penguins.csv").with_columns(island=pl.lit("崇明岛")).write_csv("new.csv")
    run = haogua(f"{command} penguins.haogua new.csv --lang zh")
    [note] = [line for line in run.err.splitlines() if "崇明岛" in line]
    assert (run.status, note[:3]) == (0, "提示：")


def test_evaluate_prints_the_librarys_figures_and_writes_a_page(haogua):
    table = hg.read_table("penguins.csv").sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(truth=table["species"].shift(1, fill_value="Adelie"))
    table.write_csv("test.csv")
    expected = hg.evaluate(hg.load("penguins.haogua"), table, table["truth"], pos_label="Gentoo", beta=3)
    figures = haogua(
        "evaluate penguins.haogua test.csv --target truth --positive gentoo --beta 3 --json -o e.html"
    ).json
    assert (figures["metrics"], figures["baseline"]) == (pytest.approx(expected.metrics), expected.baseline)
    assert "<svg" in Path("e.html").read_text("utf-8")
    assert "clearly beats" in haogua("evaluate penguins.haogua test.csv").out


def test_explain_gives_the_models_working(haogua):
    working = hg.load("penguins.haogua").explain()
    assert haogua("explain penguins.haogua --lang zh").out.strip() == working.to_text("zh").strip()
    assert haogua("explain penguins.haogua --json").json == working.to_dict()


def test_a_model_fitted_in_python_needs_its_target_named(haogua):
    table = hg.read_table("loan.csv")
    hg.save(hg.RandomForestClassifier(10).fit(table.drop("类别"), table["类别"].to_list()), "own.haogua")
    assert "--target" in haogua("evaluate own.haogua loan.csv").refusal
    assert haogua("evaluate own.haogua loan.csv --target 类别 --json").json["rows"] == 15


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict damaged.haogua penguins.csv", "damaged.haogua"),
        ("evaluate damaged.haogua penguins.csv", "damaged.haogua"),
        ("explain damaged.haogua", "damaged.haogua"),
        ("explain absent.haogua", "absent.haogua"),
        ("predict penguins.csv penguins.haogua", "penguins.csv"),
        ("predict penguins.haogua loan.csv -o kept.csv", "island"),
        ("predict penguins.haogua penguins.csv -o ./penguins.csv", "never overwritten"),
        ("predict penguins.haogua penguins.csv -o penguins.haogua", "never overwritten"),
        ("predict absent.haogua penguins.csv -o out.docx", ".xlsx"),
        ("evaluate penguins.haogua loan.csv", 'no column "species"'),
        ("evaluate penguins.haogua penguins.csv --target sex", "not the classes that the model knows"),
        ("explain penguins.haogua -o kept.csv", "should end in .html"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(haogua, line, message):
    Path("damaged.haogua").write_bytes(Path("penguins.haogua").read_bytes()[:-200])
    Path("kept.csv").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in haogua(line).refusal
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
