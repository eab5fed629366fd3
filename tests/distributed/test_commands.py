"""`fit` on many files and `predict` in pieces, which need no cluster."""

import json
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import haogua as hg
from haogua.cli.main import main
from haogua.distributed import cluster
from haogua.tables import pieces, text_pieces
from haogua.workflows.fit import sharded as fit_shards

FEATURES = ["工龄", "年龄", "色泽", "入职"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_line(line):
        return main([*line.split(), "--lang", "en"]), *capsys.readouterr()

    return run_line


def write_files(table, size=250):
    Path("events").mkdir()
    for number, piece in enumerate([table.clear(), *table.iter_slices(size)]):
        piece.write_parquet(f"events/part-{number}.parquet")


def test_fit_learns_from_every_file_and_reports_on_a_sample(run, staff, monkeypatch):
    monkeypatch.setattr(fit_shards, "_MIN_SAMPLED", 300)
    monkeypatch.setattr(fit_shards, "_MAX_SAMPLED", 300)
    table = pl.from_pandas(staff[[*FEATURES, "score"]]).with_row_index("序号", 1)
    table = table.with_columns(pl.col("score").replace(table["score"][5], None), rare=pl.col("序号") == 7)
    write_files(table)
    status, out, err = run("fit events/*.parquet --target score --model linear --json")
    assert status == 0, err
    figures = json.loads(out)
    assert (figures["rows"], list(figures["left_out"])) == (599, ["序号"])
    assert 40 < figures["scored_rows"] < 80
    known = table.drop_nulls("score")
    expected = hg.LinearRegression().fit(known.drop("序号", "score"), known["score"])
    np.testing.assert_allclose(hg.load("events.haogua").predict(table), expected.predict(table))
    page = Path("events.html").read_text("utf-8")
    assert "600 rows and 7 columns" in page
    assert "random sample of" in page


@pytest.mark.parametrize("usual", [["a", "b"], ["a"]])
def test_a_class_that_is_too_rare_for_the_sample_joins_it(usual, run, monkeypatch):
    monkeypatch.setattr(fit_shards, "_MIN_SAMPLED", 100)
    monkeypatch.setattr(fit_shards, "_MAX_SAMPLED", 100)
    random = np.random.default_rng(0)
    y, sampled = random.choice(usual, 2000), np.random.default_rng(0).choice(2000, 100, replace=False)
    y[np.setdiff1d(np.arange(2000), sampled)[::400]] = "z"
    write_files(pl.DataFrame({"x": random.normal(size=2000), "y": y}), 700)
    status, _, err = run("fit events --target y --model naive-bayes")
    assert status == 0, err
    assert hg.load("events.haogua").classes_.tolist() == [*usual, "z"]
    assert "random sample of 101" in Path("events.html").read_text("utf-8")


@pytest.mark.parametrize("option", ["", "--group who", "--time when --drop when"])
def test_the_score_is_not_lifted_by_duplicates_groups_or_the_future(option, run):
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(250), 4)
    jitter = random.normal(0, 1e-3, (1000, 3)) * bool(option)
    table = pl.DataFrame(random.normal(size=(250, 3))[who] + jitter).with_columns(
        y=pl.Series(random.integers(2, size=250)[who]), who=pl.Series(who), when=pl.Series(who + 0.5)
    )
    kept = [name for name in table.columns if name not in ("who", "when") or name in option]
    write_files(table.select(kept).sample(fraction=1, shuffle=True, seed=0))
    status, out, err = run(f"fit events --target y --model forest --set n_estimators=10 --json {option}")
    assert status == 0, err
    assert json.loads(out)["metrics"]["accuracy"] < 0.7  # rows held out at random would give nearly 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit events --target grade --model svm", "These models can: "),
        ("fit events --target grade --model logistic --impute mean", "--impute"),
        ("fit events --target grad --model logistic", '"grade"'),
        ("fit events --target grade -o events/part-1.parquet", "input"),
        ("fit event/*.parquet --target grade", "No file matches"),
        ("fit */* --target grade --model logistic", "not a Parquet file"),
        ("fit */*.parquet --target grade --model logistic", "same columns"),
        ("fit events --target grade --workers 2 --scheduler x", "not both"),
    ],
)
def test_fit_refuses(line, message, run, staff):
    write_files(pl.from_pandas(staff))
    Path("other").mkdir()
    Path("other/a.txt").write_text("a,b\n1,2\n")
    pl.DataFrame({"a": [1]}).write_parquet("other/b.parquet")
    status, _, err = run(line)
    assert status == 2
    assert message in err


