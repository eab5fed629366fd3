"""Rendering a matplotlib figure as inline SVG, without changing `rcParams`, which are global and the user's."""

import hashlib
import io
import re
from html import escape
from typing import Any

from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure

from haogua.display.drawing import text_width

FONT_SIZE = 12
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


class _PageRenderer(RendererSVG):
    """Leaves text to the browser, so that no font is needed here, and labels take the page's font and colour."""

    def __init__(self, width: float, height: float, stream: io.StringIO) -> None:
        super().__init__(width, height, stream)  # type: ignore[no-untyped-call]
        self.labels: list[str] = []

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        return text_width(s, FONT_SIZE), FONT_SIZE, 0.2 * FONT_SIZE

    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, ismath: Any = False, mtext: Any = None
    ) -> None:
        x, y = mtext.get_transform().transform(mtext.get_unitless_position())
        drop = FONT_SIZE * (0.35 if mtext.get_verticalalignment() == "center" else 0.9)
        place = (
            f'x="{x:.1f}" y="{self.height - y + drop:.1f}" text-anchor="{_ANCHORS[mtext.get_horizontalalignment()]}"'
        )
        self.labels.append(f"<text {place}>{escape(s)}</text>")

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Write no group, since its id would be the same in every chart."""

    def close_group(self, s: str) -> None:
        """Match `open_group`."""


def figure_svg(figure: Figure, description: str, place: int) -> str:
    """Return the same bytes for the same figure, with ids that no chart at another `place` on the page has."""
    width, height = figure.bbox.size
    stream = io.StringIO()
    renderer = _PageRenderer(width, height, stream)
    figure.draw(renderer)
    renderer.finalize()  # type: ignore[no-untyped-call]
    # What comes before holds the date, and a style rule for `*` that would reach all of a notebook.
    shapes = stream.getvalue().split("</defs>", 1)[1].removesuffix("</svg>\n")
    numbers: dict[str, int] = {}
    shapes = re.sub(
        r'(id="|href="#|url\(#)(\w+)', lambda found: f"{found[1]}@{numbers.setdefault(found[2], len(numbers))}", shapes
    )
    prefix = f"hg{hashlib.sha256(shapes.encode()).hexdigest()[:8]}-{place}-"
    shapes = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", shapes)).replace("@", prefix).replace("xlink:", "")
    return (
        f'<svg role="img" aria-label="{escape(description)}" viewBox="0 0 {width:.0f} {height:.0f}" '
        f'stroke-linejoin="round">{shapes}'
        f'<g font-size="{FONT_SIZE}" fill="currentColor" opacity=".8">{"".join(renderer.labels)}</g></svg>'
    )
