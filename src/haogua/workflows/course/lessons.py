"""A chapter's script, cut into lessons and run. What a lesson prints is kept as blocks.

A line `# %% NAME` starts a lesson, whose title and prose are the phrases `course.NAME_title` and `course.NAME`. The
prose may name any number that the script has worked out. After the name, `open=KEY,KEY` unfolds the parts of a
working that hold those grids, or `all`. `draw=MARK,MARK` draws a printed table's other columns against its first, and
`draw=groups` draws its first two columns as points, coloured by the third.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

import polars as pl

from haogua.display.blocks import Block, Chart, Code, Grid, GridColumn, Note, Section, Series
from haogua.display.data import grids_in
from haogua.display.working import Working
from haogua.phrases import Phrase

_MAX_ROWS = 15


@dataclass(frozen=True)
class Lesson:
    name: str
    code: str
    options: dict[str, list[str]] = field(default_factory=dict)

    @property
    def title(self) -> Phrase:
        return Phrase(f"course.{self.name}_title")


def lessons_of(chapter: str) -> list[Lesson]:
    script = files(__package__).joinpath("chapters", f"{chapter}.py").read_text("utf-8")
    _, *parts = re.split(r"^# %% (.*)\n", script, flags=re.MULTILINE)
    lessons = []
    for heading, code in zip(parts[::2], parts[1::2], strict=True):
        name, *words = heading.split()
        options = {key: values.split(",") for key, values in (word.split("=") for word in words)}
        lessons.append(Lesson(name, code.strip(), options))
    return lessons


def run_lessons(lessons: Sequence[Lesson]) -> Iterator[Section]:
    """Run the lessons in one shared namespace, and yield a section for each."""
    printed: list[tuple[Any, ...]] = []
    names: dict[str, Any] = {"print": lambda *values: printed.append(values)}
    for lesson in lessons:
        printed.clear()
        exec(compile(lesson.code, f"<{lesson.name}>", "exec"), names)
        figures = {name: value for name, value in names.items() if isinstance(value, int | float | str)}
        prose = Note(Phrase(f"course.{lesson.name}", **figures))
        yield Section(lesson.title, [prose, Code(lesson.code), *_results(printed, lesson)])


def _results(printed: list[tuple[Any, ...]], lesson: Lesson) -> list[Block]:
    """Turn what a lesson printed into blocks. Arguments of `print` before a working or a table are its title."""
    blocks: list[Block] = []
    for *before, last in printed:
        title = " ".join(map(str, before))
        if isinstance(last, Working):
            blocks += [_arranged(block, title, lesson.options.get("open", [])) for block in last.blocks]
        elif isinstance(last, pl.DataFrame):
            blocks += _table(last, title, lesson)
        else:
            line = f"{title} {last}".strip()
            if blocks and isinstance(earlier := blocks[-1], Code):
                line = f"{earlier.text}\n{line}"
                blocks.pop()
            blocks.append(Code(line, is_output=True))
    return blocks


def _arranged(block: Block, title: str, wanted: list[str]) -> Block:
    if isinstance(block, Section):
        return replace(block, folded={"all", *(grid.key for grid in grids_in([block]))}.isdisjoint(wanted))
    return replace(block, title=title, caption=None) if title and isinstance(block, Chart) else block


def _table(table: pl.DataFrame, title: str, lesson: Lesson) -> list[Block]:
    marks: list[Any] = lesson.options.get("draw", [])
    columns = [GridColumn(column.name, column.name, column.to_list()) for column in table]
    grid = Grid(lesson.name, title, columns, 0 if marks else _MAX_ROWS)
    if not marks:
        return [grid]
    across, *others = table
    if marks == ["groups"]:
        up, groups = others
        parts = {str(group): (groups == group).to_numpy() for group in groups.unique().sort()}
        series = [Series(across.to_numpy()[rows], up.to_numpy()[rows], name, "points") for name, rows in parts.items()]
    else:
        series = [
            Series(across.to_numpy(), column.to_numpy(), Phrase(f"course.line_{column.name}"), mark)
            for column, mark in zip(others, marks, strict=True)
        ]
    axes = Phrase(f"course.{lesson.name}_x"), Phrase(f"course.{lesson.name}_y")
    return [Chart(title, *axes, series), grid]
