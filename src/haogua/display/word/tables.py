"""A grid as three-line tables that fit the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape

from docx.document import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from haogua.display.cells import ShownColumn, spark_text
from haogua.display.drawing import text_width
from haogua.display.text import printable, words_of
from haogua.display.word.styles import CELL_MARGIN, TABLE_FONT_SIZE, TEXT_WIDTH

# In points. A longer word is broken, and text isn't wrapped into less than the second.
_WIDEST_WORD, _NARROWEST_TEXT = 130, 62
_SHORT_HEADER = 30
_MAX_ROWS_KEPT_TOGETHER, _ROWS_ON_A_PAGE = 12, 32
_SPARK_SIZE, _SMALLEST_FONT = 5, 6.5
_TEXT_INDENT, _INDENT_STEP = 6, 10


@dataclass(frozen=True)
class _Column:
    texts: list[str]
    """The header, and then the cells."""
    indents: list[int]
    numeric: bool
    is_spark: bool
    narrowest: float
    widest: float


def add_tables(document: Document, shown: Sequence[ShownColumn]) -> None:
    """A table that is a little too wide gets smaller type. One far too wide goes on below, after its first column."""
    measured = [_measured(column) for column in shown]
    scale, size = TEXT_WIDTH / sum(column.narrowest for column in measured), None
    # A paper's table is of no use in two parts, so its cells may wrap as well.
    if (0.5 if any(measured[0].indents) else _SMALLEST_FONT / TABLE_FONT_SIZE) <= scale < 1:
        size = max(round(2 * TABLE_FONT_SIZE * scale) / 2, _SMALLEST_FONT)
        measured = [replace(own, narrowest=scale * own.narrowest, widest=scale * own.widest) for own in measured]
    for number, columns in enumerate([measured] if size else _fitting(measured)):
        if number:
            document.add_paragraph(style="Aside")
        table = document.add_table(0, len(columns), "Three-Line Table")
        table.autofit = False
        widths = [round(20 * width) for width in _widths(columns)]  # in twentieths of a point
        for column, width in zip(table.columns, widths, strict=True):
            column.width = 635 * width
        # Rows are written as XML, since python-docx has no way to repeat a header or keep a row whole.
        rows = "".join(_row(columns, widths, row, size) for row in range(len(columns[0].texts)))
        table._tbl.extend(list(parse_xml(f"<w:tbl {nsdecls('w')}>{rows}</w:tbl>")))


def _measured(column: ShownColumn) -> _Column:
    def width(texts: Sequence[str]) -> float:
        return max((text_width(text.rstrip(), TABLE_FONT_SIZE) for text in texts), default=0)

    is_spark, header = column.style == "spark", printable(column.header)
    cells = [spark_text(counts or []) for counts in column.cells] if is_spark else list(map(printable, column.texts))
    widest = narrowest = _SPARK_SIZE * max(map(len, cells), default=0) if is_spark else width(cells)
    if not (is_spark or column.numeric):
        narrowest = max(width([word for cell in cells for word in words_of(cell)]), min(widest, _NARROWEST_TEXT))
    narrowest = min(
        max(narrowest, width(words_of(header)), width([header]) / 3, min(width([header]), _SHORT_HEADER)), _WIDEST_WORD
    )
    widest = min(max(widest, width([header])), TEXT_WIDTH)
    margins = 2 * CELL_MARGIN + (0 if column.numeric else _TEXT_INDENT) + _INDENT_STEP * max(column.indents, default=0)
    return _Column(
        [header, *cells], [0, *column.indents], column.numeric, is_spark, narrowest + margins, widest + margins
    )


def _fitting(columns: list[_Column]) -> Iterator[list[_Column]]:
    part = columns[:1]
    for column in columns[1:]:
        if sum(own.narrowest for own in part) + column.narrowest > TEXT_WIDTH:
            yield part
            part = columns[:1]
        part.append(column)
    yield part


def _widths(columns: list[_Column]) -> list[float]:
    """Share out the page's width: first to the columns that need least to avoid wrapping, and then to all alike."""
    widths = [column.narrowest for column in columns]
    wanted = [column.widest - column.narrowest for column in columns]
    for rank, place in enumerate(sorted(range(len(columns)), key=wanted.__getitem__)):
        widths[place] += min(wanted[place], (TEXT_WIDTH - sum(widths)) / (len(columns) - rank))
    spare = min((TEXT_WIDTH - sum(widths)) / len(widths), 40)
    return [width + spare for width in widths]


def _row(columns: list[_Column], widths: list[int], row: int, size: float | None) -> str:
    last = len(columns[0].texts) - 1
    # An indented row says little on a page without its heading.
    most = _ROWS_ON_A_PAGE if any(columns[0].indents) else _MAX_ROWS_KEPT_TOGETHER
    keep = "<w:keepNext/>" if row < (last if last <= most else 2) else ""
    cells = []
    for place, (column, width) in enumerate(zip(columns, widths, strict=True)):
        side = "right" if column.numeric and place else "left"
        # The indent keeps text clear of the numbers to its left.
        left = _TEXT_INDENT if place and not column.numeric else _INDENT_STEP * column.indents[row]
        indent = f'<w:ind w:left="{20 * left}"/>' if left else ""
        text, font = column.texts[row], f'<w:rPr><w:sz w:val="{round(2 * size)}"/></w:rPr>' if size else ""
        if column.is_spark and row:
            text = text.replace(" ", "_")
            font = '<w:rPr><w:rFonts w:hint="default" w:ascii="Consolas" w:hAnsi="Consolas"/>'
            font += f'<w:color w:val="2F8F6B"/><w:sz w:val="{2 * _SPARK_SIZE}"/></w:rPr>'
        cells.append(
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/></w:tcPr><w:p>'
            f'<w:pPr><w:pStyle w:val="TableText"/>{keep}{indent}<w:jc w:val="{side}"/></w:pPr>'
            f'<w:r>{font}<w:t xml:space="preserve">{escape(text)}</w:t></w:r></w:p></w:tc>'
        )
    return f"<w:tr><w:trPr><w:cantSplit/>{'' if row else '<w:tblHeader/>'}</w:trPr>{''.join(cells)}</w:tr>"
