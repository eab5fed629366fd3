import contextlib
import functools
import io
import re
from pathlib import Path

import polars as pl
import pytest

import haogua as hg
from haogua.cli.main import main
from haogua.display.blocks import Code
from haogua.workflows.course import pages
from haogua.workflows.course.lessons import Lesson, lessons_of, run_lessons

chapter_page = functools.cache(pages.chapter_page)


def prose(chapter):
    return " ".join(chapter_page(chapter).to_text(width=10_000).split())


@pytest.mark.parametrize("chapter", pages.CHAPTERS)
def test_each_lesson_shows_its_code_and_a_result_in_both_languages(chapter):
    page = chapter_page(chapter)
    for lesson, section in zip(lessons_of(chapter), page.blocks[1:-1], strict=True):
        assert section.blocks[1] == Code(lesson.code)
        assert len(section.blocks) > 2
        assert set(lesson.options.get("open", [])) <= {"all", *hg.Working("", [section])}
        assert re.search(r"[\u4e00-\u9fff]{6}", section.blocks[0].text.say("zh"))
    for lang in "en", "zh":
        assert "<svg" in page.to_html(lang)


def test_results_come_from_running_the_code():
    [section] = run_lessons([Lesson("mutual", "print(6 * 7)\nprint('a', 1)")])
    assert section.blocks[2:] == [Code("42\na 1", is_output=True)]


def test_every_table_is_used():
    code = "".join(pages.chapter_script(chapter, "en") for chapter in pages.CHAPTERS)
    assert set(re.findall(r'load\("(\w+)"\)', code)) == set(hg.datasets.names())


def test_the_textbooks_figures_are_there():
    trees, lines = chapter_page("trees"), chapter_page("lines")
    assert trees["c45"]["gain_ratio"][1:].to_list() == pytest.approx([0.052, 0.352, 0.433, 0.232], abs=5e-4)
    assert "means of 5.06 and 8.18" in prose("trees")
    assert "A: 3 / 3 B: 2 / 3 C: 0 / 3" in prose("trees")
    assert lines["distances"]["[4, 4]"].to_list() == pytest.approx([6, 4.243, 3.780, 3.568], abs=5e-4)
    assert all(figure in prose("lines") for figure in ("slope is 0.65", "1/45", "28/459", "3.041"))
    assert all(figure in prose("information") for figure in ("0.811", "1.585", "0.971", "0.420"))


def test_what_the_prose_claims_is_what_happens():
    trees = chapter_page("trees")
    depths = trees["overfitting"]
    assert depths["training"].is_sorted(descending=True)
    assert 0 < depths["new"].arg_min() < depths.height - 1
    whole, pruned = trees["pruning"].rows()
    assert (pruned[0] < whole[0] / 3, pruned[1] > whole[1]) == (True, True)
    one, bagged, boosted = map(float, re.findall(r"([\d.]+)%", prose("trees").split("One full tree")[1])[:3])
    assert one < min(bagged, boosted)
    assert chapter_page("margins")["soft_margin"]["support_vectors"].is_sorted(descending=True)
    alone, layered = map(float, re.findall(r"gets >?([\d.]+)%", prose("networks")))
    assert (alone < 75, layered > 95) == (True, True)
    by_row, by_patient = map(int, re.findall(r"KFold: (\d+)%", prose("workflow")))
    assert (by_row > 90, by_patient < 65) == (True, True)
    shuffled, forward = map(float, re.findall(r"off by (?:only )?(\d+\.\d)\b", prose("workflow"))[-2:])
    assert forward > 3 * shuffled
    assert "ln 6 = 1.79" in prose("information")
    rings = chapter_page("clusters")["density_2"]
    assert rings.group_by(pl.col("x") ** 2 + pl.col("y") ** 2 > 4, "cluster").len()["len"].to_list() == [200, 200]
    assert rings["cluster"].n_unique() == 2


def test_the_command_writes_scripts_that_run_and_loses_no_file_of_the_readers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pages, "CHAPTERS", ("information", "bayes"))
    assert main(["course", "--lang", "zh"]) == 0
    script = Path("course-zh/1-information.py")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(script.read_text("utf-8"), {})
    assert "H(D) − H(D|A) = 0.420" in printed.getvalue()

    script.write_text("mine")
    assert main(["course", "--lang", "zh", "-o", "course-zh"]) == 0
    assert [path.read_text() for path in Path("course-zh").glob("*.1.*")] == ["mine"]
    assert main(["course", "--lang", "en", "-o", str(script)]) == 2
    assert "1-information.py" in capsys.readouterr().err.splitlines()[-1]
