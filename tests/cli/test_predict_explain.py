import io

import polars as pl


def test_each_row_gets_its_reasons_after_its_prediction(haogua, fitted):
    run = haogua("predict penguins.haogua penguins.csv --explain")
    table = pl.read_csv(io.StringIO(run.out))
    assert table.columns[-7:] == ["reason_1", "effect_1", "reason_2", "effect_2", "reason_3", "effect_3", "warning"]
    assert "Each effect is" in run.err
    for row in table.drop("warning").drop_nulls().iter_rows(named=True):
        name, value = row["reason_1"].split(" = ")
        assert value == str(row[name]).removesuffix(".0")
        assert row["effect_1"] >= row["effect_2"] >= row["effect_3"] > 0


def test_a_reason_is_never_a_formula(haogua):
    pl.DataFrame({"=1+1": [1, 2, 3, 7, 8, 9] * 2, "y": list("aaabbb") * 2}).write_parquet("t.parquet")
    assert haogua("fit t.parquet --target y --model cart").status == 0
    reasons = pl.read_csv(io.StringIO(haogua("predict t.haogua t.parquet --explain").out))["reason_1"]
    assert reasons.str.contains("1+1 = ", literal=True).all()
    assert not reasons.str.starts_with("=").any()
