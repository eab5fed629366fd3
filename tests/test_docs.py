"""Every example in the docs runs, top to bottom on its page, or says why it can't."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from haogua.cli.main import main
from haogua.estimators.catalogue import CATALOGUE, MODELS

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8") for page in sorted([*ROOT.glob("README*.md"), *(ROOT / "docs").glob("*.md")])
}
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
BLOCK = re.compile(r"^(<!-- not run: \S[^\n]* -->\n+)? *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
UNMARKED = "can't be run; put <!-- not run: REASON --> above its block"


def examples(text):
    return [(language, code) for excuse, language, code in BLOCK.findall(text) if not excuse]


def run_command(words):
    match words:
        case ["haogua", *arguments]:
            assert main(arguments) == 0, shlex.join(words)
        case ["pip", "install", target]:
            local = re.fullmatch(r"\.(?:\[(.+)\])?", target)
            assert local, "haogua is installed by its path"
            assert not local[1] or set(local[1].split(",")) <= EXTRAS.keys()
        case [_, *_]:
            pytest.fail(f"`{shlex.join(words)}` {UNMARKED}")


def run_page(name, text):
    names = {}
    for language, code in examples(text):
        if language == "python":
            exec(compile(code, name, "exec"), names)
        elif language == "sh":
            for line in re.split(r"\n|&&", code.replace("\\\n", " ")):
                run_command(shlex.split(line, comments=True))
        else:
            pytest.fail(f"`{code.splitlines()[0]}` {UNMARKED}")


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if examples(text)])
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    # This process has its imports already, and would only wait for a second one to make its own.
    monkeypatch.setattr("haogua.workflows.fit.second_process.SecondProcess.run", lambda *job: None)
    run_page(page, PAGES[page])


@pytest.mark.parametrize(
    "block",
    [
        "```\nhaogua --help\n```",
        "```sh\nhaogua --version && ls\n```",
        "```sh\nhaogua fit absent.csv --target y\n```",
        "```sh\npip install haogua\n```",
        '```sh\npip install ".[absent]"\n```',
    ],
)
def test_a_wrong_example_fails_unless_it_is_marked(block):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run_page("page", block)
    run_page("page", f"<!-- not run: a reason -->\n\n{block}")


def test_commands_are_quoted_for_cmd_and_powershell_too():
    lines = [line for text in PAGES.values() for *_, code in BLOCK.findall(text) for line in code.splitlines()]
    commands = [line.partition("  #")[0] for line in lines if line.startswith("haogua ")]
    assert commands
    # Outside double quotes cmd knows no single quotes or backslash, and PowerShell takes a comma for a list.
    assert [line for line in commands if re.search(r"['\\,;(){}@$`]", re.sub(r'"[^"$`\\]*"', "", line))] == []


def test_every_section_of_differences_is_gathered():
    gathered = re.findall(r"^#+ \[.+\]\((.+)#differences-from-scikit-learn\)$", PAGES["scikit-learn.md"], re.MULTILINE)
    assert sorted(gathered) == [name for name, text in PAGES.items() if "\n## Differences from scikit-learn\n" in text]


def test_the_guide_to_models_names_every_kind():
    named = re.findall(r"`(\w+)(\*?)`", PAGES["models.md"])
    names = {stem + end for stem, star in named for end in (("Classifier", "Regressor") if star else ("",))}
    assert {entry.class_name for entry in CATALOGUE.values()} <= names


def test_the_page_of_commands_names_every_kind_of_model():
    table = PAGES["commands.md"].partition("| Task | `--model` |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`([\w-]+)`", table)) == MODELS.keys()


@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_the_links_of_a_readme_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#]+)", PAGES[page])
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
