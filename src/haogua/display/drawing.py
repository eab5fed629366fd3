"""What charts and trees share: colours, and estimates of text width, since the browser chooses the font."""

import colorsys
from dataclasses import dataclass

from rich.cells import cell_len

from haogua.phrases import Phrase

# Middle tones, which show on white and on black. The first few stay apart for colour-blind readers.
_PALETTE = (
    *("#2f8f6b", "#e08a2e", "#4a7fd0", "#c9577f", "#8f6fc4", "#3fb0c4"),
    *("#a8763e", "#9bab3a", "#d6453d", "#66707f", "#e3c229", "#e48fe0"),
)
GREY = "#8a9096"


@dataclass(frozen=True)
class LegendEntry:
    label: str
    colour: str
    mark: str


@dataclass(frozen=True)
class Drawing:
    """An SVG with its legend and labels. The page sets those in HTML, so that they can wrap."""

    svg: str
    legend: list[LegendEntry]
    notice: Phrase | None
    label_above: str = ""
    label_below: str = ""


def colour(position: int) -> str:
    if position < len(_PALETTE):
        return _PALETTE[position]
    golden_turn = 0.381966  # the golden angle, so that hues never repeat
    channels = colorsys.hls_to_rgb(position * golden_turn % 1, 0.4 + 0.1 * (position % 3), 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def text_width(text: str, size: float) -> float:
    """An upper bound on the text's width in common sans-serif fonts."""
    return size * sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if not character.isascii():
        return (0.0, 0.85, 1.0)[cell_len(character)]
    if character in "ijlIft.,:;'|!()[] -":
        return 0.4
    if character in "mwMW@%":
        return 1.0
    return 0.64 if character.islower() or character.isdigit() else 0.8


def shortened(text: str, size: float, room: float) -> str:
    """Take out the middle of text that is too long: names that begin alike tend to differ at the end."""
    if text_width(text, size) <= room:
        return text
    kept = min(len(text), int(room / size * 3))
    while True:
        short = text[: kept - kept // 3] + "…" + text[len(text) - kept // 3 :]
        if text_width(short, size) <= room or not kept:
            return short
        kept -= 1
