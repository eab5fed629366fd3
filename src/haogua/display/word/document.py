"""The blocks of a working, one after another, as the paragraphs, tables and figures of a document."""

import io
from collections.abc import Sequence
from itertools import count

from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor
from docx.table import _Cell
from docx.text.paragraph import Paragraph

from haogua.display.blocks import Block, Chart, Code, Equation, Grid, Note, Section, Text, Tree
from haogua.display.cells import cut_notice, footnote, runs_shown, say, shown_columns
from haogua.display.drawing import Drawing
from haogua.display.text import printable
from haogua.display.tree_outline import indented_lines
from haogua.display.tree_picture import draw_tree
from haogua.display.word.shapes import Picture
from haogua.display.word.styles import TEXT_HEIGHT, TEXT_WIDTH, new_document
from haogua.display.word.tables import add_tables
from haogua.phrases import Language

_NOTE_STYLES = {"plain": "Normal", "verdict": "Verdict", "warning": "Warning", "item": "List Bullet"}
_LEGEND_KEYS = {"bars": "■", "points": "●", "guide": "- -"}
# Labels are 12 units high, so these give text of 9 and 5.5 points.
_LARGEST_SCALE, _SMALLEST_SCALE = 0.75, 0.46
_ROOM_FOR_CAPTIONS = 120
_CELL_MARGINS = 12
_INDENT = 14


def document_bytes(title: Text, blocks: Sequence[Block], lang: Language) -> bytes:
    document = new_document(printable(say(title, lang)), lang)
    writer = _Writer(document, lang)
    writer.paragraph(title, "Title")
    writer.add(blocks, level=1)
    document.save(stream := io.BytesIO())
    return stream.getvalue()


class _Writer:
    def __init__(self, document: Document, lang: Language) -> None:
        self.document, self.lang, self.ids = document, lang, count(1)
        self.style_ids = {style.name: style.style_id for style in document.styles}

    def paragraph(self, text: Text | None, style: str, cell: _Cell | None = None) -> Paragraph:
        paragraph = (cell or self.document).add_paragraph(printable(say(text or "", self.lang)))
        paragraph._p.style = self.style_ids[style]  # given a name, python-docx searches all the styles each time
        return paragraph

    def add(self, blocks: Sequence[Block], level: int) -> None:
        for _, run in runs_shown(blocks):
            if charts := [block for block in run if isinstance(block, Chart)]:
                self._charts(charts)
            for block in run:
                self._block(block, level)

    def _block(self, block: Block, level: int) -> None:
        match block:
            case Section():
                self.paragraph(block.title, f"Heading {min(level, 6)}")
                self.add(block.blocks, level + 1)
            case Note():
                self.paragraph(block.text, _NOTE_STYLES[block.tone])
            case Grid():
                if block.title:
                    self.paragraph(block.title, "Caption")
                add_tables(self.document, shown_columns(block, self.lang))
                if block.footnotes:
                    self.paragraph(footnote(block, self.lang), "Table Text")
                # Even an empty paragraph keeps two tables apart.
                self.paragraph(cut_notice(block, "display.grid_cut_in_document"), "Aside")
            case Equation():
                self.paragraph(block.label, "Caption")
                for step in block.steps:
                    self.paragraph(step, "Equation")
            case Code():
                self.paragraph(None, "Code").add_run("\n".join(map(printable, block.text.split("\n"))))
            case Tree():
                self._tree(block)

    def _charts(self, charts: list[Chart]) -> None:
        """Several charts go two to a row, in a table without lines."""
        from haogua.display.chart_picture import draw_chart

        cells: Sequence[_Cell | None] = [None]
        if len(charts) > 1:
            table = self.document.add_table(-(-len(charts) // 2), 2)
            table.autofit = False
            for row in table.rows:
                row._tr.get_or_add_trPr().append(row._tr.makeelement(qn("w:cantSplit")))
            cells = [cell for row in table.rows for cell in row.cells]
        for chart, cell in zip(charts, cells, strict=False):
            self._figure(chart.title, draw_chart(chart, self.lang, 0), chart.caption, cell)
            if cell:
                cell._tc.remove(cell.paragraphs[0]._p)  # the empty one that a new cell has
        if len(charts) > 1:
            self.paragraph(None, "Aside")

    def _tree(self, tree: Tree) -> None:
        """A tree too large to be read as a picture is set as an outline."""
        drawing = draw_tree(tree, self.lang)
        if _scale(Picture(drawing.svg), TEXT_WIDTH) >= _SMALLEST_SCALE:
            self._figure(tree.title, drawing, None, None)
            return
        self.paragraph(tree.title, "Caption")
        for depth, text, on_path in indented_lines(tree, self.lang):
            line = self.paragraph(text, "Table Text")
            line.paragraph_format.left_indent = Pt(min(_INDENT * depth, TEXT_WIDTH / 2))
            for run in line.runs:
                run.bold = on_path or None
        self.paragraph(drawing.notice, "Aside")

    def _figure(self, title: Text, drawing: Drawing, caption: Text | None, cell: _Cell | None) -> None:
        picture = Picture(drawing.svg)
        scale = _scale(picture, TEXT_WIDTH / 2 - _CELL_MARGINS if cell else TEXT_WIDTH)
        written = [self.paragraph(title, "Caption", cell)]
        if drawing.label_above:
            written.append(self.paragraph(drawing.label_above, "Figure", cell))
        written.append(self.paragraph(None, "Figure", cell))
        written[-1].add_run()._r.append(picture.drawing(scale, self.ids))
        if drawing.label_below:
            written.append(label := self.paragraph(drawing.label_below, "Figure", cell))
            label.alignment = WD_ALIGN_PARAGRAPH.CENTER
            label.paragraph_format.right_indent = None if cell else Pt(TEXT_WIDTH - scale * picture.width)
        if drawing.legend:
            written.append(legend := self.paragraph(None, "Figure", cell))
            for entry in drawing.legend:
                key = legend.add_run(_LEGEND_KEYS.get(entry.mark, "━") + "\N{NO-BREAK SPACE}")
                key.font.color.rgb = RGBColor.from_string(entry.colour[1:])
                legend.add_run(printable(entry.label) + "    ")
        # In a table, paragraphs that keep with the next would chain all of its rows to one page.
        for paragraph in written if cell else written[-1:]:
            paragraph.paragraph_format.keep_with_next = False
        for text in filter(None, [caption, drawing.notice]):
            self.paragraph(text, "Aside", cell)
        if not (cell or caption or drawing.notice):
            written[-1].paragraph_format.space_after = Pt(8)


def _scale(picture: Picture, room: float) -> float:
    return min(_LARGEST_SCALE, room / picture.width, (TEXT_HEIGHT - _ROOM_FOR_CAPTIONS) / picture.height)
