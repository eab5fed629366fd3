import json

import pytest

from haogua.cli.main import main


@pytest.fixture
def table(tmp_path):
    rows = [f"{n * 7 % 23},{'是' if n % 3 else '否'},{n % 3 > 0:d}" for n in range(60)]
    path = tmp_path / "贷款 1.csv"
    path.write_text("\n".join(["年龄,违约,已催收", *rows]), "utf-8")
    return path


def test_it_prints_the_findings_and_writes_the_page(table, capsys):
    page = table.with_suffix(".html")
    assert main(["describe", str(table), "--target", "违约", "-o", str(page), "--lang", "zh"]) == 0
    finding = "“已催收”（100.0%）泄露了目标“违约”"
    assert finding in capsys.readouterr().out
    assert finding in page.read_text("utf-8")


def test_json_holds_the_grids(table, capsys):
    assert main(["describe", str(table), "--json"]) == 0
    blocks = [inner for block in json.loads(capsys.readouterr().out)["blocks"] for inner in block.get("blocks", [])]
    columns = next(block for block in blocks if block.get("key") == "columns")
    assert [row["distinct"] for row in columns["rows"]] == [23, 2, 2]


def test_a_mistyped_target_gets_the_nearest_name(table, capsys):
    assert main(["describe", str(table), "--target", "违纪"]) == 2
    assert "违约" in capsys.readouterr().err


def test_help_is_worded(capsys):
    assert main(["describe", "--help", "--lang", "en"]) == 0
    assert "The column to predict" in capsys.readouterr().out


def test_with_a_target_it_reads_the_file_as_fit_does(tmp_path, capsys):
    rows = [f"{10 + n}万,{n % 7}.5" for n in range(40)] + [f"已降{n}000元," for n in range(1, 10)]
    (table := tmp_path / "cars.csv").write_text("\n".join(["old_price,price", *rows]), "utf-8")
    assert main(["describe", str(table), "--target", "price", "--lang", "en"]) == 0
    assert "295,000" in capsys.readouterr().out  # the mean of the 40 prices
