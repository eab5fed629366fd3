"""The course as a folder: a front page, and for each chapter a page and its script."""

from collections.abc import Callable
from pathlib import Path

from haogua.display.blocks import Block, Grid, GridColumn, Links, Note, Section
from haogua.display.working import Working
from haogua.files import written_whole
from haogua.phrases import Language, Phrase
from haogua.workflows.common.outputs import check_destination, keeping_older_files
from haogua.workflows.course.lessons import lessons_of, run_lessons

CHAPTERS = ("workflow", "lines", "trees", "margins", "networks", "clusters", "information", "bayes")
FRONT_PAGE = "index.html"
_ERRATA = ("gain", "ratio", "relief", "sne", "lasso", "split", "mean", "constant")


def write_course(
    folder: Path, lang: Language, on_stage: Callable[[Phrase, int, int], None] = lambda stage, done, total: None
) -> dict[Path, Path]:
    """Run every chapter and write the files. Return the new names of older files that were in the way."""
    for name in (FRONT_PAGE, *(_file_name(chapter, ending) for chapter in CHAPTERS for ending in ("html", "py"))):
        check_destination(str(folder / name), inputs=[])
    texts = {FRONT_PAGE: front_page().to_html(lang)}
    for done, chapter in enumerate(CHAPTERS):
        on_stage(_title(chapter), done, len(CHAPTERS))
        texts[_file_name(chapter, "html")] = chapter_page(chapter).to_html(lang)
        texts[_file_name(chapter, "py")] = chapter_script(chapter, lang)
    contents = {folder / name: text.encode() for name, text in texts.items()}
    # A reader may have made a script their own, so a file that differs is set aside and never replaced.
    changed = [path for path, content in contents.items() if not (path.is_file() and path.read_bytes() == content)]
    with keeping_older_files(changed) as renamed:
        for path in changed:
            with written_whole(path) as stream:
                stream.write(contents[path])
    return renamed


def front_page() -> Working:
    chapters = [(_title(chapter), _file_name(chapter, "html")) for chapter in CHAPTERS]
    errata = [
        GridColumn(side, Phrase(f"course.slip_{side}"), [Phrase(f"course.{side}_{slip}") for slip in _ERRATA])
        for side in ("seen", "right")
    ]
    blocks: list[Block] = [
        Note(Phrase("course.welcome")),
        Links(chapters, [Phrase(f"course.{chapter}_summary") for chapter in CHAPTERS]),
        Section(Phrase("course.slips"), [Note(Phrase("course.slips_why")), Grid("slips", "", errata)]),
        Section(Phrase("course.sources"), [Note(Phrase("course.credits"))]),
    ]
    return Working(Phrase("course.title"), blocks)


def chapter_page(chapter: str) -> Working:
    place = CHAPTERS.index(chapter)
    targets = [(Phrase("course.contents"), FRONT_PAGE), (Phrase("course.script"), _file_name(chapter, "py"))]
    for key, other in ("previous", place - 1), ("next", place + 1):
        if 0 <= other < len(CHAPTERS):
            title = Phrase(f"course.{key}", title=_title(CHAPTERS[other]))
            targets.append((title, _file_name(CHAPTERS[other], "html")))
    summary = Note(Phrase(f"course.{chapter}_summary"), "verdict")
    return Working(_title(chapter), [summary, *run_lessons(lessons_of(chapter)), Links(targets)])


def chapter_script(chapter: str, lang: Language) -> str:
    return "\n".join(f"# %% {lesson.title.say(lang)}\n{lesson.code}\n" for lesson in lessons_of(chapter))


def _title(chapter: str) -> Phrase:
    return Phrase("course.chapter", number=CHAPTERS.index(chapter) + 1, title=Phrase(f"course.{chapter}_chapter"))


def _file_name(chapter: str, ending: str) -> str:
    return f"{CHAPTERS.index(chapter) + 1}-{chapter}.{ending}"
