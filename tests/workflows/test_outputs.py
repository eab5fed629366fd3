from pathlib import Path

import pytest

from haogua import InputError
from haogua.workflows.outputs import check_destination, fit_destinations, older_set_aside

PAIR = [Path("a.haogua"), Path("a.html")]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("table", "output", "model", "report"),
    [
        ("elsewhere/贷款.v2.xlsx", None, "贷款.v2.haogua", "贷款.v2.html"),
        ("-", None, "model.haogua", "model.html"),
        ("a.csv", "new/m.haogua", "new/m.haogua", "new/m.html"),
        ("a.csv", "m.v2", "m.v2", "m.v2.html"),
    ],
)
def test_the_report_goes_beside_the_model(table, output, model, report):
    destinations = fit_destinations(table, output)
    assert (destinations.model, destinations.report) == (Path(model), Path(report))


def test_an_older_model_and_its_report_get_the_same_number():
    for name in ("a.haogua", "a.html", "a.1.html"):
        Path(name).write_text(name)
    with older_set_aside(PAIR):
        assert files() == {"a.1.html": "a.1.html", "a.2.haogua": "a.haogua", "a.2.html": "a.html"}


def test_a_failure_brings_the_older_files_back():
    Path("a.haogua").write_text("old")
    with pytest.raises(KeyboardInterrupt), older_set_aside(PAIR):
        for path in PAIR:
            path.write_text("new")
        raise KeyboardInterrupt
    assert files() == {"a.haogua": "old"}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("in.csv", "never overwritten"),
        ("sub/../in.csv", "never overwritten"),
        ("link.csv", "never overwritten"),
        ("sub", "is a folder"),
        ("new/", "is a folder"),
        ("in.csv/out.csv", "not a folder that you may write in"),
        ("x" * 300, "Cannot write"),
    ],
)
def test_a_destination_that_will_not_do_is_refused(path, message):
    Path("in.csv").write_text("x")
    Path("link.csv").symlink_to("in.csv")
    Path("sub").mkdir()
    with pytest.raises(InputError, match=message):
        check_destination(path, inputs=["absent.haogua", "in.csv"])


def test_a_default_name_never_displaces_the_input():
    Path("a.html").write_text("x,y")
    with pytest.raises(InputError, match="never overwritten"):
        fit_destinations("a.html", None)
