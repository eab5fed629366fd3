from pathlib import Path

import polars as pl
import pytest

import haogua as hg
from haogua.workflows.common.models import SELECTORS


@pytest.mark.parametrize("method", SELECTORS)
def test_each_method_chooses_among_the_usable_columns(haogua, method):
    figures = haogua(f"select loan.csv --target 类别 --method {method} --json").json
    assert "有自己的房子" in figures["kept"]
    assert sorted(figures["kept"] + figures["dropped"]) == sorted(["年龄", "有工作", "有自己的房子", "信贷情况"])


def test_the_kept_columns_and_the_working_are_written(haogua):
    run = haogua("select penguins.csv --target sex --keep 2 --set n_neighbors=3 -o kept.csv --report r.html --lang zh")
    assert run.status == 0
    kept, whole = pl.read_csv("kept.csv"), hg.read_table("penguins.csv")
    assert kept.width == 3
    assert kept.equals(whole[kept.columns])
    assert "从 7 列中保留了 2 列" in run.out
    assert "猜错近邻" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method releif", '"relief"'),
        ("--method lvw --keep 2", "Leave out --keep"),
        ("--set neighbors=3", '"n_neighbors"'),
        ("--set n_neighbors=0", "whole number"),
        ("-o loan.csv", "loan.csv"),
    ],
)
def test_a_bad_request_is_refused_with_the_cure(haogua, flags, message):
    assert message in haogua(f"select loan.csv --target 类别 {flags}").refusal
