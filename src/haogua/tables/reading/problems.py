"""One error for all that is wrong with a file, with the options that settle it."""

import os
import re
import shlex
from collections.abc import Sequence
from functools import reduce

from haogua.errors import InputError
from haogua.phrases import Phrase

_MAX_DESCRIBED = 20
SETTLED_BY_NUMBERS = (
    *("reading.stray", "reading.stray_for_model", "reading.mixed_units", "reading.bare_percentage"),
    *("reading.two_number_conventions", "reading.two_date_conventions", "reading.two_duration_conventions"),
)
_FLAG_OF_CHOICE = {"reading.number_choice": "--decimal", "reading.date_choice": "--date-order"}


def refusal(problems: Sequence[Phrase]) -> InputError:
    if len(problems) == 1:
        return InputError(problems[0].key, **problems[0].fields)
    listed = reduce(lambda first, more: Phrase("reading.faults", first=first, more=more), problems[:_MAX_DESCRIBED])
    if rest := [problem.fields["column"] for problem in problems[_MAX_DESCRIBED:]]:
        listed = Phrase("reading.faults", first=listed, more=Phrase("reading.more_faults", columns=rest))
    # Which way an ambiguous cell is meant, only the user knows.
    choices = list(dict.fromkeys(filter(None, map(_choice, problems))))
    # A column's second problem is one that --numbers would leave, so its option is the one to give.
    by_column = {problem.fields.get("column"): _option(problem) for problem in problems if not _choice(problem)}
    options = " ".join(by_column.values())
    key = "reading.cure_by_choice" if not options else "reading.cure_with_choice" if choices else "reading.cure"
    cure = Phrase(key, options=options, choices=choices)
    return InputError("reading.problems", count=len(problems), first=listed, cure=cure)


def _choice(problem: Phrase) -> str | None:
    choices = problem.fields.get("choices")
    return _FLAG_OF_CHOICE[choices[0].key] if isinstance(choices, list) else None


def _option(problem: Phrase) -> str:
    if "column" not in problem.fields:
        return "--skip-bad-rows"
    flag = "--numbers" if problem.key in SETTLED_BY_NUMBERS else "--text"
    name = str(problem.fields["column"])
    # Windows' shell knows only double quotes, inside which others still expand a few characters.
    if os.name != "nt" and re.search(r'["$`\\!]', name):
        return f"{flag} {shlex.quote(name)}"
    quoted = name if re.fullmatch(r"\w+", name) else '"' + name.replace('"', '""') + '"'
    return f"{flag} {quoted}"
