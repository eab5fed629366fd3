"""`haogua course`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.phrases import Phrase


def course(
    output: Annotated[str | None, Option("-o", "--output", metavar="DIR", help="course.output_help")] = None,
    *,
    console: Console,
) -> None:
    from haogua.workflows.course.pages import FRONT_PAGE, write_course

    folder = Path(f"course-{console.lang}" if output is None else output)
    with console.progress() as begin:
        renamed = write_course(folder, console.lang, begin)
    console.note_renamed(renamed)
    console.tell(Phrase("course.wrote", path=str(folder / FRONT_PAGE)))
