"""A MkDocs hook: a heading that is a link to a section of another page is followed by that section's text.

So a fact is written once, and the Markdown files, read without the site, still lead to it.
"""

import re

from markdown.extensions.toc import slugify
from mkdocs.exceptions import PluginError

_LINKED_HEADING = re.compile(r"^#+ \[.+\]\((?P<page>[\w-]+\.md)#(?P<anchor>[\w-]+)\)$", re.MULTILINE)
_SECTION = re.compile(r"^## ([^\n]+)\n(.*?)(?=^## |\Z)", re.DOTALL | re.MULTILINE)


def on_page_markdown(markdown, page, config, files):
    def with_section(heading):
        source = files.get_file_from_path(heading["page"])
        for title, text in _SECTION.findall(source.content_string if source else ""):
            if slugify(title, "-") == heading["anchor"]:
                return heading[0] + "\n" + text.replace("](#", f"]({heading['page']}#")
        raise PluginError(f"{page.file.src_uri}: no such section: {heading[0]}")

    return _LINKED_HEADING.sub(with_section, markdown)
