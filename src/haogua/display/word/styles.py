"""An empty A4 document with our styles, so that a reader can restyle all of one kind of thing at once."""

import datetime

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Mm, Pt, RGBColor

from haogua.phrases import Language

_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Mm(210), Mm(297), Mm(20)
TEXT_WIDTH = _PAGE_WIDTH.pt - 2 * _MARGIN.pt
TEXT_HEIGHT = _PAGE_HEIGHT.pt - 2 * _MARGIN.pt
TABLE_FONT_SIZE = 9
CELL_MARGIN = 4
INK = "1F2428"

_CHINESE_FONT = "DengXian"  # Office's own default, on Windows and macOS
_LONGEST_PROPERTY = 255

# Each style's font size, and the space before and after it, in points.
_SIZES = {
    "Normal": (10, 0, 6),
    "Title": (20, 0, 12),
    "Heading 1": (14, 18, 6),
    "Heading 2": (12, 12, 4),
    **{f"Heading {level}": (10.5, 10, 4) for level in range(3, 7)},
    "Caption": (10, 10, 4),
    "Verdict": (10.5, 4, 8),
    "Warning": (10, 4, 8),
    "Aside": (8.5, 2, 4),
    "Table Text": (TABLE_FONT_SIZE, 1.5, 1.5),
    "Figure": (8.5, 0, 0),
    "Equation": (10.5, 0, 2),
    "Code": (8.5, 0, 8),
}
_SHADES = {"Verdict": ("2F8F6B", "EAF4F0"), "Warning": ("E08A2E", "FCF3EA"), "Code": ("C8CBCE", "F6F6F7")}

_THREE_LINE_TABLE = f"""
<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="ThreeLineTable">
  <w:name w:val="Three-Line Table"/><w:basedOn w:val="TableNormal"/>
  <w:tblPr>
    <w:tblBorders>
      <w:top w:val="single" w:sz="12" w:color="000000"/><w:bottom w:val="single" w:sz="12" w:color="000000"/>
    </w:tblBorders>
    <w:tblCellMar>
      <w:left w:w="{20 * CELL_MARGIN}" w:type="dxa"/><w:right w:w="{20 * CELL_MARGIN}" w:type="dxa"/>
    </w:tblCellMar>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:rPr><w:b/></w:rPr>
    <w:tcPr>
      <w:tcBorders>
        <w:top w:val="single" w:sz="12" w:color="000000"/><w:bottom w:val="single" w:sz="6" w:color="000000"/>
      </w:tcBorders>
      <w:vAlign w:val="bottom"/>
    </w:tcPr>
  </w:tblStylePr>
</w:style>"""


def new_document(title: str, lang: Language) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = title[:_LONGEST_PROPERTY], "", ""
    properties.created = properties.modified = datetime.datetime.now(datetime.UTC)
    # python-docx starts from a file of Word 2010, which holds a picture of its own first page.
    document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']")[0].set(qn("w:val"), "15")
    relations = document.part.package.rels
    for key in [key for key, relation in relations.items() if relation.reltype.endswith("/thumbnail")]:
        del relations[key]
    _set_page(document)
    _set_fonts(document, lang)
    _add_styles(document)
    return document


def _element(tag: str, content: str = "", **attributes: object) -> BaseOxmlElement:
    listed = " ".join(f'w:{name}="{value}"' for name, value in attributes.items())
    return parse_xml(f"<w:{tag} {nsdecls('w')} {listed}>{content}</w:{tag}>")


def _set_page(document: Document) -> None:
    page = document.sections[0]
    page.page_width, page.page_height, page.footer_distance = _PAGE_WIDTH, _PAGE_HEIGHT, Mm(10)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_element("fldSimple", "<w:r><w:t>1</w:t></w:r>", instr="PAGE"))


def _set_fonts(document: Document, lang: Language) -> None:
    """An English document gets a Chinese font too, for users' own text."""
    for fonts in document.styles.element.xpath("//w:rFonts"):
        fonts.getparent().remove(fonts)
    # The hint gives Chinese text its own quotation marks and ellipses, whose characters English shares.
    hint = "eastAsia" if lang == "zh" else "default"
    defaults = document.styles.element.xpath("//w:rPrDefault/w:rPr")[0]
    defaults.insert(0, _element("rFonts", hint=hint, ascii="Arial", hAnsi="Arial", eastAsia=_CHINESE_FONT))
    defaults.find(qn("w:lang")).set(qn("w:eastAsia"), "zh-CN")
    document.settings.element.find(qn("w:themeFontLang")).set(qn("w:eastAsia"), "zh-CN")


def _add_styles(document: Document) -> None:
    styles = document.styles
    styles.element.append(parse_xml(_THREE_LINE_TABLE))
    for name, (size, before, after) in _SIZES.items():
        if name in styles:
            style = styles[name]
        else:
            style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            style.base_style = styles["Normal"]
        if name in _SHADES:
            line, fill = _SHADES[name]
            border = _element("pBdr", f'<w:left w:val="single" w:sz="18" w:space="6" w:color="{line}"/>')
            style.element.get_or_add_pPr().extend([border, _element("shd", val="clear", fill=fill)])
            style.paragraph_format.left_indent = Pt(8)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
        style.paragraph_format.line_spacing = 1.1 if size >= 10 else 1
        style.font.size = Pt(size)
        if name.startswith(("Title", "Heading", "Caption")):
            style.font.color.rgb, style.font.bold, style.font.italic = RGBColor.from_string(INK), True, False
            style.paragraph_format.keep_with_next = True
    styles["Aside"].font.color.rgb = RGBColor.from_string("5A6068")
    styles["Code"].font.name, styles["Equation"].font.name = "Consolas", "Cambria"
    styles["Equation"].paragraph_format.left_indent = Pt(18)
    styles["Figure"].paragraph_format.keep_with_next = True