def test_a_scheduler_that_does_not_answer_is_named(run, staff, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    write_files(pl.from_pandas(staff))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, err = run(f"fit events --target grade --scheduler {address}")
    assert status == 2
    assert err.count("\n") == 1
    assert f'No Dask scheduler answered at "{address}"' in err


@pytest.fixture
def lines(run, staff):
    """A model in the folder, and the lines of a file for it, with awkward cells far down."""
    hg.save(hg.NaiveBayes().fit(staff[FEATURES], staff.grade), "model.haogua")
    table = pl.from_pandas(staff[FEATURES]).with_columns(pl.col("入职").cast(pl.Date), code=pl.lit("1.50"), note=None)
    rows = pl.concat([table] * 3).write_csv().splitlines()
    rows[900], rows[1500] = '1,2,紫色,2021-01-01,x,"two\nlines"', "1,2,紫色,2021-01-01,1.50,"
    return ["员工名单", "", *rows]


def in_pieces(monkeypatch):
    monkeypatch.setattr(text_pieces, "MAX_BYTES_READ_WHOLE", 1000)
    monkeypatch.setattr(text_pieces, "BYTES_A_PIECE", 15_000)
    monkeypatch.setattr(text_pieces, "_HEAD_BYTES", 0)
    monkeypatch.setattr(pieces, "CELLS_A_PIECE", 3000)


@pytest.mark.parametrize(
    ("source", "output"),
    [("csv", "-"), ("csv", "out.csv"), ("csv", "out.parquet"), ("parquet", "out.parquet"), ("parquet", "out.xlsx")],
)
def test_predict_gives_in_pieces_what_it_gives_whole(source, output, run, lines, monkeypatch):
    Path("new.csv").write_bytes("\r\n".join([*lines, "合计,9,,,,"]).encode("gb18030"))
    with pytest.warns(hg.HaoguaWarning):
        hg.read_table("new.csv", text="code").write_parquet("new.parquet")

    def result():
        status, out, err = run(f"predict model.haogua new.{source} -o {output}")
        assert status == 0, err
        assert '"紫色" in column "色泽" (rows: 2)' in err
        return (
            pl.DataFrame({"text": out})
            if output == "-"
            else hg.read_table(output, text=["code"] * ("parquet" not in output))
        )

    whole = result()
    in_pieces(monkeypatch)
    assert len(list(pieces.pieces_like(f"new.{source}", pieces.ReadOptions(), hg.load("model.haogua")))) > 3
    assert_frame_equal(result(), whole)


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,old,青绿,2021-01-01,,", 'line 1702 has "old"'), ("\nyear,rent,tax\n1,2,3", "a second table")],
)
@pytest.mark.parametrize("output", ["-", "out.parquet"])
def test_a_fault_far_down_names_its_line_and_leaves_no_output(row, message, output, run, lines, monkeypatch):
    Path("new.csv").write_text("\n".join([*lines[:1700], row, *lines[3:]]), "utf-8")
    in_pieces(monkeypatch)
    status, out, err = run(f"predict model.haogua new.csv -o {output}")
    assert (status, out) == (2, "")
    assert message in err
    assert sorted(path.name for path in Path().iterdir()) == ["model.haogua", "new.csv"]
