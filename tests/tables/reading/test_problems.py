"""One error names all of a file's problems, and the options that it offers do settle them."""

import datetime as dt
import shlex

import polars as pl
import pytest

import haogua as hg
from haogua.cli.main import main
from haogua.tables import pieces, text_pieces
from haogua.tables.reading.record import ReadOptions


def table(**odd):
    """Forty rows with an `x` and a `y`, and for each keyword a column of its template, ending in its odd cells."""
    columns = {"x": [f"{row % 7}.5" for row in range(40)], "y": [f"{row * 3 % 41}.25" for row in range(40)]}
    for name, (template, *cells) in odd.items():
        columns[name] = [template.format(10 + row % 19) for row in range(40 - len(cells))] + cells
    return "".join(",".join(row) + "\n" for row in [columns, *zip(*columns.values(), strict=True)])


MESSY = (
    table(
        area=("{}.5", "ask"),
        since=("2020-01-{}", "未上牌", "未上牌"),
        weight=("{} kg", "9 lb"),
        share=("{}%", "12"),
        **{"price $": ("{}万", *"abcdef"), "2 words": ("{}", "1 or 2")},
    )
    + "1.5,2.25,long,2020-01-10,3 kg,4%,5万,6,surplus,,end\n2.5,3.25,4.5\n"
)


def test_the_offered_options_settle_everything_and_the_model_remembers(saved, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    path = str(saved(MESSY))
    fit = ["fit", path, "--target", "y", "--model", "ridge", "-o", "m.haogua", "--lang", "en"]
    assert main(fit) == 2
    message = capsys.readouterr().err
    assert "7 problems" in message
    assert main([*fit, *shlex.split(message.splitlines()[-1])]) == 0
    assert '"未上牌", as missing (2 in all)' in capsys.readouterr().err
    kinds = {column.name: column.kind for column in hg.load("m.haogua").reading_.columns}
    assert set(kinds.values()) == {"number", "integer", "date"}

    assert main(["predict", "m.haogua", path, "-o", "out.csv", "--lang", "en"]) == 0
    out = pl.read_csv("out.csv", infer_schema=False)
    assert out["prediction"].is_null().to_list() == [False] * 40 + [True] * 2
    assert out["warning"].tail(2).str.contains("too many or too few").all()
    assert ",".join(out.row(40)[:8]) == MESSY.splitlines()[41]
    assert out["area"][39] == "ask"


@pytest.mark.parametrize(
    ("column", "first", "dropped"),
    [
        (("{}", "约 9", "many"), 10, 2),
        (("{}.5", *["面议"] * 30), 10.5, 30),
        (("{} kg", "9 lb", "7", "NA"), 10, 1),
        (("{}%", "12", "0.5"), 0.1, 1),
        (("{}", "12%", "x"), 10, 2),
        (("共{}次带看", *(f"无{word}" for word in "abcdefghijklmnopqrstuvwxyz")), 10, 26),
        (("2020-01-{}", "soon"), dt.date(2020, 1, 10), 1),
        (("0{}", "x"), 10, 1),
    ],
)
def test_numbers_takes_every_other_cell_as_missing(read, column, first, dropped):
    loaded = read(table(c=column), numbers=("c",))
    assert loaded.frame["c"][0] == first
    assert [note.fields["count"] for note in loaded.notes if note.key == "reading.doubt_coerced"] == [dropped]
    assert loaded.frame["c"].null_count() == dropped + column.count("NA")


def test_numbers_in_parquet_and_its_mistakes(read, refusal, tmp_path):
    pl.DataFrame({"c": ["1", "x", "2.5"]}).write_parquet(path := tmp_path / "t.parquet")
    assert read(path, numbers=("c",)).frame["c"].to_list() == [1, None, 2.5]
    content = table(c=("word",))
    assert refusal(content, numbers=("c",))[0] == "no_numbers"
    assert refusal(content, numbers=("d",))[1]["option"] == "numbers"
    assert refusal(content, numbers=("c",), text=("c",))[0] == "text_and_numbers"


def test_a_problem_behind_another_is_listed_and_a_choice_is_left_to_the_user(saved):
    days = [f"{day:02}/{month:02}/2020" for day in range(1, 9) for month in range(1, 6)]
    path = saved(table(day=("", *days[1:], "soon")))
    with pytest.raises(hg.InputError, match=r"choice of --date-order, and:\n  --numbers day$"):
        hg.read_table(path)
    with pytest.warns(hg.HaoguaWarning, match="soon"):
        assert hg.read_table(path, numbers="day", date_order="dmy")["day"][0] == dt.date(2020, 2, 1)


def test_a_column_that_numbers_would_not_settle_gets_only_text(saved):
    with pytest.raises(hg.InputError, match=r"\n  --text duration$"):
        hg.read_table(saved(table(duration=("3:{}", "soon"))))


def test_every_column_of_many_is_in_the_line(saved):
    with pytest.raises(hg.InputError) as caught:
        hg.read_table(saved(table(**{f"c{at}": ("{}", "x") for at in range(30)})))
    assert str(caught.value).splitlines()[-1].count("--numbers") == 30


def test_words_in_rows_without_a_target_are_no_fault_in_the_next_file(read):
    content = table(c=("{}万",)) + "1.5,,已降1000元\n"
    training = read(content, target="y")
    assert "reading.coerced_unlabelled" in [note.key for note in training.notes]
    model = hg.Imputer().fit(training.frame)
    model.reading_ = training.reading
    assert read("x,y,c\n1.5,,已降2000元\n", like=model).frame["c"].to_list() == [None]


def test_short_rows_stay_where_they_are_the_rule(read):
    assert read("a,b,c\n1,2\n3,4\n5,6,7\n8,9,1,2\n", skip_bad_rows=True).frame["a"].to_list() == [1, 3, 5]


def test_bad_rows_keep_their_places_in_a_file_that_is_read_in_chunks(saved, monkeypatch):
    path = saved("a,b\n" + "".join(f"w{row},{row % 9}{',z' * (row % 97 == 5)}\n" for row in range(900)))
    for name, value in {"MAX_BYTES_READ_WHOLE": 0, "_HEAD_BYTES": 0, "BYTES_A_PIECE": 1000}.items():
        monkeypatch.setattr(text_pieces, name, value)
    parts = [own.read() for own in pieces.pieces_like(str(path), ReadOptions(skip_bad_rows=True), None)]
    assert len(parts) > 2
    bad = pl.concat(own.cells.filter(own.is_bad_row) for own in parts)
    assert bad.rows() == [(f"w{row}", f"{row % 9},z") for row in range(5, 900, 97)]
