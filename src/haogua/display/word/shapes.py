"""The SVG of a chart or a tree as a group of Word's own shapes (DrawingML).

Labels stay text, so no Chinese font is needed here, as it would be for a PNG. An SVG file would need such a PNG beside
it, for the programs that can't draw one. Only the few elements that our own pictures use are translated.
"""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from xml.etree.ElementTree import Element, fromstring

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.oxml.xmlchemy import BaseOxmlElement

from haogua.display.drawing import text_width
from haogua.display.word.styles import INK

_EMU_PER_POINT = 12_700
_OFFICE = "http://schemas.microsoft.com/office/word/2010"
_SIDES = {"start": ("left", 0), "middle": ("center", 0.5), "end": ("right", 1)}
_COMMANDS = {"M": "moveTo", "L": "lnTo", "H": "lnTo", "V": "lnTo", "Q": "quadBezTo", "C": "cubicBezTo"}

Style = dict[str, str]


class Picture:
    """A parsed SVG, whose `width` and `height` are in its own units."""

    def __init__(self, svg: str) -> None:
        self._root = fromstring(svg)
        self.width, self.height = map(float, self._root.attrib["viewBox"].split()[2:])
        self._markers = {f"#{path.get('id')}": path.attrib["d"] for path in self._root.iterfind(".//defs/path")}

    def drawing(self, scale: float, ids: Iterator[int]) -> BaseOxmlElement:
        """Return a `w:drawing` in which one unit is `scale` points."""
        unit = scale * _EMU_PER_POINT
        size = f'cx="{round(self.width * unit)}" cy="{round(self.height * unit)}"'
        # An unseen shape of the full size comes first, since a group is as large as what it holds.
        frame = Element("rect", width=str(self.width), height=str(self.height))
        shapes = [self._shape([self._path(frame, unit)], {"fill": "none"}, unit)]
        for style, run in groupby(self._styled(self._root, {}), key=lambda found: found[1]):
            elements = [element for element, _ in run]
            shapes += [self._label(text, style, unit) for text in elements if text.tag == "text"]
            if paths := [self._path(element, unit) for element in elements if element.tag != "text"]:
                shapes.append(self._shape(paths, style, unit))
        number, description = next(ids), escape(self._root.attrib["aria-label"])
        members = "".join(f'<wps:wsp><wps:cNvPr id="{next(ids)}" name=""/>{shape}</wps:wsp>' for shape in shapes)
        return parse_xml(
            f'<w:drawing {nsdecls("w", "wp", "a")} xmlns:wpg="{_OFFICE}/wordprocessingGroup" '
            f'xmlns:wps="{_OFFICE}/wordprocessingShape"><wp:inline distT="0" distB="0" distL="0" distR="0">'
            f'<wp:extent {size}/><wp:docPr id="{number}" name="Figure {number}" descr="{description}"/>'
            f'<a:graphic><a:graphicData uri="{_OFFICE}/wordprocessingGroup"><wpg:wgp><wpg:cNvGrpSpPr/><wpg:grpSpPr>'
            f'<a:xfrm><a:off x="0" y="0"/><a:ext {size}/><a:chOff x="0" y="0"/><a:chExt {size}/></a:xfrm>'
            f"</wpg:grpSpPr>{members}</wpg:wgp></a:graphicData></a:graphic></wp:inline></w:drawing>"
        )

    def _styled(self, parent: Element, inherited: Style) -> Iterator[tuple[Element, Style]]:
        """Each element that is drawn, with its style, whether given in CSS, by attributes or by a parent."""
        for element in parent:
            own = {name: value for name, value in element.items() if re.match("fill|stroke|opacity|font|text", name)}
            style = inherited | own | dict(re.findall(r"([\w-]+): *([^;]+)", element.get("style", "")))
            if element.tag == "g":
                yield from self._styled(element, style)
            elif element.tag != "defs":
                yield element, style

    def _path(self, element: Element, unit: float) -> str:
        left, top = float(element.get("x", 0)), float(element.get("y", 0))
        if element.tag == "rect":
            steps = f"M0 0H{element.get('width')}V{element.get('height')}H0z"
        else:
            steps = self._markers[element.attrib["href"]] if element.tag == "use" else element.get("d", "")
        commands, numbers = [], [0.0, 0.0]
        for letter, written in re.findall(r"([MLHVQCz])([^MLHVQCz]*)", steps):
            if letter == "z":
                commands.append("<a:close/>")
                continue
            given, (x, y) = [float(number) for number in written.split()], numbers[-2:]
            numbers = [*given, y] if letter == "H" else [x, *given] if letter == "V" else given
            points = "".join(
                f'<a:pt x="{round((left + x) * unit)}" y="{round((top + y) * unit)}"/>'
                for x, y in zip(numbers[::2], numbers[1::2], strict=True)
            )
            commands.append(f"<a:{_COMMANDS[letter]}>{points}</a:{_COMMANDS[letter]}>")
        return "".join(commands)

    def _shape(self, paths: list[str], style: Style, unit: float) -> str:
        """Paths of one style, such as all the points of a series, make one shape."""
        width, height = round(self.width * unit), round(self.height * unit)
        filled = ' fill="none"' if style.get("fill") == "none" else ""
        listed = "".join(f'<a:path w="{width}" h="{height}"{filled}>{path}</a:path>' for path in paths)
        dashes = '<a:prstDash val="dash"/>' if "stroke-dasharray" in style else ""
        return (
            f'<wps:cNvSpPr/><wps:spPr><a:xfrm><a:off x="0" y="0"/><a:ext cx="{width}" cy="{height}"/></a:xfrm>'
            f"<a:custGeom><a:pathLst>{listed}</a:pathLst></a:custGeom>{_paint(style, 'fill')}"
            f'<a:ln w="{round(float(style.get("stroke-width", 1)) * unit)}">{_paint(style, "stroke")}{dashes}'
            "<a:round/></a:ln></wps:spPr><wps:bodyPr/>"
        )

    def _label(self, element: Element, style: Style, unit: float) -> str:
        text, size, x = element.text or "", float(style["font-size"]), float(element.attrib["x"])
        side, share_before = _SIDES[style.get("text-anchor", "start")]
        # The box is roomy, so that no font wraps in it, but stays inside the picture.
        rooms = [x / share_before if share_before else self.width, (self.width - x) / (1 - share_before or 1e-9)]
        width = min(text_width(text, size) + 2 * size, *rooms) if x < self.width else x
        left, top = x - share_before * width, max(float(element.attrib["y"]) - 1.1 * size, 0)
        height, points = min(1.5 * size, self.height - top), size * unit / _EMU_PER_POINT
        return (
            f'<wps:cNvSpPr txBox="1"/><wps:spPr><a:xfrm><a:off x="{round(left * unit)}" y="{round(top * unit)}"/>'
            f'<a:ext cx="{round(width * unit)}" cy="{round(height * unit)}"/></a:xfrm>'
            '<a:prstGeom prst="rect"><a:avLst/></a:prstGeom><a:noFill/><a:ln><a:noFill/></a:ln></wps:spPr>'
            "<wps:txbx><w:txbxContent><w:p><w:pPr>"
            f'<w:spacing w:before="0" w:after="0" w:line="{round(20 * 1.3 * points)}" w:lineRule="exact"/>'
            f'<w:jc w:val="{side}"/></w:pPr><w:r><w:rPr>{"<w:b/>" if "font-weight" in style else ""}'
            f'<w:color w:val="{INK}"/><w:sz w:val="{int(2 * points)}"/></w:rPr>'
            f'<w:t xml:space="preserve">{escape(text)}</w:t></w:r></w:p></w:txbxContent></wps:txbx>'
            '<wps:bodyPr wrap="square" lIns="0" tIns="0" rIns="0" bIns="0" anchor="t"><a:noAutofit/></wps:bodyPr>'
        )


def _paint(style: Style, part: str) -> str:
    if not (colour := style.get(part, "none")).startswith("#"):
        return "<a:noFill/>"
    alpha = round(100_000 * float(style.get("opacity", 1)) * float(style.get(f"{part}-opacity", 1)))
    return f'<a:solidFill><a:srgbClr val="{colour[1:]}"><a:alpha val="{alpha}"/></a:srgbClr></a:solidFill>'
