"""The comment at the top of an exported file."""

from collections.abc import Iterable

from haogua import __version__
from haogua.display.text import printable, wrap
from haogua.exporting.form import Format, Input, Program
from haogua.phrases import Language, Phrase

_WIDTH = 116


def zone_notes(inputs: Iterable[Input]) -> list[Phrase]:
    """For a file that can't convert between time zones."""
    return [Phrase("export.time_zone", column=own.name, zone=own.time_zone) for own in inputs if own.time_zone]


def header_lines(program: Program, format: Format, lang: Language, more: Iterable[Phrase] = ()) -> list[str]:
    """No line holds a control character, so users' text can't leave a comment that ends with its line."""
    phrases = [Phrase("export.made_by", version=__version__), Phrase(f"export.{format}_use")]
    outputs = (*program.outputs, *program.parts) if format == "sql" else program.outputs
    for own in program.inputs_for(format):
        kind = Phrase(f"export.onnx_{own.kind}" if format == "onnx" else f"export.{own.kind}")
        phrases.append(Phrase("export.input", column=own.name, kind=kind))
    phrases += [Phrase("export.outputs", columns=[own.name for own in outputs]), *program.notes, *more]
    return [line for phrase in phrases for line in wrap(printable(phrase.say(lang)), _WIDTH)]
