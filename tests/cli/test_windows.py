"""What differs on Windows. The rules that are ours run everywhere, and the system's own only there."""

import errno
import io
import os
import stat
import string
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from xlsxwriter import Workbook

import haogua as hg
from haogua.files import check_name

only_on_windows = pytest.mark.skipif(os.name != "nt", reason="it needs Windows itself")
COMMAND = [sys.executable, "-c", "import sys; from haogua.cli.main import main; sys.exit(main())"]
# The table is absent, so a refusal of the output has come before any work.
WRITERS = [
    ("fit absent.csv --target y -o", "haogua"),
    ("fit absent.csv --target y --report", "docx"),
    ("predict absent.haogua absent.csv -o", "xlsx"),
    ("prepare absent.csv -o", "csv"),
    ("describe absent.csv -o", "html"),
    ("cluster absent.csv -o", "xlsx"),
]


@pytest.fixture
def windows_rules(monkeypatch):
    monkeypatch.setattr("haogua.files._WINDOWS", True)


@pytest.mark.usefixtures("windows_rules")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((f"ab{character}c.haogua", "allows no") for character in '<>:"|?*\t'),
        (r"C:\new?\a.haogua", "allows no"),
        *((name, "for a device") for name in ("NUL", "con.csv", "Aux .tar.gz", "COM1.haogua", "lpt²", "prn/a.csv")),
        *((name, "dot or a space") for name in ("a.haogua.", "a.haogua ", "new /a.haogua")),
    ],
)
def test_a_name_that_windows_forbids_is_not_written(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hg.InputError, match=message):
        hg.save(hg.Scaler().fit([[0.0], [1.0]]), name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("windows_rules")
@pytest.mark.parametrize(
    "name", [r"C:\张三\a b.csv", "D:a.csv", r"..\.\a.csv", r"\\?\C:\a.csv", "console.csv", "com10.csv", "a.con", "何？"]
)
def test_other_names_pass(name):
    check_name(name)


@pytest.mark.usefixtures("windows_rules")
@pytest.mark.parametrize(("line", "suffix"), WRITERS)
def test_an_illegal_name_is_refused_before_the_work(haogua, line, suffix):
    assert 'allows no "?"' in haogua(f"{line} a?.{suffix}").refusal
    assert "for a device" in haogua(f"{line} con.{suffix}").refusal


def test_a_table_with_an_illegal_name_is_not_found(haogua):
    assert "There is no file" in haogua("describe a|b.csv").refusal


@only_on_windows
@pytest.mark.parametrize(("line", "suffix"), WRITERS)
def test_a_missing_drive_is_refused_before_the_work(haogua, line, suffix):
    drive = next(f"{letter}:" for letter in string.ascii_uppercase[3:] if not Path(f"{letter}:\\").exists())
    for name in f"{drive}\\new\\a.{suffix}", f"{drive}a.{suffix}":
        assert f'"{drive}" is not there' in haogua(line, name).refusal


@only_on_windows
@pytest.mark.parametrize(("line", "suffix"), WRITERS)
def test_an_open_or_read_only_file_is_refused_before_the_work(haogua, line, suffix):
    path = Path(f"a.{suffix}")
    path.write_bytes(b"earlier")
    with path.open("rb"):
        assert "has it open" in haogua(f"{line} {path}").refusal
    path.chmod(stat.S_IREAD)
    assert "read-only" in haogua(f"{line} {path}").refusal
    assert path.read_bytes() == b"earlier"


def test_a_folder_that_refuses_new_files_is_found_before_the_work(haogua, monkeypatch):
    def refuse(*arguments, **more):
        raise PermissionError(errno.EACCES, "Permission denied")  # by an access list, which `os.access` ignores

    monkeypatch.setattr(Path, "touch", refuse)
    assert "not a folder that you may write in" in haogua("prepare absent.csv -o a.csv").refusal


@pytest.mark.parametrize(("is_pipe", "status"), [(True, 141), (False, 2)])
def test_an_invalid_argument_means_a_closed_pipe_only_on_a_pipe(haogua, is_pipe, status):
    class Refusing(io.FileIO):
        encoding = "utf-8"

        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

    reader, writer = os.pipe()
    with (
        io.FileIO(reader),
        Refusing(writer, "w") as pipe,
        Refusing("out.txt", "w") as file,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", pipe if is_pipe else file)
        run = haogua("describe loan.csv --json")
    assert (run.status, "Error" in run.err) == (status, not is_pipe)


def test_a_join_names_a_sheet_after_a_whole_path(haogua):
    book = Path("我的 表格.xlsx").absolute()
    with Workbook(book) as sheets:
        pl.DataFrame({"id": ["a", "b"], "other": [5, 6]}).write_excel(sheets, "首页")
        pl.DataFrame({"id": ["a", "b"], "amount": [7, 9]}).write_excel(sheets, "逾期")
    Path("keys.csv").write_text("id,x\nb,1\na,2\n")
    assert haogua("prepare keys.csv --on id -o joined.parquet --join", f"{book}:逾期").status == 0
    assert pl.read_parquet("joined.parquet")["amount"].to_list() == [9, 7]


def test_a_pipe_in_the_chinese_code_page_gets_the_same_words(haogua):
    line = "describe loan.csv --lang zh"
    environment = os.environ | {"PYTHONIOENCODING": "cp936"}
    piped = subprocess.run([*COMMAND, *line.split()], capture_output=True, check=True, env=environment).stdout
    assert piped.decode("cp936").split() == haogua(line).out.split()
