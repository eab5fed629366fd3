import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from haogua import __version__
from haogua.cli.ascii_fallback import ASCII_FALLBACK
from haogua.cli.options import READ_FLAGS, SHAPING_FLAGS
from haogua.tables.reading.record import ReadOptions

ENTRY = "import sys; from haogua.cli.main import main; status = main(); "
COMMAND = [sys.executable, "-c", ENTRY + "sys.exit(status)"]


def modules_after(*arguments):
    listing = ENTRY + "print(*sys.modules, file=sys.stderr); sys.exit(status)"
    return set(
        subprocess.run([sys.executable, "-c", listing, *arguments], capture_output=True, check=True).stderr.split()
    )


@pytest.mark.parametrize(
    "command",
    [
        "",
        "fit",
        "predict",
        "evaluate",
        "explain",
        "describe",
        "regress",
        "prepare",
        "select",
        "embed",
        "cluster",
        "course",
    ],
)
def test_help_is_in_both_languages(haogua, command):
    english, chinese = (haogua(f"{command} --help --lang {lang}") for lang in ("en", "zh"))
    assert (english.status, chinese.status) == (0, 0)
    assert english.out.startswith(f"Usage: haogua {command}")
    assert english.out.isascii() or "β" in english.out
    assert all(re.search("[一-龥]", entry) for entry in chinese.out.split("\n  -"))


def test_a_bare_command_gives_help_and_the_version_is_there(haogua):
    assert haogua("").out == haogua("-h").out
    assert haogua("--version").out == f"haogua {__version__}\n"


def test_the_language_follows_the_locale_unless_given(haogua, monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert haogua("fit").refusal.startswith("错误：缺少 TABLE")
    assert haogua("--lang=en fit").refusal.startswith("Error: TABLE is needed")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fti", 'Did you mean "fit", "drift"?'),
        ("fit loan.csv", "--target is needed"),
        ("fit loan.csv --targt y", "Did you mean --target"),
        ("fit loan.csv --target", "--target needs a value"),
        ("fit loan.csv --target y --task guess", "classify|regress"),
        ("fit loan.csv --target y --seed -1", "from 0 to 4294967295"),
        ("cluster loan.csv --k 1.5", "from 1 up"),
        ("explain m loan.csv --row x", "takes a whole number."),
        ("fit loan.csv --target y --beta x", "takes a number"),
        ("fit loan.csv --target y --json=1", "--json takes no value"),
        ("fit my table.csv --target y", "quotation marks"),
        ("fit loan.csv --target y --lang fr", "en|zh"),
        ("fit loan.csv --target y --header maybe", "yes|no|LINE"),
    ],
)
def test_a_wrong_command_line_gets_one_message(haogua, line, message):
    assert message in haogua(line).refusal
    assert not re.search(
        "[a-z]+ [a-z]+ [a-z]+", haogua(f"--lang zh {line.replace('--lang fr', '--lang zh-CN')}").refusal
    )


def test_chinese_help_breaks_no_latin_word(haogua, monkeypatch):
    words = set(re.findall(r"[\w-]+", haogua("fit --help --lang zh").out, re.ASCII))
    for columns in range(60, 80, 3):
        monkeypatch.setenv("COLUMNS", str(columns))
        assert set(re.findall(r"[\w-]+", haogua("fit --help --lang zh").out, re.ASCII)) == words


def test_every_reading_option_is_a_flag():
    set_by_the_commands = {"target", "unused", "split_cells"}
    assert {*READ_FLAGS, *SHAPING_FLAGS, *set_by_the_commands} == {own.name for own in dataclasses.fields(ReadOptions)}


def test_the_reading_flags_reach_the_reader(haogua):
    Path("bare.txt").write_bytes(
        "".join(f"{n * 7 % 10},5|{'甲乙甲甲乙乙無'[n % 7]}\n" for n in range(14)).encode("big5")
    )
    flags = "--encoding big5 --separator | --header no --decimal , --missing 無 --missing x"
    assert haogua(f"fit bare.txt --target column_2 --model cart {flags} --json").json["rows"] == 12


def test_users_text_cannot_steer_the_terminal(haogua):
    name = "a\x1b[2J\x9b\u202e"
    Path("odd.csv").write_text(f"x,{name}\n" + "".join(f"{n % 7}.5,{name}{n % 2}\n" for n in range(20)), "utf-8")
    runs = [
        haogua("fit odd.csv --model cart", *more)
        for more in (["--target", name], ["--target", name, "--json"], ["--target=b"])
    ]
    assert [run.status for run in runs] == [0, 0, 2]
    assert not re.search("[\x1b\x9b\u202e]", "".join(run.out + run.err for run in runs))
    assert runs[1].json["target"] == name


@pytest.mark.usefixtures("fitted")
def test_csv_on_a_terminal_cannot_steer_it(haogua, monkeypatch):
    header, row = Path("penguins.csv").read_text().splitlines()[:2]
    Path("odd.csv").write_text(f"{header},note\n{row},a\x1b[2J\x1cb\u202ec\n", "utf-8")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    [_, line] = haogua("predict penguins.haogua odd.csv").out.splitlines()
    assert "a\\x1b[2J\\x1cb\\u202ec" in line


def test_a_terminal_gets_the_same_text_with_emphasis(haogua, monkeypatch):
    plain = haogua("describe loan.csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    styled = haogua("describe loan.csv").out
    assert styled != plain == re.sub(r"\x1b\[[0-9;]*m", "", styled).rstrip("\n") + "\n"


@pytest.mark.parametrize(
    ("stream", "table", "status", "message"),
    [("stdout", "loan.csv", 2, "output is closed"), ("stdin", "-", 2, "empty"), ("stderr", "loan.csv", 0, "")],
)
def test_a_closed_stream_gives_no_traceback(haogua, stream, table, status, message):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, stream, None)
        run = haogua(f"describe {table}")
    assert run.status == status
    assert message in run.err


def test_help_imports_nothing_heavy():
    assert modules_after("fit", "--help").isdisjoint([b"numpy", b"polars", b"sklearn", b"numba", b"matplotlib"])


@pytest.mark.usefixtures("fitted")
def test_predict_imports_neither_charts_nor_metrics():
    modules = modules_after("predict", "penguins.haogua", "penguins.csv")
    assert b"polars" in modules
    assert modules.isdisjoint([b"matplotlib", b"sklearn.metrics", b"jinja2"])


@pytest.mark.usefixtures("fitted")
def test_a_reader_that_has_left_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [*COMMAND, "predict", "penguins.haogua", "penguins.csv"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_a_console_without_chinese_still_gets_whole_json_and_help(haogua):
    def output(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run([*COMMAND, *arguments], capture_output=True, check=True, env=environment).stdout

    assert (
        json.loads(output("fit", "loan.csv", "--target", "类别", "--model=cart", "--json").decode("ascii"))["positive"]
        == "否"
    )
    assert b"\\u7528\\u6cd5" in output("--help", "--lang", "zh")


def test_symbols_that_a_code_page_lacks_get_ascii_fallbacks():
    text = "── R² ≤ Σβ₁ 好\udcff"
    assert text.encode("ascii", ASCII_FALLBACK) == rb"-- R^2 <= Sigmabeta_1 \u597d\udcff"
    assert text.encode("gbk", ASCII_FALLBACK).decode("gbk") == r"── R^2 ≤ Σβ_1 好\udcff"
