import os
from pathlib import Path

import pytest

from haogua import InputError
from haogua.files import written_whole
from haogua.workflows.common.outputs import check_destination, fit_destinations, keeping_older_files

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
    assert (destinations.model, *destinations.reports) == (Path(model), Path(report))


def test_an_older_model_and_its_report_get_the_same_number():
    for name in ("a.haogua", "a.html", "a.1.html"):
        Path(name).write_text(name)
    with keeping_older_files(PAIR):
        assert "a.haogua" in files()
    assert files() == {"a.1.html": "a.1.html", "a.2.haogua": "a.haogua", "a.2.html": "a.html"}


def test_a_failure_brings_the_older_files_back():
    Path("a.haogua").write_text("old")
    with pytest.raises(KeyboardInterrupt), keeping_older_files(PAIR):
        write_pair()
        raise KeyboardInterrupt
    assert files() == {"a.haogua": "old"}


def test_a_file_that_another_program_holds_open_brings_the_older_files_back(monkeypatch):
    def replace(source, destination):
        if Path(destination).suffix == ".html":
            raise PermissionError(13, "Access is denied")  # as on Windows
        return os.replace(source, destination)  # noqa: PTH105

    Path("a.haogua").write_text("old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match=r"a\.html.*denied"), keeping_older_files(PAIR):
        write_pair()
    assert files() == {"a.haogua": "old"}


@pytest.mark.skipif(os.name == "nt", reason="a symbolic link needs a privilege on Windows")
def test_a_link_is_set_aside_and_the_file_that_it_names_is_kept():
    Path("kept").write_text("old")
    Path("a.haogua").symlink_to("kept")
    with keeping_older_files(PAIR):
        write_pair()
    assert files() == {"kept": "old", "a.1.haogua": "old", "a.haogua": "new", "a.html": "new"}


def write_pair():
    for path in PAIR:
        with written_whole(path) as stream:
            stream.write(b"new")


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
    (os.link if os.name == "nt" else os.symlink)("in.csv", "link.csv")
    Path("sub").mkdir()
    with pytest.raises(InputError, match=message):
        check_destination(path, inputs=["absent.haogua", "in.csv"])


def test_a_default_name_never_displaces_the_input():
    Path("a.html").write_text("x,y")
    with pytest.raises(InputError, match="never overwritten"):
        fit_destinations("a.html", None)
