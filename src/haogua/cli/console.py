"""Standard output for results; standard error for notes, progress and the one message of a failure."""

import codecs
import json
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from haogua.display.text import printable
from haogua.phrases import Language, Phrase

if TYPE_CHECKING:
    from haogua.display.working import Working

Json = Mapping[str, object]


class Console:
    """A command's output, in one language. Its imports are lazy, so that `--help` stays fast."""

    def __init__(self, lang: Language) -> None:
        self.lang = lang
        self._noted: set[str] = set()
        self._noting = threading.Lock()
        self._clear_progress: Callable[[], None] = lambda: None

    def show(self, working: "Working") -> None:
        if sys.stdout.isatty():
            from rich.console import Console as RichConsole

            RichConsole().print(working.to_rich(self.lang), soft_wrap=True)
        else:
            sys.stdout.write(working.to_text(self.lang).rstrip("\n") + "\n")

    def show_lines(self, phrases: Iterable[Phrase]) -> None:
        sys.stdout.writelines(printable(phrase.say(self.lang)) + "\n" for phrase in phrases)

    def show_json(self, figures: Json) -> None:
        """Print strict JSON, with users' text readable where the console can show it and escaped where it can't."""
        shows_unicode = codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"

        def escaped(match: re.Match[str]) -> str:
            return match[0] if shows_unicode and match[0].isprintable() else json.dumps(match[0])[1:-1]

        text = json.dumps(figures, ensure_ascii=False, allow_nan=False, indent=2)
        sys.stdout.write(re.sub(r"[^\x00-\x7e]", escaped, text) + "\n")

    def deliver(
        self, working: "Working", page: str | None, as_json: bool, figures: Callable[[], Json] | None = None
    ) -> None:
        """Save a working if asked, and print it as text or JSON. `figures` replaces its default JSON."""
        if page is not None:
            working.save(page, self.lang)
        if as_json:
            self.show_json(figures() if figures else working.to_dict(self.lang))
        else:
            self.show(working)
        if page is not None:
            self.tell(Phrase("command.wrote_page", path=page))

    def show_csv(self, content: bytes) -> None:
        """Write the exact UTF-8 to a pipe or a file, and escape control characters for a terminal."""
        if sys.stdout.isatty():
            sys.stdout.writelines(printable(line) + "\n" for line in content.decode().removesuffix("\n").split("\n"))
        else:
            sys.stdout.flush()
            # Unbuffered output takes only a part of a long write when its reader has left.
            rest = memoryview(content)
            while rest:
                rest = rest[sys.stdout.buffer.write(rest) :]

    def tell(self, phrase: Phrase) -> None:
        """Write to standard error. Only the phrase itself can break the line, not users' text in it."""
        sys.stderr.write(phrase.say(self.lang, printable) + "\n")

    def note(self, *phrases: Phrase) -> None:
        """Write each note only once, however many folds or threads raise it."""
        with self._noting:
            for phrase in phrases:
                if (text := phrase.say(self.lang)) not in self._noted:
                    self._noted.add(text)
                    self.tell(Phrase("command.note", text=phrase))

    def note_renamed(self, renamed: Mapping[Path, Path]) -> None:
        self.note(*(Phrase("command.renamed", old=str(old), new=str(new)) for old, new in renamed.items()))

    def tell_stopped(self) -> None:
        """Restore the terminal's cursor, and report Ctrl-C. It is safe to call from any thread."""
        self._clear_progress()
        self.tell(Phrase("command.interrupted"))

    @contextmanager
    def progress(self, first_stage: Phrase | None = None) -> Iterator[Callable[[Phrase, int, int], None]]:
        """Yield `begin(stage, done, total)`. A terminal gets a bar that also advances with each step of a solver."""
        from rich.console import Console as RichConsole
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        from haogua.algorithms.runtime.progress import Callbacks, using_callbacks

        is_hidden = not sys.stderr.isatty()
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=RichConsole(stderr=True, markup=False, highlight=False, emoji=False, quiet=is_hidden),
            transient=True,
            redirect_stdout=False,
            disable=is_hidden,
        )
        self._clear_progress = bar.stop
        task = bar.add_task("", total=None)
        stages_done, n_stages, shown = 0, 1, 0.0

        def advance(done: float, total: float) -> None:
            nonlocal shown
            # Threads report out of order, and a solver may revise its total.
            shown = max(shown, (stages_done + min(done / max(total, 1), 1)) / n_stages)
            bar.update(task, completed=shown, total=1)

        def begin(stage: Phrase, done: int, total: int) -> None:
            nonlocal stages_done, n_stages
            stages_done, n_stages = done, max(total, 1)
            bar.update(task, description=printable(stage.say(self.lang)))
            advance(0, 1)

        callbacks = Callbacks(on_step=advance, on_compile=lambda: self.note(Phrase("command.compiling")))
        with bar, using_callbacks(callbacks):
            if first_stage:
                begin(first_stage, 0, 1)
            yield begin
